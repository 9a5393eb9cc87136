"""Replace an estimated cost with what the provider really charged. With no arguments, list the estimates.

It needs the role kubefirm-approver; for a platform provider, also in the release namespace.
To fix a wrong amount, correct the same event again.

Examples:
  kubectl firm correct
  kubectl firm correct --month 2027-01
  kubectl firm correct 3fa85f64-5717-4562-b3fc-2c963f66afa6 0.47
"""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from uuid import UUID

from kubefirm.cli.terminal import listing, output
from kubefirm.cli.terminal.inbox import send_to_inbox
from kubefirm.client import Client, UserError, inbox
from kubefirm.client.formatting import local_time, usd

_COLUMNS: listing.Columns = {
    "EVENT": "id",
    "TIME": lambda call: local_time(call["createdAt"]),
    "AGENT": "agent",
    "PROVIDER": lambda call: f"{call['provider']} (platform)" if call["platform"] else call["provider"],
    "ESTIMATE": lambda call: usd(call["amountUSD"]),
    "MODEL": "model",
}


def _event(text: str) -> str:
    try:
        return str(UUID(text))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not an event's id; `kubectl firm correct` lists them") from None


def _amount(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,12})?", text):
        raise ArgumentTypeError(f"{text!r} is not an amount, such as 0.47")
    return text


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("event", nargs="?", type=_event, metavar="EVENT", help="the id of the estimate")
    parser.add_argument("amount", nargs="?", type=_amount, metavar="USD", help="the real charge")
    parser.add_argument("--month", metavar="YYYY-MM", help="the month to list (default: this one)")
    listing.add_limit(parser)


def run(options: Namespace, client: Client) -> None:
    if options.event is None:
        fetched = listing.fetch(options, client, "estimates", month=options.month)
        listing.show(options, fetched, _COLUMNS, right=("ESTIMATE",), noun="estimates")
        return
    if options.amount is None:
        raise UserError(f"Give the real charge too: kubectl firm correct {options.event} 0.47")
    if (call := next(client.read_items("calls", event=options.event), None)) is None:
        raise UserError(f"The company in {client.namespace} has no cost event {options.event}.")
    company = client.read("overview")["name"]
    correction = {"event": options.event, "amountUSD": options.amount, "platform": call["platform"]}
    receipt = send_to_inbox(client, "Company", company, "correct", correction=correction)
    if receipt.taken is None:
        return
    if answer := inbox.answer_to(client, "Company", company, receipt.item):
        raise UserError(answer["message"])
    if not output.structured(next(client.read_items("calls", event=options.event)), options.output):
        before = call["amountUSD"] if call["correctedUSD"] is None else call["correctedUSD"]
        output.echo(f"{options.event} corrected from {usd(before)} to {usd(options.amount)}")
