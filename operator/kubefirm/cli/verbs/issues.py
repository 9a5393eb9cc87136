"""List Issues, newest first, or show one with its comments. History keeps those whose objects are gone.

Examples:
  kubectl firm issues --stuck
  kubectl firm issues --agent writer --deleted
  kubectl firm issues fix-docs
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import listing, output, values
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.figures import age, clock, state, usd, why
from kubefirm.cli.output import Styled, say


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("issue", nargs="?", type=values.ISSUE, metavar="ISSUE", help="show this one in full")
    parser.add_argument("--agent", type=values.AGENT, metavar="AGENT", help="only this Agent's")
    parser.add_argument("--phase", choices=("open", "in_progress", "blocked", "completed", "failed"))
    parser.add_argument("--stuck", action="store_true", help="only those that failed, or wait for more than their turn")
    parser.add_argument("--deleted", action="store_true", help="also those whose objects are gone")
    listing.add_limit(parser)


def run(options: Namespace, cluster: Cluster) -> None:
    if options.issue:
        _one(options, cluster, options.issue)
        return
    query = {field: getattr(options, field) for field in ("agent", "phase", "stuck", "deleted")}
    columns: listing.Columns = {
        "ISSUE": "name",
        "PHASE": lambda issue: state(issue["phase"]),
        "REASON": lambda issue: (
            "Deleted" if issue["deletedAt"] else (issue["wait"] or issue["setback"] or {}).get("reason")
        ),
        "ASSIGNEE": "assignee",
        "COST": lambda issue: usd(issue["costUSD"]),
        "AGE": lambda issue: age(issue["createdAt"]),
        "TITLE": "title",
    }
    listing.show(options, listing.fetch(options, cluster, "issues", **query), columns, right=("COST", "AGE"))


def _one(options: Namespace, cluster: Cluster, name: str) -> None:
    issue = cluster.read("issue", issue=name)
    issue |= {part: list(cluster.items(part, issue=name)) for part in ("comments", "conversations")}
    if output.data(issue, options.output):
        return
    say(Styled(f"issue/{name}", "bold"), "  ", state(issue["phase"]))
    budget = f" of {usd(issue['budgetUSD'])}" if issue["budgetUSD"] else ""
    facts = {
        "Assignee": issue["assignee"],
        "Parent": issue["parent"],
        "Filed": clock(issue["createdAt"]) + (f" by {issue['filedBy']}" if issue["filedBy"] else ""),
        "Cost": usd(issue["costUSD"]) + budget,
    }
    output.table((), (fact for fact in facts.items() if fact[1]))
    sections = [("Title", issue["title"]), ("Description", issue["description"])]
    sections += [(f"{each['author']}, {clock(each['createdAt'])}", each["text"]) for each in issue["comments"]]
    for title, text in [*sections, ("Summary", issue["summary"]), ("Why", why(issue["wait"] or issue["setback"]))]:
        if text:
            say("\n", Styled(title, "bold"))
            output.block(text)
