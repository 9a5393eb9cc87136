"""Show who did what, oldest first, up to now.

Examples:
  kubectl firm activity
  kubectl firm activity issue/fix-docs
  kubectl firm activity --action approval. --actor ada@example.com
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import listing, values
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.figures import clock, detail
from kubefirm.cli.output import Styled

_ACTORS = {"human": "cyan", "system": "dim", "agent": ""}


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("object", nargs="?", metavar="KIND/NAME", help="only this object, and its approvals")
    parser.add_argument("--actor", metavar="NAME", help="only this user's or agent's")
    parser.add_argument("--action", metavar="START", help="only actions that start so, as in issue.run")
    listing.add_limit(parser)


def run(options: Namespace, cluster: Cluster) -> None:
    kind, name = values.reference(options.object, default="Issue") if options.object else (None, None)
    query = {"kind": kind, "name": name, "actor": options.actor, "action": options.action}
    items, more = listing.fetch(options, cluster, "activity", **query)
    columns: listing.Columns = {
        "TIME": lambda entry: clock(entry["createdAt"]),
        "ACTOR": lambda entry: Styled(entry["actor"], _ACTORS[entry["actorType"]]),
        "ACTION": "action",
        "OBJECT": "object",
        "DETAIL": detail,
    }
    listing.show(options, (items[::-1], more), columns)
