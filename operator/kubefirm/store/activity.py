"""The activity log. Entries are written with the transaction that they describe."""

from typing import Any, Literal, NamedTuple
from uuid import NAMESPACE_URL, UUID, uuid5

from kubefirm.rules.entities import Mirror
from kubefirm.store.database import Transaction


class Actor(NamedTuple):
    type: Literal["agent", "human", "system"]
    id: UUID
    name: str


def named(type_: Literal["human", "system"], name: str) -> Actor:
    return Actor(type_, uuid5(NAMESPACE_URL, f"kubefirm.io/{type_}/{name}"), name)


CONTROLLER = named("system", "controller")
GATEWAY = named("system", "gateway")
_BY_SPEC: dict[str | None, str] = {"Suspended": "suspended", "Paused": "paused", "Terminated": "terminated"}


def log(
    tx: Transaction,
    action: str,
    entity_id: UUID,
    *,
    by: Actor = CONTROLLER,
    before: dict[str, Any] | None = None,
    after: dict[str, Any] | None = None,
) -> None:
    """`action` starts with the type of its entity, as in issue.created."""
    tx.activity.append(
        {
            "actor_type": by.type,
            "actor_id": by.id,
            "actor_name": by.name,
            "action": action,
            "entity_type": action.partition(".")[0],
            "entity_id": entity_id,
            "before": before,
            "after": after,
        }
    )


def author(row: Mirror) -> Actor:
    """A watch event names no user, so this is the field manager, such as kubectl or argocd-controller."""
    return named("human", row.source.manager) if row.source else CONTROLLER


def log_mirrored(tx: Transaction, entity: str, old: Mirror | None, new: Mirror, *, by: Actor | None = None) -> None:
    spec = new.source.outline if new.source else {}
    if old is None or old.id != new.id:
        log(tx, f"{entity}.created", new.id, by=by or author(new), after={"name": new.slug, **spec})
        return
    if old.archived_at:
        log(tx, f"{entity}.restored", new.id, by=author(new))
    was = old.source.outline if old.source else spec
    if fields := [key for key in was | spec if was.get(key) != spec.get(key)]:
        before, after = ({key: side.get(key) for key in fields} for side in (was, spec))
        log(tx, f"{entity}.updated", new.id, by=author(new), before=before, after=after)


def log_wait_change(tx: Transaction, entity: str, old: Mirror, new: Mirror) -> None:
    """For a company or agent: its deletion, and each change in why its work cannot start."""
    was, now = (row.wait.reason if row.wait else None for row in (old, new))
    if new.archived_at and not old.archived_at:
        log(tx, f"{entity}.archived", new.id)
    elif was != now and not old.archived_at:
        action = _BY_SPEC.get(now) or {None: "resumed", "BudgetExhausted": "budget_exhausted"}.get(now, "waiting")
        by = author(new) if (now or was) in _BY_SPEC else CONTROLLER
        if new.stop:
            action, by = "stopped", named("human", new.stop.by)
        log(tx, f"{entity}.{action}", new.id, by=by, before={"reason": was}, after={"reason": now})
