"""One pass over some of a company's objects: what its steps share, and what it leaves to be done."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic
from uuid import UUID

from kubefirm.api.fields import Model
from kubefirm.api.kinds import Kind, Spec
from kubefirm.api.status import Condition, Status
from kubefirm.controller.cache import Cache, InvalidSpec, Seen
from kubefirm.rules import secrets, status
from kubefirm.rules.facts import Mirror, Source
from kubefirm.rules.mail import Mail
from kubefirm.rules.waits import Wait
from kubefirm.store.database import Transaction

# A kind and a name. A namespace has one Company, so that needs no name.
Subject = tuple[str, str]
THE_COMPANY: Subject = ("Company", "-")


@dataclass
class News(Generic[Spec]):
    """How some objects differ from their rows."""

    edited: dict[str, tuple[Spec, Source]] = field(default_factory=dict)
    deleted: set[str] = field(default_factory=set)
    faults: dict[str, Wait] = field(default_factory=dict)


@dataclass
class Pass:
    tx: Transaction
    namespace: str
    cache: Cache
    companies: list[Seen]  # the namespace's, as they were when their Secrets were looked up
    directory: secrets.Directory
    policy: str | None  # the epoch of the admission policy, read after `mail` was
    mail: dict[str, Mail]  # by uid
    # All of these take effect only once the transaction has committed.
    statuses: dict[Seen, Status] = field(default_factory=dict)
    committed: dict[str, frozenset[str]] = field(default_factory=dict)  # by uid: the mail that has been taken in
    revisits: list[tuple[Subject, float]] = field(default_factory=list)
    refreshes: list[Subject] = field(default_factory=list)  # those whose figures have moved, which can wait a moment
    new_runs: list[UUID] = field(default_factory=list)
    filed: list[Subject] = field(default_factory=list)  # the operator's own, whose objects are due to come or go

    def news(self, kind: Kind[Spec], names: Collection[str], rows: Mapping[str, Mirror]) -> News[Spec]:
        news: News[Spec] = News()
        for name in names:
            seen, row = self.cache.get(kind, self.namespace, name), rows.get(name)
            behind = seen and (row is None or row.is_behind(seen.uid, seen.generation, seen.created_at))
            standing = row.source if row and not row.archived_at else None
            if standing and (self.cache.is_buried(standing.uid) or (seen and behind and seen.uid != standing.uid)):
                news.deleted.add(name)
                if seen:  # deleted and created again: one thing at a time, so that its runs stop
                    self.revisit([(kind.name, name)])
            elif seen and behind:
                try:
                    spec = seen.spec(kind)
                    news.edited[name] = (spec, seen.source(spec))
                except InvalidSpec as error:
                    news.faults[name] = error.wait
                    self.statuses[seen] = status.unaccepted(error.wait)
        return news

    def take_mail(self, row: Mirror) -> tuple[str, Mail] | None:
        if row.source is None or row.archived_at or (found := self.mail.pop(row.source.uid, None)) is None:
            return None
        self.committed[row.source.uid] = found.keys
        return row.source.uid, found

    def report(self, kind: Kind[Model], row: Mirror, projection: Status, approvals: Sequence[Condition]) -> None:
        """Only on the very version of the object that the row mirrors."""
        seen = self.cache.get(kind, self.namespace, row.slug)
        if seen and row.source and (seen.uid, seen.generation) == (row.source.uid, row.source.generation):
            self.statuses[seen] = status.with_approvals(projection, approvals)

    def revisit(self, subjects: Iterable[Subject], *, at: datetime | None = None) -> None:
        delay = (at - self.tx.now).total_seconds() if at else 0
        self.revisits += [(subject, delay) for subject in subjects]
