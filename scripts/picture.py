"""Sets up a small project, opens the cockpit on it, and prints the screen as SVG."""
import html
import itertools
import shutil

from rig import ROOT, Site, Terminal

COLUMNS, ROWS, WIDTH, HEIGHT, MARGIN = 118, 20, 8.4, 19, 14
PAPER, INK, FAINT = "#16181d", "#d5d9e0", "#7d8590"
PALETTE = {"cd0000": "#f47067", "00cd00": "#6bc46d", "cdcd00": "#daaa3f", "0000ee": "#6cb6ff", "cd00cd": "#dcbdfb", "00cdcd": "#56d4dd"}
AGENT = r"""agents.stand-in = { argv = ["sh", "-c", 'say() { printf "\033]7501;state=%s\007" "$1"; }; say working; eval "$STEP"; cat'], reports_state = true }
checks = [{ name = "tests", argv = ["sh", "test.sh"] }]
"""
LANES = [
    ("docs-pass", "Tidy the manual", "seq 31 >MANUAL"),
    ("retry-uploads", "Retry failed uploads", "seq 88 >upload.sh; say done"),
    ("rename-config", "Rename the config keys", "seq 40 >config; say done"),
    ("split-config", "Split the config", "seq 20 | tac >config; say done"),
    ("drop-tables", "Drop the unused tables", "seq 12 >migration.sql; say blocked:kind=permission"),
    ("fix-rounding", "Round prices to the nearest cent", "echo 'Halves round up' >NOTES; say done"),
]


def svg(screen):
    def look(cell):
        return PALETTE.get(cell.fg, FAINT if cell.italics else INK), cell.bold, cell.reverse

    size = f'width="{COLUMNS * WIDTH + 2 * MARGIN:.0f}" height="{ROWS * HEIGHT + 2 * MARGIN}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14">'
    yield f'<rect {size} rx="8" fill="{PAPER}"/>'
    for row in range(ROWS):
        cells = [(column, screen.buffer[row][column]) for column in range(COLUMNS)]
        for (colour, bold, reverse), run in itertools.groupby(cells, lambda placed: look(placed[1])):
            run, top = list(run), MARGIN + row * HEIGHT
            if reverse:
                yield f'<rect x="{MARGIN + run[0][0] * WIDTH:.1f}" y="{top}" width="{len(run) * WIDTH:.1f}" height="{HEIGHT}" fill="{colour}"/>'
            # Each word has its own place, so that columns stay aligned in any font.
            for is_word, word in itertools.groupby(run, lambda placed: placed[1].data != " "):
                columns, letters = zip(*word)
                weight, text = ' font-weight="bold"' * bold, html.escape("".join(cell.data for cell in letters))
                if is_word:
                    yield f'<text x="{MARGIN + columns[0] * WIDTH:.1f}" y="{top + 14}" fill="{PAPER if reverse else colour}"{weight}>{text}</text>'
    yield "</svg>"


with Site(1) as site:
    for name in ("price.sh", "cents.sh", "test.sh"):
        shutil.copy(ROOT / "assets/demo" / name, site.repo)
    site.run("sh", "-ec", "git add .; git commit -qm Prices")
    site.put("shop/.git/sluice/config.toml", AGENT)
    for name, prompt, step in LANES:
        plan = ["--plan", ROOT / "assets/demo/plan.toml"] if name == "fix-rounding" else []
        site.run("sluice", "new", "--agent", "stand-in", "--name", name, *plan, prompt, STEP=step)
        site.run("sluice", "wait", name, "--until", "checked" if "done" in step else "waiting" if "blocked" in step else "working")
    terminal = Terminal(site, "sluice", rows=ROWS, columns=COLUMNS)
    # The emulator has no faint text, so italics stand for it.
    feed = terminal.stream.feed
    terminal.stream.feed = lambda chunk: feed(chunk.replace(b"\x1b[2m", b"\x1b[3m").replace(b"\x1b[22m", b"\x1b[22;23m"))
    terminal.see("conflicts with")
    terminal.press("je")
    terminal.see("expected")
    print("\n".join(svg(terminal.screen)))
    terminal.quit()
