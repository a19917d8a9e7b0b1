"""Reads results with the tools that people hand them to."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from .folded import Profile, Stack
from .process import PATIENCE, Argument
from .workload import CHECKOUT

FLAMEGRAPH_PL = ("perl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
SPEEDSCOPE = Path(os.environ.get("MIXSTACK_SPEEDSCOPE", CHECKOUT / "build/speedscope"))
SVG = "{http://www.w3.org/2000/svg}"


def output_of(*command: Argument) -> str:
    done = subprocess.run([str(word) for word in command], stdin=subprocess.DEVNULL,
                          capture_output=True, encoding="utf-8", timeout=PATIENCE)
    assert done.returncode == 0 and not done.stderr, f"{command[:3]} said: {done.stderr}"
    return done.stdout


def flamegraph_total(path: Path) -> int:
    match = re.search(r"<title>all \(([\d,]+) samples", output_of(*FLAMEGRAPH_PL, path))
    assert match, "flamegraph.pl drew no root"
    return int(match[1].replace(",", ""))


def go_pprof(path: Path, *flags: str) -> str:
    return output_of("go", "tool", "pprof", "-symbolize=none", *flags, path)


def go_pprof_stacks(path: Path, *flags: str) -> Profile:
    """For values that are counts, or that `flags` give a unit."""
    values: Counter[Stack] = Counter()
    for trace in re.split(r"(?m)^-+\+-+\n", go_pprof(path, "-traces", *flags))[1:-1]:
        match = re.search(r"(?ms)^ *(\d+)\w*   (.*)\n", trace)
        assert match, f"not a trace: {trace!r}"
        names = (line.strip().removesuffix(" (inline)") for line in match[2].split("\n"))
        values[tuple(names)[::-1]] += int(match[1])
    return Profile(+values)


def speedscope(path: Path) -> tuple[Profile, str]:
    """The stacks and their unit."""
    found = json.loads(output_of("node", Path(__file__).with_name("speedscope_import.js"),
                                 SPEEDSCOPE / "node_modules/speedscope", path))
    return Profile({tuple(stack): value for stack, value in found["stacks"]}), found["unit"]


def json_stacks(path: Path) -> Profile:
    stacks = json.loads(path.read_bytes())["stacks"]
    return Profile({tuple(stack["frames"]): stack["value"] for stack in stacks})


def svg_boxes(path: Path) -> list[tuple[str, int, dict[str, str]]]:
    """Each box's name, value and rectangle."""
    root = ElementTree.parse(path).getroot()
    assert {element.tag.removeprefix(SVG) for element in root.iter()} <= {
        "svg", "g", "title", "rect", "text"}
    return [(re.sub(r" \([\d.,]+( \w+( \([\d,]+ bytes\))?)?, [\d.]+%(; before: .*)?\)$", "",
                    box[0].text or ""), int(box.attrib["data-value"]), box[1].attrib)
            for box in root.iter(SVG + "g")]
