"""Installs a released commit in place of the working tree, and upgrades from it. Only for disruptive tests."""

import re
import secrets
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import yaml

from testkit import ROOT
from testkit.cluster import SYSTEM_NAMESPACE, Cluster, Workload, deploy, eventually, helm_values
from testkit.docs import shell_blocks
from testkit.firm import Firm
from testkit.releases import release_source

_SERVERS: tuple[Workload, ...] = ("controller", "gateway", "embedder")
_SELECTOR = "--selector=app.kubernetes.io/name=kubefirm"


@contextmanager
def installed_release(cluster: Cluster, commit: str, firms: Sequence[Firm]) -> Iterator[None]:
    """Runs the release's image and chart on an empty database, and then restores the install and its database.

    The release is confined to the namespaces of `firms`. Otherwise it would write to the cluster's other companies, and
    its older CRDs would drop their newer fields.
    """
    source, current = release_source(commit), helm_values()
    values = yaml.safe_load((source / "hack/values.yaml").read_text())
    values["image"]["tag"] = _build_image(commit)
    values["postgres"] = current.get("postgres", {})  # the node has an image of its own
    values["namespaces"] = [firm.namespace for firm in firms]
    saved_database = f"kubefirm_saved_{secrets.token_hex(4)}"

    with ExitStack() as undo:  # runs every callback, last first, even if one fails
        for firm in firms:
            undo.callback(firm.delete_namespace)
            firm.create_namespace()

        undo.callback(deploy, current)
        _stop_servers(cluster)
        cluster.psql(
            "select pg_terminate_backend(pid) from pg_stat_activity where datname = 'kubefirm'",
            f"alter database kubefirm rename to {saved_database}",
        )
        undo.callback(
            cluster.psql,
            "drop database if exists kubefirm with (force)",
            f"alter database {saved_database} rename to kubefirm",
        )
        cluster.psql("create database kubefirm owner kubefirm", r"\connect kubefirm", "create extension vector")

        for firm in firms:  # or the restored controller would take these objects for new work
            undo.callback(firm.kubectl, "delete", "firm", "--all")
        undo.callback(_stop_servers, cluster)
        undo.callback(_print_logs, cluster)
        deploy(values, source / "charts/kubefirm")
        yield


def upgrade_as_documented(cluster: Cluster, tag: str) -> None:
    """Runs the manual's `helm upgrade` with this image tag, and waits until no older server is left."""
    lines = "".join(shell_blocks()).replace("\\\n", " ").splitlines()
    commands = [line for line in lines if re.match(r"helm upgrade .*reuse-values.* image\.tag=", line)]
    assert commands, "docs/ has no `helm upgrade` that reuses the values and sets image.tag"
    subprocess.run(["bash", "-ec", re.sub(r"image\.tag=\S+", f"image.tag={tag}", commands[0])], cwd=ROOT, check=True)
    eventually(lambda: server_tags(cluster) == {tag}, what="the old servers to stop")


def server_tags(cluster: Cluster) -> set[str]:
    """The image tags of the servers' pods."""
    pods = (pod for server in _SERVERS for pod in cluster.pods_of(server))
    return {pod["spec"]["containers"][0]["image"].rpartition(":")[2] for pod in pods}


def _build_image(commit: str) -> str:
    """Returns its tag."""
    subprocess.run(["hack/images.sh", f"release-{commit}"], cwd=ROOT, check=True)
    return (ROOT / f".dev/images/release-{commit}").read_text().rpartition(":")[2]


def _stop_servers(cluster: Cluster) -> None:
    cluster.kubectl("scale", "deployment", "-n", SYSTEM_NAMESPACE, _SELECTOR, "--replicas=0")
    eventually(lambda: not server_tags(cluster), timeout=180, what="the servers to stop")


def _print_logs(cluster: Cluster) -> None:
    """The pods are about to be deleted, and pytest shows this if the test has failed."""
    print(cluster.kubectl("logs", "-n", SYSTEM_NAMESPACE, _SELECTOR, "--prefix", "--tail=30", "--ignore-errors"))
