"""The latest that the controller has seen of each Company, Agent and Issue."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import orjson
from pydantic import ValidationError

from kubefirm.api.fields import MAX_NESTING, Model
from kubefirm.api.kinds import Kind, Spec
from kubefirm.kube.client import Object
from kubefirm.rules.approvals import status_inputs
from kubefirm.rules.entities import Source
from kubefirm.rules.text import outline, without_nul
from kubefirm.rules.waits import Wait, stalled


class InvalidSpec(Exception):
    """The spec breaks one of the few limits that a CRD cannot express."""

    def __init__(self, message: str) -> None:
        self.wait: Wait = stalled("InvalidSpec", message)


@dataclass(frozen=True, slots=True, eq=False)
class CachedObject:
    """Spec and status are kept as JSON text, in a fifth of the memory."""

    kind: Kind[Model]
    namespace: str
    name: str
    uid: str
    generation: int
    resource_version: int
    created_at: datetime
    manager: str
    spec_json: str | None
    status_json: str

    @classmethod
    def of(cls, kind: Kind[Model], body: Object) -> "CachedObject":
        meta = body["metadata"]
        writers = [entry for entry in meta.get("managedFields", ()) if "f:spec" in entry.get("fieldsV1", ())]
        writer: dict[str, Any] = max(writers, key=lambda entry: entry.get("time", ""), default={})
        try:
            spec = without_nul(orjson.dumps(body["spec"])).decode()  # or it would never equal its row
        except orjson.JSONEncodeError:
            spec = None
        return cls(
            kind=kind,
            namespace=meta["namespace"],
            name=meta["name"],
            uid=meta["uid"],
            generation=meta["generation"],
            resource_version=int(meta["resourceVersion"]),
            created_at=datetime.fromisoformat(meta["creationTimestamp"]),
            manager=writer.get("manager", "unknown"),
            spec_json=spec,
            status_json=orjson.dumps(body.get("status", {})).decode(),
        )

    @property
    def status(self) -> dict[str, Any]:
        return dict(orjson.loads(self.status_json))

    @property
    def is_completed(self) -> bool:
        """Whether status says so for the current generation."""
        conditions = self.status.get("conditions", ()) if '"completed"' in self.status_json else ()
        said = {(item["type"], item["status"], item.get("observedGeneration")) for item in conditions}
        return ("Complete", "True", self.generation) in said

    @property
    def inputs(self) -> status_inputs.StatusInputs:
        may_have_some = '"request"' in self.status_json or '"verb"' in self.status_json  # saves parsing most
        return status_inputs.read(self.status) if may_have_some else status_inputs.NONE

    def spec(self, kind: Kind[Spec]) -> Spec:
        if self.spec_json is None:
            raise InvalidSpec(f"spec is nested too deeply: metadata and affinity may go {MAX_NESTING} deep.")
        try:
            return kind.spec.model_validate(orjson.loads(self.spec_json))
        except ValidationError as error:
            fault = error.errors()[0]
            words = fault["msg"].removeprefix("Value error, ")
            raise InvalidSpec(f"{'.'.join(map(str, ('spec', *fault['loc'])))}: {words}") from error

    def source(self, spec: Model) -> Source:
        return Source(
            uid=self.uid,
            generation=self.generation,
            created_at=self.created_at,
            manager=self.manager,
            outline=outline(spec.to_json()),
        )


class Cache:
    """Watches, sweeps and write responses all feed it, in any order. An older version never replaces a newer one."""

    def __init__(self) -> None:
        # Told the namespace, kind and name of each new object, new spec, decision, inbox item and deletion.
        self.on_change: Callable[[str, str, str], None] = lambda *_: None
        self.on_version: Callable[..., None] = lambda *_, by_watch: None
        self._objects: dict[tuple[str, str], dict[str, CachedObject]] = {}
        self._deleted: dict[str, float] = {}

    def get(self, kind: Kind[Model], namespace: str, name: str) -> CachedObject | None:
        return self._objects.get((namespace, kind.name), {}).get(name)

    def all(self, kind: Kind[Model], namespace: str) -> list[CachedObject]:
        return list(self._objects.get((namespace, kind.name), {}).values())

    def of_kind(self, kind: Kind[Model]) -> list[CachedObject]:
        return [cached for (_, name), group in self._objects.items() if name == kind.name for cached in group.values()]

    def everything(self) -> list[CachedObject]:
        return [cached for group in self._objects.values() for cached in group.values()]

    def put(self, kind: Kind[Model], body: Object, *, by_watch: bool = False) -> None:
        meta = body["metadata"]
        self.on_version(kind.name, int(meta["resourceVersion"]), by_watch=by_watch)
        if "deletionTimestamp" in meta:
            self.mark_deleted(kind, meta["namespace"], meta["name"], meta["uid"])
        known = self.get(kind, meta["namespace"], meta["name"])
        if meta["uid"] in self._deleted or (known and known.resource_version >= int(meta["resourceVersion"])):
            return
        cached = CachedObject.of(kind, body)
        self._objects.setdefault((cached.namespace, kind.name), {})[cached.name] = cached
        if (
            known is None
            or (known.uid, known.generation) != (cached.uid, cached.generation)
            or cached.inputs.keys - known.inputs.keys
        ):
            self.on_change(cached.namespace, kind.name, cached.name)

    def mark_deleted(self, kind: Kind[Model], namespace: str, name: str, uid: str) -> None:
        """Only proof of deletion archives a row. Mere absence from the cache never does."""
        self._deleted[uid] = time.monotonic()
        if (known := self.get(kind, namespace, name)) and known.uid == uid:
            group = self._objects[namespace, kind.name]
            del group[name]
            if not group:
                del self._objects[namespace, kind.name]
        self.on_change(namespace, kind.name, name)

    def is_deleted(self, uid: str) -> bool:
        return uid in self._deleted

    def forget_deletions(self, *, older_than: float) -> None:
        horizon = time.monotonic() - older_than
        self._deleted = {uid: when for uid, when in self._deleted.items() if when > horizon}
