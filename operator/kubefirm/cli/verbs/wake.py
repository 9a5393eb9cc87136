"""Start an Agent's ready Issues, or one Issue, now instead of at the next scheduled time or retry.

Examples:
  kubectl firm wake writer
  kubectl firm wake issue/fix-docs
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import argument_types
from kubefirm.cli.terminal.inbox import report, send_to_inbox
from kubefirm.client import Client, UserError

FORMATS = ()


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("object", metavar="KIND/NAME", help="agent/NAME or issue/NAME; a bare name is an Agent's")


def run(options: Namespace, client: Client) -> None:
    kind, name = argument_types.kind_and_name(options.object, default="Agent")
    if kind == "Company":
        raise UserError("Only an Agent or an Issue can be woken.")
    phase = client.get(kind, name).get("status", {}).get("phase")
    if phase in ("completed", "failed"):
        raise UserError(f"issue/{name} has {phase}. To run it again: kubectl firm retry {name}")
    report(client, kind, name, send_to_inbox(client, kind, name, "wake"), done="woken")
