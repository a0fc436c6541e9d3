//! The autopilot, with a scripted agent and no cockpit open.

mod approvals;
mod forge;
mod queue;
mod repairs;
mod reviews;

use serde_json::Value;

use crate::support::{Lane, World, eventually};

/// Its first turn runs its prompt as a script. Each message adds a line to `heard-LANE`, and runs
/// `turn-LANE` with the message in `$line` and its number in `$turn`.
const WORKER: &str = r#"
state() { printf '\033]7501;state=%s\033\\' "$1"; }
stty -icanon -icrnl -echo
printf '\033[?2004h'
state working
task=$(sed '1,2d; /^# /,$d' "$1")
case $task in "Resolve issue"*) echo "$task" >$ROOT/brief; echo 2 >value ;; *) eval "$task" ;; esac
state done
lane=$(basename "$PWD")
turn=0
while line=$(perl -e 'while (sysread STDIN, $c, 1) { $m .= $c; last if $m =~ /\e\[201~\r$/ } $m =~ s/\e\[20[01]~|\r/ /g; print $m or exit 1'); do
    [ -n "$line" ] || exit
    state working
    turn=$((turn + 1))
    printf '%s\n' "$line" >>$ROOT/heard-$lane
    [ ! -e $ROOT/turn-$lane ] || . $ROOT/turn-$lane
    state done
done"#;

/// Keeps both sides of every conflict in `list`.
pub const RESOLVE: &str = "sed -i.old '/^[<=>]\\{7\\}/d' list; rm list.old";

pub fn configure(world: &World, config: &str) {
    let worker = world.put("worker.sh", WORKER);
    world.configure(&format!(
        "{config}
        [hooks]
        attention = ['sh', '-c', 'echo $SLUICE_LANE >>$ROOT/notified']
        [roles.coding]
        agent = 'worker'
        [agents.worker]
        argv = ['sh', '{worker}', '{{prompt_file}}']
        reports_state = true
        [[checks]]
        name = 'sound'
        argv = ['sh', '-c', '! grep bad value list']"
    ));
}

/// A project whose check fails if `value` or `list` holds the word "bad".
fn project(config: &str) -> World {
    let world = World::new();
    add_list(&world);
    configure(&world, config);
    world
}

pub fn add_list(world: &World) {
    world.sh("seq 9 >list; git add list; git commit -qm List");
}

/// Opens a lane whose agent runs `task`, and `later` after each message.
pub fn work<'a>(world: &'a World, name: &str, task: &str, later: &str) -> Lane<'a> {
    world.put(&format!("turn-{name}"), later);
    world.open(&["--name", name, task])
}

/// The messages that a lane's agent has received.
pub fn heard(world: &World, lane: &str) -> Vec<String> {
    lines(world, &format!("heard-{lane}"))
}

fn lines(world: &World, file: &str) -> Vec<String> {
    let text = std::fs::read_to_string(world.root.join(file)).unwrap_or_default();
    text.lines().map(String::from).collect()
}

/// Waits until a lane is in this group, with these words in its activity.
#[track_caller]
pub fn reaches(lane: &Lane, group: &str, activity: &str) -> Value {
    eventually(|| {
        let shown = lane.show();
        let has_words = shown["activity"]
            .as_str()
            .unwrap_or_default()
            .contains(activity);
        if shown["group"] == group && has_words {
            return Ok(shown);
        }
        let history = lane.sluice("provenance", &[]).stdout;
        Err(format!("{group}: {activity}\n{shown}\n{history}"))
    })
}
