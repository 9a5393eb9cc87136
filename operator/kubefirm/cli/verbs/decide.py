"""Approve or reject a pending request, under your own name. A decision is final.

It shows the request in full and asks you to confirm. With --request, it decides that request or none.

Examples:
  kubectl firm approve issue/deploy
  kubectl firm reject agent/intern -m "Not this quarter"
  kubectl firm approve company/acme --request 6f1d0c9a41b7e2583c5d9e0f7a2b8c14
"""

import sys
from argparse import ArgumentParser, Namespace

from kubefirm.cli import argument_types
from kubefirm.cli.terminal import output
from kubefirm.cli.verbs.approvals import show_approval
from kubefirm.client import Client, Json, UserError, approvals

FORMATS = ()


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("object", metavar="KIND/NAME", help="the object that waits")
    parser.add_argument("--request", metavar="DIGEST", help="the request that you have read in `approvals`")
    parser.add_argument("--condition", metavar="TYPE", help="which, if several are pending, as in HireApproved")
    parser.add_argument("-m", "--message", metavar="TEXT", help="your reason; it is kept, and the agent is told")
    parser.add_argument("-y", "--yes", action="store_true", help="decide whatever is pending, without asking")


def run(options: Namespace, client: Client) -> None:
    kind, name = argument_types.kind_and_name(options.object)
    request = options.request
    if request is None:
        request = _choose_condition(options, client.get(kind, name))["request"]
        items = client.read("approvals", request=request)["items"]
        if not items:
            raise UserError(f"The database has no request {request}. Try `kubectl firm doctor`.")
        show_approval(items[0])
        if not options.yes and _ask(f"{options.verb.capitalize()} this as {client.user}? [y/N]") not in ("y", "yes"):
            raise UserError("Nothing was decided.")
    approve = options.verb == "approve"
    approvals.decide(client, kind, name, request, approve=approve, note=options.message)
    output.echo(f"{kind.lower()}/{name} {'approved' if approve else 'rejected'} by {client.user}")


def _choose_condition(options: Namespace, resource: Json) -> Json:
    wanted = (options.condition or "").lower()
    pending = [condition for condition in approvals.pending(resource) if wanted in ("", condition["type"].lower())]
    if not pending:
        raise UserError(f"{options.object} has no pending {options.condition or 'approval'}.")
    if len(pending) == 1:
        return pending[0]
    if options.yes or not sys.stdin.isatty():
        types = " or ".join(f"--condition {condition['type']}" for condition in pending)
        raise UserError(f"{options.object} has several pending approvals. Choose one: {types}")
    numbered = {str(number): condition for number, condition in enumerate(pending, 1)}
    output.table((), ((number, each["type"], each["message"]) for number, each in numbered.items()))
    if (answer := _ask(f"Which one? [1-{len(pending)}]")) not in numbered:
        raise UserError("Nothing was decided.")
    return numbered[answer]


def _ask(question: str) -> str:
    if not sys.stdin.isatty():
        raise UserError("Cannot confirm without a terminal. Give --request with the digest that you read, or --yes.")
    output.notice(question, end=" ")
    return sys.stdin.readline().strip().lower()
