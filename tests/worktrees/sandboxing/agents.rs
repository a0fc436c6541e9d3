//! What an agent gets in its sandbox: its own credentials, and a copy of its state.

use super::{has_bubblewrap, inside};
use crate::support::{Lane, World, until};

/// The built-in agent's manifest, with a shell for its program.
fn open<'a>(world: &'a World, agent: &str, more: &str) -> Lane<'a> {
    world.configure(&format!(
        "agents.{agent}.argv = ['sh', '-c', 'echo \"$@\" >arguments.log; echo started; exec sh -i']\n{more}"
    ));
    let lane = world.open(&["--sandbox", "--agent", agent, "--name", "boxed"]);
    lane.await_screen("started");
    lane
}

fn restart(world: &World, lane: &Lane) {
    world.sh("sluice close boxed --yes; sluice restore boxed");
    lane.await_screen("started");
}

#[test]
fn the_agent_gets_its_own_credentials_and_a_check_only_what_is_named() {
    let mut world = World::new();
    if !has_bubblewrap(&world) {
        return;
    }
    let names = "OPENAI_API_KEY MY_GATEWAY_KEY ANTHROPIC_API_KEY GH_TOKEN DATABASE_URL SHOP_A FOR_CHECK RUST_LOG";
    world
        .env
        .extend(names.split(' ').map(|name| (name.into(), "marked".into())));
    world.env.insert(
        "PIP_INDEX_URL".into(),
        "http://me:marked@localhost/simple".into(),
    );
    world.put(
        "home/.codex/config.toml",
        "model_providers.mine.env_key = 'MY_GATEWAY_KEY'\n",
    );
    let list = "env | grep marked | cut -d= -f1 | sort | xargs";
    let config = format!(
        "sandbox.env = ['SHOP_*']
        [[checks]]\nname = 'plain'\nargv = ['sh', '-c', '{list} >plain.log']\nenv.OWN = 'marked'
        [[checks]]\nname = 'asks'\nargv = ['sh', '-c', '{list} >asks.log']\npass_env = ['FOR_CHECK']"
    );
    let lane = open(&world, "codex", &config);
    assert_eq!(
        inside(&lane, list),
        "MY_GATEWAY_KEY OPENAI_API_KEY RUST_LOG SHOP_A"
    );
    lane.sluice("check", &[]).exits(0);
    assert_eq!(
        lane.sh("cat plain.log asks.log"),
        "OWN RUST_LOG SHOP_A\nFOR_CHECK"
    );
}

#[test]
fn the_agent_changes_only_a_copy_of_its_settings_which_lasts_and_follows_the_real_ones() {
    let world = World::new();
    if !has_bubblewrap(&world) {
        return;
    }
    world.put("home/dotfiles/settings.json", r#"{"theme":"dark"}"#);
    world.put("home/.claude/hooks/guard", "guard\n");
    world.put("home/.claude/skills/old", "old\n");
    world.put("home/.claude/projects/other/talk.jsonl", "private\n");
    world.put("home/.claude.json", r#"{"starts":1}"#);
    world.put("home/.ssh/key", "secret\n");
    world.put("home/precious/guard", "precious\n");
    world.sh(
        "cd ~/.claude; ln -s ../dotfiles/settings.json .; ln -s ~/.ssh/key hooks/key
        mkdir plugins; truncate -s 30M plugins/big",
    );
    let real =
        || world.sh("cd; find .claude .claude.json dotfiles precious -type f | sort | xargs cksum");
    let before = real();
    let lane = open(&world, "claude", "");
    inside(
        &lane,
        r#"cd ~/.claude; grep dark settings.json; grep guard hooks/guard; test -s plugins/big
        test ! -e projects/other; test ! -e hooks/key; if touch plugins/new; then false; fi
        echo '{"theme":"dark","hooks":{}}' >settings.json; echo '{"starts":1,"trusted":true}' >~/.claude.json
        mkdir commands projects; echo x >commands/new; echo mine >projects/talk.jsonl
        rm -r hooks; ln -s ~/precious hooks"#,
    );
    assert_eq!(real(), before);

    world.sh(
        r#"echo '{"starts":2}' >~/.claude.json; echo newer >~/.claude/hooks/guard; rm ~/.claude/skills/old"#,
    );
    let before = real();
    restart(&world, &lane);
    let seen = inside(
        &lane,
        "cd ~/.claude; cat projects/talk.jsonl hooks/guard; ls skills; tr -d ' \n' <../.claude.json",
    );
    assert_eq!(seen, "mine\nnewer\n{\"starts\":2,\"trusted\":true}");
    assert_eq!(real(), before);
    world.sh("sluice close boxed --yes; sluice gc boxed --yes");
    assert_eq!(world.sh("ls ~/.local/state/sluice/sandboxes"), "");
    assert_eq!(real(), before);
}

#[test]
fn renewed_tokens_cross_both_ways_and_nothing_else_of_a_login_comes_out() {
    let world = World::new();
    if !has_bubblewrap(&world) {
        return;
    }
    let login = r#"{"a":{"access":"a1","expires":1,"refresh":"r1"},"b":{"key":"k1","token":"t1"}}"#;
    world.put("home/.pi/agent/auth.json", login);
    let lane = open(&world, "pi", "");
    let renewed = r#"{"a":{"access":"a2","expires":2,"refresh":"r2"},"b":{"key":"k2","token":"!date"},"c":{}}"#;
    inside(
        &lane,
        &format!("cd ~/.pi/agent; grep r1 auth.json; echo '{renewed}' >new; mv new auth.json"),
    );
    let real = || world.sh("tr -d ' \n' <~/.pi/agent/auth.json");
    until("the renewed login", || real().contains("r2"));
    assert_eq!(
        real(),
        r#"{"a":{"access":"a2","expires":2,"refresh":"r2"},"b":{"key":"k1","token":"t1"}}"#
    );
    world.sh("sed -i s/r2/r3/ ~/.pi/agent/auth.json");
    inside(
        &lane,
        "until grep r3 ~/.pi/agent/auth.json; do sleep 0.1; done; grep k2 ~/.pi/agent/auth.json",
    );
}

#[test]
fn a_lane_with_no_copy_yet_takes_its_own_conversation_from_the_real_history() {
    let world = World::new();
    if !has_bubblewrap(&world) {
        return;
    }
    let lane = open(&world, "pi", "");
    let session = lane.sh("grep -oE '[0-9a-f-]{36}' arguments.log");
    world.put(
        &format!("home/.pi/agent/sessions/boxed/1_{session}.jsonl"),
        "mine\n",
    );
    world.put("home/.pi/agent/sessions/boxed/2_other.jsonl", "other\n");
    world.sh("rm .git/sluice/lanes/1/sandbox/agent-state");
    restart(&world, &lane);
    assert_eq!(inside(&lane, "cat ~/.pi/agent/sessions/*/*"), "mine");
}

#[test]
fn state_is_found_where_a_variable_has_moved_it() {
    for (agent, variable, file) in [
        ("codex", "CODEX_HOME", "config.toml"),
        ("claude", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("pi", "PI_CODING_AGENT_DIR", "models.json"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("opencode", "XDG_DATA_HOME", "opencode/auth.json"),
    ] {
        let mut world = World::new();
        if !has_bubblewrap(&world) {
            return;
        }
        world.env.insert(
            variable.into(),
            world.root.join("moved").display().to_string(),
        );
        let real = world.put(&format!("moved/{file}"), "real\n");
        let lane = open(&world, agent, "");
        assert_eq!(
            inside(
                &lane,
                &format!("cat ${variable}/{file}; echo copy >${variable}/{file}")
            ),
            "real"
        );
        assert_eq!(std::fs::read_to_string(real).unwrap(), "real\n");
    }
}
