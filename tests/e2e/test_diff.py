"""Comparing two profiles. The second run is twice as long, which is no change in itself."""

import json
import re

import pytest

from harness import consumers, mixstack

BEFORE = "main;same_[j] 50\nmain;grown 10\nmain;gone 40\n"
AFTER = "main;same_[i] 100\nmain;grown 70\nmain;new 30\n"


@pytest.fixture
def diff(tmp_path):
    def run(*flags, before=BEFORE, after=AFTER):
        (tmp_path / "before").write_text(before)
        (tmp_path / "after").write_text(after)
        result = mixstack.run("diff", "before", "after", *flags, cwd=tmp_path)
        assert result.status == 0, result.stderr
        return result.stdout
    return run


@pytest.mark.parametrize("flags, expected", [
    ((), "main;gone 80 0\nmain;grown 20 70\nmain;new 0 30\nmain;same 100 100\n"),
    (("--absolute",), "main;gone 40 0\nmain;grown 10 70\nmain;new 0 30\nmain;same 50 100\n"),
    (("-X", "gone", "-X", "grown"), "main;new 0 30\nmain;same 130 100\n"),
])
def test_folded_has_two_columns(diff, flags, expected):
    assert diff(*flags) == expected


def test_rounding_keeps_the_columns_equal(diff):
    lines = diff(before="a 1\nb 1\nc 1\n", after="a 4\n").splitlines()
    assert sum(int(line.split()[1]) for line in lines) == 4


def test_flamegraph_pl_takes_the_two_columns(diff, tmp_path):
    diff("-f", "diff.folded")
    assert consumers.flamegraph_total(tmp_path / "diff.folded") == 200


def test_tables_put_the_largest_change_first(diff):
    rows = re.findall(r"(?m)^ +([\d.]+)% +([\d.]+)% +(\S+) .* (\w+)$", diff("-o", "text"))
    assert rows == [("40.0", "0.0", "-40.0", "gone"), ("10.0", "35.0", "+25.0", "grown"),
                    ("0.0", "15.0", "+15.0", "new")]
    report = json.loads(diff("-o", "json"))
    assert (report["before"]["total"], report["total"]) == (100, 200)
    assert [(frame["name"], frame["self_change"]) for frame in report["frames"]] == [
        ("gone", -80), ("grown", 50), ("new", 30), ("same", 0), ("main", 0)]


def test_a_longer_run_of_the_same_shape_has_not_changed(diff):
    assert "No frame's share changed" in diff("-o", "text", before="a 1\nb 2\n", after="a 7\nb 14")


def test_svg_is_red_for_more_and_blue_for_less(diff, tmp_path):
    diff("-f", "diff.svg")
    redness = {name: int(box["fill"][1:3], 16) - int(box["fill"][5:7], 16)
               for name, _, box in consumers.svg_boxes(tmp_path / "diff.svg")}
    assert redness["gone"] < -50 < redness["same"] == redness["all"] < 50
    assert 50 < redness["grown"] < redness["new"]


@pytest.mark.parametrize("before, after, expected", [
    ("", "a 3\n", "a 0 3\n"),
    ("a 3\n", "", "a 3 0\n"),
    ("", "", ""),
])
def test_an_empty_side_is_not_scaled(diff, before, after, expected):
    assert diff(before=before, after=after) == expected
    for form in ("text", "json", "svg"):
        assert not re.search(r"\b(nan|inf)\b", diff("-o", form, before=before, after=after))


@pytest.mark.parametrize("arguments, message", [
    (("a",), "two files"),
    (("-", "-"), "only one"),
    (("a", "b", "-o", "pprof"), "can't show a diff"),
])
def test_wrong_usage_is_refused(arguments, message):
    result = mixstack.run("diff", *arguments)
    assert result.status == 2 and message in result.stderr
