"""Decodes a push, and asserts what Pyroscope's source asks of one under its default limits."""

from __future__ import annotations

import gzip
import re
import time
from collections import Counter
from dataclasses import dataclass

from .folded import Stack
from .wire import Message

MAX_LABELS = 30
MAX_LABEL_NAME_BYTES = 1024
MAX_LABEL_VALUE_BYTES = 2048
BURST_BYTES = 2 << 20
MAX_SAMPLES = 16000
MAX_DEPTH = 1000
OLDEST_S = 3600
NEWEST_S = 600


@dataclass(frozen=True)
class Pushed:
    labels: dict[str, str]
    start_ms: int
    values: dict[str, Counter[Stack]]  # by profile type, as Grafana spells it
    pprof: bytes


def _labels(series: Message) -> dict[str, str]:
    pairs = [(pair.text(1), pair.text(2)) for pair in series.messages(1)]
    labels = dict(pairs)
    assert len(labels) == len(pairs) <= MAX_LABELS, "repeated or too many labels"
    assert labels.get("__name__") and labels.get("service_name"), "a label is missing"
    for name, value in pairs:
        assert re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII), f"the label name {name!r}"
        assert len(name) <= MAX_LABEL_NAME_BYTES and len(value.encode()) <= MAX_LABEL_VALUE_BYTES
    return labels


def _values(name: str, profile: Message) -> dict[str, Counter[Stack]]:
    strings = [blob.decode() for blob in profile.blobs(6)]
    assert strings[0] == ""

    def spelled(value_type: Message) -> str:
        return f"{strings[value_type.number(1)]}:{strings[value_type.number(2)]}"

    [period] = profile.messages(11)
    types = [f"{name}:{spelled(each)}:{spelled(period)}" for each in profile.messages(1)]
    assert types and not any("-" in each for each in types)
    functions = {each.number(1): strings[each.number(2)] for each in profile.messages(5)}
    locations = {each.number(1): [functions[line.number(1)] for line in each.messages(4)]
                 for each in profile.messages(4)}
    assert 0 not in functions and 0 not in locations

    values: dict[str, Counter[Stack]] = {each: Counter() for each in types}
    assert len(profile.blobs(2)) <= MAX_SAMPLES
    for sample in profile.messages(2):
        ids, amounts = sample.numbers(1), sample.numbers(2)
        assert len(ids) <= MAX_DEPTH, "the server would cut this stack without a word"
        assert not sample.blobs(3), "the server would make a series of each sample label"
        assert len(amounts) == len(types)
        stack = tuple(frame for each in ids for frame in locations[each])[::-1]
        for each_type, amount in zip(types, amounts):
            values[each_type][stack] += amount
    return values


def decode(body: bytes) -> list[Pushed]:
    found = []
    for series in Message(body).messages(1):
        labels = _labels(series)
        for sample in series.messages(2):
            [packed] = sample.blobs(1)
            plain = gzip.decompress(packed)
            assert len(plain) <= BURST_BYTES, "the rate limiter would never admit it"
            profile = Message(plain)
            start_ms = profile.number(9) // 10**6
            assert -OLDEST_S < start_ms / 1000 - time.time() < NEWEST_S
            found.append(Pushed(labels, start_ms, _values(labels["__name__"], profile), packed))
    assert found, "no profiles"
    return found
