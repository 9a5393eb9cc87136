"""Ending a run: the gateway does it when the runner reports, and the controller when it stops a run or a pod fails."""

import logging
from functools import partial
from uuid import UUID

from prometheus_client import Counter

from kubefirm import logs
from kubefirm.api.agent import AgentSpec
from kubefirm.rules.entities import Issue, Run
from kubefirm.rules.work import inbox, lifecycle
from kubefirm.rules.work.results import OUTAGE_REASONS, Interruption, Result, final_result
from kubefirm.store import activity
from kubefirm.store.approvals import requests
from kubefirm.store.billing import ledger, outages
from kubefirm.store.database import Transaction
from kubefirm.store.work import agents, comments, issues, runs

logger = logging.getLogger("kubefirm.runs")

# Not by reason: an agent may make up its own.
_ENDS = Counter("kubefirm_runs_ended", "Runs that have ended.", ["outcome"])
_ENDS_BY = {outcome: _ENDS.labels(outcome) for outcome in ("completed", "failed", "interrupted")}


async def end_run(tx: Transaction, run_id: UUID, reported: Result, *, by_agent: bool = False) -> bool:
    """Ends a run and updates its Issue. The first result counts: returns False if the run had already ended."""
    run = next((run for run in await runs.load(tx, [run_id]) if run.live), None)
    if run is None:
        return False
    earlier, paid = await outages.in_a_row(tx, run, OUTAGE_REASONS) if reported.outcome == "failed" else (0, 0)
    spec, result = await agents.spec_of_run(tx, run), final_result(run, reported, paid_outages=paid)
    actor = runs.actor(run) if by_agent else activity.CONTROLLER

    if result.cost_usd:
        await ledger.book_reported(tx, run.id, result.cost_usd, model=spec.adapter.model or spec.adapter.type)
    charged = await runs.end(tx, run, result)
    reason = {"reason": result.reason} if result.outcome == "failed" else {}
    activity.log(tx, f"issue.run_{result.outcome}", run.issue_id, by=actor, after={"run": run.id, **reason})
    tx.after_commit.append(partial(_count_and_log, tx, run, result))
    issue = await _update_issue(tx, run, result, spec, actor, outages_in_a_row=earlier)

    tx.refresh("Agent", run.agent)
    if by_agent:  # a runner that has reported exits by itself
        tx.refresh("Run", str(run.id))
    else:
        tx.notify_controller("Run", str(run.id))
    waiting = await issues.dependents(tx, [issue] if issue.finished else [], edited=())
    for slug in (run.issue, *waiting, *charged):
        tx.notify_controller("Issue", slug)
    return True


async def _update_issue(
    tx: Transaction, run: Run, result: Result, spec: AgentSpec, actor: activity.Actor, *, outages_in_a_row: int
) -> Issue:
    old = (await issues.load(tx, [run.issue]))[run.issue]
    awaits_decision = False
    if result.outcome == "completed":
        awaits_decision = await requests.deliver(tx, run.issue, known_at=run.started_at or tx.now)
    new = lifecycle.ended(
        old, run, result, spec=spec, awaits_decision=awaits_decision, outages_in_a_row=outages_in_a_row, now=tx.now
    )
    if new.question:
        await comments.add(tx, new.id, new.question, by=runs.actor(run), run_id=run.id)
    new = inbox.followed_up(new)
    await issues.save(tx, [(old, new)], by=actor)
    return new


def _count_and_log(tx: Transaction, run: Run, result: Result) -> None:
    outcome = "interrupted" if isinstance(result, Interruption) else result.outcome
    _ENDS_BY[outcome].inc()
    reason = None if outcome == "completed" else result.reason
    seconds = round((tx.now - run.created_at).total_seconds(), 3)
    about = {"namespace": tx.namespace, "run": run.id, "agent": run.agent, "issue": run.issue}
    logger.info("run ended", extra=logs.fields(**about, outcome=outcome, reason=reason, seconds=seconds))
