"""The variables that narrow or shorten a benchmark."""

import os
import sys
from typing import Mapping, TypeVar

T = TypeVar("T")


def chosen(variable: str, known: Mapping[str, T]) -> dict[str, T]:
    """Those that the variable names, or all."""
    names = os.environ.get(variable, "").replace(",", " ").split() or list(known)
    for name in names:
        if name not in known:
            sys.exit(f"{variable}: there is no {name}; choose from {', '.join(known)}")
    return {name: known[name] for name in names}


def rounds(default: int) -> int:
    text = os.environ.get("BENCH_ROUNDS") or str(default)
    if not text.isdecimal() or not int(text):
        sys.exit(f"BENCH_ROUNDS: {text} is not a number of rounds")
    return int(text)
