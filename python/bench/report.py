"""Medians, spread and ratios, as Markdown."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median


@dataclass(frozen=True)
class Row:
    """One comparison. With one sample a round on each side, `ours[i]` and `theirs[i]` ran close together."""

    measure: str
    unit: str
    ours: Sequence[float]
    against: str
    theirs: Sequence[float]
    at_least: float | None = None
    at_most: float | None = None
    # The target is a promise and not an aim, so missing it fails the run.
    is_promise: bool = False

    def is_broken(self) -> bool:
        return self.is_promise and self.cells()[-1] == "missed"

    def cells(self) -> list[str]:
        ratio = median(self.ours) / median(self.theirs)
        target = verdict = ""
        if self.at_least is not None:
            target, verdict = f"≥ {self.at_least:g}", "met" if ratio >= self.at_least else "missed"
        if self.at_most is not None:
            target, verdict = f"≤ {self.at_most:g}", "met" if ratio <= self.at_most else "missed"
        figures = [_figure(self.ours), self.against, _figure(self.theirs)]
        return [self.measure, self.unit, *figures, f"{ratio:.2f}", target, verdict]


HEADINGS = ["Measure", "Unit", "pg_mend", "Against", "Its figure", "Ratio", "Target", "Result"]


def _figure(samples: Sequence[float]) -> str:
    middle = median(samples)
    text = f"{middle:,.0f}" if middle >= 100 else f"{middle:.3g}"
    return text if len(samples) == 1 else f"{text} ±{(max(samples) - min(samples)) / 2 / middle:.0%}"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    processor = models[0] if models else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}"
