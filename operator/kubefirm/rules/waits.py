"""Why an object cannot make progress right now."""

from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Literal

from pydantic import BaseModel


class Wait(BaseModel, frozen=True):
    reason: str
    message: str
    # waiting: nothing is wrong.  blocked: it waits for other work, or for money.
    # missing: it names something that does not exist yet.  stalled: its spec cannot work.
    kind: Literal["waiting", "blocked", "missing", "stalled"] = "waiting"
    stops_runs: bool = False  # live runs are stopped too
    until: datetime | None = None

    def for_dependent(self) -> "Wait":
        """The same wait, for an object that depends on this one. Its own spec is fine, so it is not stalled."""
        return self.model_copy(update={"kind": "missing"}) if self.kind == "stalled" else self


def missing(reason: str, message: str, *, stops_runs: bool = False) -> Wait:
    return Wait(reason=reason, message=message, kind="missing", stops_runs=stops_runs)


def stalled(reason: str, message: str) -> Wait:
    return Wait(reason=reason, message=message, kind="stalled")


def blocked(reason: str, message: str) -> Wait:
    return Wait(reason=reason, message=message, kind="blocked")


def retry_after(header: str, *, now: datetime) -> timedelta:
    """The pause that a Retry-After header asks for. Zero if it is empty or cannot be read."""
    try:
        if header[:1].isdecimal() and " " not in header:
            return timedelta(seconds=float(header))
        at = parsedate_to_datetime(header)
        return at.replace(tzinfo=at.tzinfo or UTC) - now
    except (ValueError, OverflowError):
        return timedelta()
