"""The one metered call. Every request that a provider can charge for goes through Meter.call.

1. Hold: reserve the most that the request can cost, as quote.py has worked it out.
2. Send: see attempt.py.
3. Settle: book what it really cost, which releases the hold.
"""

import asyncio
import logging
import re
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import NamedTuple
from uuid import uuid4

from kubefirm.gateway import metrics
from kubefirm.gateway.http import memory_limiter
from kubefirm.gateway.http.errors import HttpError, run_ended
from kubefirm.gateway.metering.attempt import Attempt
from kubefirm.gateway.metering.ledger_client import LedgerClient
from kubefirm.gateway.metering.quote import ModelRequest, Quote, body_to_send
from kubefirm.gateway.metering.waiting import Place
from kubefirm.gateway.providers.client import ProviderClient, ProviderClients
from kubefirm.gateway.providers.json_values import parsed
from kubefirm.gateway.providers.wire_format import WireFormat
from kubefirm.rules.billing import holds, overruns
from kubefirm.rules.billing.budgets import Refusal
from kubefirm.rules.billing.estimates import Estimate
from kubefirm.rules.billing.overruns import Overrun
from kubefirm.rules.billing.tariffs import Usage, WorstCase
from kubefirm.rules.tokens import NO_RUN
from kubefirm.store.billing import ledger
from kubefirm.store.billing.hold_queues import Limit
from kubefirm.store.billing.ledger import Hold, Settlement
from kubefirm_adapters import wire

logger = logging.getLogger(__name__)

DEADLINE_MARGIN_SECONDS = 5.0  # a call is cut off this long before its hold expires, to leave time to settle it
COUNT_TIMEOUT_SECONDS = 10.0
WORTH_COUNTING_USD = Decimal("0.01")  # an estimate with less input than this is not made more exact
_CAP_REFUSED = re.compile(r"^400: .*(max_\w*tokens|maximum context length)", re.DOTALL)


class StaleRevision(Exception):
    """The company or the agent has changed since its prices and plan were read. Read them again, and call again."""


class GrantedHold(NamedTuple):
    hold: Hold
    estimate: Estimate
    seconds: float  # that the call may last
    if_cut_short: Refusal | None  # set if the cap was lowered to fit a limit
    has_problem: bool  # as in HoldResult


class Sent(NamedTuple):
    quoted: Quote
    granted: GrantedHold
    attempt: Attempt


class Meter:
    def __init__(self, ledger: LedgerClient, clients: ProviderClients, *, hold_wait_seconds: float) -> None:
        self._ledger, self._clients, self._hold_wait_seconds = ledger, clients, hold_wait_seconds

    async def call(self, request: ModelRequest, quotes: Sequence[Quote], log: list[Sent]) -> Sent:
        """Tries the providers in order, each under its own hold, and adds every try to `log`.

        If none answers, the result is that of the Agent's own provider, unless a fallback would take a shorter prompt.
        Raises HttpError or StaleRevision if its own gets no hold. After that, any failure is in the Attempt.
        """
        own = too_long = None
        for quoted in quotes:
            target = quoted.priced.target
            # After a StaleRevision, a provider that has already failed is not paid again.
            sent = next(
                (old for old in log if old.quoted.priced.target == target and old.attempt.is_provider_fault), None
            )
            try:
                has_fallback = bool(target.fallback) or quoted is not quotes[-1]
                sent = sent or await self._try_caps(request, quoted, log, has_fallback=has_fallback)
            except HttpError as error:
                if not target.fallback or error.status in (401, 499):  # the run or its client has gone
                    raise
                continue
            attempt = sent.attempt
            if attempt.error is None or attempt.streamed or not (target.fallback or attempt.is_provider_fault):
                return sent
            if not target.fallback:
                own = sent
            elif attempt.reason == wire.CONTEXT_WINDOW_EXCEEDED:
                too_long = sent
        assert own, "one of the quotes is for the Agent's own provider"
        return too_long or own

    async def _try_caps(self, request: ModelRequest, quoted: Quote, log: list[Sent], *, has_fallback: bool) -> Sent:
        """If the request names no cap, a small model may refuse the first default."""
        named = quoted.demand.output_tokens
        client = await self._clients.for_route(quoted.priced.route, request.headers)
        for cap in holds.default_caps(quoted.priced.tariff.context_window) if named is None else [named]:
            granted = await self._hold(client, request, quoted, wanted=cap)
            attempt = Attempt(client, quoted.priced.vendor, request.wire_format, quoted.body)
            attempt.has_fallback = has_fallback
            log.append(sent := Sent(quoted, granted, attempt))
            await self._send(client, request, sent)
            if attempt.charged_for == "everything" or not _CAP_REFUSED.match(attempt.error or ""):
                break
        return sent

    async def _hold(self, client: ProviderClient, request: ModelRequest, quoted: Quote, *, wanted: int) -> GrantedHold:
        """If the hold does not fit: count the input exactly, wait for other calls, lower the cap, and then refuse."""
        recipient, least = request.recipient, min(quoted.demand.min_output_tokens, wanted)
        if quoted.priced.target.fallback:  # an answer that is cut short would block work that can be done later
            least = max(least, min(wanted, holds.AMPLE_CAP))
        worst, cap, if_cut_short, place = quoted.worst, wanted, None, None
        may_count = request.wire_format.count_path is not None
        try:
            while True:
                estimate = Estimate(worst, cap, quoted.priced.vendor.top_speed)
                hold = _new_hold(request, quoted, estimate, place)
                status, seconds, short, limit, has_problem = await self._ledger.hold(request.payer, hold)
                if status == "held":
                    seconds = min(seconds - DEADLINE_MARGIN_SECONDS, request.timeout_seconds or seconds)
                    return GrantedHold(hold, estimate, seconds, if_cut_short, has_problem)
                if status in ("over", "stale"):
                    raise run_ended() if status == "over" else StaleRevision
                if limit is None and may_count:
                    may_count, worst = False, await _counted(client, request.wire_format, quoted, worst)
                    if worst is not estimate.worst:
                        continue
                if limit is None:
                    shortfall = holds.shortfall(short, worst, wanted=wanted, least=least)
                    overdue = place is not None and place.seconds > self._hold_wait_seconds
                    if not (recipient and shortfall.waits(overdue=overdue)):
                        if shortfall.cap is None:
                            raise await self._refuse(request, quoted, shortfall.refusal)
                        cap, if_cut_short = shortfall.cap, shortfall.refusal
                        continue
                    account = shortfall.refusal.account
                    limit = Limit(account.scope, account.subject_id, account.title)
                assert recipient, "no other call takes turns"
                request.waiting_since = request.waiting_since or datetime.now(UTC)
                place = place or Place(self._ledger.queues, request.payer, recipient, request.waiting_since)
                await place.wait(limit)
                cap, if_cut_short = wanted, None
        finally:
            if place:
                await place.leave()

    async def _refuse(self, request: ModelRequest, quoted: Quote, refusal: Refusal) -> HttpError:
        # A fallback that is too dear must not block work that the Agent's own provider can do later.
        if request.recipient and not quoted.priced.target.fallback:
            await self._ledger.refuse(request.payer, refusal)
        return HttpError(402, refusal.account.reason, refusal.message)

    async def _send(self, client: ProviderClient, request: ModelRequest, sent: Sent) -> None:
        quoted, granted, attempt = sent
        cap = granted.estimate.cap
        if "estimate" in granted.hold and granted.estimate.worst.fixed_usd >= WORTH_COUNTING_USD:
            attempt.on_input_counted = partial(self._store_estimate, request, quoted, granted)
        try:
            body = body_to_send(request.wire_format, quoted, cap=cap, input_tokens=granted.hold["input_tokens"])
            await attempt.run(body, request.query, request.recipient, seconds=granted.seconds)
        finally:
            await self._settle(client, request, sent)

    def _store_estimate(self, request: ModelRequest, quoted: Quote, granted: GrantedHold, usage: Usage) -> None:
        estimate = granted.estimate.with_input(quoted.priced.tariff, usage)
        self._ledger.set_estimate(request.payer, granted.hold["id"], estimate)

    async def _settle(self, client: ProviderClient, request: ModelRequest, sent: Sent) -> None:
        quoted, granted, attempt = sent
        usage, overrun = attempt.reader.usage, None
        settlement: Settlement | Awaitable[Settlement]
        if usage:
            settlement = _exact(quoted, granted.hold, usage)
            if overrun := _overrun(request, quoted, granted.hold, usage, settlement):
                metrics.OVERRUNS.inc()
                logger.error("cost overrun: %s", overrun.summary)
            if request.prefixes and quoted.prefix and usage.input_tokens and not attempt.error:
                request.prefixes.add(quoted.prefix, usage.input_tokens)
        elif attempt.charged_for == "nothing":
            settlement = Settlement(id=granted.hold["id"], billed=False)
        else:
            settlement = asyncio.create_task(_estimated(client, request.wire_format, sent))
            memory_limiter.keep_until_done(settlement)
        seconds, billed = attempt.ended - attempt.began, attempt.charged_for != "nothing"
        metrics.count_call(request.wire_format.name, seconds, usage, ok=not attempt.error, billed=billed)
        # On /responses, llama.cpp and Ollama call an answer complete even when the cap ended it.
        reached_cap = attempt.reader.hit_cap or (usage and usage.output_tokens == granted.estimate.cap)
        cut_short = granted.if_cut_short if reached_cap else None
        marked = await self._ledger.settle(request.payer, settlement, cut_short=cut_short, overrun=overrun)
        if cut_short and not marked:
            message = "A budget cut the answer short. The gateway could not record that, so it withholds the answer."
            attempt.failure = HttpError(503, "DatabaseUnavailable", message)


def _new_hold(request: ModelRequest, quoted: Quote, estimate: Estimate, place: Place | None) -> Hold:
    worst, route = estimate.worst, quoted.priced.route
    hold = Hold(
        id=uuid4(),
        run_id=None if request.payer.run_id == NO_RUN else request.payer.run_id,
        revision=request.revision,
        provider=route.name,
        platform=route.platform,
        model=quoted.body["model"],
        input_tokens=worst.input_tokens,
        output_tokens=worst.output_tokens(estimate.cap),
        amount_usd=worst.usd(estimate.cap),
        prices=quoted.priced.list_prices,
        takes_turns=request.recipient is not None,
    )
    if quoted.body.get("stream"):
        hold["estimate"] = estimate
    if request.waiting_since:
        hold["since"] = request.waiting_since
    if place and place.queue_id:
        hold["queue_id"] = place.queue_id
    return hold


async def _counted(client: ProviderClient, wire_format: WireFormat, quoted: Quote, worst: WorstCase) -> WorstCase:
    """With the provider's own count of the input, if it gives one. The size in bytes is about four times as high."""
    try:
        body = wire_format.count_body(quoted.body)
        reply = await client.fetch(wire_format.count_path or "", body, seconds=COUNT_TIMEOUT_SECONDS)
    except HttpError:
        return worst
    tokens = wire_format.parse_count(parsed(reply.data)) if reply.status == 200 else None
    return quoted.worst_case(tokens) if tokens and tokens < worst.input_tokens else worst


def _exact(quoted: Quote, hold: Hold, usage: Usage) -> Settlement:
    return Settlement(
        id=hold["id"],
        billed=True,
        amount_usd=quoted.priced.tariff.cost(usage),
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        reasoning_tokens=usage.reasoning_tokens,
        prices=quoted.priced.tariff.rates(usage),
    )


async def _estimated(client: ProviderClient, wire_format: WireFormat, sent: Sent) -> Settlement:
    """For a call that is charged for and has no usage: the lowest bound that what is known about it allows."""
    quoted, granted, attempt = sent
    tariff, hold, estimate, reader = quoted.priced.tariff, granted.hold, granted.estimate, attempt.reader
    if attempt.charged_for == "input":
        tokens = min(hold["input_tokens"], tariff.context_window or hold["input_tokens"])
        amount = min(tariff.input_cost_bound(quoted.demand, tokens), hold["amount_usd"])
        return Settlement(
            id=hold["id"], billed=True, estimated=True, amount_usd=amount, input_tokens=tokens, output_tokens=0
        )
    if reader.input_usage:
        estimate = estimate.with_input(tariff, reader.input_usage)
    elif wire_format.count_path and estimate.worst.fixed_usd >= WORTH_COUNTING_USD:
        estimate = replace(estimate, worst=await _counted(client, wire_format, quoted, estimate.worst))
    seconds = None if attempt.may_go_on else attempt.ended - attempt.began
    return ledger.estimated(hold["id"], estimate, seconds=seconds, seen=reader.output_bytes)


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
