"""Approve or reject a pending request, under your own name. A decision is final.

It shows the request in full and asks you to confirm. With --request, it decides that request or none.

Examples:
  kubectl firm approve issue/deploy
  kubectl firm reject agent/intern -m "Not this quarter"
  kubectl firm approve company/acme --request 6f1d0c9a41b7e2583c5d9e0f7a2b8c14
"""

import sys
from argparse import ArgumentParser, Namespace

from kubefirm.cli import decisions, output, proposals, values
from kubefirm.cli.apiserver import Json
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.problems import Problem

FORMATS = ()


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("object", metavar="KIND/NAME", help="the object that waits")
    parser.add_argument("--request", metavar="DIGEST", help="the request that you have read in `approvals`")
    parser.add_argument("--condition", metavar="TYPE", help="which, if several are pending, as in HireApproved")
    parser.add_argument("-m", "--message", metavar="TEXT", help="your reason; it is kept, and the agent is told")
    parser.add_argument("-y", "--yes", action="store_true", help="decide whatever is pending, without asking")


def run(options: Namespace, cluster: Cluster) -> None:
    kind, name = values.reference(options.object)
    request = options.request
    if request is None:
        request = _chosen(options, cluster.request("GET", cluster.path(kind, name)))["request"]
        found = cluster.read("approvals", request=request)["items"]
        if not found:
            raise Problem(f"The database has no request {request}. Try `kubectl firm doctor`.")
        proposals.show(found[0])
        if not options.yes and _ask(f"{options.verb.capitalize()} this as {cluster.user}? [y/N]") not in ("y", "yes"):
            raise Problem("Nothing was decided.")
    approve = options.verb == "approve"
    decisions.decide(cluster, kind, name, request, approve=approve, note=options.message)
    output.say(f"{kind.lower()}/{name} {'approved' if approve else 'rejected'} by {cluster.user}")


def _chosen(options: Namespace, found: Json) -> Json:
    wanted = (options.condition or "").lower()
    pending = [condition for condition in decisions.pending(found) if wanted in ("", condition["type"].lower())]
    if not pending:
        raise Problem(f"{options.object} has no pending {options.condition or 'approval'}.")
    if len(pending) == 1:
        return pending[0]
    if options.yes or not sys.stdin.isatty():
        types = " or ".join(f"--condition {condition['type']}" for condition in pending)
        raise Problem(f"{options.object} has several pending approvals. Choose one: {types}")
    numbered = {str(number): condition for number, condition in enumerate(pending, 1)}
    output.table((), ((number, each["type"], each["message"]) for number, each in numbered.items()))
    if (answer := _ask(f"Which one? [1-{len(pending)}]")) not in numbered:
        raise Problem("Nothing was decided.")
    return numbered[answer]


def _ask(question: str) -> str:
    if not sys.stdin.isatty():
        raise Problem(
            "There is no terminal to confirm at. Give --request with the digest that you have read, or --yes."
        )
    output.note(question, end=" ")
    return sys.stdin.readline().strip().lower()
