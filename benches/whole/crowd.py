"""100 lanes and 100,000 past events, beside 10 lanes and none."""
import contextlib
import sqlite3

from rig import Site, Terminal, ms, p95, report, warm


def add_history(site, events):
    """Copies each lane's own checks, with their receipts and checkpoints."""
    with contextlib.closing(sqlite3.connect(site.repo / ".git/sluice/journal.db")) as journal, journal:
        last_event, last_receipt = journal.execute("SELECT max(seq), (SELECT max(id) FROM receipts) FROM events").fetchone()
        while journal.execute("SELECT count(*) FROM events").fetchone()[0] < events:
            journal.execute("INSERT INTO events (stream, at, body) SELECT stream, at, body FROM events WHERE seq <= ? AND body LIKE '{\"event\":\"check%'", [last_event])
            journal.execute("""INSERT INTO receipts (lane, site, name, tree, verdict, body)
                               SELECT lane, site, name, printf('%040x', abs(random())), verdict, body FROM receipts WHERE id <= ?""", [last_receipt])


def start(site):
    terminal = Terminal(site, "sluice", rows=50)
    took = terminal.see("lane-", 10) - terminal.began
    terminal.quit()
    return took


def selected(lines):
    return next((line.split()[1].rstrip(":") for line in lines if line.startswith("│▌") and "lane-" in line[:64]), None)


with Site(700) as few, Site(700) as many:
    for site, lanes in ((few, 10), (many, 100)):
        for number in range(lanes):
            site.open_lane(f"lane-{number:02}")
    add_history(many, 100_000)
    crowded, quiet = zip(*[(start(many), start(few)) for _ in range(22)])
    report("Start, with 100 lanes and 100,000 events", warm(crowded), warm(quiet), "10 lanes")

    terminal = Terminal(many, "sluice", rows=50)
    terminal.see("lane-", 10)
    terminal.rest(10)
    terminal.press("j")
    terminal.rest(0.5)
    many.tell(selected(terminal.lines()), "flood")
    terminal.see("never ends", 10)
    keys = []
    for key in "jk" * 100:
        terminal.rest(0.03)
        before = selected(terminal.lines())
        pressed = terminal.press(key)
        keys.append(terminal.when(lambda lines: selected(lines) not in (None, before), 0.1) - pressed)
    print(f"A key is drawn while a lane floods: median {ms(warm(keys))}, 95th percentile {ms(p95(keys))}, slowest {ms(max(keys))}")
