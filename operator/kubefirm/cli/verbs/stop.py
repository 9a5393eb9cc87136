"""Stop a Company, an Agent, or an Issue with its subtasks, until someone resumes it.

Live runs are cancelled, and no new ones start. The spec is not changed, so a GitOps tool does not undo it.

Examples:
  kubectl firm stop agent/writer -m "It repeats the same call"
  kubectl firm stop issue/fix-docs
  kubectl firm stop company/acme
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import argument_types
from kubefirm.cli.terminal.inbox import send_to_inbox
from kubefirm.cli.terminal.output import echo, hint
from kubefirm.client import Client

FORMATS = ()


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("object", metavar="KIND/NAME", help="company/NAME, agent/NAME or issue/NAME")
    parser.add_argument("-m", "--message", default="", metavar="TEXT", help="the reason, which status shows")


def run(options: Namespace, client: Client) -> int:
    kind, name = argument_types.kind_and_name(options.object)
    reference, reason = f"{kind.lower()}/{name}", options.message.strip()
    if send_to_inbox(client, kind, name, "stop", **({"text": reason} if reason else {})).taken is None:
        return 1  # its runs may still be spending
    echo(f"{reference} stopped")
    hint(f"To go on: kubectl firm resume -n {client.namespace} {reference}")
    return 0
