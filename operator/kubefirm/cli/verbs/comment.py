"""Comment on an Issue. Its agent reads it in the next brief, and it answers a question that the Issue waits on.

If a run is under way, another run reads the comment before the Issue ends. A finished Issue is not run again.

Examples:
  kubectl firm comment fix-docs "Use the 2.0 branch."
  kubectl firm comment fix-docs - <answer.md
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import argument_types
from kubefirm.cli.terminal.inbox import report, send_to_inbox
from kubefirm.cli.terminal.output import echo, notice
from kubefirm.client import Client, UserError

FORMATS = ()


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("issue", type=argument_types.ISSUE, metavar="ISSUE")
    parser.add_argument("text", metavar="TEXT", help="the comment, or - to read it from standard input")


def run(options: Namespace, client: Client) -> None:
    if not (text := argument_types.text_or_stdin(options.text).strip()):
        raise UserError("The comment is empty.")
    name = options.issue
    receipt = send_to_inbox(client, "Issue", name, "comment", text=text)
    if (phase := receipt.written.get("phase")) in ("completed", "failed"):
        echo(f"issue/{name} commented")
        notice(f"issue/{name} has {phase}, so no agent will read this. To run it again: kubectl firm retry {name}")
    else:
        report(client, "Issue", name, receipt, done="commented")
