"""The reconcile step for the Company."""

from dataclasses import replace
from functools import partial

from kubefirm.api.company import CompanySpec
from kubefirm.api.kinds import AGENT, COMPANY, ISSUE
from kubefirm.api.status import Condition
from kubefirm.controller.reconcile import corrections, probes
from kubefirm.controller.reconcile.approvals import ApprovalSet
from kubefirm.controller.reconcile.context import ReconcileContext
from kubefirm.controller.reconcile.effects import THE_COMPANY, Effects, Subject
from kubefirm.controller.runtime.cache import CachedObject, InvalidSpec
from kubefirm.rules import status
from kubefirm.rules.approvals import gated_fields, grants
from kubefirm.rules.billing import routing
from kubefirm.rules.billing.budgets import Account
from kubefirm.rules.billing.outages import after_edit
from kubefirm.rules.entities import Company, Source
from kubefirm.rules.notifications import messages, pace
from kubefirm.rules.work import companies as rules
from kubefirm.rules.work import secrets
from kubefirm.settings import ControllerSettings
from kubefirm.store import activity, outbox
from kubefirm.store.billing import ledger, outages
from kubefirm.store.database import Transaction
from kubefirm.store.history import costs
from kubefirm.store.work import companies

_NAME = THE_COMPANY[1]


def providers(spec: CompanySpec, namespace: str, settings: ControllerSettings) -> list[routing.Route]:
    return routing.in_force(spec, namespace, platform=settings.platform, release_namespace=settings.namespace)


async def reconcile(context: ReconcileContext, *, full: bool) -> tuple[Company | None, Effects]:
    """Finds out whether the company's work may start. A `full` reconcile also handles approvals, holds and status."""
    tx, effects = context.tx, Effects()
    old = company = await companies.load(tx)
    fault, edited = None, False
    if declared := _by_precedence(context.companies, current=old.source if old else None):
        cached, *others = declared
        effects.statuses |= {other: status.unaccepted(rules.second_company(cached.name)) for other in others}
        try:
            if old is None or old.is_behind(cached.uid, cached.generation, cached.created_at):
                company, edited = _declared(context, old, cached), True
        except InvalidSpec as error:
            fault = error.wait
            effects.statuses[cached] = status.unaccepted(fault)
    if company is None:
        return None, effects

    conditions: list[Condition] = []
    if (full or edited) and not company.archived_at:
        approvals = await ApprovalSet(context, COMPANY).open([_NAME], {_NAME: company})
        company = await _mirror(context, old, company, approvals)
        effects += await approvals.close(company)
        effects += await corrections.apply(context, company, approvals)
        company = replace(approvals.stop_or_resume(_NAME, company), policy=context.policy_epoch)
        conditions = approvals.conditions(_NAME)
    effects.statuses |= context.status_of_invalid(COMPANY, company, fault)
    if company.source and not company.archived_at and context.cache.is_deleted(company.source.uid):
        company = replace(company, archived_at=tx.now)
    if (full or edited) and (next_expiry := await ledger.expire(tx)):
        effects.requeue([THE_COMPANY], at=next_expiry)

    wait = rules.wait(company, await ledger.accounts(tx), fault=fault, now=tx.now)
    new = replace(company, wait=wait, assessed_on=tx.today)
    if new != old:
        await companies.save(tx, old or company, new)
        if old is None or (old.providers, old.assessed_on) != (new.providers, new.assessed_on):
            await companies.list_models(tx, new, now=tx.now)
        effects.requeue(await _dependents(context, old))
    if not new.archived_at:
        effects.requeue([THE_COMPANY], at=rules.next_time_change(new, today=tx.today, now=tx.now))
    if full and new.outages:
        new, chosen = await probes.choose(tx, new)
        effects += chosen
    if full:
        effects.reports.append(partial(_report, context, new, conditions))
    return new, effects


def _by_precedence(declared: list[CachedObject], *, current: Source | None) -> list[CachedObject]:
    """The Company that is already in force comes first, and then the oldest."""
    uid = current and current.uid
    return sorted(declared, key=lambda cached: (cached.uid != uid, cached.created_at, cached.name))


def _declared(context: ReconcileContext, old: Company | None, cached: CachedObject) -> Company:
    spec = cached.spec(COMPANY)
    source, terms = cached.source(spec), gated_fields.declare(old.terms if old else None, COMPANY.name, spec)
    if old:
        return replace(old, slug=cached.name, spec=spec, source=source, terms=terms, archived_at=None)
    return Company(
        id=context.tx.company_id, namespace=context.namespace, slug=cached.name, spec=spec, source=source, terms=terms
    )


async def _mirror(context: ReconcileContext, old: Company | None, company: Company, approvals: ApprovalSet) -> Company:
    """Stores what is in force: the declared spec as far as it is approved, and what the platform grants."""
    company = approvals.carry_out(_NAME, company)
    company, asks = grants.reviewed(company, COMPANY.name, company.terms.in_force[gated_fields.RULES])
    approvals.ask(_NAME, company, asks)

    spec = gated_fields.in_force(company.spec, company.terms)
    tenant = context.settings.platform.tenants.get(context.namespace)
    company = replace(
        company,
        spec=spec,
        timezone=spec.timezone if spec.timezone in context.time_zones else company.timezone,
        providers=providers(spec, context.namespace, context.settings),
        platform_budget_usd=tenant.monthly_budget_usd if tenant else None,
    )
    if company != old:
        company = replace(company, revision=company.revision + 1)
        await companies.mirror(context.tx, old, company)
    if old and (remaining := after_edit(company.outages, old.providers, company.providers)) != company.outages:
        await outages.save(context.tx, company, remaining, by=activity.author(company))
        company = replace(company, outages=remaining)
    return company


async def _dependents(context: ReconcileContext, old: Company | None) -> list[Subject]:
    found = [THE_COMPANY, *await companies.dependents(context.tx)]
    if old is None or old.archived_at:  # objects that came before their Company have no rows yet
        for kind in (AGENT, ISSUE):
            found += [(kind.name, cached.name) for cached in context.cache.all(kind, context.namespace)]
    return found


async def _report(context: ReconcileContext, company: Company, approvals: list[Condition]) -> Effects:
    tx = context.tx
    needed = secrets.of_company(company.spec, company.providers, context.namespace)
    accounts, counts = await ledger.accounts(tx), await companies.counts(tx)
    projection = status.of_company(
        company, accounts, counts, missing_secret=secrets.first_absent(needed, context.secrets)
    )
    failing = status.of_notifications(await outbox.failing(tx)) if company.spec.notifications else []
    await outbox.post(tx, [*messages.of_budgets(accounts.values()), *messages.of_outages(company.outages)])
    await _watch_pace(tx, company, accounts["company", company.id])
    return Effects(statuses=context.status_for(COMPANY, company, projection, approvals + failing))


async def _watch_pace(tx: Transaction, company: Company, month: Account) -> None:
    """It needs no timer, because all spend refreshes the Company's status."""
    if not company.spec.notifications or month.spent < pace.LEAST_USD:
        return
    per_day = await costs.per_day(tx, first=tx.today - pace.WINDOW)
    surge = pace.surge(per_day, budget=company.spec.monthly_budget_usd, today=tx.today)
    if surge and not await outbox.posted_since(tx, "spend.unusual", tx.now - pace.QUIET_PERIOD):
        await outbox.post(tx, [messages.of_surge(surge, company, await costs.top_spenders(tx, most=3), today=tx.today)])
