"""How a run ended, and what that counts as."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from kubefirm.api.fields import MAX_USD, Model
from kubefirm.rules.billing.budgets import HELD
from kubefirm.rules.billing.outages import UNAVAILABLE
from kubefirm.rules.entities import Run
from kubefirm.rules.text import shorten

_SUMMARY_LIMIT = 16_000
_OWN_OUTAGES = ("GatewayUnreachable", "DatabaseUnavailable", "KubernetesUnavailable")
OUTAGE_REASONS = (UNAVAILABLE, HELD, *_OWN_OUTAGES)
# Work that breaks a provider at the same point every time must not be paid for again without end.
MAX_PAID_OUTAGES = 10


class Result(Model):
    """How a run ended, as the runner or the controller reports it."""

    outcome: Literal["completed", "failed"]
    summary: Annotated[str, AfterValidator(lambda text: shorten(text, _SUMMARY_LIMIT))] = ""
    reason: Annotated[str, Field(pattern="^[A-Z][A-Za-z0-9]{0,63}$")] = "Failed"
    message: Annotated[str, AfterValidator(lambda text: shorten(text, 2000))] = ""
    permanent: bool = False
    cost_usd: Annotated[Decimal, Field(ge=0, le=MAX_USD, decimal_places=30)] | None = None
    log: Annotated[str, AfterValidator(lambda text: shorten(text, 70_000))] | None = None


class Interruption(Result):
    """A run that was stopped through no fault of the work, so it uses no attempt."""

    outcome: Literal["failed"] = "failed"
    back_off: bool = False


def failure(reason: str, message: str, *, permanent: bool = False) -> Result:
    return Result(outcome="failed", reason=reason, message=message, permanent=permanent)


def cancellation(message: str) -> Interruption:
    return Interruption(reason="Cancelled", message=message)


def final_result(run: Run, result: Result, *, paid_outages: int = 0) -> Result:
    """What the result counts as. A run that reached a limit completes nothing, whatever its adapter reported.

    `paid_outages` counts the Issue's latest runs that spent money and then ended in an outage.
    """
    if not (run.refusal or isinstance(result, Interruption)) and (cause := _outside_cause(run, result)):
        blameless = paid_outages < MAX_PAID_OUTAGES
        return _instead_of(result, cause if blameless else failure(cause.reason, cause.message))
    if run.intent and result.outcome == "completed":
        summary = _with_notes(run.intent.summary, result.summary) if run.intent.summary else result.summary
        result = result.model_copy(update={"summary": shorten(summary, _SUMMARY_LIMIT)})
        if run.intent.status == "failed":
            result = _instead_of(result, failure("AgentGaveUp", result.summary, permanent=True))
    refusal = run.refusal
    if refusal is None or isinstance(result, Interruption):
        return result
    if refusal.account.scope == "run" and not refusal.crowded:
        return _instead_of(result, failure(refusal.account.reason, refusal.message, permanent=True))
    return _instead_of(result, Interruption(reason=refusal.reason, message=refusal.message, back_off=refusal.crowded))


def _with_notes(summary: str, reported: str) -> str:
    """The runner's own last paragraph names the files that it did not push, which the agent cannot know."""
    last = reported.rpartition("\n\n")[2]
    return f"{summary}\n\n{last}" if last.startswith("kubefirm: ") else summary


def _outside_cause(run: Run, result: Result) -> Interruption | None:
    """What a failed run was waiting for when it ended. An adapter need not know: a script only exits."""
    if result.outcome == "completed":
        return None
    if run.failed_call and run.failed_call.outage:
        return Interruption(reason=UNAVAILABLE, message=run.failed_call.message, back_off=True)
    if run.wait and run.wait.reason == HELD:
        return Interruption(reason=HELD, message=run.wait.message, back_off=True)
    if result.reason in _OWN_OUTAGES and not result.permanent:
        return Interruption(reason=result.reason, message=result.message, back_off=True)
    return None


def _instead_of(reported: Result, ending: Result) -> Result:
    """The run ends in another way, but what it has produced is kept."""
    return ending.model_copy(update=reported.model_dump(include={"summary", "cost_usd", "log"}, by_alias=False))
