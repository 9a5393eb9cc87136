"""The reconcile step for Agents."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple
from uuid import uuid4

from kubefirm.api.agent import AgentSpec
from kubefirm.api.issue import IssueSpec
from kubefirm.api.kinds import AGENT, ISSUE
from kubefirm.controller.reconcile import probes
from kubefirm.controller.reconcile.approvals import ApprovalSet
from kubefirm.controller.reconcile.context import ReconcileContext
from kubefirm.controller.reconcile.effects import Effects
from kubefirm.rules import status
from kubefirm.rules.approvals import gated_fields, grants, requests
from kubefirm.rules.billing import retirements
from kubefirm.rules.entities import Agent, Company, Source
from kubefirm.rules.notifications import messages
from kubefirm.rules.waits import Wait, stalled
from kubefirm.rules.work import agents as rules
from kubefirm.rules.work import lifecycle, schedule, secrets
from kubefirm.rules.work.inbox import Answer
from kubefirm.store import outbox
from kubefirm.store.billing import ledger, model_checks, outages
from kubefirm.store.database import Transaction
from kubefirm.store.work import agents, issues, runs


class Tick(NamedTuple):
    agent: Agent
    at: datetime
    woken_by: str | None  # the person who asked for this tick, if it is not a scheduled one


async def reconcile(context: ReconcileContext, company: Company, names: Collection[str]) -> Effects:
    tx = context.tx
    stored = await agents.load(tx, names)
    changes, effects = context.changes(AGENT, names, stored)
    declared = stored | {name: _declared(stored.get(name), name, *edit) for name, edit in changes.edited.items()}
    approvals = await ApprovalSet(context, AGENT).open(names, declared)
    mirrored = {}
    for name in names:
        if agent := declared.get(name) or _newly_hired(name, approvals):
            mirrored[name] = _in_force(stored.get(name), agent, approvals, company, deleted=name in changes.deleted)
    edits = [(stored.get(name), agent) for name, agent in mirrored.items() if agent != stored.get(name)]
    await agents.mirror(tx, edits)
    effects += await approvals.close(company)

    entries = await agents.chart_above(tx, mirrored.keys() - changes.deleted)
    chart = {slug: entry.manager for slug, entry in entries.items() if slug not in changes.deleted}
    assessed, ticks = [], []
    for name, agent in mirrored.items():
        agent = replace(agent, archived_at=tx.now) if name in changes.deleted else agent
        agent = approvals.stop_or_resume(name, agent)
        effects.statuses |= context.status_of_invalid(AGENT, agent, changes.faults.get(name))
        agent, due, bad_schedule = _advance_schedule(agent, company, now=tx.now)
        fault = bad_schedule if agent.terms.hired else requests.hire_wait(name, approvals.of(name))
        fault = changes.faults.get(name) or fault
        wait = rules.wait(agent, company, chart=chart, directory=context.secrets, fault=fault, now=tx.now)
        if (
            (old := stored.get(name))
            and not old.archived_at
            and (old.revision, old.stop) == (agent.revision, agent.stop)
        ):
            wait = secrets.last_known(wait, old.wait)
        manager = entries.get(agent.spec.reports_to or "")
        assessed.append(replace(agent, wait=wait, reports_to=manager.id if manager else None))
        wakes = [item for item in approvals.inbox[name] if item.verb == "wake"]
        if halt := next((found for found in (wait, company.wait) if found and found.stops_runs), None):
            for item in wakes:
                refusal = f"Its ticks are skipped ({halt.reason}). Wake it again once that has ended."
                approvals.answer(agent, item, Answer(refusal, refused=True))
        elif due or wakes:
            ticks.append(Tick(agent, due or tx.now, wakes[0].by if wakes else None))
        if agent.ticks:
            effects.requeue([(AGENT.name, name)], at=agent.ticks.next)
        if agent.source is None:
            effects.generated.append((AGENT.name, name))
    await agents.save(tx, [(mirrored[agent.slug], agent) for agent in assessed])

    effects += await _requeue_dependents(tx, stored, assessed)
    effects += await probes.retry_now(tx, company, [agent for agent in assessed if approvals.was_woken(agent.slug)])
    # A deleted Agent's runs stop in this transaction. By the next one, a new Agent may have its name.
    orphaned = await runs.issues_in_progress(tx, [stored[name].id for name in changes.deleted])
    started = await _fire(tx, ticks)
    effects.reconcile_next += [(ISSUE.name, name) for name in (*orphaned, *started)]
    if woken := [tick for tick in ticks if tick.woken_by]:
        # An Issue that was applied or resumed just before the wake does not wait for a tick until it is reconciled.
        unseen = [
            cached for cached in context.cache.all(ISSUE, context.namespace) if '"phase"' not in cached.status_json
        ]
        effects.reconcile_next += [(ISSUE.name, cached.name) for cached in unseen]
        effects.reconcile_next += await agents.dependents(tx, [tick.agent.slug for tick in woken])
        effects.reports.append(partial(_finish_wakes, tx, company, woken, started, approvals))
    effects.reports.append(partial(_report, context, company, assessed, approvals))
    return effects


async def _requeue_dependents(tx: Transaction, stored: Mapping[str, Agent], assessed: list[Agent]) -> Effects:
    changed = {agent.slug for agent in assessed if agent != stored.get(agent.slug)}
    # The Issues that a tick starts are reconciled at once. The others only show the time of the next tick.
    ticked = {agent.slug for agent in assessed if agent.slug in changed and _only_ticked(stored.get(agent.slug), agent)}
    moved = [agent.slug for agent in assessed if _position(agent) != _position(stored.get(agent.slug))]
    effects = Effects(refreshes=await agents.dependents(tx, ticked))
    effects.requeue([*await agents.dependents(tx, changed - ticked), *await agents.below(tx, moved)])
    return effects


def _only_ticked(old: Agent | None, new: Agent) -> bool:
    return bool(old and old.ticks and new.ticks and replace(old, ticks=new.ticks) == new)


def _position(agent: Agent | None) -> tuple[str | None] | None:
    """Its place in the org chart, if it has one."""
    return (agent.spec.reports_to,) if agent and not agent.archived_at else None


def _declared(old: Agent | None, name: str, spec: AgentSpec, source: Source | None) -> Agent:
    stated = gated_fields.declare(old.terms if old else None, AGENT.name, spec)
    if old is None:
        return Agent(id=uuid4(), slug=name, spec=spec, source=source, revision=1, terms=stated)
    return replace(old, spec=spec, source=source, archived_at=None, terms=stated)


def _newly_hired(name: str, approvals: ApprovalSet) -> Agent | None:
    """The Agent that another agent asked to hire, once a person has approved that."""
    if (hire := next(iter(approvals.approved_for(name)), None)) is None:
        return None
    approvals.settle(hire, f"{name} is hired, and takes work from now on.")
    agent = _declared(None, name, AgentSpec.model_validate(hire.payload["spec"]), None)
    return replace(agent, origin="hire", terms=replace(agent.terms, hired=True))


def _in_force(old: Agent | None, agent: Agent, approvals: ApprovalSet, company: Company, *, deleted: bool) -> Agent:
    """The agent as far as its spec is approved."""
    agent, asks = grants.reviewed_agent(approvals.carry_out(agent.slug, agent), company.spec.approvals.require_for)
    approvals.ask(agent.slug, agent, {} if deleted else asks)
    return replace(agent, revision=old.revision + 1) if old and old.spec != agent.spec else agent


def _advance_schedule(agent: Agent, company: Company, *, now: datetime) -> tuple[Agent, datetime | None, Wait | None]:
    """The agent with its next tick, the tick that is due now, and the fault in its schedule."""
    if agent.spec.schedule is None or agent.archived_at:
        return replace(agent, ticks=None), None, None
    try:
        due, ticks = schedule.advance(agent.ticks, schedule=agent.spec.schedule, timezone=company.timezone, now=now)
    except schedule.BadSchedule as error:
        fault = stalled("InvalidSchedule", f"Agent {agent.slug}'s spec.schedule {error}.")
        return replace(agent, ticks=None), None, fault
    return replace(agent, ticks=ticks), due, None


async def _report(
    context: ReconcileContext, company: Company, assessed: list[Agent], approvals: ApprovalSet
) -> Effects:
    tx, effects, ids = context.tx, Effects(), [agent.id for agent in assessed]
    accounts = await ledger.accounts(tx, agents=ids)
    last_runs, active = await runs.latest(tx, "agent_id", ids), await runs.live_counts(tx, ids)
    models = {agent.id: key for agent in assessed if (key := retirements.watched_model(agent, company))}
    retiring = await model_checks.watch(tx, set(models.values()))
    held_up = await outages.held_up(tx) if company.outages else set()
    for agent in assessed:
        projection = status.of_agent(
            agent,
            company,
            accounts,
            last_run=last_runs.get(agent.id),
            active_runs=active.get(agent.id, 0),
            held_up=agent.slug in held_up,
        )
        key = models.get(agent.id)
        warning = retirements.warning(key, retiring[key], today=tx.today) if key and key in retiring else None
        conditions = approvals.conditions(agent.slug) + status.of_retirement(warning)
        effects.statuses |= context.status_for(AGENT, agent, projection, conditions)
    await outbox.post(tx, messages.of_budgets(account for account in accounts.values() if account.scope == "agent"))
    return effects


async def _finish_wakes(
    tx: Transaction, company: Company, woken: Sequence[Tick], started: Collection[str], approvals: ApprovalSet
) -> Effects:
    """Releases the Issues that came with the wakes, and answers each wake that found nothing to start."""
    effects, busy = Effects(), {issue.assignee for issue in (await issues.load(tx, started)).values()}
    for agent, _, person in woken:
        admitted = await issues.admit(tx, [agent.slug], woken_by=person)
        effects.requeue((ISSUE.name, name) for name in admitted)
        if admitted or agent.slug in busy or rules.outage(agent, company):
            continue
        message = "None of its Issues waits for a tick."
        if agent.spec.routine:
            message += " Its last routine is unfinished, or was filed in this same minute."
        for item in approvals.inbox[agent.slug]:
            if item.verb == "wake":
                approvals.answer(agent, item, Answer(message))
    return effects


async def _fire(tx: Transaction, ticks: Sequence[Tick]) -> list[str]:
    """Files routines, and returns the Issues that may now start. The next ticks commit with it, so none repeats."""
    if not ticks:
        return []
    busy = await issues.with_unfinished_routine(tx, [tick.agent.slug for tick in ticks])
    routines = {}
    for agent, at, woken_by in ticks:
        if agent.spec.routine and agent.slug not in busy:
            spec = IssueSpec(**dict(agent.spec.routine), assignee=agent.slug)
            issue = lifecycle.filed(lifecycle.routine_name(agent.slug, at), spec, "routine", by=agent.slug)
            if woken_by:
                issue = replace(issue, trigger="user", requested_by=woken_by)
            routines[issue.slug] = (None, issue, spec)
    taken = await issues.load(tx, routines.keys())
    await issues.mirror(tx, [routine for slug, routine in routines.items() if slug not in taken])
    woken = [slug for slug in routines if slug not in taken]
    for person in {tick.woken_by for tick in ticks}:
        woken += await issues.admit(tx, [tick.agent.slug for tick in ticks if tick.woken_by == person], woken_by=person)
    if asked := [tick.agent.slug for tick in ticks if tick.woken_by]:
        woken += await issues.skip_backoff(tx, asked)
    return woken
