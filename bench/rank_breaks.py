"""Ranks the places where stacks broke, from what `mixstack record -v` wrote to stderr."""

import argparse
import fileinput
import re
from collections import Counter
from typing import Iterable, Optional

BREAK_LINE = re.compile(r"mixstack: debug: break: (.+)")


def count_breaks(lines: Iterable[str]) -> Counter[str]:
    """By "REASON at PLACE: INSTRUCTION"."""
    return Counter(match[1].rstrip() for match in map(BREAK_LINE.search, lines) if match)


def ranking(breaks: Counter[str], top: Optional[int] = None) -> list[str]:
    ranked = sorted(breaks.items(), key=lambda item: (-item[1], item[0]))
    return [f"{count:>7} {count / breaks.total():>6.1%}  {what}" for what, count in ranked[:top]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="rank_breaks", description=__doc__)
    parser.add_argument("files", nargs="*", metavar="FILE", help="a saved stderr (default: stdin)")
    parser.add_argument("-n", "--top", type=int, metavar="N", help="show only the N most frequent")
    arguments = parser.parse_args()
    try:
        with fileinput.input(arguments.files, encoding="utf-8", errors="replace") as lines:
            breaks = count_breaks(lines)
    except OSError as error:
        parser.exit(1, f"rank_breaks: {error}\n")
    print("\n".join(ranking(breaks, arguments.top)) if breaks else "no breaks (was -v given?)")


if __name__ == "__main__":
    main()
