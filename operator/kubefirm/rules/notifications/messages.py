"""The notifications that Kubefirm sends, and their text."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from kubefirm.api.budgets import WARNING_SHARE
from kubefirm.api.oversight import Occasion
from kubefirm.rules.approvals import requests
from kubefirm.rules.approvals.requests import Approval
from kubefirm.rules.billing.budgets import Account, exhaustion
from kubefirm.rules.billing.outages import Outage
from kubefirm.rules.entities import Company
from kubefirm.rules.notifications.pace import Surge


class Notification(NamedTuple):
    event: Occasion
    key: str  # two notices with one key are sent once
    text: str


def of_approval(approval: Approval, namespace: str) -> Notification:
    command = f"kubectl firm approvals -n {namespace}"
    return Notification(
        "approval.requested",
        approval.request,
        f"{requests.describe(approval)}\nTo see the whole request and decide: {command}",
    )


def of_failure(issue: str, occurrence: str, reason: str, message: str) -> Notification:
    return Notification("issue.failed", occurrence, f"Issue {issue} failed. {reason}: {message}")


def of_outages(outages: Iterable[Outage]) -> Iterator[Notification]:
    for outage in outages:
        if outage.is_serious:
            text = f"{outage.subject} is unavailable. Work that has no fallback waits for it. {outage.message}"
            yield Notification("provider.unavailable", f"{outage.subject}/{outage.since}", text)


def of_surge(surge: Surge, company: Company, spenders: Mapping[str, Decimal], *, today: date) -> Notification:
    """Once a day. `spenders` has the Agents that have spent most today, in order."""
    usual = "is expected of a day, since it has little history" if surge.is_new else "is usual for a busy day"
    text = f"${surge.today_usd:,.2f} has been spent today, and ${surge.usual_usd:,.2f} {usual}."
    target = f"company/{company.slug}"
    if spenders:
        text += f" Most was spent by: {', '.join(f'{name} (${usd:,.2f})' for name, usd in spenders.items())}."
        target = f"agent/{next(iter(spenders))}"
    command = f"kubectl firm stop -n {company.namespace} {target}"
    return Notification("spend.unusual", str(today), f"{text}\nIf this is not intended: {command}")


def of_budgets(accounts: Iterable[Account]) -> Iterator[Notification]:
    """Once for each limit, in each of its periods."""
    for account in accounts:
        if not account.ceiling or not account.in_dollars:
            continue
        key = f"{account.scope}/{account.subject_id}/{account.period}/{account.amount(account.ceiling)}"
        if account.spent >= account.ceiling * WARNING_SHARE:
            spent, ceiling = account.amount(account.spent), account.amount(account.ceiling)
            yield Notification("budget.warning", key, f"{spent} is spent of {account.title} of {ceiling}.")
        if wait := exhaustion(account):
            yield Notification("budget.exhausted", key, wait.message)
