"""How each cost grows from 700 files to 50,000, beside git's own."""
from collections import defaultdict

from rig import Site, Terminal, bare_snapshots, ms, refresh, warm

QUERIES = ["srcbillhand42", "gatewayindex7", "ecr19"]


def cockpit(site, words):
    terminal = Terminal(site, "sluice", rows=50)
    took = terminal.see(words) - terminal.began
    terminal.quit()
    return took


def search(site, pairs):
    """From each key to the last bytes that it causes."""
    terminal = Terminal(site, "sluice", rows=50)
    terminal.see("passed")
    terminal.press("f")
    terminal.see("src/")
    for query in QUERIES:
        terminal.press("/")
        terminal.rest(0.3)
        for length, key in enumerate(query, 1):
            pressed = terminal.press(key)
            took = terminal.read(0.15)[-1][0] - pressed
            pairs.append((took, site.timed("sh", "-c", 'git ls-files | grep -ci "$0" || true', ".*".join(query[:length]))))
        terminal.press("\x1b")
        terminal.rest(0.3)
    terminal.quit()


def costs(files):
    pairs = defaultdict(list)
    with Site(files) as site:
        for number in range(7):
            name, other = f"lane-{number}", f"bare-{number}"
            lane, bare = site.home / "shop.lanes" / name, site.home / other
            pairs["new, to worktree add"].append((site.open_lane(name), site.open_bare(other)))
            for worktree in (lane, bare, site.repo):
                refresh(site, worktree)
            pairs["show, to a snapshot"].append((site.timed("sluice", "show", name), bare_snapshots(site, lane, 1)))
            pairs["check, to two snapshots"].append((site.timed("sluice", "check", name), bare_snapshots(site, lane, 2)))
            pairs["cockpit's list, to git status"].append((cockpit(site, name), site.timed("git", "status")))
            if number == 0:
                search(site, pairs["a key of a search, to ls-files | grep"])
            by_hand = f"git add -A; git commit -qm Work; cd {site.repo}; git merge -q --squash {other}; git commit -qm Work"
            pairs["land, to commit and merge"].append((site.timed("sluice", "land", name, "--yes"), site.timed("sh", "-ec", by_hand, cwd=bare)))
            pairs["close, to worktree remove"].append((site.timed("sluice", "close", name, "--yes"), site.timed("git", "worktree", "remove", bare)))
    return {name: [warm(side) for side in zip(*samples)] for name, samples in pairs.items()}


small, large = costs(700), costs(50_000)
for name in small:
    (ours, gits), (ours_large, gits_large) = small[name], large[name]
    print(f"{name:38} {ms(ours):>9} to {ms(ours_large):>10}, grows {ours_large / ours:5.1f}x;  git {ms(gits):>9} to {ms(gits_large):>10}, grows {gits_large / gits:5.1f}x")
