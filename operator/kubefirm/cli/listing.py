"""What the verbs that print a list share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Mapping
from typing import Any

from kubefirm.cli import output
from kubefirm.cli.apiserver import Json
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.output import Cell, Styled
from kubefirm.cli.values import count

Columns = Mapping[str, str | Callable[[Json], Cell]]  # by heading: a field, or a function of the item


def add_limit(parser: ArgumentParser, default: int = 50) -> None:
    words = "how many to show, or 0 for all (default: %(default)s)"
    parser.add_argument("--limit", type=count, default=default, metavar="N", help=words)


def fetch(options: Namespace, cluster: Cluster, route: str, **query: Any) -> tuple[list[Json], bool]:
    """The items within --limit, and whether there are more."""
    limit = getattr(options, "limit", 0)
    items = list(cluster.items(route, limit=limit and limit + 1, **query))
    return items[: limit or None], 0 < limit < len(items)


def show(
    options: Namespace,
    found: tuple[list[Json], bool],
    columns: Columns,
    *,
    right: Collection[str] = (),
    noun: str = "",
) -> None:
    items, more = found
    if output.data({"items": items}, options.output):
        pass
    elif items:
        rows = ([item[how] if isinstance(how, str) else how(item) for how in columns.values()] for item in items)
        output.table(list(columns), rows, right=right)
    else:
        output.note(f"No {noun or options.verb} found.")
    if more:
        output.note(Styled("There are more. --limit 0 shows all.", "dim"))
