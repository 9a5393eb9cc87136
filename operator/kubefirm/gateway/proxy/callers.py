"""What the gateway remembers about a run between its model calls."""

import time
from collections import OrderedDict
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from aiohttp import web
from cachetools import LRUCache

from kubefirm import logs
from kubefirm.api.adapters import Adapter
from kubefirm.api.company import UsagePlan
from kubefirm.gateway.auth.run_tokens import authenticate, company_and_agent, live_run, request_token, revision_of
from kubefirm.gateway.http.errors import HttpError
from kubefirm.gateway.metering.prefixes import CountedPrefixes
from kubefirm.gateway.metering.quote import PricedRoute, price
from kubefirm.gateway.providers.wire_format import WireFormat
from kubefirm.gateway.proxy.guardrails import GuardrailChecker
from kubefirm.gateway.proxy.transcripts import RunTranscript
from kubefirm.rules.approvals.gated_fields import GatedFields
from kubefirm.rules.billing import outages, routing
from kubefirm.rules.billing.outages import Outage
from kubefirm.rules.entities import Company, Run
from kubefirm.rules.tokens import Bearer
from kubefirm.store.database import Database
from kubefirm.store.work import agents

MAX_CACHED_RUNS = 4096
MAX_CACHED_DIGESTS = 500_000  # of all those runs' transcripts together


@dataclass(slots=True)
class Caller:
    bearer: Bearer
    run: Run
    company: Company
    revision: int
    adapter: Adapter
    plan: UsagePlan | None
    guardrails: GuardrailChecker
    transcript: RunTranscript
    prefixes: CountedPrefixes
    log_context: Mapping[str, object] = field(default_factory=logs.context.get)
    _prices: LRUCache[tuple[str, str], tuple[int, list[PricedRoute]]] = field(default_factory=lambda: LRUCache(100))

    def routes(
        self, wire_format: WireFormat, model: str, *, first: int = 0, being_tried: Container[Outage] = ()
    ) -> list[PricedRoute]:
        """The Agent's own provider and its usable fallbacks, in the order in which to try them now."""
        minute = int(time.time() // 60)  # some prices change with the time of day
        if (cached := self._prices.get((wire_format.name, model))) is None or cached[0] != minute:
            cached = self._prices[wire_format.name, model] = (minute, self._priced(wire_format, model))
        if len(found := cached[1]) == 1:
            return found
        order = outages.in_order(
            [each.target for each in found],
            self.company.outages,
            first=first,
            being_tried=being_tried,
            now=datetime.now(UTC),
        )
        return sorted(found, key=lambda each: order.index(each.target))

    def _priced(self, wire_format: WireFormat, model: str) -> list[PricedRoute]:
        embeds = wire_format.conversation_field is None
        own, *fallbacks = routing.targets(self.adapter, wire_format.api, self.company.providers, model, embeds=embeds)
        if self.plan and not routing.allows(self.plan, model):
            raise HttpError(403, "ModelNotAllowed", routing.not_allowed(model, self.plan))
        found = [price(own, self.company.overruns)]
        for target in fallbacks:
            with suppress(routing.NoRoute):
                if routing.allows(self.plan, target.model):
                    found.append(price(target, self.company.overruns))
        return found


class Callers:
    def __init__(self, database: Database, signing_key: bytes) -> None:
        self._database, self._signing_key = database, signing_key
        self._callers: OrderedDict[str, Caller] = OrderedDict()  # by token, least recently used first

    async def cached(self, request: web.Request) -> Caller:
        """Only for a call that takes a hold, because the hold checks that the run is live and the cache current."""
        token = request_token(request)
        if (caller := self._callers.get(token)) is None:
            return await self.load(request)
        self._callers.move_to_end(token)
        logs.context.set(caller.log_context)
        return caller

    async def load(self, request: web.Request) -> Caller:
        bearer, token = authenticate(request, self._signing_key), request_token(request)
        previous = self._callers.pop(token, None)
        async with self._database.transaction(bearer.company_id, lock=False) as tx:
            run = await live_run(tx, bearer)
            company, agent = await company_and_agent(tx, run)
            adapter = (await agents.spec_of_run(tx, run)).adapter
        if (plan := company.spec.usage_plan(agent.spec.usage_plan)) is None and agent.spec.usage_plan:
            raise HttpError(403, "UsagePlanNotFound", f"The Company has no usage plan {agent.spec.usage_plan}.")
        if previous and previous.guardrails.rules == company.spec.guardrails:
            checker = previous.guardrails  # it knows which messages have passed
        else:
            checker = GuardrailChecker(self._database, bearer, company.spec.guardrails)
        transcript = previous.transcript if previous else self._new_transcript(bearer)
        prefixes = previous.prefixes if previous else CountedPrefixes()
        company = replace(company, source=None, terms=GatedFields())  # large, and of no use here
        caller = Caller(bearer, run, company, revision_of(company, agent), adapter, plan, checker, transcript, prefixes)
        self._callers[token] = caller
        return caller

    def _new_transcript(self, bearer: Bearer) -> RunTranscript:
        """Makes room for it first, by evicting the runs that have been idle longest."""
        digests = sum(len(caller.transcript.recorded) for caller in self._callers.values())
        while len(self._callers) >= MAX_CACHED_RUNS or digests > MAX_CACHED_DIGESTS:
            digests -= len(self._callers.popitem(last=False)[1].transcript.recorded)
        return RunTranscript(bearer)
