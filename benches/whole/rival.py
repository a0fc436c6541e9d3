"""Sluice beside workmux, with 30 idle lanes each."""
import contextlib
import os
import random
import time
from pathlib import Path

from rig import Site, Terminal, now, p95, report, warm

LANES, IDLE_SECONDS = 30, 30
NAMES = [f"lane-{number:02}" for number in range(LANES)]
WORKMUX = """nerdfont: false
auto_update_check: false
panes:
  - command: idler
status_icons: { working: WW, waiting: XX, done: DD }
"""


def pss(site, command):
    def of(pid):
        with contextlib.suppress(OSError, StopIteration):
            lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
            return next(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024 / 1e6
        return 0

    return {pid: of(pid) for pid, name in site.processes().items() if name == command}


def spent(site):
    """For each process but the agents: its seconds of CPU with its ended children's, and those children's page faults."""
    found = {}
    for pid in (pid for pid, name in site.processes().items() if name != "idler"):
        with contextlib.suppress(OSError):
            stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            live = sum(int((task / "schedstat").read_text().split()[0]) for task in Path(f"/proc/{pid}/task").iterdir()) / 1e9
            # Ticks are coarse, and only they count the threads that have ended.
            own, children = (sum(map(int, stat[at:at + 2])) / os.sysconf("SC_CLK_TCK") for at in (11, 13))
            found[pid] = (max(live, own) + children, stat[8])
    return found


def measure(site, server, command, program, shows):
    """The tool runs in a tmux pane with a client attached, as its users run it."""
    tmux = ["tmux", "-L", server]
    site.run(*tmux, "new-window", "-n", "front", f"while echo ready; read line; do {command}; clear; done")
    terminal, found = Terminal(site, *tmux, "attach"), {"start": [], "event": []}
    for attempt in range(17):
        terminal.when(lambda lines: lines[:1] and lines[0].startswith("ready"))
        pressed = terminal.press("\r")
        found["start"].append(terminal.when(lambda lines: all(any(name in line for line in lines[:-1]) for name in NAMES), 0.6) - pressed)
        terminal.rest(1)
        if attempt < 16:
            terminal.press("q")

    terminal.rest(5)
    before, began = spent(site), now()
    terminal.read(IDLE_SECONDS)
    after = spent(site)
    found["cpu"] = sum(seconds - before.get(pid, (0,))[0] for pid, (seconds, _) in after.items()) / (now() - began)
    found["started"] = sum(before.get(pid, (0, None))[1] != faults for pid, (_, faults) in after.items())
    found["memory"] = pss(site, program)
    front = site.run(*tmux, "display", "-p", "-t", "front", "#{pane_pid}")
    found["front"] = found["memory"][int(site.run("pgrep", "-P", front))]

    site.run(*tmux, "refresh-client", "-t", site.run(*tmux, "list-clients", "-F", "#{client_name}"))
    chance = random.Random(1)
    for name in chance.sample(NAMES, 21):
        for state in ("working", "done"):
            terminal.rest(chance.uniform(0.1, 0.6))
            told = now()
            site.tell(name, state)
            found["event"].append(terminal.when(lambda lines: shows(lines[:-1], name, state)) - told)
    return terminal, found


def sluice_shows(lines, name, state):
    """A lane's state is on the line below its name."""
    below = [after[:64] for line, after in zip(lines, lines[1:]) if name in line[:64]]
    return bool(below) and ("working" in below[0]) == (state == "working")


def workmux_shows(lines, name, state):
    return any(name in line and {"working": "WW", "done": "DD"}[state] in line for line in lines)


with Site(700) as ours, Site(700) as theirs:
    theirs.put(".config/workmux/config.yaml", WORKMUX)
    for site in (ours, theirs):
        site.run("tmux", "-L", "ui", "-f", "/dev/null", "new-session", "-d", "-x200", "-y100", "cat")
    inside = dict(zip(["TMUX", "TMUX_PANE"], theirs.run("tmux", "-L", "ui", "display", "-p", "#{socket_path},#{pid},0 #{pane_id}").split()))
    opened = {"ours": [], "theirs": []}
    for name in NAMES:
        opened["ours"].append(ours.open_lane(name))
        opened["theirs"].append(theirs.launch(name, ["workmux", "add", "--background", name], **inside))
        theirs.tell(name, "done")
        time.sleep(0.2)

    terminal, sluice = measure(ours, "ui", "sluice", "sluice", sluice_shows)
    terminal.press("q")
    terminal, workmux = measure(theirs, "ui", "workmux dashboard", "workmux", workmux_shows)
    theirs.run("workmux", "sidebar", **inside)
    terminal.read(10)

    def megabytes(size):
        return f"{size:.1f} MB"

    report("Idle CPU", sluice["cpu"], workmux["cpu"], "workmux", "{:.3%}".format)
    print(f"Processes that started another while idle    {sluice['started']:>10}   workmux {workmux['started']}")
    report("Start until the list is on screen", warm(sluice["start"]), warm(workmux["start"]), "workmux")
    report("Event until on screen", warm(sluice["event"]), warm(workmux["event"]), "workmux")
    report("Event until on screen, 95th percentile", p95(sluice["event"]), p95(workmux["event"]), "workmux")
    report("New lane until the agent starts", warm(opened["ours"]), warm(opened["theirs"]), "workmux")
    report("Memory of the cockpit", sluice["front"], workmux["front"], "dashboard", megabytes)
    report("Memory with the service and the supervisors", sum(sluice["memory"].values()), sum(pss(theirs, "workmux").values()), "with sidebars", megabytes)
