"""While a provider is unavailable, one Issue at a time is let through to try it."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import timedelta

from kubefirm.api.kinds import ISSUE
from kubefirm.controller.reconcile.effects import THE_COMPANY, Effects
from kubefirm.rules.billing.outages import FORGET_AFTER, Outage, Probe
from kubefirm.rules.entities import Agent, Company
from kubefirm.rules.work import agents as rules
from kubefirm.rules.work.issues import QUEUED
from kubefirm.store import activity
from kubefirm.store.billing import outages
from kubefirm.store.database import Transaction
from kubefirm.store.work import agents, companies, issues

RECHECK = timedelta(seconds=5)  # an outage that is due
PROBE_TIMEOUT = timedelta(minutes=2)  # a probe may have no room to start, or work for long without a model call


async def choose(tx: Transaction, company: Company) -> tuple[Company, Effects]:
    """Gives each outage that is due a probe, unless its last one is still under way."""
    effects, kept = Effects(), []
    due = [outage for outage in company.outages if outage.retry_at <= tx.now]
    probes = [outage.probe for outage in due if outage.probe and tx.now < outage.probe.chosen_at + PROBE_TIMEOUT]
    under_way = await _under_way(tx, [probe.issue for probe in probes])
    due = [outage for outage in due if not (outage.probe and outage.probe.issue in under_way)]
    candidates = await _candidates(tx, company) if due else []
    for outage in company.outages:
        if outage in due:
            probe = next((issue for issue, awaited in candidates if awaited == outage), None)
            if probe is None and tx.now > outage.retry_at + FORGET_AFTER:
                effects.requeue((ISSUE.name, name) for name in await outages.waiting_issues(tx))
                continue
            effects.requeue((ISSUE.name, name) for name in (outage.probe and outage.probe.issue, probe) if name)
            outage = outage.model_copy(update={"probe": probe and Probe(issue=probe, chosen_at=tx.now)})
        kept.append(outage)
        effects.requeue([THE_COMPANY], at=outage.retry_at if outage.retry_at > tx.now else tx.now + RECHECK)
    if kept != company.outages:
        await outages.save(tx, company, kept, by=activity.CONTROLLER)
    return replace(company, outages=kept), effects


async def _under_way(tx: Transaction, names: Collection[str]) -> set[str]:
    found = (await issues.load(tx, names)).values()
    return {
        issue.slug for issue in found if issue.status == "in_progress" or (issue.wait and issue.wait.reason == QUEUED)
    }


async def _candidates(tx: Transaction, company: Company) -> list[tuple[str, Outage | None]]:
    """Issues, best first, each with the outage that it waits for."""
    waiting = await outages.next_probes(tx)
    assignees = await agents.load(tx, [each.agent for each in waiting])
    return [(issue, rules.outage(assignees[agent], company)) for issue, agent in waiting if agent in assignees]


async def briefly_held_up(tx: Transaction, company: Company) -> set[str]:
    """The Agents that wait for an outage which may be over in seconds.

    Their other Issues stay Queued for now, or each rate limit would rewrite the status of a whole backlog twice.
    """
    if not any(outage.may_be_brief(now=tx.now) for outage in company.outages):
        return set()
    waiting = (await agents.load(tx, await outages.held_up(tx))).values()
    return {a.slug for a in waiting if (outage := rules.outage(a, company)) and outage.may_be_brief(now=tx.now)}


async def retry_now(tx: Transaction, company: Company, woken: Iterable[Agent]) -> Effects:
    """A person who wakes work may know more than we do, as after paying the provider."""
    effects, awaited = Effects(), list(filter(None, (rules.outage(agent, company) for agent in woken)))
    if awaited and (stored := await companies.load(tx)):
        keys = {(outage.provider, outage.model) for outage in awaited}
        changed = [
            outage.model_copy(update={"retry_at": tx.now}) if (outage.provider, outage.model) in keys else outage
            for outage in stored.outages
        ]
        await outages.save(tx, stored, changed, by=activity.CONTROLLER)
        effects.requeue([THE_COMPANY])
    return effects
