"""Notifications are written here in the transaction that causes them. The gateway delivers them."""

from collections.abc import Iterable
from datetime import datetime

from kubefirm.api.oversight import Occasion
from kubefirm.rules.notifications.deliveries import Delivery
from kubefirm.rules.notifications.messages import Notification
from kubefirm.store.database import Transaction, columns


async def post(tx: Transaction, notices: Iterable[Notification]) -> None:
    """One row for each of the company's `notifications` that subscribes to the event."""
    added = await tx.each(
        """insert into notifications (company_id, event, key, secret_name, secret_key, text)
           select c.id, n.event, n.key, target -> 'urlSecretRef' ->> 'name', target -> 'urlSecretRef' ->> 'key', n.text
           from companies c, jsonb_array_elements(c.spec -> 'notifications') target,
                jsonb_populate_recordset(null::notifications, %(rows)s) n
           where c.id = %(company)s and coalesce(target -> 'events' ? n.event, true)
           on conflict do nothing returning id""",
        [notice._asdict() for notice in notices],
    )
    if added:
        tx.notify_gateways()


async def posted_since(tx: Transaction, event: Occasion, since: datetime) -> bool:
    sql = """select 1 from notifications
             where company_id = %(company)s and event = %(event)s and created_at > %(since)s limit 1"""
    return bool(await tx.fetch(sql, event=event, since=since))


async def claim(tx: Transaction) -> list[Delivery]:
    """Each target's next notification, if it is due. No one else gets it for two minutes, or the ones behind it."""
    return await tx.load(
        Delivery,
        f"""update notifications set attempts = attempts + 1, due_at = clock() + interval '2 minutes'
           where company_id = %(company)s and id in (select id from next_notifications()) and due_at <= clock()
           returning {columns(Delivery)}""",
    )


async def settle(tx: Transaction, delivery: Delivery, *, error: str | None, again: datetime | None) -> None:
    """Does nothing if the claim has run out and gone to another."""
    await tx.fetch(
        """update notifications
           set due_at = %(again)s, error = %(error)s, delivered_at = case when %(delivered)s then clock() end
           where company_id = %(company)s and id = %(id)s and attempts = %(attempts)s""",
        id=delivery.id,
        attempts=delivery.attempts,
        again=again,
        error=error,
        delivered=error is None,
    )
    tx.notify_gateways()


async def failing(tx: Transaction) -> dict[str, str]:
    """By Secret, the error of each target whose latest notification was given up or has failed three times."""
    rows = await tx.fetch(
        """select last.secret_name, last.error
           from companies c, jsonb_array_elements(c.spec -> 'notifications') target, lateral (
               select secret_name, error from notifications
               where company_id = c.id and secret_name = target -> 'urlSecretRef' ->> 'name'
                 and secret_key = target -> 'urlSecretRef' ->> 'key'
                 and (due_at is null or (attempts >= 3 and error is not null))
               order by created_at desc limit 1
           ) last
           where c.id = %(company)s and last.error is not null"""
    )
    return {row["secret_name"]: row["error"] for row in rows}
