"""The paired page with 100 lanes, in the Chromium and with the driver that scripts/test installs.

With SLUICE_BENCH_OTHER naming another build of Sluice, it also compares the two cockpits.
"""
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import time
import urllib.request
from typing import Any

from rig import ROOT, Site, Terminal, ms, now, p95, report, warm
from usage import megabytes

PROGRAMS = ROOT / "target/programs"


class Browser:
    def __init__(self, site: Site) -> None:
        argv = [f"{PROGRAMS}/bin/node", f"{ROOT}/tests/support/browser.mjs", str(PROGRAMS), shutil.which("chromium") or "", "desktop", "60000"]
        self.driver = subprocess.Popen(argv, env=site.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(self, script: str, result: str = "0") -> Any:
        """Gives the value of `result` in the page."""
        assert self.driver.stdin and self.driver.stdout
        step = f"{script}; console.log(JSON.stringify([await page.evaluate({json.dumps(result)})]))"
        print(json.dumps(step), file=self.driver.stdin, flush=True)
        value = json.loads(self.driver.stdout.readline())
        if faults := value if isinstance(value, str) else json.loads(self.driver.stdout.readline()):
            sys.exit(faults)
        return value[0]


def cockpit(site: Site, program: str) -> tuple[float, float]:
    """How long it takes to start, and its memory."""
    terminal = Terminal(site, program, rows=50)
    took = terminal.see("lane-", 10) - terminal.began
    memory = megabytes([terminal.process.pid])
    terminal.quit()
    return took, memory


def compare_cockpits(other: str) -> None:
    with Site(700) as ours, Site(700) as theirs:
        os.symlink(other, theirs.home / "bin/sluice")
        for site in (ours, theirs):
            for number in range(30):
                site.open_lane(f"lane-{number:02}")
        samples = [(*cockpit(ours, "sluice"), *cockpit(theirs, "sluice")) for _ in range(22)]
        start, memory, other_start, other_memory = map(warm, zip(*samples))
        report("The cockpit's start, with 30 lanes", start, other_start, "the other build")
        report("Its memory", memory, other_memory, "the other build", lambda size: f"{size:.1f} MB")


def first_load(url: str, browser: Browser) -> None:
    paths = browser.run("", "performance.getEntriesByType('resource').map((entry) => entry.name)")
    files = [urllib.request.urlopen(path).read() for path in {url, *paths} if "/api/" not in path]
    headers = {"Authorization": f"Bearer {browser.run('', 'localStorage.token')}"}
    with urllib.request.urlopen(urllib.request.Request(f"{url}api/live", headers=headers)) as stream:
        files.append(stream.readline())
    packed = sum(len(gzip.compress(file)) for file in files)
    print(f"The first load, with 100 lanes: {sum(map(len, files)) / 1000:.0f} kB as sent, {packed / 1000:.0f} kB with gzip")


def events() -> None:
    with Site(700) as site:
        for number in range(100):
            site.open_lane(f"lane-{number:02}")
        server = Terminal(site, "sluice", "serve")
        server.see("Ctrl-C")
        shown = "\n".join(server.lines())
        url, code = re.findall(r"http\S+", shown)[0], re.findall(r"code (\S+),", shown)[0]
        browser = Browser(site)
        browser.run(f"await page.goto('{url}#pair={code}'); await tap('Pair'); await see('To review 100')")
        first_load(url, browser)
        # A timer that is set in an animation frame runs once that frame has been drawn.
        browser.run("", """new MutationObserver(() => {
            if (!document.querySelector('.group.working li')) window.drawn = null;
            else if (window.drawn === null) {
                window.drawn = 0;
                requestAnimationFrame(() => setTimeout(() => window.drawn = Date.now()));
            }
        }).observe(document.querySelector('.list'), { subtree: true, childList: true }); window.drawn = null""")
        terminal = Terminal(site, "sluice", rows=50)
        terminal.see("lane-", 10)
        terminal.rest(10)
        on_page, in_cockpit = [], []
        for number in range(42):
            terminal.rest(0.5)
            told, clock = now(), time.time()
            site.tell(f"lane-{number:02}", "working")
            in_cockpit.append(terminal.when(lambda lines: "1 working" in lines[0]) - told)
            on_page.append(browser.run("await page.waitForFunction('window.drawn')", "window.drawn") / 1000 - clock)
            site.tell(f"lane-{number:02}", "done")
            browser.run("await see('To review 100')")
        report("An agent's event, until it is on the page", warm(on_page), warm(in_cockpit), "the cockpit")
        print(f"The 95th percentile is {ms(p95(on_page))}, and the slowest {ms(max(on_page[2:]))}. "
              f"The server takes {megabytes([server.process.pid]):.1f} MB")


events()
if other_build := os.environ.get("SLUICE_BENCH_OTHER"):
    compare_cockpits(other_build)
