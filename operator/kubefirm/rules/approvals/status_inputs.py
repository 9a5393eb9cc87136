"""What people write into status: decisions, and items in the inbox."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kubefirm.api.status import Condition, InboxItem


class StatusInputs(NamedTuple):
    decisions: tuple[Condition, ...] = ()
    inbox: tuple[InboxItem, ...] = ()
    shown_finished: bool = False  # whoever wrote these items could see that the Issue had ended
    shown_failed: bool = False

    @property
    def keys(self) -> frozenset[str]:
        return frozenset({*(f"request/{c.request}" for c in self.decisions), *(f"item/{i.id}" for i in self.inbox)})


NONE = StatusInputs()


def _is_decision(condition: Mapping[str, Any]) -> bool:
    return "request" in condition and condition["status"] != "Unknown"


def _is_finished(status: Mapping[str, Any]) -> bool:
    return status.get("phase") in ("completed", "failed")


def read(status: Mapping[str, Any]) -> StatusInputs:
    decisions = tuple(Condition.model_validate(item) for item in status.get("conditions", ()) if _is_decision(item))
    inbox = tuple(InboxItem.model_validate(item) for item in status.get("inbox", ()))
    if not (decisions or inbox):
        return NONE
    return StatusInputs(decisions, inbox, _is_finished(status), status.get("phase") == "failed")


def kept(new: dict[str, Any], previous: Mapping[str, Any], *, committed: frozenset[str]) -> dict[str, Any]:
    """The new status, with every input of the previous one that is not known to be in Postgres."""
    unread = {
        item["type"]: item
        for item in previous.get("conditions", ())
        if _is_decision(item) and f"request/{item['request']}" not in committed
    }
    conditions = [unread.pop(item["type"], item) for item in new["conditions"]]
    inbox = [item for item in previous.get("inbox", ()) if f"item/{item['id']}" not in committed]
    # An Issue does not show as ended while an earlier item is unread, or that item would seem to have come too late.
    if inbox and _is_finished(new) and not _is_finished(previous):
        return {**previous, "inbox": inbox}
    return new | {"conditions": [*conditions, *unread.values()], "inbox": inbox}
