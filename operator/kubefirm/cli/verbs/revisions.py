"""List the versions of an Agent's spec, newest first. -o yaml has each one whole.

Examples:
  kubectl firm revisions writer
  kubectl firm revisions writer --limit 1 -o yaml
"""

from argparse import ArgumentParser, Namespace
from itertools import pairwise

from kubefirm.cli import listing, values
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.figures import clock, state


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("agent", type=values.AGENT, metavar="AGENT")
    listing.add_limit(parser)


def run(options: Namespace, cluster: Cluster) -> None:
    found = listing.fetch(options, cluster, "revisions", agent=options.agent)
    changed = {
        new["version"]: ", ".join(f for f in new["spec"] | old["spec"] if new["spec"].get(f) != old["spec"].get(f))
        for new, old in pairwise(found[0])
    }
    columns: listing.Columns = {
        "VERSION": "version",
        "STATUS": lambda revision: state(revision["status"]),
        "CREATED": lambda revision: clock(revision["createdAt"]),
        "MODEL": lambda revision: revision["spec"]["adapter"].get("model"),
        "CHANGED": lambda revision: changed.get(revision["version"]),
    }
    listing.show(options, found, columns)
