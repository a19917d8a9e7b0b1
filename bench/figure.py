"""One measured number, and how it is shown."""

from dataclasses import dataclass
from typing import Optional

MIB = 1 << 20


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    aim_below: Optional[float] = None

    def __str__(self) -> str:
        line = f"{self.name:<28}{self.value:>10.2f} {self.unit:<8}"
        if self.aim_below is not None:
            verdict = "met" if self.value < self.aim_below else "MISSED"
            line += f"aim: under {self.aim_below:g} {self.unit}, {verdict}"
        return line.rstrip()
