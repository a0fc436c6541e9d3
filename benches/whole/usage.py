"""What processes use, from /proc."""
import contextlib
import os
from collections.abc import Iterable
from pathlib import Path


def megabytes(pids: Iterable[int]) -> float:
    """Their proportional set size."""
    kilobytes = 0
    for pid in pids:
        with contextlib.suppress(OSError, IndexError):
            kilobytes += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return kilobytes / 1000


def cpu_seconds(pids: Iterable[int]) -> float:
    """With that of the children which they have waited for."""
    ticks = 0
    for pid in pids:
        with contextlib.suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")
