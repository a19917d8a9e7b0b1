"""The daemon, confined as the DaemonSet asks. No container engine takes part."""

import secrets
import shutil

import pytest
import yaml

from harness import mixstack
from harness.daemon import Daemon
from harness.folded import is_whole
from harness.isolation import cgroup_tree, hierarchies, move
from harness.workload import CHECKOUT, WORKLOADS, Workload

NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


@pytest.fixture(scope="module")
def manifests():
    text = (CHECKOUT / "deploy/container/daemonset.yaml").read_text()
    return {manifest["kind"]: manifest for manifest in yaml.safe_load_all(text)}


@pytest.fixture
def node():
    with cgroup_tree(hierarchies()[0]) as top:
        yield top


@pytest.fixture
def confined(manifests, node):
    pod = manifests["DaemonSet"]["spec"]["template"]["spec"]
    capabilities = pod["containers"][0]["securityContext"]["capabilities"]
    assert pod["hostPID"] and capabilities["drop"] == ["ALL"]
    (node / "own").mkdir()
    return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', node / "own/cgroup.procs",
            "unshare", "--mount", "--net", "--ipc", "--uts", "--cgroup", "setpriv",
            "--bounding-set=-all," + ",".join(f"+{name.lower()}" for name in capabilities["add"]),
            "--inh-caps=-all", mixstack.BINARY]


def test_daemon_profiles_another_users_container(manifests, confined, node, one_jdk, tmp_path):
    container = secrets.token_hex(32)
    inside = tmp_path / "inside"
    shutil.copytree(WORKLOADS / "classes", inside / "classes")
    (inside / "jdk").mkdir()
    # Another user may have no way to either of them where they are.
    script = 'mount --bind "$0" "$1/jdk" && mount --rbind "$1" /mnt && shift && exec "$@"'
    config = manifests["Secret"]["stringData"]["mixstack.conf"]
    with Workload(["unshare", "--mount", "sh", "-c", script, one_jdk.home, inside, *NOBODY,
                   "/mnt/jdk/bin/java", "-cp", "/mnt/classes", "workloads.Spin"]) as jvm:
        move(jvm.pid, node / f"cri-containerd-{container}.scope")
        with Daemon(tmp_path, "--container", container, config=config, program=confined) as daemon:
            jvm.run("spin", 500)
            result = daemon.stop()
    assert result.status == 0 and "warning" not in result.stderr, result
    profile = daemon.query("--container", container).profile
    profile.with_chain("workloads/Spin.inner", "workloads/Spin.burn").require(
        0.9, lambda stack: is_whole(stack) or is_whole(stack[1:]))
