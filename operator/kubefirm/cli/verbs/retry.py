"""Open a finished Issue again, or ask again for an approval that was rejected or has expired.

An Issue that is running gets another run after this one.

Examples:
  kubectl firm retry fix-docs
  kubectl firm retry agent/intern
  kubectl firm retry --all --agent writer --reason Timeout
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import argument_types
from kubefirm.cli.terminal.inbox import report, send_to_inbox
from kubefirm.cli.terminal.output import echo, notice
from kubefirm.client import Client, Json, UserError, inbox
from kubefirm.client.formatting import pluralize

FORMATS = ()


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("object", nargs="?", metavar="KIND/NAME", help="a bare name is an Issue's")
    parser.add_argument("--all", action="store_true", help="every failed Issue of the company")
    parser.add_argument("--agent", type=argument_types.AGENT, metavar="AGENT", help="with --all: only this Agent's")
    parser.add_argument("--reason", metavar="REASON", help="with --all: only those that failed so, as in Timeout")


def run(options: Namespace, client: Client) -> None:
    if options.all == bool(options.object):
        raise UserError("Name one object, or pass --all for every failed Issue.")
    if options.all:
        _retry_all(options, client)
        return
    if options.agent or options.reason:
        raise UserError("--agent and --reason need --all.")
    kind, name = argument_types.kind_and_name(options.object, default="Issue")
    status = client.get(kind, name).get("status", {})
    refused = any("request" in each and each["status"] == "False" for each in status.get("conditions", ()))
    if kind != "Issue" and not refused:
        command = "kubectl firm retry --all" + (f" --agent {name}" if kind == "Agent" else "")
        message = f"{kind.lower()}/{name} has no rejected or expired request to ask again."
        raise UserError(f"{message} To retry its failed Issues: {command}")
    receipt = send_to_inbox(client, kind, name, "retry")
    running = receipt.written.get("lastRun", {}).get("status") == "running" and kind == "Issue"
    report(client, kind, name, receipt, done="is running, and runs again afterwards" if running else "retried")


def _is_wanted(issue: Json, options: Namespace) -> bool:
    status = issue.get("status", {})
    reasons = [each["reason"].lower() for each in status.get("conditions", ()) if each["type"] == "Failed"]
    return (
        status.get("phase") == "failed"
        and options.agent in (None, issue["spec"].get("assignee"))
        and (options.reason is None or options.reason.lower() in reasons)
    )


def _retry_all(options: Namespace, client: Client) -> None:
    failed = [issue for issue in client.list_objects(client.path("Issue")) if _is_wanted(issue, options)]
    if not failed:
        notice("No failed Issue matches." if options.agent or options.reason else "No Issue has failed.")
    errors = 0
    for name, error in inbox.retry_failed(client, failed):
        if error:
            errors += 1
            notice(f"issue/{name} was not retried: {error}")
        else:
            echo(f"issue/{name} retried")
    if errors:
        raise UserError(f"{errors:,} of {pluralize(len(failed), 'failed Issue')} could not be retried.")
