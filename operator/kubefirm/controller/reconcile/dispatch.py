"""Queued Issues become runs, as far as their Agents and their Company have room."""

from collections.abc import Mapping
from uuid import uuid4

from kubefirm.api.kinds import AGENT, ISSUE
from kubefirm.controller.reconcile import probes
from kubefirm.controller.reconcile.context import ReconcileContext
from kubefirm.controller.reconcile.effects import THE_COMPANY, Effects, QueuedIssue
from kubefirm.rules import status
from kubefirm.rules.entities import Company
from kubefirm.rules.work import lifecycle
from kubefirm.store.knowledge import memories
from kubefirm.store.work import agents, briefs, issues, runs

MAX_AT_ONCE = 100


async def candidates(context: ReconcileContext, company: Company) -> dict[str, str]:
    """The Issues that there is room for, in order, each with the name of its Agent."""
    if company.wait:
        return {}
    limit, skipped = company.spec.max_concurrent_runs, await probes.briefly_held_up(context.tx, company)
    return await issues.next_queued(context.tx, company_limit=limit, most=MAX_AT_ONCE, except_agents=skipped)


async def start(
    context: ReconcileContext, company: Company, candidates: Mapping[str, str], queued: Mapping[str, QueuedIssue]
) -> Effects:
    """Starts the candidates that are still queued for the same Agent."""
    tx, effects = context.tx, Effects()
    ready = {
        name: queued[name] for name in candidates if name in queued and queued[name].issue.assignee == candidates[name]
    }
    dispatches = [await _prepare(context, candidate) for candidate in ready.values()]
    moves = [
        (issue, lifecycle.dry_run_recorded(issue, agent) if brief else lifecycle.started(issue))
        for issue, agent, _, brief, _ in dispatches
    ]
    await runs.insert(tx, dispatches)
    await issues.save(tx, moves)

    new_runs = {run.issue_id: run for run in await runs.load(tx, [dispatch.id for dispatch in dispatches])}
    for _, issue in moves:
        run, (_, situation, approvals) = new_runs[issue.id], ready[issue.slug]
        effects.refreshes.append((AGENT.name, run.agent))
        if run.live:
            effects.runs.append(run.id)
            projection = status.of_issue(issue, situation.accounts, last_run=run)
            effects.statuses |= context.status_for(ISSUE, issue, projection, approvals)
        else:
            effects.requeue([(ISSUE.name, issue.slug)])

    # What stopped one of an agent's Issues has probably stopped the rest, and other Issues may take their place.
    held_up = {agent for name, agent in candidates.items() if name not in ready}
    if held_up:
        effects.requeue(await agents.dependents(tx, held_up - await probes.briefly_held_up(tx, company)))
    if held_up or len(candidates) == MAX_AT_ONCE:
        effects.requeue([THE_COMPANY])
    return effects


async def _prepare(context: ReconcileContext, candidate: QueuedIssue) -> runs.Dispatch:
    issue, situation, _ = candidate
    agent, run_id, brief = situation.agents[issue.assignee or ""], uuid4(), None
    if agent.spec.dry_run:
        brief = await briefs.compose(
            context.tx,
            run_id=run_id,
            attempt=issue.attempts + 1,
            trigger=issue.trigger,
            agent_id=agent.id,
            spec=agent.spec,
            issue_id=issue.id,
            memories=await memories.for_brief(context.tx, memories.BriefQuery(agent.id, None), {}),
        )
    return runs.Dispatch(issue, agent, situation.relatives.lineage(issue), brief, run_id)
