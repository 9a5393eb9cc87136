"""The one metered call. Every request that a provider can charge for goes through Meter.call.

1. Quote: work out the most that the request can cost.
2. Hold: reserve that amount in the ledger.
3. Send: see attempt.py.
4. Settle: book what it really cost, which releases the hold.
"""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import uuid4

from kubefirm.api.vendors import Vendor
from kubefirm.gateway import metrics
from kubefirm.gateway.http.errors import HttpError, run_ended
from kubefirm.gateway.metering.attempt import Attempt, Recipient
from kubefirm.gateway.metering.ledger_client import LedgerClient
from kubefirm.gateway.providers.client import ProviderClient, ProviderClients
from kubefirm.gateway.providers.json_values import Json, mapping, parsed
from kubefirm.gateway.providers.validation import BadRequest
from kubefirm.gateway.providers.wire_format import WireFormat
from kubefirm.rules.billing import holds, overruns, prices, routing
from kubefirm.rules.billing.budgets import Refusal
from kubefirm.rules.billing.overruns import Overrun
from kubefirm.rules.billing.routing import Route
from kubefirm.rules.billing.tariffs import Demand, Tariff, Unbounded, Usage, WorstCase
from kubefirm.rules.text import listed
from kubefirm.rules.tokens import NO_RUN, Bearer
from kubefirm.store.billing.ledger import Hold, Settlement

logger = logging.getLogger(__name__)

DEADLINE_MARGIN_SECONDS = 5.0  # a call is cut off this long before its hold expires, to leave time to settle it
COUNT_TIMEOUT_SECONDS = 10.0


class StaleRevision(Exception):
    """The company or the agent has changed since its prices and plan were read. Read them again, and call again."""


@dataclass(slots=True)
class ModelRequest:
    payer: Bearer
    revision: int  # the ledger refuses a hold on an older one
    wire_format: WireFormat
    body: Json
    size: int = 0  # in bytes, as it arrived
    headers: Mapping[str, str] = field(default_factory=dict)
    query: str = ""
    default_cap: int = 0  # for a body that names no output cap
    limits_tokens: bool = False  # the payer has a limit on tokens as well as on money
    timeout_seconds: float | None = None
    # None for Kubefirm's own calls. The run can go on without those, so they never wait for money or block the Issue.
    recipient: Recipient | None = None


class PricedRoute(NamedTuple):
    """What all calls to one model at one provider share."""

    route: Route
    vendor: Vendor
    tariff: Tariff
    list_prices: dict[str, str]

    def refuse_shared_storage(self, wire_format: WireFormat, body: Json) -> None:
        if self.route.platform and (fields := wire_format.stored_references(body)):
            message = f"Provider {self.route.name} is shared, so you may not refer to what it stores: {listed(fields)}."
            raise HttpError(403, "SharedProvider", message)


class Quote(NamedTuple):
    priced: PricedRoute
    demand: Demand
    worst: WorstCase


class GrantedHold(NamedTuple):
    hold: Hold
    cap: int
    seconds: float  # that the call may last
    if_cut_short: Refusal | None  # set if the cap was lowered to fit a limit


def price(route: Route, model: str, past_overruns: Sequence[Overrun]) -> PricedRoute:
    tariff = routing.tariff(route, model, past_overruns, now=datetime.now(UTC))
    return PricedRoute(route, prices.vendor_of(route), tariff, tariff.rates())


def quote(request: ModelRequest, priced: PricedRoute) -> Quote:
    try:
        demand = request.wire_format.demand(request.body, request.size, request.headers, priced.vendor)
        worst = priced.tariff.worst_case(demand)
    except BadRequest as error:
        raise HttpError(400, "BadRequest", str(error)) from error
    except Unbounded as error:
        raise HttpError(400, "CostOverrun" if priced.tariff.overrun_refusal else "CostUnbounded", str(error)) from error
    priced.refuse_shared_storage(request.wire_format, request.body)
    return Quote(priced, demand, worst)


class Meter:
    def __init__(self, ledger: LedgerClient, clients: ProviderClients, *, hold_wait_seconds: float) -> None:
        self._ledger, self._clients, self._hold_wait_seconds = ledger, clients, hold_wait_seconds

    async def call(self, request: ModelRequest, quotes: Sequence[Quote]) -> tuple[Attempt, GrantedHold]:
        """Tries the routes in order, each under its own hold. It moves on only if the provider is at fault.

        Raises HttpError or StaleRevision if no hold is granted. After that, any failure is in the Attempt.
        """
        for quoted in quotes:
            client = await self._clients.for_route(quoted.priced.route, request.headers)
            granted = await self._hold(client, request, quoted)
            attempt = Attempt(client, quoted.priced.vendor, request.wire_format, request.body)
            try:
                body = _body_to_send(request, quoted, granted)
                await attempt.run(body, request.query, request.recipient, seconds=granted.seconds)
            finally:
                await self._settle(request, quoted, granted, attempt)
            if not attempt.is_provider_fault:
                break
        return attempt, granted

    async def _hold(self, client: ProviderClient, request: ModelRequest, quoted: Quote) -> GrantedHold:
        """If the hold does not fit: count the input exactly, wait for other calls, lower the cap, and then refuse."""
        demand, recipient = quoted.demand, request.recipient
        wanted = request.default_cap if demand.output_tokens is None else demand.output_tokens
        worst, cap, if_cut_short = quoted.worst, wanted, None
        may_count = request.wire_format.count_path is not None
        wait_until = time.monotonic() + self._hold_wait_seconds
        while True:
            hold = _new_hold(request, quoted.priced, worst, cap)
            status, seconds, short = await self._ledger.hold(request.payer, hold)
            if status == "held":
                seconds = min(seconds - DEADLINE_MARGIN_SECONDS, request.timeout_seconds or seconds)
                return GrantedHold(hold, cap, seconds, if_cut_short)
            if status == "over":
                raise run_ended()
            if status == "stale":
                raise StaleRevision

            if may_count:
                may_count = False
                if (tokens := await _count_input(client, request)) and tokens < worst.input_tokens:
                    worst = quoted.priced.tariff.worst_case(replace(demand, input_tokens=tokens))
                    continue
            shortfall = holds.shortfall(short, worst, wanted=wanted, least=min(demand.min_output_tokens, wanted))
            if recipient and shortfall.worth_waiting and time.monotonic() < wait_until:
                await self._ledger.wait_for_money(request.payer.company_id)
                if recipient.disconnected:
                    raise HttpError(499, "ClientGone", "The client disconnected while its call waited for money.")
                cap, if_cut_short = wanted, None
            elif shortfall.cap is not None:
                cap, if_cut_short = shortfall.cap, shortfall.refusal
            else:
                if recipient:
                    await self._ledger.refuse(request.payer, shortfall.refusal)
                raise HttpError(402, shortfall.refusal.account.reason, shortfall.refusal.message)

    async def _settle(self, request: ModelRequest, quoted: Quote, granted: GrantedHold, attempt: Attempt) -> None:
        usage = attempt.reader.usage
        settlement = _settlement(quoted, granted.hold, attempt)
        overrun = _overrun(request, quoted, granted.hold, usage, settlement) if usage else None
        if overrun:
            metrics.OVERRUNS.inc()
            logger.error("cost overrun: %s", overrun.summary)
        seconds = attempt.ended - attempt.began
        metrics.count_call(request.wire_format.name, seconds, usage, ok=not attempt.error, billed=settlement["billed"])
        # On /responses, llama.cpp and Ollama call an answer complete even when the cap ended it.
        reached_cap = attempt.reader.hit_cap or (usage and usage.output_tokens == granted.cap)
        cut_short = granted.if_cut_short if reached_cap else None
        marked = await self._ledger.settle(request.payer, settlement, cut_short=cut_short, overrun=overrun)
        if cut_short and not marked:
            message = "A budget cut the answer short. The gateway could not record that, so it withholds the answer."
            attempt.failure = HttpError(503, "DatabaseUnavailable", message)


def _new_hold(request: ModelRequest, priced: PricedRoute, worst: WorstCase, cap: int) -> Hold:
    return Hold(
        id=uuid4(),
        run_id=None if request.payer.run_id == NO_RUN else request.payer.run_id,
        revision=request.revision,
        provider=priced.route.name,
        platform=priced.route.platform,
        model=request.body["model"],
        input_tokens=worst.input_tokens,
        output_tokens=worst.output_tokens(cap),
        amount_usd=worst.usd(cap),
        prices=priced.list_prices,
    )


async def _count_input(client: ProviderClient, request: ModelRequest) -> int | None:
    """The provider's own count of the input tokens, if it gives one. The size in bytes is about four times as high."""
    wire_format = request.wire_format
    try:
        body = wire_format.count_body(request.body)
        reply = await client.fetch(wire_format.count_path or "", body, seconds=COUNT_TIMEOUT_SECONDS)
    except HttpError:
        return None
    return wire_format.parse_count(parsed(reply.data)) if reply.status == 200 else None


def _body_to_send(request: ModelRequest, quoted: Quote, granted: GrantedHold) -> Json:
    body = request.wire_format.prepare(request.body, cap=granted.cap, provider=quoted.priced.route)
    if not quoted.priced.vendor.takes_max_price:
        return body
    # This vendor picks among hosts with different prices, so rule out those above the price that was held.
    rates = quoted.priced.tariff.dearest(quoted.demand, granted.hold["input_tokens"])
    held = {"prompt": rates.input, "completion": rates.output, "request": rates.request / 1_000_000}
    preferences = mapping(body.get("provider"))
    requested = mapping(preferences.get("max_price"))
    ceilings = {name: _lower_price(requested.get(name), float(rate)) for name, rate in held.items()}
    return body | {"provider": preferences | {"max_price": requested | ceilings}}


def _lower_price(requested: object, held: float) -> float:
    try:
        ceiling = float(str(requested))
    except ValueError:
        return held
    return ceiling if 0 <= ceiling < held else held


def _settlement(quoted: Quote, hold: Hold, attempt: Attempt) -> Settlement:
    """The call's cost: exact if the reply has usage, and otherwise an upper bound."""
    tariff, usage = quoted.priced.tariff, attempt.reader.usage
    if usage:
        return Settlement(
            id=hold["id"],
            billed=True,
            amount_usd=tariff.cost(usage),
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            reasoning_tokens=usage.reasoning_tokens,
            prices=tariff.rates(usage),
        )
    if attempt.charged_for == "input":
        tokens = min(hold["input_tokens"], tariff.context_window or hold["input_tokens"])
        amount = min(tariff.input_cost_bound(quoted.demand, tokens), hold["amount_usd"])
        return Settlement(
            id=hold["id"], billed=True, estimated=True, amount_usd=amount, input_tokens=tokens, output_tokens=0
        )
    return Settlement(id=hold["id"], billed=attempt.charged_for == "everything")


def _overrun(request: ModelRequest, quoted: Quote, hold: Hold, usage: Usage, settlement: Settlement) -> Overrun | None:
    """Budgets are safe only if no call costs more than its hold, so check that on every call."""
    tokens, held_tokens = usage.input_tokens + usage.output_tokens, hold["input_tokens"] + hold["output_tokens"]
    if settlement["amount_usd"] <= hold["amount_usd"] and not (request.limits_tokens and tokens > held_tokens):
        return None
    return Overrun(
        provider=quoted.priced.route.name,
        server=overruns.fingerprint(quoted.priced.route),
        model=quoted.priced.tariff.model,
        held_usd=hold["amount_usd"],
        cost_usd=settlement["amount_usd"],
        held_tokens=held_tokens,
        tokens=tokens,
        choices=quoted.demand.choices,
    )
