"""The daemon, confined as the DaemonSet asks. No container engine takes part."""

import shutil

import pytest
import yaml

from harness import mixstack
from harness.daemon import Daemon
from harness.folded import is_whole
from harness.workload import CHECKOUT, WORKLOADS, Workload

NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


@pytest.fixture(scope="module")
def manifests():
    text = (CHECKOUT / "deploy/container/daemonset.yaml").read_text()
    return {manifest["kind"]: manifest for manifest in yaml.safe_load_all(text)}


@pytest.fixture(scope="module")
def confined(manifests):
    pod = manifests["DaemonSet"]["spec"]["template"]["spec"]
    capabilities = pod["containers"][0]["securityContext"]["capabilities"]
    assert pod["hostPID"] and capabilities["drop"] == ["ALL"]
    return ["unshare", "--mount", "--net", "--ipc", "--uts", "--cgroup", "setpriv",
            "--bounding-set=-all," + ",".join(f"+{name.lower()}" for name in capabilities["add"]),
            "--inh-caps=-all", mixstack.BINARY]


def test_daemon_profiles_another_users_container(manifests, confined, one_jdk, tmp_path):
    inside = tmp_path / "inside"
    shutil.copytree(WORKLOADS / "classes", inside / "classes")
    (inside / "jdk").mkdir()
    # Another user may have no way to either of them where they are.
    script = 'mount --bind "$0" "$1/jdk" && mount --rbind "$1" /mnt && shift && exec "$@"'
    config = manifests["Secret"]["stringData"]["mixstack.conf"]
    with Workload(["unshare", "--mount", "sh", "-c", script, one_jdk.home, inside, *NOBODY,
                   "/mnt/jdk/bin/java", "-cp", "/mnt/classes", "workloads.Spin"]) as jvm:
        with Daemon(tmp_path, "-p", jvm.pid, config=config, program=confined) as daemon:
            jvm.run("spin", 500)
            result = daemon.stop()
    assert result.status == 0 and "warning" not in result.stderr, result
    daemon.query().profile.with_chain("workloads/Spin.inner", "workloads/Spin.burn").require(
        0.9, is_whole)
