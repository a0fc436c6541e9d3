//! The top of `--help`: the commands grouped by job, each with an example.

use clap::Command;

struct Group {
    heading: &'static str,
    /// One for each command. Its first word is the command's name.
    examples: &'static [&'static str],
}

const GROUPS: [Group; 6] = [
    Group {
        heading: "Everyday work",
        examples: &[
            "new --agent claude \"Retry failed uploads\"",
            "ls",
            "status",
            "show retry-uploads",
            "attach retry-uploads",
            "diff retry-uploads",
            "land --ready",
            "close retry-uploads",
            "autopilot status",
        ],
    },
    Group {
        heading: "Agents",
        examples: &[
            "send retry-uploads \"Also cover timeouts\"",
            "stop retry-uploads",
            "dismiss retry-uploads",
            "resume --all",
            "wait retry-uploads --until checked --timeout 10m",
            "brief retry-uploads",
            "pane add retry-uploads --name server --command \"npm run dev\"",
            "rules",
            "leases",
            "mcp",
            "events --follow",
        ],
    },
    Group {
        heading: "Checks and review",
        examples: &[
            "check retry-uploads",
            "evidence retry-uploads --log tests",
            "review retry-uploads",
            "accept retry-uploads",
            "replan --all",
            "provenance retry-uploads",
            "rewind retry-uploads --to 2",
        ],
    },
    Group {
        heading: "Branches and clean-up",
        examples: &[
            "undo",
            "pr retry-uploads --draft",
            "conflicts",
            "sync retry-uploads",
            "rename retry-uploads retry-downloads",
            "retarget retry-uploads release",
            "restore retry-uploads",
            "gc -n",
        ],
    },
    Group {
        heading: "Larger jobs",
        examples: &[
            "task add \"Cache the price list\"",
            "ritual run best-of-n \"Speed up the search\"",
            "flow run fix-until-green",
            "goal \"Move the settings to TOML\"",
            "compare search search-2",
            "timeline retry-uploads",
            "sessions",
            "cassette replay run.jsonl",
            "experiment run prompts.toml",
        ],
    },
    Group {
        heading: "Setting up",
        examples: &[
            "demo",
            "init",
            "trust",
            "doctor --checks",
            "project add ~/shop",
            "host add box me@box.example.org",
            "serve --listen 0.0.0.0:7878",
            "devices revoke iPhone",
            "completions bash",
            "service status",
            "man",
            "schema config",
        ],
    },
];

/// clap cannot group commands, so their list takes the place of the text after the help.
const TEMPLATE: &str = "{about-with-newline}\n{usage-heading} {usage}{after-help}";
const NAME_WIDTH: usize = 12;

fn name_in(example: &str) -> &str {
    example.split(' ').next().unwrap_or(example)
}

/// `-h` lists the commands by job, and `--help` adds their examples. Each command's own help ends
/// with its example.
pub fn with_groups(mut program: Command) -> Command {
    let short = listing(&program, false);
    let long = listing(&program, true);
    for example in GROUPS.iter().flat_map(|group| group.examples) {
        program = program.mut_subcommand(name_in(example), |command| {
            command.after_help(format!("Example: sluice {example}"))
        });
    }
    program
        .help_template(TEMPLATE)
        .after_help(short)
        .after_long_help(long)
}

fn listing(program: &Command, with_examples: bool) -> String {
    let mut text = String::new();
    for group in &GROUPS {
        text += &format!("{}:\n", group.heading);
        for example in group.examples {
            let name = name_in(example);
            let about = program.find_subcommand(name).and_then(Command::get_about);
            text += &format!(
                "  {name:NAME_WIDTH$} {}\n",
                about.cloned().unwrap_or_default()
            );
            if with_examples {
                text += &format!("  {:NAME_WIDTH$}   $ sluice {example}\n", "");
            }
        }
        text.push('\n');
    }
    text += "Options for every command:\n";
    for option in program.get_arguments() {
        let short = option.get_short().map(|short| format!("-{short}"));
        let long = option.get_long().map(|long| format!("--{long}"));
        let mut name = short.into_iter().chain(long).collect::<Vec<_>>().join(", ");
        if let Some([value]) = option
            .get_value_names()
            .filter(|_| option.get_action().takes_values())
        {
            name += &format!(" {value}");
        }
        text += &format!(
            "  {name:NAME_WIDTH$} {}\n",
            option.get_help().cloned().unwrap_or_default()
        );
    }
    text += "\n`sluice COMMAND --help` explains a command. `--version` prints the version.\n";
    text + super::EXIT_CODES
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn each_command_has_one_example_and_each_example_is_accepted() {
        let examples = || GROUPS.iter().flat_map(|group| group.examples);
        let program = Cli::command();
        let mut listed: Vec<_> = examples().map(|example| name_in(example)).collect();
        let mut commands: Vec<_> = program.get_subcommands().map(Command::get_name).collect();
        listed.sort_unstable();
        commands.sort_unstable();
        assert_eq!(listed, commands);
        for example in examples() {
            let words = shlex::split(&format!("sluice {example}")).unwrap();
            if let Err(error) = Cli::command().try_get_matches_from(words) {
                panic!("{example}: {error}");
            }
        }
    }
}
