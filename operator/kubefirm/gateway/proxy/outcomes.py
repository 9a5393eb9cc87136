"""Records how each model call went: as steps of its run, and as the start or end of a provider's outage."""

from collections.abc import Sequence
from contextlib import suppress

from kubefirm.gateway.background import BackgroundTasks
from kubefirm.gateway.http.errors import HttpError
from kubefirm.gateway.metering.call import Sent
from kubefirm.gateway.providers.wire_format import WireFormat
from kubefirm.gateway.proxy.callers import Caller
from kubefirm.gateway.proxy.transcripts import Exchange, TranscriptWriter
from kubefirm.rules.billing.outages import Fault
from kubefirm.rules.billing.routing import NoRoute, Target
from kubefirm.rules.entities import FailedCall
from kubefirm.rules.text import shorten
from kubefirm.store.database import Database, Unavailable
from kubefirm.usecases.record_outage import record_outage
from kubefirm_adapters import wire

# The gateway's own refusals that an edit of a provider, a usage plan or the Agent can fix.
_FIXABLE = ("ModelNotAllowed", "CostUnbounded", "CostOverrun", "BadKey", "SharedProvider")


class OutcomeRecorder:
    def __init__(self, database: Database, background: BackgroundTasks) -> None:
        self._database, self._transcripts = database, TranscriptWriter(database, background)

    async def sent(
        self, caller: Caller, wire_format: WireFormat, log: Sequence[Sent], *, result: Sent, blocked: HttpError | None
    ) -> None:
        """`result` is the try that the client gets."""
        self._add_steps(caller, wire_format, log, result, blocked)
        target = result.quoted.priced.target
        if result.attempt.error:
            own = next((sent for sent in reversed(log) if not sent.quoted.priced.target.fallback), result)
            await self._record(caller, log, failure=_failed_call(caller, result if result.attempt.streamed else own))
        elif len(log) > 1 or result.granted.has_problem or _ends_outage(caller, target):
            await self._record(caller, log, answered=target)

    async def refused(
        self, caller: Caller, wire_format: WireFormat, model: str | None, error: Exception, log: Sequence[Sent]
    ) -> None:
        """For a call that the gateway itself has refused, perhaps after some tries."""
        self._add_steps(caller, wire_format, log, None, None)
        if not isinstance(error, HttpError | NoRoute):
            error = HttpError(503, "DatabaseUnavailable", "The gateway could not reach its database.")
        if error.reason != "RunEnded":
            self._transcripts.add_refusal(caller.transcript, wire_format, model, error.reason, str(error))
        missing_key = error.reason in ("SecretNotFound", "KubernetesUnavailable")
        if isinstance(error, NoRoute) or error.reason in _FIXABLE or missing_key:
            settings = caller.company.provider_settings(None)
            failure = FailedCall(message=str(error), outage=missing_key, provider_settings=settings)
            await self._record(caller, log, failure=failure)

    def _add_steps(
        self,
        caller: Caller,
        wire_format: WireFormat,
        log: Sequence[Sent],
        result: Sent | None,
        blocked: HttpError | None,
    ) -> None:
        """Guardrails have checked only the reply of `result`, so no other is stored."""
        for sent in log:
            quoted, granted, attempt = sent
            reply = attempt.reader.reply if sent is result and not blocked else []
            error = str(blocked) if sent is result and blocked else attempt.error
            times, usage = (attempt.began, attempt.ended), attempt.reader.usage
            exchange = Exchange(
                granted.hold["id"], wire_format, quoted.body, *times, reply, usage, error, attempt.route.name
            )
            self._transcripts.add(caller.transcript, exchange)

    async def _record(
        self, caller: Caller, log: Sequence[Sent], *, answered: Target | None = None, failure: FailedCall | None = None
    ) -> None:
        """Before the client hears of it, since its run may then end at once."""
        faults = [_fault(sent) for sent in log if sent.attempt.is_provider_fault]
        refused = any(sent.quoted.priced.target.fallback and not sent.attempt.is_provider_fault for sent in log)
        with suppress(Unavailable):
            async with self._database.transaction(caller.bearer.company_id) as tx:
                await record_outage(
                    tx, caller.run, faults=faults, answered=answered, failure=failure, fallback_refused=refused
                )


def _ends_outage(caller: Caller, answered: Target) -> bool:
    """Only an outage that was known when the call began. A call from before it says nothing about it."""
    return any(each.covers(answered) or caller.run.agent in each.waiting_agents for each in caller.company.outages)


def _fault(sent: Sent) -> Fault:
    attempt = sent.attempt
    needs_person = attempt.reason == wire.OUT_OF_CREDIT or attempt.status == 401
    return Fault(
        sent.quoted.priced.target,
        _message(sent),
        of_all_models=needs_person or attempt.reason == "ProviderUnreachable",
        needs_person=needs_person,
        retry_after=attempt.reply.headers.get("Retry-After", "") if attempt.reply else "",
    )


def _failed_call(caller: Caller, sent: Sent) -> FailedCall:
    provider = sent.attempt.route.name
    return FailedCall(
        message=_message(sent),
        outage=sent.attempt.is_provider_fault,
        provider=provider,
        provider_settings=caller.company.provider_settings(provider),
    )


def _message(sent: Sent) -> str:
    attempt = sent.attempt
    text = attempt.error or ""
    return shorten(text if attempt.failure else f"Provider {attempt.route.name} answered: {text}", 1000)
