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
    let blocks: String = tour
        .split("```console")
        .skip(1)
        .map(|rest| rest.split_once("\n```").unwrap().0)
        .collect();
    let steps: Vec<_> = blocks.split("\n$ ").skip(1).collect();
    assert!(steps.len() > 10);
    for step in steps {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let ran = world
            .run(
                world
                    .command("sh")
                    .args(["-c", &format!("{command} && pwd >$ROOT/dir")]),
            )
            .exits(0);
        shown.lines().fold(ran, |ran, line| ran.says(line));
        world.repo = world.await_file("dir").trim_end().into();
    }
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let pages = fs::read_dir(Path::new(TOP).join("docs"))
        .unwrap()
        .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    for name in pages
        .filter(|name| name.ends_with(".md"))
        .chain(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(String::from))
    {
        for link in page(&name)
            .split("](")
            .skip(1)
            .map(|rest| rest.split_once(')').unwrap().0)
            .filter(|link| !link.starts_with("https:"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                name.clone().into()
            } else {
                Path::new(&name).with_file_name(file)
            };
            let text = fs::read_to_string(Path::new(TOP).join(target))
                .unwrap_or_else(|_| panic!("{name}: {link}"));
            let mut headings = text.lines().filter_map(|line| {
                Some(
                    line.strip_prefix('#')?
                        .trim_start_matches(['#', ' '])
                        .to_lowercase()
                        .replace(' ', "-")
                        .replace([',', '`', '\''], ""),
                )
            });
            assert!(
                anchor.is_empty() || headings.any(|heading| heading == anchor),
                "{name}: {link}"
            );
        }
    }
}

#[test]
fn every_command_is_in_the_manual_the_man_page_and_the_completions() {
    let world = World::empty();
    let (help, man, manual) = (
        world.sh("sluice --help"),
        world.sh("sluice man"),
        page("docs/cli.md"),
    );
    let examples = help
        .lines()
        .filter_map(|line| line.trim().strip_prefix("$ sluice "));
    let commands: Vec<_> = examples
        .filter_map(|example| example.split(' ').next())
        .collect();
    assert_eq!(commands[..2], ["new", "ls"]);
    assert!(
        world
            .sh("sluice land --help")
            .ends_with("Example: sluice land --ready")
    );
    let completed = complete(&world, "''");
    assert!(commands.len() > 30);
    for command in commands {
        assert!(
            manual.contains(&format!("`{command}"))
                && man.contains(&format!(".SS \"sluice {command}"))
                && completed.split(' ').any(|word| word == command),
            "{command}"
        );
    }
    assert_eq!(
        world.json(&["schema", "workflow"]),
        world.json(&["flow", "schema"])
    );
}

/// What bash would offer for the last of these words.
fn complete(world: &World, words: &str) -> String {
    let script = format!(
        r#"eval "$(sluice completions bash)"; COMP_WORDS=(sluice {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        ask=$(complete -p sluice); ask=${{ask#*-F }}; $ask "${{COMP_WORDS[-1]}}"; printf '%s\n' "${{COMPREPLY[@]}}" | grep -v ^- | xargs"#
    );
    world
        .run(world.command("bash").args(["-c", &script]))
        .exits(0)
        .stdout
        .trim()
        .into()
}

#[test]
fn completions_know_the_projects_names_and_leave_an_unused_repository_alone() {
    let world = World::new();
    assert_eq!(complete(&world, "land ''"), "");
    assert!(!world.repo.join(".git/sluice").exists());
    world.sh("for name in alpha also beta; do sluice new --agent shell --name $name; done; sluice close also --yes; sluice pane add beta --name log --command cat");
    for (words, offered) in [
        ("land ''", "alpha beta"),
        ("send al", "alpha"),
        ("restore ''", "also"),
        ("pane hide b", "beta beta:log"),
        ("-C../repo close b", "beta"),
        ("-C.. close b", ""),
        ("new --agent pup", "puppet"),
        ("new --base ma", "main"),
        ("ritual run rev", "review-stack"),
        ("flow run fix", "fix-until-green"),
        ("flow run val", "value"),
        ("new --plan val", "value"),
    ] {
        assert_eq!(complete(&world, words), offered, "{words}");
    }
    if which::which("fish").is_ok() {
        let fish = "cd /; fish -c 'sluice completions fish | source; complete -C \"sluice -C $ROOT/repo check b\"'";
        assert!(world.sh(fish).starts_with("beta"));
    }
}

#[test]
fn the_command_that_contributors_are_shown_is_the_real_one() {
    let guide = include_str!("../CONTRIBUTING.md");
    let shown = guide
        .split("```rust")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let squeeze = |code: &str| code.split_whitespace().collect::<String>();
    let source = include_str!("../src/api/commands/lanes/change.rs");
    assert!(squeeze(source).contains(&squeeze(shown)), "{shown}");
}
