//! The manual and the other references agree with the program.

use std::fs;
use std::path::Path;

use crate::support::World;

const TOP: &str = env!("CARGO_MANIFEST_DIR");

fn page(path: &str) -> String {
    fs::read_to_string(Path::new(TOP).join(path)).unwrap()
}

#[test]
fn the_tours_commands_run_and_print_what_it_shows() {
    let (mut world, tour) = (World::empty(), page("docs/tour.md"));
    let blocks: String =
        tour.split("```console").skip(1).map(|rest| rest.split_once("\n```").unwrap().0).collect();
    let steps: Vec<_> = blocks.split("\n$ ").skip(1).collect();
    assert!(steps.len() > 10);
    for step in steps {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let ran =
            world.run(world.command("sh").args(["-c", &format!("{command} && pwd >$ROOT/dir")])).exits(0);
        shown.lines().fold(ran, |ran, line| ran.says(line));
        world.repo = world.await_file("dir").trim_end().into();
    }
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let pages = fs::read_dir(Path::new(TOP).join("docs"))
        .unwrap()
        .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    for name in pages.filter(|name| name.ends_with(".md")).chain(["README.md".into()]) {
        for link in page(&name)
            .split("](")
            .skip(1)
            .map(|rest| rest.split_once(')').unwrap().0)
            .filter(|link| !link.starts_with("https:"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { name.clone().into() } else { Path::new(&name).with_file_name(file) };
            let text =
                fs::read_to_string(Path::new(TOP).join(target)).unwrap_or_else(|_| panic!("{name}: {link}"));
            let mut headings = text.lines().filter_map(|line| {
                Some(
                    line.strip_prefix('#')?
                        .trim_start_matches(['#', ' '])
                        .to_lowercase()
                        .replace(' ', "-")
                        .replace([',', '`', '\''], ""),
                )
            });
            assert!(anchor.is_empty() || headings.any(|heading| heading == anchor), "{name}: {link}");
        }
    }
}

#[test]
fn every_command_is_in_the_manual_the_man_page_and_the_completions() {
    let world = World::empty();
    let (help, man, manual) = (world.sh("sluice --help"), world.sh("sluice man"), page("docs/cli.md"));
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let commands: Vec<_> = listed
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    let completed = world.sh(r#"sluice completions bash >../bash; bash -c '. ../bash; COMP_WORDS=(sluice ""); COMP_CWORD=1; _sluice sluice "" sluice; printf "%s\n" "${COMPREPLY[@]}"'"#);
    assert!(commands.len() > 30);
    for command in commands {
        assert!(
            manual.contains(&format!("`{command}"))
                && man.contains(&format!(".SS \"sluice {command}"))
                && completed.lines().any(|word| word == command),
            "{command}"
        );
    }
    assert_eq!(world.json(&["schema", "workflow"]), world.json(&["flow", "schema"]));
}
