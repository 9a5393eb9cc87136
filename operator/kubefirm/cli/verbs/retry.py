"""Open a finished Issue again, or ask again for an approval that was rejected or has expired.

Examples:
  kubectl firm retry fix-docs
  kubectl firm retry agent/intern
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import inbox, output, values
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.problems import Problem

FORMATS = ()


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("object", metavar="KIND/NAME", help="a bare name is an Issue's")


def run(options: Namespace, cluster: Cluster) -> None:
    kind, name = values.reference(options.object, default="Issue")
    status = cluster.request("GET", cluster.path(kind, name)).get("status", {})
    if status.get("phase") == "in_progress":
        raise Problem(f"issue/{name} is running. To follow it: kubectl firm logs -f {name}")
    if kind != "Issue" and not any("request" in c and c["status"] == "False" for c in status.get("conditions", ())):
        raise Problem(f"{kind.lower()}/{name} has no rejected or expired request to ask again.")
    if inbox.send(cluster, kind, name, "retry"):
        output.say(f"{kind.lower()}/{name} retried")
