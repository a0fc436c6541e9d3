//! The paired page.

mod access;
mod rights;
mod screens;
mod secrecy;

use crate::support::{Lane, World};

/// It runs its prompt as a script, and reports as Claude Code's hooks do. Each message adds a line
/// to `heard-LANE`.
const AGENT: &str = r#"
report() { printf '{"hook_event_name": "%s"%s}' "$1" "$2" | sluice __hook; }
may_run() {
    report PermissionRequest ", \"tool_name\": \"Bash\", \"tool_input\": {\"command\": \"$1\"}" |
        grep -q '"allow"'
}
stty -icanon -icrnl -echo
printf '\033[?2004h'
report UserPromptSubmit
answer=Done.
eval "$(sed '1,2d; /^# /,$d' "$1")"
report Stop ", \"last_assistant_message\": \"$answer\""
while line=$(perl -e 'while (sysread STDIN, $c, 1) { $m .= $c; last if $m =~ /\e\[201~\r$/ } $m =~ s/\e\[20[01]~|\s/ /g; print $m or exit 1'); do
    [ -n "$line" ] || exit
    report UserPromptSubmit
    printf '%s\n' "$line" >>$ROOT/heard-$(basename "$PWD")
    report Stop ', "last_assistant_message": "Noted."'
done"#;

/// The project's check fails if `value` holds the word "bad".
fn configure(world: &World, config: &str) {
    let agent = world.put("agent.sh", AGENT);
    world.configure(&format!(
        "{config}
        autopilot.repair = 0
        roles.coding.agent = 'worker'
        agents.worker = {{ argv = ['sh', '{agent}', '{{prompt_file}}'], reports_state = true }}
        checks = [{{ name = 'sound', argv = ['sh', '-c', 'cat value; ! grep -q bad value'] }}]"
    ));
}

fn project(config: &str) -> World {
    let world = World::new();
    configure(&world, config);
    world
}

/// Its title starts with its name.
fn work<'a>(world: &'a World, name: &str, script: &str) -> Lane<'a> {
    world.open(&["--name", name, &format!("{name}=\n{script}")])
}
