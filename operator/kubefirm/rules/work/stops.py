"""`kubectl firm stop` and `resume`."""

from datetime import UTC, datetime

from kubefirm.api.status import InboxItem
from kubefirm.rules.entities import Mirror, Stop
from kubefirm.rules.text import shorten
from kubefirm.rules.waits import Wait

STOPPED = "Stopped"
REASON_LIMIT = 200


def after(stop: Stop | None, item: InboxItem, *, now: datetime) -> Stop | None:
    if item.verb == "stop":
        reason = shorten(" ".join((item.text or "").split()), REASON_LIMIT)
        return Stop(by=item.by, at=now, reason=reason or None)
    return None if item.verb == "resume" else stop


def wait(kind: str, row: Mirror) -> Wait | None:
    if (stop := row.stop) is None:
        return None
    when = f"{stop.at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    why = f" ({stop.reason})" if stop.reason else ""
    message = f"{kind} {row.slug} was stopped by {shorten(stop.by, 100)} at {when}{why}."
    first = "It has been deleted since. Create it again, and then run" if row.archived_at else "To go on"
    advice = f"{first}: kubectl firm resume {kind.lower()}/{row.slug}"
    return Wait(reason=STOPPED, message=f"{message} {advice}", stops_runs=True)
