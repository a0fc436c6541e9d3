"""Lanes whose agents print, edit and finish turns: CPU beside workmux, and how the cockpit answers."""
import contextlib
import os
import re
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from rig import Site, Terminal, ms, now, report

WINDOW_SECONDS = 20
WORKMUX = "nerdfont: false\nauto_update_check: false\npanes:\n  - command: idler\n"


def prepare(site: Site, lanes: int) -> list[str]:
    """Gives the names of the lanes to open."""
    agent = Path(__file__).with_name("busy_agent.py")
    site.put("bin/idler", f"#!/bin/sh\nexec {os.path.realpath(sys.executable)} -SI {agent}\n")
    site.put("shop/CHANGELOG.md", "".join(f"change {line}\n" for line in range(lanes * 10)))
    for number in range(lanes):
        site.put(f"shop/notes/{number}.txt", "Notes\n")
    site.run("sh", "-ec", "git add .; git commit -qm Changelog")
    return [f"lane-{number}" for number in range(lanes)]


def open_with_sluice(site: Site, names: list[str]) -> None:
    for name in names:
        site.launch(name, ["sluice", "new", "--name", name, "Edit a file"])


def seconds_used(site: Site) -> float:
    """The CPU time of the whole machine, less the agents' own. A count by process would miss the short-lived ones."""
    ticks = sum(int(field) for field in Path("/proc/stat").read_text().split()[1:4])
    for mark in site.home.glob("agent-*"):
        stat = Path(f"/proc/{mark.name.removeprefix('agent-')}/stat").read_text().rpartition(")")[2].split()
        ticks -= int(stat[11]) + int(stat[12])
    return ticks / os.sysconf("SC_CLK_TCK")


def ticks_by_part(site: Site) -> Counter[str]:
    """The CPU time of Sluice's lasting processes, and of the short-lived ones that each has waited for."""
    parts = {"__service": "the service", "__pane": "supervisors", "tmux": "tmux", "sluice": "the cockpit"}
    ticks: Counter[str] = Counter()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"HOME={site.home}\0".encode() not in (process / "environ").read_bytes():
                continue
            words = (process / "cmdline").read_text().rstrip("\0").split("\0")
            name = words[1] if words[-1] != words[0] and words[1].startswith("__") else Path(words[0]).name
            stat = (process / "stat").read_text().rpartition(")")[2].split()
            if part := parts.get(name):
                ticks[part] += int(stat[11]) + int(stat[12])
                ticks[f"started by {part}"] += int(stat[13]) + int(stat[14])
    return ticks


def share_of_a_core(files: int, tool: str) -> float:
    with Site(files) as site:
        names = prepare(site, 20)
        tmux = ["tmux", "-L", "ui"]
        site.run(*tmux, "-f", "/dev/null", "new-session", "-d", "-x200", "-y50", "cat")
        if tool == "sluice":
            open_with_sluice(site, names)
        else:
            site.put(".config/workmux/config.yaml", WORKMUX)
            server, pane = site.run(*tmux, "display", "-p", "#{socket_path},#{pid},0 #{pane_id}").split()
            for name in names:
                site.launch(name, ["workmux", "add", "--background", name], TMUX=server, TMUX_PANE=pane)
        site.put("go", "")
        site.run(*tmux, "new-window", "-n", "front", tool)
        while "lane-" not in site.run(*tmux, "capture-pane", "-p", "-t", "front"):
            time.sleep(0.2)
        time.sleep(5)
        parts_before = ticks_by_part(site)
        before = seconds_used(site)
        time.sleep(WINDOW_SECONDS)
        share = (seconds_used(site) - before) / WINDOW_SECONDS
        if tool == "sluice":
            for part, ticks in (ticks_by_part(site) - parts_before).most_common():
                print(f"    {part}: {ticks / os.sysconf('SC_CLK_TCK') / WINDOW_SECONDS:.1%}")
        return share


def selected(lines: list[str]) -> str | None:
    names = (re.search(r"lane-\d+", line[:64]) for line in lines if line.startswith("│▌"))
    return next((name[0] for name in names if name), None)


def answering() -> None:
    """With 100 busy lanes: how soon a key is drawn, and how soon an edit of the selected lane shows."""
    with Site(1000) as site:
        open_with_sluice(site, prepare(site, 100))
        site.put("go", "")
        terminal = Terminal(site, "sluice", rows=50)
        terminal.see("lane-", 10)
        terminal.rest(20)

        # The rows keep moving, so the key is one whose effect can be told from that: it opens and closes the help.
        keys: list[float] = []
        for _ in range(150):
            for key, is_open in (("?", True), ("q", False)):
                terminal.rest(0.03)
                pressed = terminal.press(key)
                shown = terminal.when(
                    lambda lines, is_open=is_open: any("Open a new lane" in line for line in lines) == is_open, 0.1
                )
                keys.append(shown - pressed)
        slow = statistics.quantiles(keys, n=100, method="inclusive")[-1]
        print(f"A key with 100 busy lanes: median {ms(statistics.median(keys))}, 99th percentile {ms(slow)}")

        terminal.press("d")
        terminal.rest(1)
        worktree = Path(site.run("sh", "-c", f"ls -d {site.home}/*lanes*/{selected(terminal.lines())}"))
        edits: list[float] = []
        for number in range(12):
            terminal.rest(0.5)
            name = f"added-{number}.txt"
            edited = now()
            (worktree / name).write_text("new\n")
            edits.append(terminal.see(name) - edited)
        print(f"An edit of the selected lane shows: median {ms(statistics.median(edits))}, slowest {ms(max(edits))}")


for files in (1000, 10_000):
    ours, theirs = share_of_a_core(files, "sluice"), share_of_a_core(files, "workmux dashboard")
    report(f"CPU with 20 busy lanes and {files:,} files", ours, theirs, "workmux", "{:.0%}".format)
answering()
