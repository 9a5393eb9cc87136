"""A pass's first step: the Company."""

from kubefirm.api.company import CompanySpec
from kubefirm.api.kinds import AGENT, COMPANY, ISSUE
from kubefirm.api.status import Condition
from kubefirm.controller.cache import InvalidSpec, Seen
from kubefirm.controller.docket import Docket
from kubefirm.controller.passes import THE_COMPANY, Pass
from kubefirm.rules import companies as rules
from kubefirm.rules import grants, notices, routes, secrets, status, terms
from kubefirm.rules.facts import Company, Source
from kubefirm.rules.waits import Wait
from kubefirm.settings import ControllerSettings
from kubefirm.store import companies, ledger, outbox


def contenders(declared: list[Seen], *, incumbent: Source | None) -> list[Seen]:
    """The first is in force: the one that already is, or else the oldest."""
    uid = incumbent and incumbent.uid
    return sorted(declared, key=lambda seen: (seen.uid != uid, seen.created_at, seen.name))


def providers(spec: CompanySpec, namespace: str, settings: ControllerSettings) -> list[routes.Route]:
    return routes.in_force(spec, namespace, platform=settings.platform, release_namespace=settings.namespace)


async def reconcile(
    this: Pass, *, settings: ControllerSettings, time_zones: frozenset[str], thorough: bool
) -> tuple[Company, list[Condition]] | None:
    """Every pass begins with this, so nothing starts on a stale budget. A `thorough` one does the chores too."""
    tx = this.tx
    old = company = await companies.load(tx)
    fault = None
    if declared := contenders(this.companies, incumbent=old.source if old else None):
        seen, *others = declared
        this.statuses |= {other: status.unaccepted(rules.second_company(seen.name)) for other in others}
        try:
            if old is None or _is_due(old, seen):
                company, thorough = _declared(this, old, seen), True
        except InvalidSpec as error:
            fault = error.wait
            this.statuses[seen] = status.unaccepted(fault)
    if company is None:
        return None

    approvals: list[Condition] = []
    if thorough and not company.archived_at:
        company, approvals = await _mirror(this, old, company, settings=settings, time_zones=time_zones)
    if company.source and not company.archived_at and this.cache.is_buried(company.source.uid):
        company = company.but(archived_at=tx.now)
    if thorough and (next_expiry := await ledger.expire(tx)):
        this.revisit([THE_COMPANY], at=next_expiry)

    company = await _assess(this, old, company, fault)
    if not company.archived_at:
        this.revisit([THE_COMPANY], at=rules.next_look(company, today=tx.today, now=tx.now))
    return company, approvals


def _is_due(old: Company, seen: Seen) -> bool:
    if old.is_behind(seen.uid, seen.generation, seen.created_at):
        return True
    same = old.source is not None and (old.source.uid, old.source.generation) == (seen.uid, seen.generation)
    return same and not old.archived_at and not terms.is_whole(old.terms, COMPANY.name)


def _declared(this: Pass, old: Company | None, seen: Seen) -> Company:
    spec = seen.spec(COMPANY)
    stated = {"slug": seen.name, "spec": spec, "source": seen.source(spec), "archived_at": None}
    stated["terms"] = terms.declare(old.terms if old else None, COMPANY.name, spec)
    if old:
        return old.but(**stated)
    blank = {"timezone": "UTC", "revision": 0, "providers": [], "platform_budget_usd": None}
    return Company.model_validate({"id": this.tx.company_id, "namespace": this.namespace, **blank, **stated})


async def _mirror(
    this: Pass, old: Company | None, company: Company, *, settings: ControllerSettings, time_zones: frozenset[str]
) -> tuple[Company, list[Condition]]:
    """Writes what is in force: the declared spec as far as it is approved, and the platform's side."""
    name = THE_COMPANY[1]
    docket = await Docket.open(this, COMPANY, [name], {name: company})
    company = docket.carry_out(name, company)
    company, asks = grants.reviewed(company, COMPANY.name, company.terms.in_force[terms.RULES])
    docket.ask(name, company, asks)

    spec, tenant = terms.in_force(company.spec, company.terms), settings.platform.tenants.get(this.namespace)
    company = company.but(
        spec=spec,
        timezone=spec.timezone if spec.timezone in time_zones else company.timezone,
        providers=providers(spec, this.namespace, settings),
        platform_budget_usd=tenant.monthly_budget_usd if tenant else None,
    )
    if company != old:
        company = company.but(revision=company.revision + 1)
        await companies.mirror(this.tx, old, company)
    await docket.close(company)
    return company, docket.conditions(name)


async def _assess(this: Pass, old: Company | None, company: Company, fault: Wait | None) -> Company:
    tx = this.tx
    wait = rules.wait(company, await ledger.accounts(tx), fault=fault, now=tx.now)
    new = company.but(wait=wait, assessed_on=tx.today)
    if new == old:
        return new
    await companies.save(tx, old or company, new)
    if old is None or (old.providers, old.assessed_on) != (new.providers, new.assessed_on):
        await companies.list_models(tx, new, now=tx.now)
    this.revisit([THE_COMPANY, *await companies.dependents(tx)])
    if old is None or old.archived_at:  # objects that came before their Company have no rows to be found by
        this.revisit((kind.name, seen.name) for kind in (AGENT, ISSUE) for seen in this.cache.all(kind, this.namespace))
    return new


async def report(this: Pass, company: Company, approvals: list[Condition]) -> None:
    lacking = secrets.first_absent(secrets.of_company(company.spec, company.providers, this.namespace), this.directory)
    accounts, counts = await ledger.accounts(this.tx), await companies.counts(this.tx)
    failing = status.of_notifications(await outbox.failing(this.tx)) if company.spec.notifications else []
    this.report(COMPANY, company, status.of_company(company, accounts, counts, lacking=lacking), approvals + failing)
    await outbox.post(this.tx, notices.of_budgets(accounts.values()))
