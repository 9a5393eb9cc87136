"""Whether a company's work may start."""

from datetime import date, datetime

from kubefirm.rules.approvals import guardrails
from kubefirm.rules.billing import prices
from kubefirm.rules.billing.budgets import Accounts, exhaustion
from kubefirm.rules.entities import Company
from kubefirm.rules.text import listed
from kubefirm.rules.waits import Wait, missing, stalled
from kubefirm.rules.work import schedule, stops

NO_COMPANY = missing("CompanyNotFound", "This namespace has no Company that is in force.", stops_runs=True)
IN_RELEASE_NAMESPACE = stalled(
    "ReservedNamespace", "Kubefirm's own namespace holds the platform's keys. Put the Company in another."
)


def second_company(first: str) -> Wait:
    return stalled("SecondCompany", f"A namespace has one Company, and this one has {first}.")


def wait(company: Company, accounts: Accounts, *, fault: Wait | None, now: datetime) -> Wait | None:
    spec, name = company.spec, f"Company {company.slug}"
    if company.archived_at:
        return NO_COMPANY
    if stopped := stops.wait("Company", company):
        return stopped
    if spec.suspend:
        return Wait(reason="Suspended", message=f"{name} is suspended.", stops_runs=True)
    if found := fault or _fault(company) or exhaustion(accounts.get(("company", company.id))):
        return found
    if opens := schedule.next_opening(spec.windows, company.zone, now=now):
        message = f"{name}'s next window opens {schedule.local(opens, company.zone)}."
        return Wait(reason="OutsideWindow", message=message, until=opens)
    return None


def _fault(company: Company) -> Wait | None:
    spec, name = company.spec, f"Company {company.slug}"
    if spec.timezone != company.timezone:
        return stalled("UnknownTimeZone", f"{name}'s spec.timezone, {spec.timezone}, is not an IANA time zone.")
    if unusable := guardrails.fault(spec.guardrails):
        return stalled("BadGuardrail", unusable)
    granted = {route.name for route in company.providers if route.platform}
    for own in spec.providers:
        if own.name in granted:
            return stalled(
                "ProviderNameTaken", f"{name}'s provider {own.name} has the same name as a platform provider."
            )
        if unknown := prices.unknown_priced_as(own):
            message = f"{name}'s provider {own.name} has pricedAs {listed(unknown)}, which is not in the catalogue."
            return stalled("ModelNotPriced", message)
    return None


def next_time_change(company: Company, *, today: date, now: datetime) -> datetime:
    """When the clock alone may change the answer: at midnight, or at the edge of a window."""
    edges = (
        schedule.end_of(today, company.zone),
        schedule.next_closing(company.spec.windows, company.zone, now=now),
        company.wait and company.wait.until,
    )
    return min(edge for edge in edges if edge)
