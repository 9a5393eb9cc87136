"""What a reconcile step returns. A step changes rows itself, and leaves everything else to the reconciler."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Self
from uuid import UUID

from kubefirm.api.status import Condition, Status
from kubefirm.controller.runtime.cache import CachedObject
from kubefirm.rules.entities import Issue
from kubefirm.rules.work.issues import Situation

# A kind and a name. A namespace has one Company, so that one needs no name.
Subject = tuple[str, str]
THE_COMPANY: Subject = ("Company", "-")


class QueuedIssue(NamedTuple):
    """An Issue that waits for nothing but room for a run."""

    issue: Issue
    situation: Situation
    approvals: list[Condition]


@dataclass
class Effects:
    # For later steps of the same transaction.
    reconcile_next: list[Subject] = field(default_factory=list)
    queued: dict[str, QueuedIssue] = field(default_factory=dict)
    reports: list[Callable[[], Awaitable["Effects"]]] = field(default_factory=list)  # called after the dispatch

    # Applied once the transaction has committed.
    statuses: dict[CachedObject, Status] = field(default_factory=dict)
    stored_inputs: dict[str, frozenset[str]] = field(default_factory=dict)  # by uid: what may now leave status
    requeues: list[tuple[Subject, datetime | None]] = field(default_factory=list)
    refreshes: list[Subject] = field(default_factory=list)  # only their counters changed, so they are debounced
    runs: list[UUID] = field(default_factory=list)  # need a pod
    generated: list[Subject] = field(default_factory=list)  # rows whose objects are to be created or pruned

    def requeue(self, subjects: Iterable[Subject], *, at: datetime | None = None) -> None:
        self.requeues += [(subject, at) for subject in subjects]

    def __iadd__(self, later: "Effects") -> Self:
        for name, added in vars(later).items():
            collection = getattr(self, name)
            (collection.update if isinstance(collection, dict) else collection.extend)(added)
        return self
