"""Several JVMs in one result are told apart by service, main class and pid."""

import json
import re

import pytest

from harness import http, isolation, mixstack
from harness.daemon import Daemon
from harness.isolation import move, unique_name
from harness.workload import start_java

pytestmark = pytest.mark.untimed


def test_every_result_for_people_names_each_jvm_and_folded_stacks_do_not(tmp_path, one_jdk):
    units = unique_name(), unique_name()
    saved = tmp_path / "both.pb.gz"
    with isolation.cgroup_tree(isolation.hierarchies()[0]) as top, \
            start_java(one_jdk, "Spin") as busy, start_java(one_jdk, "Spin") as quiet:
        for jvm, unit in zip((busy, quiet), units):
            move(jvm.pid, top / f"{unit}.service")
        with Daemon(tmp_path, "-p", f"{busy.pid},{quiet.pid}", "--window", "200ms") as daemon:
            busy.run("spin", 300)
            quiet.run("spin", 60)
            daemon.wait_for_windows()
            served = [http.get(daemon.socket, f"/profile?format={name}").text
                      for name in ("html", "svg", "speedscope", "text")]
            daemon.stop()
    daemon.query("-f", saved)
    text = mixstack.run("convert", saved, "-I", "Spin.burn", "-o", "text").stdout

    boxes = [f"[workloads.Spin pid={jvm.pid}]" for jvm in (busy, quiet)]
    for result in (*served, text):
        assert all(name in result for name in (*units, *boxes)), result[:2000]
    assert re.findall(r"%\s+\d+  (\S+) (\[.*\])\n", text) == list(zip(units, boxes))
    assert {stack[0] for stack in daemon.query("-X", "[lost]").profile.values} == {"java"}

    report = json.loads(daemon.query("-I", "Spin.burn", "-o", "json").stdout)
    assert {stack["frames"][0] for stack in report["stacks"]} == {"java"}
    assert [(process["service"], process["pid"]) for process in report["processes"]] == list(
        zip(units, (busy.pid, quiet.pid)))
    assert sum(process["value"] for process in report["processes"]) == report["total"]
