"""Start an Agent's ready Issues, or one Issue, now instead of at the next tick or retry.

Examples:
  kubectl firm wake writer
  kubectl firm wake issue/fix-docs
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import inbox, output, values
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.problems import Problem

FORMATS = ()


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("object", metavar="KIND/NAME", help="agent/NAME or issue/NAME; a bare name is an Agent's")


def run(options: Namespace, cluster: Cluster) -> None:
    kind, name = values.reference(options.object, default="Agent")
    if kind == "Company":
        raise Problem("Only an Agent or an Issue can be woken.")
    phase = cluster.request("GET", cluster.path(kind, name)).get("status", {}).get("phase")
    if phase in ("completed", "failed"):
        raise Problem(f"issue/{name} has {phase}. To run it again: kubectl firm retry {name}")
    if inbox.send(cluster, kind, name, "wake"):
        output.say(f"{kind.lower()}/{name} woken")
