"""Plays `sluice demo` in a terminal emulator, and prints what it showed as an animated SVG."""
import html
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rig import Site, Terminal, now

COLUMNS, ROWS = 124, 30
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 18, 12
FRAME_SECONDS = 0.2
SPEED = 1.3
PAPER, INK, FAINT = "#16181d", "#d5d9e0", "#7d8590"
PALETTE = {
    "cd0000": "#f47067",
    "00cd00": "#6bc46d",
    "cdcd00": "#daaa3f",
    "0000ee": "#6cb6ff",
    "cd00cd": "#dcbdfb",
    "00cdcd": "#56d4dd",
}


class Look(NamedTuple):
    ink: str
    paper: str
    is_bold: bool


Row = tuple[tuple[str, Look], ...]


class Recording:
    def __init__(self, site: Site) -> None:
        site.env["COLORTERM"] = "truecolor"
        self.terminal = Terminal(site, "sluice", "demo", rows=ROWS, columns=COLUMNS)
        self.frames: list[list[Row]] = []

    def row(self, number: int) -> Row:
        cells = []
        for column in range(COLUMNS):
            cell = self.terminal.screen.buffer[number][column]
            ink = FAINT if cell.italics else INK if cell.fg == "default" else PALETTE.get(cell.fg, f"#{cell.fg}")
            paper = PAPER if cell.bg == "default" else f"#{cell.bg}"
            cells.append((cell.data, Look(paper, ink, cell.bold) if cell.reverse else Look(ink, paper, cell.bold)))
        return tuple(cells)

    def watch(self, seconds: float) -> None:
        for _ in range(round(seconds / FRAME_SECONDS)):
            printed = b"".join(chunk for _, chunk in self.terminal.read(FRAME_SECONDS))
            # The emulator has no faint text, so italics stand for it. It misreads the underline's colour.
            printed = printed.replace(b"\x1b[2m", b"\x1b[3m").replace(b"\x1b[22m", b"\x1b[22;23m")
            self.terminal.stream.feed(printed.replace(b"\x1b[59m", b""))
            self.frames.append([self.row(number) for number in range(ROWS)])

    def until(self, words: str) -> None:
        deadline = now() + 60
        while not any(words in line for line in self.terminal.lines()):
            if now() > deadline:
                raise SystemExit(f"the demo never showed {words!r}:\n" + "\n".join(self.terminal.lines()))
            self.watch(FRAME_SECONDS)

    def press(self, key: str, seconds: float) -> None:
        self.terminal.press(key)
        self.watch(seconds)

    def select(self, title: str) -> None:
        """Moves the cursor to a lane, a row at a time."""
        while True:
            rows = [line[: COLUMNS // 8 * 3] for line in self.terminal.lines()]
            wanted = next(at for at, row in enumerate(rows) if title in row and at > 1)
            cursor = next(at for at, row in enumerate(rows) if "▌" in row)
            if cursor == wanted:
                return
            self.press("j" if cursor < wanted else "k", FRAME_SECONDS)


def play(demo: Recording) -> int:
    """Follows the demo's own guide. Gives the frame for viewers that show no animation."""
    demo.until("Round prices")
    demo.frames.clear()
    demo.press("t", 0.4)
    demo.select("Round prices")
    demo.until("fixing the checks")
    demo.press("e", 3.6)
    poster = len(demo.frames) - 1
    demo.press("t", 0.4)
    demo.until("Press a for the inbox")
    demo.press("a", 2.6)
    demo.press("y", 1.4)
    demo.select("Document the shop")
    demo.press("g", 1)
    demo.until("One lane is held")
    demo.press("\x1b", 1)
    demo.select("Simplify")
    demo.press("d", 5)
    demo.press("x", 1.4)
    demo.press("y", 1)
    demo.press("t", 1.4)
    demo.press("*", 1.2)
    demo.press("L", 3.6)
    demo.press("r", 1)
    demo.until("Only checked work has landed")
    demo.press("@", 6)
    return poster


def shapes(row: Row, top: float) -> Iterator[str]:
    for look, run in itertools.groupby(enumerate(row), lambda placed: placed[1][1]):
        cells = list(run)
        first = cells[0][0]
        if look.paper != PAPER:
            place = f'x="{MARGIN + first * CELL_WIDTH:.1f}" y="{top}" width="{len(cells) * CELL_WIDTH:.1f}"'
            yield f'<rect {place} height="{CELL_HEIGHT}" fill="{look.paper}"/>'
        # Each piece has its own place and length, so that columns stay aligned in any font.
        for piece in re.finditer(r"\S+(?: \S+)*", "".join(letter for _, (letter, _) in cells)):
            place = f'x="{MARGIN + (first + piece.start()) * CELL_WIDTH:.1f}" y="{top + 13}"'
            length = f' textLength="{len(piece[0]) * CELL_WIDTH:.1f}"' if len(piece[0]) > 1 else ""
            weight = ' font-weight="bold"' if look.is_bold else ""
            yield f'<text {place}{length} fill="{look.ink}"{weight}>{html.escape(piece[0])}</text>'


def svg(frames: list[list[Row]], poster: int) -> Iterator[str]:
    """Each shape is written once, in a group with all others that show in the same frames."""
    frames_of: dict[str, list[int]] = defaultdict(list)
    for number, frame in enumerate(frames):
        for line, row in enumerate(frame):
            for shape in shapes(row, MARGIN + line * CELL_HEIGHT):
                frames_of[shape].append(number)
    size = f'width="{COLUMNS * CELL_WIDTH + 2 * MARGIN:.0f}" height="{ROWS * CELL_HEIGHT + 2 * MARGIN}"'
    font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    yield f'<rect {size} rx="8" fill="{PAPER}"/>'
    timing = f'dur="{len(frames) * FRAME_SECONDS / SPEED:.1f}s" calcMode="discrete" repeatCount="indefinite"'
    for kind in ("<rect", "<text"):
        groups: dict[frozenset[int], list[str]] = defaultdict(list)
        for shape, numbers in frames_of.items():
            if shape.startswith(kind):
                groups[frozenset(numbers)].append(shape)
        for shown, members in groups.items():
            turns = [at for at in range(len(frames)) if at == 0 or (at in shown) != (at - 1 in shown)]
            values = ";".join("visible" if at in shown else "hidden" for at in turns)
            times = ";".join(f"{at / len(frames):.4f}" for at in turns)
            animation = f'<animate attributeName="visibility" values="{values}" keyTimes="{times}" {timing}/>'
            yield f'<g visibility="{"visible" if poster in shown else "hidden"}">{animation}{"".join(members)}</g>'
    yield "</svg>"


with Site(1) as site:
    recording = Recording(site)
    poster = play(recording)
    recording.terminal.press("q")
    recording.terminal.rest(0.5)
    recording.terminal.quit()
print("\n".join(svg(recording.frames, poster)))
