"""What the steps of one reconcile read: the transaction, and what the controller knows about the cluster."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic

from kubefirm.api.fields import Model
from kubefirm.api.kinds import Kind, Spec
from kubefirm.api.status import Condition, Status
from kubefirm.controller.reconcile.effects import Effects
from kubefirm.controller.runtime.cache import Cache, CachedObject, InvalidSpec
from kubefirm.rules import status
from kubefirm.rules.approvals.status_inputs import StatusInputs
from kubefirm.rules.entities import Mirror, Source
from kubefirm.rules.waits import Wait
from kubefirm.rules.work import secrets, stops
from kubefirm.settings import ControllerSettings
from kubefirm.store.database import Transaction


@dataclass
class Changes(Generic[Spec]):
    """How some objects differ from their rows."""

    edited: dict[str, tuple[Spec, Source]] = field(default_factory=dict)
    deleted: set[str] = field(default_factory=set)
    faults: dict[str, Wait] = field(default_factory=dict)


@dataclass(frozen=True)
class ReconcileContext:
    tx: Transaction
    namespace: str
    settings: ControllerSettings
    time_zones: frozenset[str]
    cache: Cache
    companies: list[CachedObject]  # the namespace's, as they were when their Secrets were looked up
    secrets: secrets.Directory
    status_inputs: dict[str, StatusInputs]  # by uid; the step that stores them removes them
    policy_epoch: str | None  # of the admission policy, read after `status_inputs`

    def changes(
        self, kind: Kind[Spec], names: Collection[str], rows: Mapping[str, Mirror]
    ) -> tuple[Changes[Spec], Effects]:
        changes, effects = Changes[Spec](), Effects()
        for name in names:
            cached, row = self.cache.get(kind, self.namespace, name), rows.get(name)
            behind = cached and (row is None or row.is_behind(cached.uid, cached.generation, cached.created_at))
            source = row.source if row and not row.archived_at else None
            if source and (self.cache.is_deleted(source.uid) or (cached and behind and cached.uid != source.uid)):
                changes.deleted.add(name)
                if cached:  # it was created again; the deletion goes first, so that its runs stop
                    effects.requeue([(kind.name, name)])
            elif cached and behind:
                try:
                    spec = cached.spec(kind)
                    changes.edited[name] = (spec, cached.source(spec))
                except InvalidSpec as error:
                    changes.faults[name] = error.wait
                    effects.statuses[cached] = status.unaccepted(error.wait)
        return changes, effects

    def status_of_invalid(self, kind: Kind[Model], row: Mirror, fault: Wait | None) -> dict[CachedObject, Status]:
        """A stop shows even while the latest spec cannot be mirrored."""
        cached, stop = self.cache.get(kind, self.namespace, row.slug), stops.wait(kind.name, row)
        return {cached: status.stopped_and_unaccepted(stop, fault)} if cached and stop and fault else {}

    def status_for(
        self, kind: Kind[Model], row: Mirror, projection: Status, conditions: Sequence[Condition]
    ) -> dict[CachedObject, Status]:
        """Empty unless the cache has exactly the version of the object that the row mirrors."""
        cached = self.cache.get(kind, self.namespace, row.slug)
        if cached and row.source and (cached.uid, cached.generation) == (row.source.uid, row.source.generation):
            return {cached: status.with_conditions(projection, conditions)}
        return {}
