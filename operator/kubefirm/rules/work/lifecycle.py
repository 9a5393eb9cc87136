"""How an Issue's state changes when it is edited, when a run starts, and when a run ends."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Literal
from uuid import uuid4

from kubefirm.api.agent import AgentSpec
from kubefirm.api.fields import span
from kubefirm.api.issue import IssueSpec
from kubefirm.rules.approvals import gated_fields
from kubefirm.rules.billing import outages
from kubefirm.rules.billing.budgets import Refusal
from kubefirm.rules.entities import Agent, Company, Intent, Issue, Run, Setback, Source, Trigger
from kubefirm.rules.text import digest, shorten
from kubefirm.rules.waits import Wait
from kubefirm.rules.work.results import Interruption, Result

LONGEST_BACKOFF = timedelta(hours=1)

# An Issue that failed for one of these reasons is reopened when its Agent changes.
AGENTS_FAULTS = frozenset({"ImagePullFailed", "ImageUnfit", "PodRejected", "StartTimeout"})
# For these reasons, it is reopened only when one of these fields changes.
_FIXED_BY = {
    "OutOfMemory": ("pod",),
    **dict.fromkeys(("CloneFailed", "PushFailed"), ("workspace",)),
    **dict.fromkeys(("MaxTurnsReached", "ContextWindowExceeded", "AnswerTruncated", "RunBudgetExceeded"), ("adapter",)),
    **dict.fromkeys(("ServiceUnreachable", "ServiceError", "BadHeader"), ("adapter",)),
}
# For these, when the limit is raised. Lowering it, as for a runaway agent, must not run its work again.
_LIMITS: dict[str, Callable[[AgentSpec], Decimal]] = {
    "Timeout": lambda spec: Decimal(span(spec.timeout).total_seconds()),
    "RunLimitReached": lambda spec: Decimal(spec.max_runs_per_issue),
    "RunBudgetExceeded": lambda spec: spec.max_run_cost_usd,
}
_CALL_FIXED_BY = ("adapter", "usagePlan")


def declared(before: Issue | None, slug: str, spec: IssueSpec, source: Source | None) -> Issue:
    """The Issue after an edit of its object. It has a new id if it is new work."""
    reruns = _reruns(spec)
    known = before or Issue(id=uuid4(), slug=slug, source=source, reruns=reruns, budget_usd=spec.budget_usd)
    issue = replace(
        known,
        source=source,
        assignee=spec.assignee,
        parent=spec.parent,
        blocked_by=list(dict.fromkeys(spec.blocked_by)),
        suspended=spec.suspend,
        terms=gated_fields.declare(before.terms if before else None, "Issue", spec),
    )
    if before is None or before.source is None or source is None:
        return issue

    reworded = any(before.source.outline.get(key) != source.outline.get(key) for key in ("title", "description"))
    if before.status == "completed" and reworded and source.uid != before.source.uid:
        return replace(declared(None, slug, spec, source), stop=before.stop)
    unseen = [value for value in reruns if value not in before.reruns]
    issue = replace(issue, archived_at=None, reruns=[*before.reruns, *unseen])
    if spec.parent != before.parent:  # only by being created again
        issue = replace(issue, parent_id=None)
    reassigned = spec.assignee != before.assignee
    if issue.status == "in_progress":
        if unseen:  # the live run has the old brief, so a new run replaces it
            restart = Setback(reason="Rerun", message="spec.rerun has a new value.", agent_revision=0)
            issue = replace(issue, attempts=1, rounds=0, setback=restart, trigger="user")
        return replace(issue, attempts=1, admitted=False, trigger="assignment") if reassigned else issue
    if unseen or (issue.status != "completed" and (reassigned or (reworded and issue.setback))):
        admitted = issue.admitted and not (reassigned or issue.finished)
        return replace(reopened(issue), admitted=admitted, trigger="assignment" if reassigned else "user")
    return issue


def routine_name(agent: str, tick: datetime) -> str:
    stem = agent if len(agent) <= 49 else f"{agent[:40].rstrip('.-')}-{digest(agent)[:8]}"
    return f"{stem}-{tick.astimezone(UTC):%Y%m%d-%H%M}"


def filed(slug: str, spec: IssueSpec, origin: Literal["routine", "agent", "trigger"], *, by: str) -> Issue:
    """An Issue that Kubefirm creates. It begins as a row, and the controller then creates its object."""
    issue = replace(declared(None, slug, spec, None), origin=origin, filed_by=by, requested_by=by)
    if origin == "routine":
        return replace(issue, admitted=True, trigger="schedule")
    # Work that an agent has begun goes on between its ticks.
    return replace(issue, admitted=origin == "agent" and spec.assignee == by)


def expiry(issue: Issue, company: Company) -> datetime | None:
    """When the object of a filed Issue is due to be pruned. A stopped one is kept, so that it can be resumed."""
    if issue.stop:
        return None
    return issue.finished_at and issue.finished_at + span(company.spec.issue_ttl)


def already_completed(issue: Issue, spec: IssueSpec, *, now: datetime) -> Issue:
    """For an Issue that is Complete by its status, but not in a database that was restored from a backup."""
    reruns = list(dict.fromkeys([*issue.reruns, *_reruns(spec)]))
    return replace(
        issue, status="completed", finished_at=issue.finished_at or now, wait=None, setback=None, reruns=reruns
    )


def _reruns(spec: IssueSpec) -> list[str]:
    return [] if spec.rerun is None else [str(spec.rerun)]


def reopened(issue: Issue) -> Issue:
    return replace(issue, status="open", finished_at=None, attempts=0, rounds=0, setback=None, question=None)


def abandoned(issue: Issue, wait: Wait, *, now: datetime) -> Issue:
    """A subtask that can never start must end all the same, or its parent would never wake."""
    setback = Setback(reason=wait.reason, message=wait.message, agent_revision=0)
    return replace(issue, status="failed", finished_at=now, setback=setback, wait=None)


def after_edits(issue: Issue, agent: Agent | None, company: Company) -> Issue:
    """After an edit of its Agent or provider, an Issue skips its backoff, or reopens if it failed by their fault."""
    setback = issue.setback
    if agent is None or setback is None or issue.archived_at or issue.status == "in_progress":
        return issue
    call, agent_edited = setback.failed_call, setback.agent_revision != agent.revision
    provider_edited = call is not None and call.provider_settings != company.provider_settings(call.provider)
    if not (agent_edited or provider_edited):
        return issue
    cause_edited = provider_edited or _settings(agent.spec, setback.agent_settings) != setback.agent_settings
    cause_edited |= setback.limit is not None and _LIMITS[setback.reason](agent.spec) > setback.limit
    if (agent_edited and setback.agents_fault) or (cause_edited and issue.finished):
        return replace(reopened(issue), admitted=True, trigger="retry")
    return issue if issue.finished else replace(issue, setback=None)


def _settings(spec: AgentSpec, fields: Collection[str]) -> dict[str, str]:
    given = spec.settings() if fields else {}
    return {field: digest(given.get(field)) for field in fields}


def started(issue: Issue) -> Issue:
    return replace(issue, status="in_progress", attempts=issue.attempts + 1, setback=None, wait=None, requested_by=None)


def dry_run_recorded(issue: Issue, agent: Agent) -> Issue:
    message = f"Agent {agent.slug} has dryRun set. The brief that it would get is in heartbeat_runs.brief."
    return replace(issue, setback=Setback(reason="DryRun", message=message, agent_revision=agent.revision))


def _setback(
    run: Run,
    spec: AgentSpec,
    reason: str,
    message: str,
    *,
    retry_at: datetime | None = None,
    refusal: Refusal | None = None,
) -> Setback:
    return Setback(
        reason=reason,
        message=shorten(message, 1000),
        agent_revision=run.agent_version,
        agents_fault=reason in AGENTS_FAULTS,
        agent_settings=_settings(spec, [*_FIXED_BY.get(reason, ()), *(_CALL_FIXED_BY if run.failed_call else ())]),
        limit=_LIMITS[reason](spec) if reason in _LIMITS else None,
        failed_call=run.failed_call,
        retry_at=retry_at,
        refusal=refusal,
    )


def _succeeded(issue: Issue, run: Run, *, spec: AgentSpec, awaits_decision: bool, now: datetime) -> Issue:
    intent = run.intent or Intent(status="completed")
    if intent.status == "completed" and not awaits_decision:
        return replace(issue, status="completed", finished_at=now)
    if issue.rounds + 1 >= spec.max_runs_per_issue:
        message = f"It is unfinished after {issue.rounds + 1} runs, which is Agent {run.agent}'s maxRunsPerIssue."
        return replace(issue, status="failed", finished_at=now, setback=_setback(run, spec, "RunLimitReached", message))
    question = intent.summary if intent.status == "question" else None
    trigger: Trigger = "subtasks" if intent.status == "waiting" else "continue"
    if intent.status == "question":
        trigger = "answer"
    if awaits_decision and not question:
        trigger = "approval"
    return replace(issue, status="open", attempts=0, rounds=issue.rounds + 1, question=question, trigger=trigger)


def ended(
    issue: Issue,
    run: Run,
    result: Result,
    *,
    spec: AgentSpec,
    awaits_decision: bool = False,
    outages_in_a_row: int = 0,
    now: datetime,
) -> Issue:
    """`awaits_decision`: its agent asked for an approval, and has not been told the decision yet."""
    if result.outcome == "completed":
        return _succeeded(issue, run, spec=spec, awaits_decision=awaits_decision, now=now)
    setback = partial(_setback, run, spec, result.reason, result.message)
    backoff = span(spec.retry.backoff)
    if isinstance(result, Interruption):
        kept = None
        if result.reason == outages.UNAVAILABLE:  # shorter than the outage's own pause, which it mostly waits for
            pause = outages.FIRST_PAUSE / 3 * 2 ** min(outages_in_a_row, 10)
            kept = setback(retry_at=now + min(pause, outages.LONGEST_PAUSE))
        elif result.back_off:
            kept = setback(retry_at=now + max(backoff, timedelta(seconds=1)))
        elif run.refusal and result.reason != "Cancelled":
            kept = setback(refusal=run.refusal)
        trigger = "resume" if run.started_at and issue.assignee == run.agent and not issue.setback else issue.trigger
        return replace(issue, status="open", attempts=issue.attempts - 1, setback=kept, trigger=trigger)
    if result.permanent or issue.attempts >= spec.retry.max_attempts:
        return replace(issue, status="failed", finished_at=now, setback=setback())
    pause = min(backoff * 2 ** min(issue.attempts - 1, 12), max(backoff, LONGEST_BACKOFF))
    return replace(issue, status="open", setback=setback(retry_at=now + pause), trigger="retry")
