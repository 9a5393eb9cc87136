"""The metered call, given several routes."""

from decimal import Decimal

import pytest

from kubefirm.gateway.auth.secrets import SecretReader
from kubefirm.gateway.background import BackgroundTasks
from kubefirm.gateway.http import outgoing
from kubefirm.gateway.metering.call import Meter
from kubefirm.gateway.metering.ledger_client import LedgerClient
from kubefirm.gateway.metering.quote import ModelRequest, price, quote
from kubefirm.gateway.providers.client import ProviderClients
from kubefirm.gateway.providers.openai.chat import Chat
from kubefirm.rules.billing.routing import Target
from kubefirm.rules.tokens import Bearer
from tests.gateway import harness


@pytest.mark.parametrize(
    ("status", "words", "answered_by", "booked"),
    [
        (503, "Overloaded", "openai", ["openai"]),
        (429, "Slow down", "openai", ["openai"]),
        (400, "Your credit balance is too low", "openai", ["openai"]),
        (504, "Timed out", "openai", ["first", "openai"]),
        (400, "Bad request", "first", []),
    ],
)
async def test_the_next_route_is_tried_only_if_the_provider_is_at_fault(
    gateway, provider, status, words, answered_by, booked
):
    firm, background = await gateway.new_company(), BackgroundTasks()
    standin = firm.company.providers[0]
    first = standin.model_copy(update={"name": "first", "base_url": provider.url})
    provider.reply = {"status": status, "body": {"error": {"message": words}}}
    request = ModelRequest(Bearer(firm.id, firm.places["run"]), 2, Chat(), harness.request("chat"))
    quotes = [quote(request, price(Target(each, "standin", n), [])) for n, each in enumerate((first, standin))]

    async with outgoing.session() as session:
        clients = ProviderClients(session, SecretReader(harness.ApiServer(), harness.KEY))
        meter = Meter(LedgerClient(firm.gateway, background), clients, hold_wait_seconds=1)
        attempt = (await meter.call(request, quotes, [])).attempt
    await background.finish()

    assert attempt.route.name == answered_by
    assert [name for (name,) in await firm.select("provider", "cost_events")] == booked
    assert (await firm.month())[2] == Decimal(0)
