"""Show the usage plans, who is on each, and what they have used today.

Examples:
  kubectl firm plans
"""

from argparse import Namespace

from kubefirm.cli.terminal import listing, output
from kubefirm.client import Client, Json


def _usage(row: Json, counter: str) -> str:
    limit = row[f"daily{counter.capitalize()}"]
    return f"{row['agent'].get(counter, 0):,}" + ("" if limit is None else f" of {limit:,}")


def run(options: Namespace, client: Client) -> None:
    plans = list(client.read_items("plans"))
    if output.structured({"items": plans}, options.output):
        return
    columns: listing.Columns = {
        "PLAN": "name",
        "AGENT": lambda row: row["agent"].get("name"),
        "REQUESTS": lambda row: _usage(row, "requests"),
        "TOKENS": lambda row: _usage(row, "tokens"),
        "MODELS": lambda row: "any" if row["models"] is None else ", ".join(row["models"]),
    }
    rows = [plan | {"agent": agent} for plan in plans for agent in plan["agents"] or [{}]]
    listing.show(options, (rows, False), columns, right=("REQUESTS", "TOKENS"))
