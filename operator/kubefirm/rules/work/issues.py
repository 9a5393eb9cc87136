"""What an unfinished Issue waits for. If it only waits for room for a run, it is Queued."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from kubefirm.rules import graph
from kubefirm.rules.billing.budgets import LIMIT_REASONS, Accounts, exhaustion
from kubefirm.rules.billing.outages import UNAVAILABLE
from kubefirm.rules.entities import Agent, Company, Issue, Run
from kubefirm.rules.text import listed, shorten
from kubefirm.rules.waits import Wait, blocked, missing, stalled
from kubefirm.rules.work import agents, schedule, stops
from kubefirm.rules.work.results import Interruption, Result, cancellation, failure

MAX_DEPTH = 32
REFUSED_RUN_GRACE = timedelta(seconds=15)
QUEUED = "Queued"
AWAITING_TICK = "AwaitingSchedule"


class Link(NamedTuple):
    """The fields of an unfinished Issue that say which Issues wait for which."""

    slug: str
    parent: str | None
    blocked_by: list[str]
    reports_cycle: bool = False


class Relatives:
    """Some Issues with their ancestors and blockers. Their subtasks, and Issues that may be on a cycle, are links."""

    def __init__(self, issues: Iterable[Issue], links: Iterable[Link] = ()) -> None:
        self._with_deleted = {issue.slug: issue for issue in issues}
        # A deleted Issue still counts once it is completed: finished work may be pruned.
        self.by_slug = {
            slug: issue
            for slug, issue in self._with_deleted.items()
            if not issue.archived_at or issue.status == "completed"
        }
        self._links = {link.slug: link for link in links}
        self.open_subtasks: dict[str, list[str]] = defaultdict(list)
        for slug, link in sorted(self._links.items()):
            if link.parent:
                self.open_subtasks[link.parent].append(slug)

    def lineage(self, issue: Issue, *, with_deleted: bool = False) -> list[Issue]:
        """The Issue and its ancestors, as far as they exist, and one past the depth limit at most."""
        line, known = [issue], self._with_deleted if with_deleted else self.by_slug
        while (parent := known.get(line[-1].parent or "")) and len(line) <= MAX_DEPTH:
            line.append(parent)
        return line

    def cycle_through(self, slug: str) -> list[str] | None:
        return graph.cycle_through(slug, self._awaited_by) if slug in self._reaching_cycles else None

    @property
    def near_cycles(self) -> set[str]:
        """The Issues that are on a cycle, lead to one, or have one in their status."""
        return self._reaching_cycles | {slug for slug, link in self._links.items() if link.reports_cycle}

    @cached_property
    def _reaching_cycles(self) -> set[str]:
        """Computed once, so that a long chain is not walked again for each of its Issues."""
        return graph.leading_to_cycles({slug: self._awaited_by(slug) for slug in self._links})

    def _awaited_by(self, slug: str) -> list[str]:
        link = self._links.get(slug)
        return [*link.blocked_by, *self.open_subtasks.get(slug, ())] if link else []


@dataclass(frozen=True)
class Situation:
    company: Company
    agents: dict[str, Agent]
    relatives: Relatives
    accounts: Accounts
    now: datetime


def wait(issue: Issue, situation: Situation, *, fault: Wait | None = None, approval: Wait | None = None) -> Wait:
    company, accounts = situation.company, situation.accounts
    agent = situation.agents.get(issue.assignee or "")
    lineage = situation.relatives.lineage(issue)
    above = [found.for_dependent() for found in (company.wait, agent and agent.wait) if found]

    if issue.archived_at:
        return Wait(reason="Deleted", message=f"Issue {issue.slug} was deleted.", stops_runs=True)
    # Also of a deleted ancestor, which a GitOps tool may be about to create again.
    ancestry = situation.relatives.lineage(issue, with_deleted=True) if lineage[-1].parent else lineage
    if stopped := next(filter(None, (stops.wait("Issue", relative) for relative in ancestry)), None):
        return stopped
    if suspended := next((relative for relative in lineage if relative.suspended and not relative.archived_at), None):
        return Wait(reason="Suspended", message=f"Issue {suspended.slug} is suspended.", stops_runs=True)
    if stop := next((found for found in above if found.stops_runs), None):
        return stop
    question = issue.question and blocked("AwaitingAnswer", f"Answer with a comment: {shorten(issue.question, 500)}")
    if found := fault or approval or question or _among_issues(issue, lineage, situation.relatives):
        return found
    if issue.assignee is None:
        return Wait(reason="Unassigned", message="Set spec.assignee to start it.")
    if agent is None:
        return agents.not_found(issue.assignee)
    # A tick admits the Issue even while the company or agent is held up; it starts when they can.
    if agent.spec.schedule and not issue.admitted and agent.ticks:
        tick = schedule.local(agent.ticks.next, company.zone)
        also = "".join(f" {found.message}" for found in above)
        return Wait(reason=AWAITING_TICK, message=f"Agent {agent.slug}'s next tick is {tick}.{also}")
    limits = (exhaustion(accounts.get(("issue", relative.id))) for relative in lineage)
    obstacles = (
        *above,
        agents.out_of_funds(agent, company, accounts),
        *limits,
        _in_outage(issue, agent, situation),
        _after_setback(issue, agent, situation),
    )
    queued = Wait(reason=QUEUED, message=f"It starts when Agent {agent.slug} and the Company have room for a run.")
    return next(filter(None, obstacles), queued)


def _among_issues(issue: Issue, lineage: list[Issue], relatives: Relatives) -> Wait | None:
    known = relatives.by_slug
    if len(lineage) > MAX_DEPTH:
        parents = {child.slug: [parent.slug] for child, parent in pairwise(lineage)}
        if cycle := graph.cycle_through(lineage[-1].slug, lambda slug: parents.get(slug, ())):
            return stalled("Cycle", f"spec.parent forms a cycle: {graph.drawn(cycle)}.")
        return stalled("TooDeep", f"Issues can be nested at most {MAX_DEPTH} deep.")
    if cycle := relatives.cycle_through(issue.slug):
        message = f"Each waits for the next, as a blocker (spec.blockedBy) or a subtask: {graph.drawn(cycle)}."
        return stalled("Cycle", message)
    if absent := lineage[-1].parent:
        return missing("ParentNotFound", f"Issue {absent}, the parent of {lineage[-1].slug}, does not exist.")
    if unknown := [slug for slug in issue.blocked_by if slug not in known]:
        return missing("BlockerNotFound", f"It is blocked by {listed(unknown)}, which does not exist.")
    if failed := [slug for slug in issue.blocked_by if known[slug].status == "failed"]:
        return blocked("BlockerFailed", f"It is blocked by {listed(failed)}, which failed.")
    if unfinished := [slug for slug in issue.blocked_by if not known[slug].finished]:
        return blocked("Blocked", f"It is blocked by {listed(unfinished)}.")
    if subtasks := relatives.open_subtasks.get(issue.slug):
        return blocked("AwaitingSubtasks", f"It waits for its subtasks: {listed(subtasks)}.")
    return None


def _in_outage(issue: Issue, agent: Agent, situation: Situation) -> Wait | None:
    if issue.setback and not issue.setback.retry_at and (other := _after_setback(issue, agent, situation)):
        return other  # it would outlast the outage
    outage = agents.outage(agent, situation.company)
    if outage is None or (outage.probe and outage.probe.issue == issue.slug and outage.retry_at <= situation.now):
        return None
    return agents.waiting_for(outage)


def _after_setback(issue: Issue, agent: Agent, situation: Situation) -> Wait | None:
    setback = issue.setback
    if setback is None:
        return None
    if setback.retry_at:
        if setback.retry_at <= situation.now:
            return None
        when = f"{setback.retry_at.astimezone(situation.company.zone):%H:%M:%S %Z}"
        message = f"It is tried again at {when}, after {setback.reason}: {setback.message}"
        return Wait(reason="RetryBackoff", message=message, until=setback.retry_at)
    if setback.refusal:
        return blocked(setback.reason, setback.message) if setback.refusal.stands(situation.accounts) else None
    return Wait(reason=setback.reason, message=setback.message)


def reason_to_stop(run: Run, issue: Issue, agent: Agent | None, waiting: Wait, *, now: datetime) -> Result | None:
    """Why a live run must not go on. A run that has not started yet is stopped by any wait."""
    if waiting.stops_runs:
        return cancellation(waiting.message)
    if issue.setback:
        return cancellation(issue.setback.message)
    if agent is None or agent.id != run.agent_id:
        return cancellation(f"Issue {issue.slug} is no longer assigned to {run.agent}.")
    if run.refusal and (stop_time(run) or now) <= now:
        return failure(run.refusal.reason, run.refusal.message)
    if run.status != "pending":
        return None
    if waiting.reason in LIMIT_REASONS:  # the same reason that its first call would have given it
        return Interruption(reason=waiting.reason, message=waiting.message)
    if waiting.reason not in (QUEUED, UNAVAILABLE):  # most outages are over before a pod has started
        return cancellation(waiting.message)
    if run.agent_version != agent.revision:
        return cancellation(f"Agent {agent.slug} changed before the run had started.")
    return None


def stop_time(run: Run) -> datetime | None:
    """A run that a limit has refused can complete nothing. It gets a moment to save its work and end by itself."""
    return run.refusal.at + REFUSED_RUN_GRACE if run.refusal and run.refusal.at else None


def waiting(issue: Issue, found: Wait) -> Issue:
    return replace(issue, wait=found, status="blocked" if found.kind in ("blocked", "stalled") else "open")
