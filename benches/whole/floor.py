"""Sluice beside bare git and tmux. The two sides take turns."""
import os
import select

from rig import Site, Terminal, bare_snapshots, ms, now, refresh, report, warm


def echo(terminal):
    pressed = terminal.press("x")
    while select.select([terminal.pty], [], [], 10)[0] and b"x" not in os.read(terminal.pty, 4096):
        pass
    took = now() - pressed
    terminal.read(0.02)
    return took


with Site(700) as site:
    ours, bare = zip(*[(site.open_lane(f"lane-{number}"), site.open_bare(f"bare-{number}")) for number in range(32)])
    report("New lane until the agent starts", warm(ours), warm(bare), "git and tmux")

    lane = site.home / "shop.lanes/lane-0"
    refresh(site, lane)
    ours, bare = [], []
    for number in range(42):
        for samples, measure in ((ours, lambda: site.timed("sluice", "check", "lane-0")), (bare, lambda: bare_snapshots(site, lane, 2))):
            (lane / "lane-0.txt").write_text(f"{now()}\n")
            samples.append(measure())
    report("`check` of true, after an edit", warm(ours), warm(bare), "two snapshots")

    site.run("tmux", "-L", "bare", "select-window", "-t", ":1")
    terminals = [Terminal(site, "sluice", "attach", "lane-0"), Terminal(site, "tmux", "-L", "bare", "attach")]
    for name, terminal in zip(["lane-0", "bare-0"], terminals):
        site.tell(name, "echo")
        terminal.read(1)
    ours, bare = zip(*[[echo(terminal) for terminal in terminals] for _ in range(300)])
    report(f"Typing in a lane, {ms(warm(ours) - warm(bare))} more", warm(ours), warm(bare), "bare tmux")

    cockpit = Terminal(site, "sluice", rows=50)
    cockpit.see("lane-1:")
    site.tell("lane-1", "echo")
    cockpit.press("j\r")
    cockpit.read(2)
    panel, direct = zip(*[[echo(terminal) for terminal in (cockpit, terminals[0])] for _ in range(300)])
    report(f"Typing in the panel, {ms(warm(panel) - warm(direct))} more", warm(panel), warm(direct), "`attach`")
