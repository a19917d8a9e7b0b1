"""One measured number, and how it is shown."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import median
from typing import Iterable, Optional

MIB = 1 << 20


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    aim_below: Optional[float] = None
    spread: Optional[tuple[float, float]] = None

    @staticmethod
    def of_rounds(name: str, values: Iterable[float], unit: str,
                  aim_below: Optional[float] = None) -> Figure:
        """The median, with the least and the most."""
        ordered = sorted(values)
        return Figure(name, median(ordered), unit, aim_below, (ordered[0], ordered[-1]))

    def __str__(self) -> str:
        line = f"{self.name:<40}{self.value:>10.2f} {self.unit:<8}"
        if self.spread:
            line += f"({self.spread[0]:.2f} to {self.spread[1]:.2f})  "
        if self.aim_below is not None:
            verdict = "met" if self.value < self.aim_below else "MISSED"
            line += f"aim: under {self.aim_below:.3g} {self.unit}".rstrip() + f", {verdict}"
        return line.rstrip()
