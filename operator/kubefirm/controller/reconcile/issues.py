"""The reconcile step for Issues: it mirrors them, and finds out what each one waits for."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime

from kubefirm.api.issue import IssueSpec
from kubefirm.api.kinds import AGENT, ISSUE
from kubefirm.controller.reconcile import probes
from kubefirm.controller.reconcile.approvals import ApprovalSet
from kubefirm.controller.reconcile.context import ReconcileContext
from kubefirm.controller.reconcile.effects import Effects, QueuedIssue
from kubefirm.rules import status
from kubefirm.rules.approvals import grants, requests
from kubefirm.rules.billing.outages import UNAVAILABLE
from kubefirm.rules.entities import Agent, Company, Issue, Run, Source
from kubefirm.rules.notifications import messages
from kubefirm.rules.waits import Wait
from kubefirm.rules.work import inbox, lifecycle
from kubefirm.rules.work import issues as rules
from kubefirm.rules.work.issues import Relatives, Situation
from kubefirm.store import activity, outbox
from kubefirm.store.billing import ledger
from kubefirm.store.database import Transaction
from kubefirm.store.work import agents, comments, issues, runs
from kubefirm.usecases.end_run import end_run


async def reconcile(context: ReconcileContext, company: Company, names: Collection[str]) -> Effects:
    tx = context.tx
    stored = await issues.load(tx, names)
    changes, effects = context.changes(ISSUE, names, stored)
    edits = [
        (stored.get(name), _declared(context, stored.get(name), name, spec, source), spec)
        for name, (spec, source) in changes.edited.items()
    ]
    await issues.mirror(tx, edits)
    declared = stored | {new.slug: new for _, new, _ in edits}
    approvals = await ApprovalSet(context, ISSUE).open(names, declared)
    assignees = await agents.load(tx, {issue.assignee for issue in declared.values() if issue.assignee})
    last_runs = await runs.latest(tx, "issue_id", [issue.id for issue in stored.values()])
    mirrored = {}
    for name, issue in declared.items():
        issue = replace(issue, archived_at=tx.now) if name in changes.deleted else issue
        issue = await _apply_inbox(tx, company, issue, last_runs.get(issue.id), approvals)
        effects.statuses |= context.status_of_invalid(ISSUE, issue, changes.faults.get(name))
        mirrored[name] = lifecycle.after_edits(issue, assignees.get(issue.assignee or ""), company)
    await issues.save(tx, [(declared[name], issue) for name, issue in mirrored.items()])
    effects += await approvals.close(company)
    woken = {issue.assignee for name, issue in mirrored.items() if approvals.was_woken(name)}
    effects += await probes.retry_now(tx, company, [agent for name, agent in assignees.items() if name in woken])

    unblocked = any(old and old.blocked_by and old.blocked_by != new.blocked_by for old, new, _ in edits)
    situation = await _load_situation(tx, company, mirrored, assignees, unblocked=unblocked)
    assessed = []
    for name, issue in mirrored.items():
        last_run, approval = last_runs.get(issue.id), requests.issue_wait(approvals.of(name))
        new = await _assess(tx, issue, last_run, situation, fault=changes.faults.get(name), approval=approval)
        if new is None:  # it is queued again at once, or Issues of lower priority would take its run's place
            effects.reconcile_next.append((ISSUE.name, name))
            continue
        assessed.append(new)
        if last_run and last_run.live and (stop_time := rules.stop_time(last_run)):
            effects.requeue([(ISSUE.name, name)], at=stop_time)
        if new.assignee and _awaits_provider(new) != _awaits_provider(issue):
            effects.refreshes.append((AGENT.name, new.assignee))
        projection, conditions = status.of_issue(new, situation.accounts, last_run=last_run), approvals.conditions(name)
        effects.statuses |= context.status_for(ISSUE, new, projection, conditions)
        if new.wait and new.wait.reason == rules.QUEUED:
            effects.queued[name] = QueuedIssue(new, situation, conditions)
    await issues.save(tx, [(mirrored[issue.slug], issue) for issue in assessed])
    await outbox.post(tx, messages.of_budgets(situation.accounts["issue", issue.id] for issue in assessed))
    effects += _timers(assessed, company, now=tx.now)

    edited = changes.edited.keys() | {name for name in mirrored if _affects_subtasks(declared[name], mirrored[name])}
    changed = [mirrored[name] for name in edited]
    changed += [issue for issue in assessed if issue.finished != declared[issue.slug].finished]
    effects.requeue((ISSUE.name, slug) for slug in await issues.dependents(tx, changed, edited=edited))
    if changed or any(issue.finished for issue in assessed):  # a cycle may have formed or ended, however far away
        effects.requeue((ISSUE.name, slug) for slug in situation.relatives.near_cycles)
    return effects


def _declared(context: ReconcileContext, old: Issue | None, name: str, spec: IssueSpec, source: Source) -> Issue:
    issue, cached = lifecycle.declared(old, name, spec, source), context.cache.get(ISSUE, context.namespace, name)
    # Completed, yet with no row: it was done after the backup that this database was restored from.
    lost = (old is None or old.id != issue.id) and cached and cached.is_completed
    return lifecycle.already_completed(issue, spec, now=context.tx.now) if lost else issue


async def _apply_inbox(
    tx: Transaction, company: Company, issue: Issue, last_run: Run | None, approvals: ApprovalSet
) -> Issue:
    """Applies people's comments, requests and decisions."""
    # A gateway of the previous release ends a run without looking for a follow-up.
    issue = approvals.stop_or_resume(issue.slug, inbox.followed_up(issue))
    briefed, shown = bool(last_run and last_run.started_at), approvals.received[issue.slug]
    for item in approvals.inbox[issue.slug]:
        if item.verb == "comment" and item.text:
            await comments.add(tx, issue.id, item.text, by=activity.named("human", item.by))
        issue, answer = inbox.applied(
            issue, item, briefed=briefed, shown_finished=shown.shown_finished, shown_failed=shown.shown_failed
        )
        if answer:
            approvals.answer(issue, item, answer)
    issue, asks = grants.reviewed_issue(approvals.carry_out(issue.slug, issue), company.spec.approvals.require_for)
    approvals.ask(issue.slug, issue, asks)
    # Not for one that an adoption has archived: its requests go on once it is applied again.
    if issue.archived_at == tx.now or issue.finished:
        approvals.withdraw_agents_requests(issue.slug)
    return issue


def _awaits_provider(issue: Issue) -> bool:
    return issue.wait is not None and issue.wait.reason == UNAVAILABLE


def _affects_subtasks(old: Issue, new: Issue) -> bool:
    return (old.archived_at, old.budget_usd, old.extra, old.stop) != (
        new.archived_at,
        new.budget_usd,
        new.extra,
        new.stop,
    )


async def _load_situation(
    tx: Transaction,
    company: Company,
    subjects: Mapping[str, Issue],
    assignees: dict[str, Agent],
    *,
    unblocked: bool,
) -> Situation:
    """`unblocked`: an edit has taken blockers away, which may have ended a cycle."""
    blockers = {slug for issue in subjects.values() for slug in issue.blocked_by}
    parents = {issue.parent for issue in subjects.values() if issue.parent}
    known = [*subjects.values(), *await issues.lineages(tx, (blockers | parents) - subjects.keys())]
    blocked = unblocked or any(issue.slug in blockers and not issue.finished for issue in known)
    relatives = Relatives(known, await issues.links(tx, subjects.keys(), blocked=blocked))
    accounts = await ledger.accounts(
        tx,
        agents=[agent.id for agent in assignees.values()],
        issues={relative.id for issue in subjects.values() for relative in relatives.lineage(issue)},
    )
    return Situation(company, assignees, relatives, accounts, tx.now)


async def _assess(
    tx: Transaction,
    issue: Issue,
    last_run: Run | None,
    situation: Situation,
    *,
    fault: Wait | None,
    approval: Wait | None,
) -> Issue | None:
    """The Issue with what it waits for. None if its run had to be stopped, which changed its row."""
    agent = situation.agents.get(issue.assignee or "")
    parent = situation.relatives.by_slug.get(issue.parent or "")
    issue = replace(issue, assigned_agent_id=agent.id if agent else None)
    if parent and not (issue.finished and issue.parent_id):  # a finished Issue keeps the parent that it had
        issue = replace(issue, parent_id=parent.id)
    if issue.finished:
        return issue
    wait = rules.wait(issue, situation, fault=fault, approval=approval)
    if last_run is None or not last_run.live:
        if wait.reason == "BlockerFailed" and issue.origin == "agent":
            return lifecycle.abandoned(issue, wait, now=tx.now)
        return rules.waiting(issue, wait)
    if result := rules.reason_to_stop(last_run, issue, agent, wait, now=tx.now):
        await end_run(tx, last_run.id, result)
        return None
    return issue


def _timers(assessed: list[Issue], company: Company, *, now: datetime) -> Effects:
    """For the end of a retry's backoff, and for creating and pruning the objects of Issues that began as rows."""
    effects = Effects()
    for issue in assessed:
        if issue.archived_at:
            continue
        subject = (ISSUE.name, issue.slug)
        if issue.setback and issue.setback.retry_at and issue.setback.retry_at > now:
            effects.requeue([subject], at=issue.setback.retry_at)
        if issue.origin == "declared":
            continue
        expiry = lifecycle.expiry(issue, company)
        if issue.source is None or (expiry and expiry <= now):
            effects.generated.append(subject)
        elif expiry:
            effects.requeue([subject], at=expiry)
    return effects
