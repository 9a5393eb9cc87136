"""Outages: providers that fail through no fault of the work, and when each is tried again."""

from collections.abc import Container, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import BaseModel

from kubefirm.rules.billing.routing import Route, Target
from kubefirm.rules.text import shorten
from kubefirm.rules.waits import retry_after

UNAVAILABLE = "ProviderUnavailable"
FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=15), timedelta(minutes=5)
LONGEST_RETRY_AFTER = timedelta(days=1)
NOTIFY_AFTER = timedelta(minutes=1)
FORGET_AFTER = timedelta(minutes=10)  # from when it was due to be tried, if no work has needed it since
MAX_OUTAGES = 50


class Probe(BaseModel, frozen=True):
    """The one Issue that may start once an outage is due."""

    issue: str
    chosen_at: datetime


class Outage(BaseModel, frozen=True):
    provider: str
    model: str | None = None  # None for all of its models
    message: str  # with the provider's own words
    needs_person: bool  # as for an empty balance
    since: datetime
    retry_at: datetime
    failures: int  # of the tries that were due
    waiting_agents: dict[str, int] = {}  # the Agents for which no fallback answered either, with their revisions
    probe: Probe | None = None

    def covers(self, target: Target) -> bool:
        return self.provider == target.route.name and self.model in (None, target.model)

    @property
    def subject(self) -> str:
        return f"Model {self.model} of provider {self.provider}" if self.model else f"Provider {self.provider}"

    @property
    def is_serious(self) -> bool:
        return self.needs_person or self.retry_at - self.since > NOTIFY_AFTER

    def may_be_brief(self, *, now: datetime) -> bool:
        return self.failures == 1 and now < self.retry_at and not self.is_serious


class Fault(NamedTuple):
    """A provider's failure in one call."""

    target: Target
    message: str
    of_all_models: bool = False
    needs_person: bool = False
    retry_after: str = ""  # the header


def covering(outages: Sequence[Outage], target: Target) -> Outage | None:
    return max((each for each in outages if each.covers(target)), key=lambda each: each.retry_at, default=None)


def in_order(
    targets: Sequence[Target],
    outages: Sequence[Outage],
    *,
    first: int = 0,
    being_tried: Container[Outage] = (),
    now: datetime,
) -> list[Target]:
    """Those with an outage come last, unless it is due and no call is trying it. Otherwise fallback `first` leads."""

    def rank(target: Target) -> tuple[bool, bool]:
        outage = covering(outages, target)
        return bool(outage and (outage.retry_at > now or outage in being_tried)), target.fallback != first

    return sorted(targets, key=rank)


def after_fault(outages: Sequence[Outage], fault: Fault, *, now: datetime) -> list[Outage]:
    """One outage takes the place of all that cover the target, or an earlier kind would stay due for ever."""
    old = covering(outages, fault.target)
    asked = now + min(retry_after(fault.retry_after, now=now), LONGEST_RETRY_AFTER)
    if old and now < old.retry_at and asked <= old.retry_at + FIRST_PAUSE:
        new = old  # a failure before the next try was due, such as a client's own retry
    else:
        failures = old.failures + 1 if old else 1
        new = Outage(
            provider=fault.target.route.name,
            model=None if fault.of_all_models else fault.target.model,
            message=shorten(fault.message, 400),
            needs_person=fault.needs_person,
            since=old.since if old else now,
            retry_at=max(asked, now + min(FIRST_PAUSE * 2 ** min(failures - 1, 10), LONGEST_PAUSE)),
            failures=failures,
            probe=old.probe if old else None,
        )
    replaced = [each for each in outages if each.covers(fault.target)]
    if replaced == [new]:
        return list(outages)
    waiting_agents = {name: revision for each in replaced for name, revision in each.waiting_agents.items()}
    others = [each for each in outages if each not in replaced]
    return [new.model_copy(update={"waiting_agents": waiting_agents}), *others][:MAX_OUTAGES]


def after_call(
    outages: Sequence[Outage],
    faults: Sequence[Fault],
    answered: Target | None,
    *,
    agent: tuple[str, int],
    agent_waits: bool = True,
    now: datetime,
) -> list[Outage]:
    """`agent` is the caller's name and revision. Without `agent_waits`, its next run may start at once."""
    found = [each for each in outages if not (answered and each.covers(answered))]
    for fault in faults:
        found = after_fault(found, fault, now=now)
    name, revision = agent
    hit = [each for each in found if any(each.covers(fault.target) for fault in faults)]
    soonest = None if answered or not agent_waits else min(hit, key=lambda each: each.retry_at, default=None)

    def updated(outage: Outage) -> Outage:
        others = {other: version for other, version in outage.waiting_agents.items() if other != name}
        return outage.model_copy(update={"waiting_agents": others | {name: revision} if outage is soonest else others})

    return list(map(updated, found)) if answered or hit else found


def after_edit(outages: Sequence[Outage], old: Sequence[Route], new: Sequence[Route]) -> list[Outage]:
    """An edit of a provider may have fixed it, so it is tried at once."""
    unchanged = {route.name for route in new if route in old} if outages else set()
    return [each for each in outages if each.provider in unchanged]
