"""A notification as Slack's webhooks take it, and when a failed delivery is retried."""

import html
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from kubefirm.rules.entities import Company
from kubefirm.rules.text import shorten
from kubefirm.rules.waits import retry_after

TRY_FOR = timedelta(days=1)
LONGEST_PAUSE = timedelta(minutes=10)
TEXT_LIMIT = 3000


@dataclass(frozen=True, kw_only=True)
class Delivery:
    id: UUID
    secret_name: str
    secret_key: str
    text: str
    created_at: datetime
    attempts: int  # this one included


class Failure(NamedTuple):
    message: str  # never has the URL, which is the target's password
    permanent: bool = False
    retry_after: str = ""  # the header


def message(company: Company, text: str) -> dict[str, Any]:
    """Slack takes &, < and > for markup, as in <!channel>, and decodes no other entity than theirs."""
    said = f"{company.spec.display_name or company.slug} ({company.namespace}): {shorten(text, TEXT_LIMIT)}"
    plain = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}
    return {"text": html.escape(said, quote=False), **plain}


def is_wanted(delivery: Delivery, company: Company) -> bool:
    targets = {(target.url_secret_ref.name, target.url_secret_ref.key) for target in company.spec.notifications}
    return not company.archived_at and (delivery.secret_name, delivery.secret_key) in targets


def refusal(status: int, retry_after: str = "") -> Failure | None:
    if status < 300:
        return None
    if status < 400:
        return Failure(f"It answered {status}, and the gateway follows no redirect.", permanent=True)
    return Failure(f"It answered {status}.", status < 500 and status not in (408, 425, 429), retry_after)


def next_attempt(delivery: Delivery, failure: Failure, *, now: datetime) -> datetime | None:
    if failure.permanent or now - delivery.created_at >= TRY_FOR:
        return None
    backoff = min(timedelta(seconds=2 ** min(delivery.attempts, 20)), LONGEST_PAUSE)
    return now + max(backoff, min(retry_after(failure.retry_after, now=now), TRY_FOR))
