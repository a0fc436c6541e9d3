//! Checks, set-ups and agents use their own worktree's code, whatever the operator's machine offers them.

use std::net::TcpListener;

use crate::support::{World, is_running, until};

const PYTHON_CHECK: &str = "[[checks]]\nname = 'test'\nargv = ['python3', '-B', '-c', 'import shop.price as p; assert p.VALUE == 20']\n";

/// An import finder such as setuptools installs, which also answers for the modules of its package.
const FINDER: &str = r#"
import os, sys
from importlib.machinery import PathFinder
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        src = os.environ["ROOT"] + "/repo/src"
        if name.split(".")[0] == "shop":
            return PathFinder.find_spec(name, [src + "/shop" if "." in name else src])
sys.meta_path.append(Finder)
"#;

fn python_project() -> World {
    let world = World::new();
    world.sh("printf '.venv/\\n__pycache__/\\n' >>.gitignore; mkdir -p src/shop; touch src/shop/__init__.py
        echo 'VALUE = 20' >src/shop/price.py; git add .; git commit -qm Shop");
    world.configure(PYTHON_CHECK);
    world
}

/// Makes a virtual environment and activates it. Returns its site-packages.
fn activate(world: &mut World, folder: &str) -> String {
    let venv = world.root.join(folder).display().to_string();
    world.sh(&format!("python3 -m venv --without-pip {venv}"));
    world
        .env
        .insert("PATH".into(), format!("{venv}/bin:{}", world.env["PATH"]));
    world.env.insert("VIRTUAL_ENV".into(), venv.clone());
    world.sh(&format!("echo {venv}/lib/*/site-packages"))
}

#[test]
fn every_kind_of_editable_install_imports_the_lanes_code() {
    let installs = [
        "echo $ROOT/repo/src >shop.pth",
        "cp $ROOT/finder.py .; echo 'import finder' >shop.pth",
        "ln -s $ROOT/repo/src/shop shop",
    ];
    for (install, venv) in installs
        .into_iter()
        .zip([Some("repo/.venv"), Some("elsewhere"), None])
    {
        let mut world = python_project();
        world.put("finder.py", FINDER);
        let packages = match venv {
            Some(venv) => activate(&mut world, venv),
            None => world.sh("python3 -c 'import site; print(site.getusersitepackages())'"),
        };
        world.sh(&format!(
            "mkdir -p {packages}; cd {packages}; {install}; python3 -c 'import shop.price'"
        ));
        let lane = world.shell("a");
        lane.sh("echo 'VALUE = 2 * 10' >src/shop/price.py");
        lane.sluice("check", &[]).exits(0);
        lane.sh("echo 'VALUE = 19' >src/shop/price.py");
        lane.sluice("check", &[]).exits(1).says("AssertionError");
        lane.sh("rm src/shop/price.py");
        lane.sluice("check", &[])
            .exits(1)
            .says("No module named 'shop.price'");
    }
}

#[test]
fn an_import_hook_may_keep_the_redirected_finder_as_its_own_attribute_as_pytest_does() {
    let mut world = python_project();
    let packages = activate(&mut world, "repo/.venv");
    world.sh(&format!("echo $PWD/src >{packages}/shop.pth"));
    let hook = "from importlib.machinery import PathFinder
class Hook:
    find = PathFinder.find_spec
print(Hook().find('json', None).name, Hook().find('shop').origin)";
    world.put("hook.py", hook);
    let lane = world.open(&[
        "--agent",
        "script",
        "--name",
        "a",
        "python3 $ROOT/hook.py >$ROOT/seen 2>&1",
    ]);
    assert_eq!(
        world.await_file("seen"),
        format!("json {}/src/shop/__init__.py\n", lane.path.display())
    );
}

#[test]
fn an_agent_has_the_operators_packages_and_its_installs_stay_out_of_them() {
    let mut world = python_project();
    let packages = activate(&mut world, "repo/.venv");
    world.sh(&format!(
        "echo $PWD/src >{packages}/shop.pth; echo 'print(\"customized\")' >{packages}/sitecustomize.py
        printf '#!%s/.venv/bin/python\\nimport shop.price as p; print(p.VALUE)\\n' $PWD >.venv/bin/price
        chmod +x .venv/bin/price"
    ));
    let script = "echo 'VALUE = 7' >src/shop/price.py
        PYTHONPATH=. price | tail -1 >$ROOT/seen
        python3 -c 'import sysconfig; open(sysconfig.get_path(\"purelib\") + \"/extra.py\", \"w\")'
        python3 -c 'import extra' >$ROOT/log; echo $VIRTUAL_ENV >$ROOT/venv";
    let lane = world.open(&["--agent", "script", "--name", "a", script]);
    let thin = world.await_file("venv");
    assert_eq!(world.await_file("seen"), "7\n");
    if !world
        .sh("python3 -c 'import sitecustomize as s; print(s.__file__)'")
        .ends_with("site-packages/sitecustomize.py")
    {
        eprintln!("skipped the test of chaining: this Python has a sitecustomize of its own");
    } else {
        assert_eq!(world.await_file("log"), "customized\n");
    }
    world.sh(&format!("test ! -e {packages}/extra.py; test -d {thin}"));
    lane.sluice("close", &[]).exits(0);
    world.shell("b").sluice("check", &[]).exits(0);
    lane.sluice("restore", &[]).exits(0);
    lane.sluice("check", &["--", "python3", "-c", "import extra"])
        .exits(0);
    lane.sluice("close", &[]).exits(0);
    lane.sluice("gc", &[]).exits(0);
    world.sh(&format!("test ! -e {thin}"));
}

#[test]
fn a_virtual_environment_that_the_setup_made_is_the_agents() {
    let mut world = python_project();
    activate(&mut world, "repo/.venv");
    world.configure("hooks.setup = ['python3', '-m', 'venv', '--without-pip', '.venv']");
    let script = "echo $VIRTUAL_ENV $(command -v python3) >$ROOT/seen";
    let lane = world.open(&["--agent", "script", "--name", "a", script]);
    assert_eq!(
        world.await_file("seen"),
        format!("{0}/.venv {0}/.venv/bin/python3\n", lane.path.display())
    );
}

#[test]
fn variables_and_arguments_lead_to_the_lane_and_only_tools_fall_back() {
    let mut world = World::new();
    world.sh(
        "printf '.tools/\\ndist/\\n.lanes/\\n' >>.gitignore; git commit -qam Ignore; ln -s repo ../alias
        mkdir -p .tools/bin dist; echo KEY >.env; printf '#!/bin/sh\\necho tool' >.tools/bin/tool
        cp .tools/bin/tool dist/built; chmod +x .tools/bin/tool dist/built",
    );
    let (root, repo) = (
        world.root.display().to_string(),
        world.repo.display().to_string(),
    );
    world.env.insert(
        "PATH".into(),
        format!("{repo}/.tools/bin:{repo}/dist:{}", world.env["PATH"]),
    );
    world.env.insert(
        "FLAGS".into(),
        format!("-I{repo}/include --data=file://{root}/alias/value {repo}-other"),
    );
    world
        .env
        .insert("KEPT".into(), format!("{repo}/.env {repo}/.git/config"));
    world.configure(&format!(
        "lanes_dir = '{repo}/.lanes'\n[[checks]]\nname = 'test'\nenv.FILE = '{repo}/value'
        argv = ['sh', '-ec', 'tool; test -z \"$(command -v built)\"; echo $FLAGS $KEPT; cat $FILE $0', '{repo}/value']"
    ));
    let lane = world.shell("a");
    assert!(lane.path.starts_with(&world.repo));
    lane.sh("echo lane >value");
    lane.sluice("check", &[]).exits(0);
    let own = lane.path.display();
    lane.sluice("evidence", &["--log", "test"]).says(&format!(
        "tool\n-I{own}/include --data=file://{own}/value {repo}-other {repo}/.env {repo}/.git/config\nlane\nlane"
    ));
}

#[test]
fn a_build_folder_that_cargos_config_or_a_variable_shares_becomes_one_for_each_worktree() {
    let mut world = World::checking("echo $CARGO_BUILD_TARGET_DIR $TOX_WORK_DIR >$ROOT/seen");
    world.sh("echo target/ >>.gitignore; git commit -qam Ignore");
    world.put("home/.cargo/config.toml", "build.target-dir = 'shared'");
    world.env.insert("TOX_WORK_DIR".into(), "../tox".into());
    let tox_folders = ["a", "b"].map(|name| {
        let lane = world.shell(name);
        lane.sluice("check", &[]).exits(0);
        let seen = world.await_file("seen");
        let (cargo, tox) = seen.split_once(' ').unwrap();
        assert_eq!(lane.path.join("target"), std::path::Path::new(cargo));
        tox.to_owned()
    });
    assert_ne!(tox_folders[0], tox_folders[1]);
}

#[test]
fn a_link_to_another_worktrees_code_or_build_is_inconclusive_and_one_to_its_data_is_not() {
    let world = World::checking("true");
    world.sh("printf 'data\\ntarget\\n' >>.gitignore; mkdir pkg data; touch pkg/code .env; git add .; git commit -qm Pkg
        mkdir ../builds; ln -s ../builds target");
    let lane = world.shell("a");
    lane.sh("ln -s $ROOT/repo/data $ROOT/repo/.env .; mkdir -p node_modules/@shop; ln -s ../../pkg node_modules/@shop/own");
    lane.sluice("check", &[]).exits(0);
    for (link, target) in [
        ("node_modules/@shop/pkg", "repo/pkg"),
        ("target", "builds"),
        ("pkg/more", "repo/value"),
    ] {
        lane.sh(&format!("ln -s $ROOT/{target} {link}; echo {link} >value"));
        lane.sluice("check", &[])
            .exits(3)
            .says(&format!("the link {link} leads to"));
        lane.sh(&format!("rm {link}"));
    }
}

#[test]
fn a_lane_inside_a_workspace_needs_packages_of_its_own() {
    let world = World::new();
    world.sh(
        "echo .lanes/ >>.gitignore; mkdir pkg node_modules; touch pkg/code package.json; git add .
        git commit -qm Pkg; ln -s ../pkg node_modules/pkg",
    );
    world.configure(&format!(
        "lanes_dir = '{}/.lanes'\n[[checks]]\nname = 'test'\nargv = ['true']",
        world.repo.display()
    ));
    let lane = world.shell("a");
    lane.sluice("check", &[]).exits(3).says("Node would load");
    lane.sh("mkdir node_modules; ln -s ../pkg node_modules/pkg");
    lane.sluice("check", &[]).exits(0);
}

#[test]
fn no_setup_runs_through_a_link_that_the_lane_added() {
    let world = World::new();
    world.sh(
        "echo deps >>.gitignore; git commit -qam Ignore; mkdir ../precious; touch ../precious/file",
    );
    world.configure(
        "hooks.setup = ['sh', '-c', 'rm -f deps/* vendor/*; echo >>$ROOT/setups']
        [[checks]]\nname = 'test'\nargv = ['true']",
    );
    let lane = world.shell("a");
    lane.wait("settled");
    lane.sh(
        "ln -s $ROOT/precious deps; ln -s $ROOT/precious vendor; mkdir node_modules; touch node_modules/x",
    );
    let setups = || world.await_file("setups").len();
    lane.sluice("close", &[]).exits(0);
    lane.sluice("restore", &[]).exits(0);
    until("the second set-up", || setups() == 2);
    lane.wait("settled");
    lane.sh("test -L deps; test -L vendor; test -e $ROOT/precious/file");
    lane.sluice("land", &["--anyway", "the link is meant"])
        .exits(0);
    assert_eq!(setups(), 3);
    world.sh("test -e ../precious/file");
}

#[test]
fn a_landing_never_checks_what_an_earlier_setup_built() {
    let world = World::new();
    world.configure(
        "hooks.setup = ['sh', '-c', 'test -d node_modules || { mkdir node_modules; cp value node_modules; }']
        [[checks]]\nname = 'test'\nargv = ['grep', '-q', '1', 'node_modules/value']",
    );
    let lane = world.shell("a");
    lane.wait("settled");
    lane.sh("echo text >notes");
    lane.sluice("land", &[]).exits(0);
    lane.sh("echo 2 >value");
    lane.sluice("land", &[]).exits(1);
    assert_eq!(world.sh("cat value"), "1");
}

#[test]
fn no_port_with_a_listener_is_given_to_a_lane_or_as_a_checks_port() {
    let world = World::new();
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = other.local_addr().unwrap().port();
    world.configure(&format!(
        "ports = {{ from = {taken}, to = {taken}, each = 1 }}"
    ));
    assert!(world.shell("a").show()["ports"].is_null());

    world.configure("[[checks]]\nname = 'test'\nargv = ['sh', '-c', 'echo $PORT >$ROOT/port']");
    let lane = world.shell("b");
    let port_of_check = || {
        lane.sluice("check", &[]).exits(0);
        world.await_file("port").trim().parse::<u16>().unwrap()
    };
    let first = port_of_check();
    assert_eq!(lane.show()["ports"]["first"], first);
    let _dev_server = TcpListener::bind(("127.0.0.1", first)).unwrap();
    lane.sh("echo 2 >value");
    assert!((first + 1..first + 10).contains(&port_of_check()));
}

#[test]
fn a_process_that_leaves_a_checks_group_is_ended_and_a_shared_daemon_is_spared() {
    let world = World::checking(
        "for name in stray sccache; do $ROOT/bin/$name $ROOT/daemon.pl $ROOT/$name
        until test -s $ROOT/$name; do sleep 0.05; done; done",
    );
    world.put(
        "daemon.pl",
        r#"use POSIX; exit if fork; setsid; open F, ">", $ARGV[0]; print F "$$\n"; close F; sleep 600"#,
    );
    world.sh(
        "mkdir ../bin; for name in stray sccache; do ln -s $(command -v perl) ../bin/$name; done",
    );
    let lane = world.shell("a");
    lane.sluice("check", &[]).exits(0);
    lane.sluice("evidence", &["--log", "test"])
        .says("left running: stray");
    assert!(!is_running(&world.await_file("stray")));
    assert!(is_running(&world.await_file("sccache")));
}
