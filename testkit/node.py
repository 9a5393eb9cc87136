"""The development cluster's node, for what the Kubernetes API cannot do."""

import subprocess

from testkit import ROOT, Json
from testkit.cluster import SYSTEM_NAMESPACE, Cluster


def cluster_script(*arguments: str) -> str:
    """Runs hack/cluster.sh, and returns what it prints."""
    return subprocess.check_output(["hack/cluster.sh", *arguments], cwd=ROOT, text=True)


def ctr(*arguments: str) -> list[str]:
    """Runs containerd's client on the node, and returns the words that it prints."""
    return cluster_script("ctr", *arguments).split()


def kill(cluster: Cluster, pod: Json) -> None:
    """Sends SIGKILL to one of the install's pods, and has it replaced."""
    container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    ctr("tasks", "kill", "--signal", "SIGKILL", container)
    # A new pod starts at once. The kubelet would delay restarting a container that keeps dying.
    cluster.request("DELETE", f"/api/v1/namespaces/{SYSTEM_NAMESPACE}/pods/{pod['metadata']['name']}")
