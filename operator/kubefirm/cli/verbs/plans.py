"""Show the usage plans, who is on each, and what they have used today.

Examples:
  kubectl firm plans
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import listing, output
from kubefirm.cli.apiserver import Json
from kubefirm.cli.cluster import Cluster


def arguments(parser: ArgumentParser) -> None:
    pass


def _used(row: Json, what: str) -> str:
    limit = row[f"daily{what.capitalize()}"]
    return f"{row['agent'].get(what, 0):,}" + ("" if limit is None else f" of {limit:,}")


def run(options: Namespace, cluster: Cluster) -> None:
    plans = list(cluster.items("plans"))
    if output.data({"items": plans}, options.output):
        return
    columns: listing.Columns = {
        "PLAN": "name",
        "AGENT": lambda row: row["agent"].get("name"),
        "REQUESTS": lambda row: _used(row, "requests"),
        "TOKENS": lambda row: _used(row, "tokens"),
        "MODELS": lambda row: "any" if row["models"] is None else ", ".join(row["models"]),
    }
    rows = [plan | {"agent": agent} for plan in plans for agent in plan["agents"] or [{}]]
    listing.show(options, (rows, False), columns, right=("REQUESTS", "TOKENS"))
