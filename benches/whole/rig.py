"""What the benchmarks share: a repository with a HOME and tmux sockets of its own, and a terminal to watch."""
import contextlib
import fcntl
import os
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

import pyte

ROOT = Path(__file__).resolve().parents[2]
WORDS = "account billing cache driver export filter gateway handler index journal".split()
now = time.perf_counter

# It says that it has started, makes one edit, and then reports each state that is written to its pipe.
AGENT = """#!/bin/sh
echo >"$HOME/started"
name=${PWD##*/}
echo "$name" >"$name.txt"
exec 3<>"$HOME/$name.pipe"
while read -r state <&3; do
    case $state in
        flood) timeout 600 yes "a line of output that never ends" ;;
        echo) stty raw -echo; cat ;;
        *) if [ -n "$SLUICE_LANE" ]; then printf '\\033]7501;state=%s\\007' "$state"; else workmux set-window-status "$state"; fi ;;
    esac
done
"""
# A dark terminal's answers about its colours and its kind.
COLOURS = b"\x1b]10;rgb:d5d5/d9d9/e0e0\x07\x1b]11;rgb:1616/1818/1d1d\x07\x1b[?62c"
CONFIG = """roles.coding.agent = "idle"
agents.idle = { argv = ["idler"], reports_state = true }
checks = [{ name = "true", argv = ["true"] }]
"""


class Site(contextlib.ExitStack):
    def __init__(self, files):
        super().__init__()
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)))
        self.repo = self.home / "shop"
        path = f"{self.home}/bin:{ROOT}/target/release:{ROOT}/target/workmux/bin:{os.environ['PATH']}"
        self.env = {"PATH": path, "HOME": str(self.home), "TMUX_TMPDIR": str(self.home), "SHELL": "/bin/sh",
                    "LANG": "C.UTF-8", "TERM": "xterm-256color", "WORKMUX_NO_UPDATE_CHECK": "1"}
        self.callback(self.end_processes)
        self.put("bin/idler", AGENT).chmod(0o755)
        self.put(".profile", f"PATH={path}\n")
        self.put(".gitconfig", "[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n")
        self.started = self.pipe("started")
        self.pipes = {}
        for number in range(files):
            folders = [WORDS[number // 10**place % 10] for place in range(2 if files > 1000 else 1)]
            self.put(f"shop/src/{'/'.join(folders)}/{WORDS[number // 100 % 10]}_{number}.rs", f"fn number_{number}() {{}}\n" * 100)
        self.run("sh", "-ec", "git init -qb main; git add .; git commit -qm Files; git gc -q")
        self.put("shop/.git/sluice/config.toml", CONFIG)

    def put(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)
        return self.home / name

    def pipe(self, name):
        os.mkfifo(self.home / name)
        pipe = os.open(self.home / name, os.O_RDWR)
        self.callback(os.close, pipe)
        return pipe

    def run(self, *argv, cwd=None, **env):
        ran = subprocess.run(argv, cwd=cwd or self.repo, env=self.env | env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if ran.returncode:
            sys.exit(f"{argv} failed: {ran.stdout}{ran.stderr}")
        return ran.stdout.strip()

    def timed(self, *argv, **options):
        began = now()
        self.run(*argv, **options)
        return now() - began

    def launch(self, name, *commands, **env):
        """Seconds from the first command until the agent has started. The last command may end later."""
        self.pipes[name] = self.pipe(f"{name}.pipe")
        began = now()
        for argv in commands[:-1]:
            self.run(*argv, **env)
        with subprocess.Popen(commands[-1], cwd=self.repo, env=self.env | env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL):
            if not select.select([self.started], [], [], 120)[0]:
                sys.exit(f"{commands[-1]} started no agent")
            took = now() - began
        os.read(self.started, 1)
        return took

    def tell(self, name, state):
        os.write(self.pipes[name], f"{state}\n".encode())

    def open_lane(self, name):
        took = self.launch(name, ["sluice", "new", "--name", name, "Edit a file"])
        self.tell(name, "working\ndone")
        self.run("sluice", "wait", name, "--until", "checked")
        return took

    def open_bare(self, name, server="bare"):
        """The least that a lane can cost."""
        if subprocess.run(["tmux", "-L", server, "has-session"], env=self.env, capture_output=True).returncode:
            self.run("tmux", "-L", server, "-f", "/dev/null", "new-session", "-d", "cat")
        path = self.home / name
        return self.launch(name, ["git", "worktree", "add", "-qb", name, path], ["tmux", "-L", server, "new-window", "-dc", path, "--", "env", "idler"])

    def processes(self):
        """The id and command of each process that has this HOME."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"HOME={self.home}".encode() in (folder / "environ").read_bytes().split(b"\0"):
                    found[int(folder.name)] = (folder / "comm").read_text().strip()
        return found

    def end_processes(self):
        while left := self.processes():
            for pid in left:
                with contextlib.suppress(OSError):
                    os.kill(pid, 9)


class Terminal:
    """A program on a pty. Its bytes are timed as they are read, and only then put through the emulator."""

    def __init__(self, site, *argv, rows=100, columns=200):
        self.screen = pyte.Screen(columns, rows)
        # The emulator takes some of tmux's questions for others that it knows.
        self.screen.report_device_status = lambda *_, **__: None
        self.stream = pyte.ByteStream(self.screen)
        self.pty, inner = os.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.began = now()
        self.process = subprocess.Popen(["setsid", "-c", *argv], cwd=site.repo, env=site.env, stdin=inner, stdout=inner, stderr=inner)
        os.close(inner)

    def lines(self):
        return ["".join(row[at].data for at in range(max(row, default=-1) + 1)) for _, row in sorted(self.screen.buffer.items())]

    def read(self, seconds):
        chunks, end = [], now() + seconds
        while select.select([self.pty], [], [], max(0, end - now()))[0] and now() < end:
            chunks.append((now(), os.read(self.pty, 1 << 16)))
            if b"\x1b]11;?" in chunks[-1][1]:
                os.write(self.pty, COLOURS)
        return chunks

    def rest(self, seconds):
        for _, chunk in self.read(seconds):
            self.stream.feed(chunk)

    def when(self, holds, watch=0.3):
        """The time at which the screen's lines first satisfied `holds`."""
        deadline, seen = now() + 120, None
        while seen is None:
            if now() > deadline:
                sys.exit("gave up waiting, at:\n" + "\n".join(self.lines()))
            for at, chunk in self.read(watch):
                self.stream.feed(chunk)
                seen = seen or (at if holds(self.lines()) else None)
        return seen

    def see(self, words, times=1):
        return self.when(lambda lines: sum(words in line for line in lines) >= times)

    def press(self, keys):
        pressed = now()
        os.write(self.pty, keys.encode())
        return pressed

    def quit(self):
        self.press("q")
        with contextlib.suppress(OSError):
            self.read(30)
        self.process.wait()
        os.close(self.pty)


def warm(samples):
    """The median, less the first two."""
    return statistics.median(samples[2:])


def p95(samples):
    return statistics.quantiles(samples[2:], n=20, method="inclusive")[-1]


def ms(seconds):
    return f"{seconds * 1e3:.{2 if seconds < 0.001 else 1}f} ms"


def report(measure, ours, theirs, other, show=ms):
    print(f"{measure:44} {show(ours):>10}   {other} {show(theirs)}, ratio {ours / theirs:.3f}", flush=True)


def bare_snapshots(site, worktree, count):
    """Seconds for that many of the cheapest snapshots that git offers."""
    index, copy = Path(site.run("git", "rev-parse", "--git-path", "index", cwd=worktree)), site.home / "index"
    began = now()
    for _ in range(count):
        copy.write_bytes(index.read_bytes())
        os.utime(copy, ns=(index.stat().st_atime_ns, index.stat().st_mtime_ns))
        site.run("git", "add", "-A", cwd=worktree, GIT_INDEX_FILE=str(copy))
        site.run("git", "write-tree", cwd=worktree, GIT_INDEX_FILE=str(copy))
    return now() - began


def refresh(site, worktree):
    """git rereads every file that is as new as the index, until something writes that again."""
    time.sleep(1.1)
    site.run("git", "status", cwd=worktree)
