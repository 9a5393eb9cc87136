"""A platform admin's commands run in the controller's pod, so the right to exec there decides who may give them."""

import subprocess

from kubefirm.cli import output
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.problems import Problem


def run(cluster: Cluster, *arguments: str) -> None:
    release = cluster.release_namespace
    if not cluster.can("create", "pods", subresource="exec", namespace=release):
        raise Problem(f"This is for a platform admin: someone who may exec into the pods of {release}.")
    where = [*cluster.kubectl.flags, f"--namespace={release}", "deployment/kubefirm-controller"]
    command = ["kubectl", "exec", *where, "--", "kubefirm-server", *arguments, f"--by={cluster.user}"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise Problem(done.stderr.partition("command terminated")[0].strip().removeprefix("error: "))
    output.say(done.stdout, end="")
