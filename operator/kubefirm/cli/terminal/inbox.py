"""Sends an item to an object's inbox, and prints what became of it."""

from contextlib import suppress

from kubefirm.cli.terminal.output import echo, notice
from kubefirm.client import Client, Json, UserError, inbox
from kubefirm.client.formatting import describe_cause


def send_to_inbox(client: Client, kind: str, name: str, verb: str, **fields: object) -> inbox.Receipt:
    receipt = inbox.send(client, kind, name, verb, **fields)
    if receipt.taken is None:
        notice(f"{kind.lower()}/{name}: the controller has not answered. It will act on this when it is running again.")
    return receipt


def report(client: Client, kind: str, name: str, receipt: inbox.Receipt, *, done: str) -> None:
    """Prints `done` or the controller's answer, and then what the object still waits for."""
    if receipt.taken is None:
        return
    reference, answer = f"{kind.lower()}/{name}", None
    with suppress(UserError):  # the item has been taken, also if the gateway is down
        answer = inbox.answer_to(client, kind, name, receipt.item)
    waiting = _waits_for(receipt.taken)
    if answer and answer["refused"]:
        raise UserError(f"{reference}: {answer['message']} {waiting}".rstrip())
    echo(f"{reference}: {answer['message']}" if answer else f"{reference} {done}")
    if waiting:
        notice(f"{reference} waits. {waiting}")


def _waits_for(status: Json) -> str:
    waits = (each for each in status.get("conditions", ()) if (each["type"], each["status"]) == ("Waiting", "True"))
    return describe_cause(next((each for each in waits if each["reason"] != "Queued"), None))
