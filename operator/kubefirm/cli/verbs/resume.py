"""Let a Company, an Agent or an Issue go on after `kubectl firm stop`.

It does not undo `suspend` or `state` in a spec.

Examples:
  kubectl firm resume agent/writer
  kubectl firm resume company/acme
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import argument_types
from kubefirm.cli.terminal.inbox import report, send_to_inbox
from kubefirm.client import Client

FORMATS = ()


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("object", metavar="KIND/NAME", help="company/NAME, agent/NAME or issue/NAME")


def run(options: Namespace, client: Client) -> None:
    kind, name = argument_types.kind_and_name(options.object)
    report(client, kind, name, send_to_inbox(client, kind, name, "resume"), done="resumed")
