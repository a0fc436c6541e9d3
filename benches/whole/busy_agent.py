"""A stand-in for an agent at work, for `busy.py`.

It redraws 30 rows five times a second, adds a line to a file every second, and ends a turn every ten seconds. Its first
edit is to its own line of the changelog, which all lanes share.
"""
import itertools
import os
import subprocess
import time
from pathlib import Path

FRAME_SECONDS = 0.2
TURN_SECONDS = 10
WORKING_SECONDS = 8


def report_state(state: str) -> None:
    if "SLUICE_LANE" in os.environ:
        os.write(1, f"\x1b]7501;state={state}\x07".encode())
    else:
        subprocess.run(["workmux", "set-window-status", state], check=False)


def draw(frame: int) -> None:
    rows = (f"\x1b[2K{frame % 7} {row} {'reading the code ' * 4}\r\n" for row in range(30))
    os.write(1, ("\x1b[H" + "".join(rows)).encode())


def main() -> None:
    home = Path.home()
    number = int(Path.cwd().name.rpartition("-")[2])
    changelog = Path("CHANGELOG.md")
    changelog.write_text(changelog.read_text().replace(f"change {number * 10}\n", f"lane {number}\n"))
    (home / f"agent-{os.getpid()}").touch()
    (home / "started").write_text("\n")
    while not (home / "go").exists():
        time.sleep(0.3)

    # The turns end at different times.
    began = time.monotonic() - number / 2
    state = ""
    for frame in itertools.count(1):
        is_working = (time.monotonic() - began) % TURN_SECONDS < WORKING_SECONDS
        if state != ("working" if is_working else "done"):
            state = "working" if is_working else "done"
            report_state(state)
        if is_working:
            draw(frame)
        if is_working and frame % 5 == 0:
            with Path(f"notes/{number}.txt").open("a") as notes:
                notes.write(f"line {frame}\n")
        time.sleep(FRAME_SECONDS)


main()
