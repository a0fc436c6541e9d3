"""A project with 10,000 past landings beside a new one, and 3,000 closed lanes beside 300."""
import contextlib
import json
import shutil
import sqlite3
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from rig import Site, Terminal, report, warm

SAMPLES = 12


def add_commits(site: Site, count: int) -> list[tuple[str, str]]:
    """Returns the commit that each past lane offered, and the one that it landed as."""
    script = []
    parent = site.run("git", "rev-parse", "main")
    for lane in range(2, count + 2):
        # git walks on through all commits of the same second, which a real history does not have.
        made = int(time.time()) - 60 * (count + 2 - lane)
        change = f"from {parent}\nM 644 inline past.txt\ndata <<END\n{lane}\nEND\n"
        for mark, branch in ((2 * lane, f"sluice/past-{lane}"), (2 * lane + 1, "main")):
            script.append(f"commit refs/heads/{branch}\nmark :{mark}\n"
                          f"committer B <b@example.invalid> {made} +0000\ndata <<END\n{branch}\nEND\n{change}")
        for kept in ("taken/commit", "closed/1/head"):
            script.append(f"reset refs/sluice/lanes/{lane}/{kept}\nfrom :{2 * lane}\n")
        parent = f":{2 * lane + 1}"
    script.append("commit refs/notes/sluice\ncommitter B <b@example.invalid> 1 +0000\ndata 0\n"
                  "from refs/notes/sluice^0\n")
    script += [f"N inline :{2 * lane + 1}\ndata <<END\nLanded.\nEND\n" for lane in range(2, count + 2)]
    marks = site.home / "marks"
    subprocess.run(["git", "fast-import", "--quiet", f"--export-marks={marks}"],
                   input="".join(script), text=True, cwd=site.repo, env=site.env, check=True)
    site.run("git", "reset", "-q", "--hard")
    ids = dict(line.split() for line in marks.read_text().splitlines())
    return [(ids[f":{2 * lane}"], ids[f":{2 * lane + 1}"]) for lane in range(2, count + 2)]


def add_past(site: Site, count: int) -> None:
    """Lands and closes one lane, and copies its records and files for each of the others."""
    site.open_lane("past-1")
    site.run("sluice", "--yes", "land", "past-1")
    site.run("sluice", "--yes", "close", "past-1")
    top = site.repo / ".git/sluice"
    with contextlib.closing(sqlite3.connect(top / "journal.db")) as journal, journal:
        path, revision, body = journal.execute("SELECT path, revision, body FROM lanes").fetchone()
        events = journal.execute("SELECT at, body FROM events WHERE stream = 'lane/1'").fetchall()
        landing = json.loads(body)["landings"][0]
        backup = (top / "backup/1.json").read_text()
        before = landing["commit"]
        for lane, (taken, landed) in enumerate(add_commits(site, count - 1), start=2):
            changes = {"past-1": f"past-{lane}", landing["taken"]: taken, landing["commit"]: landed,
                       landing["before"]: before, '"id":1,"name"': f'"id":{lane},"name"'}
            journal.execute("INSERT INTO lanes VALUES (?, ?, ?, 1, ?, ?, NULL)",
                            (lane, f"past-{lane}", replace(path, changes), revision, replace(body, changes)))
            journal.executemany("INSERT INTO events (stream, at, body) VALUES (?, ?, ?)",
                                [(f"lane/{lane}", at, replace(event, changes)) for at, event in events])
            journal.execute("""INSERT INTO receipts (lane, site, name, tree, verdict, body)
                               SELECT ?, site, name, tree, verdict, body FROM receipts WHERE lane = 1""", [lane])
            (top / f"backup/{lane}.json").write_text(replace(backup, changes))
            (top / f"lanes/{lane}").mkdir()
            shutil.copy(top / "lanes/1/opening.json", top / f"lanes/{lane}")
            for lock in ("lane", "pane", "order"):
                (top / f"locks/{lock}-{lane}").touch()
            before = landed
    # The service would have done its upkeep as the past went by.
    site.run("sluice", "task", "add", "Start the service")
    while json.loads(site.run("sluice", "--json", "service", "status"))["running"]:
        time.sleep(0.5)


def replace(text: str, changes: dict[str, str]) -> str:
    """Makes all of the changes at once, so that none applies to the result of another."""
    for number, old in enumerate(changes):
        text = text.replace(old, f"\0{number}\0")
    for number, new in enumerate(changes.values()):
        text = text.replace(f"\0{number}\0", new)
    return text


def open_with_a_commit(site: Site, name: str) -> float:
    took = float(site.open_lane(name))
    site.run("sh", "-ec", "git add .; git commit -qm Work", cwd=site.home / "shop.lanes" / name)
    return took


def land(site: Site, name: str) -> float:
    took = float(site.timed("sluice", "--yes", "land", name))
    site.run("sluice", "--yes", "close", name)
    return took


def start(site: Site) -> float:
    site.run("sluice", "service", "stop")
    terminal = Terminal(site, "sluice", rows=50)
    took = float(terminal.see("settled") - terminal.began)
    terminal.quit()
    return took


def memory(site: Site) -> float:
    """The megabytes of the cockpit and of the project's service."""
    terminal = Terminal(site, "sluice", rows=50)
    terminal.see("settled")
    terminal.rest(5)
    service = json.loads(site.run("sluice", "--json", "service", "status"))["pid"]
    kilobytes = 0
    for pid in (terminal.process.pid, service):
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        kilobytes += next(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    terminal.quit()
    return kilobytes * 1024 / 1e6


def compare(measure: str, old: Site, new: Site, take: Callable[[Site, str], float]) -> None:
    """Measures the two projects alternately. `take` is given a lane's name for each sample."""
    pairs = [(take(old, f"lane-{number}"), take(new, f"lane-{number}")) for number in range(SAMPLES)]
    with_past, without = zip(*pairs)
    report(f"{measure}, after 10,000 landings", warm(with_past), warm(without), "a new project")


def main() -> None:
    with Site(700) as old, Site(700) as new:
        add_past(old, 10_000)
        for site in (old, new):
            open_with_a_commit(site, "work")
        compare("ls", old, new, lambda site, _: float(site.timed("sluice", "ls")))
        compare("show", old, new, lambda site, _: float(site.timed("sluice", "show", "work")))
        compare("The cockpit's start", old, new, lambda site, _: start(site))
        compare("new", old, new, open_with_a_commit)
        compare("land", old, new, land)

    megabytes = []
    for closed in (3_000, 300):
        with Site(700) as site:
            add_past(site, closed)
            site.open_lane("work")
            megabytes.append(memory(site))
    many, few = megabytes
    report("Memory with 3,000 closed lanes", many, few, "300 closed lanes", lambda size: f"{size:.1f} MB")


if __name__ == "__main__":
    main()
