"""List runs, newest first.

Examples:
  kubectl firm runs
  kubectl firm runs --agent writer --status failed
  kubectl firm runs --issue fix-docs -o json
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import listing, values
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.figures import age, state, took, usd, why


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--agent", type=values.AGENT, metavar="AGENT", help="only this Agent's")
    parser.add_argument("--issue", type=values.ISSUE, metavar="ISSUE", help="only this Issue's")
    parser.add_argument("--status", choices=("pending", "running", "completed", "failed", "dry_run"))
    listing.add_limit(parser, 20)


def run(options: Namespace, cluster: Cluster) -> None:
    found = listing.fetch(options, cluster, "runs", agent=options.agent, issue=options.issue, status=options.status)
    columns: listing.Columns = {
        "RUN": lambda run: run["id"][:8],
        "AGENT": "agent",
        "ISSUE": "issue",
        "STATUS": lambda run: state(run["status"]),
        "AGE": lambda run: age(run["createdAt"]),
        "TOOK": took,
        "TOKENS": lambda run: f"{run['tokens']:,}",
        "COST": lambda run: usd(run["costUSD"]),
        "RESULT": lambda run: why(run["wait"] or run) or run["summary"],
    }
    listing.show(options, found, columns, right=("AGE", "TOOK", "TOKENS", "COST"))
