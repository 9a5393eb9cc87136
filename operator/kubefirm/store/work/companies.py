"""Companies, with their usage plans and model catalogue."""

from datetime import datetime
from uuid import UUID

from kubefirm.rules.billing import prices
from kubefirm.rules.billing.routing import Route
from kubefirm.rules.entities import Company
from kubefirm.store import activity
from kubefirm.store.database import Database, Transaction, columns


async def id_in(database: Database, namespace: str) -> UUID | None:
    company_id: UUID | None = (await database.fetch("select company_in(%(ns)s) as id", ns=namespace))[0]["id"]
    return company_id


async def providers_in(database: Database, namespace: str) -> list[Route]:
    """Those in force, which are not the declared ones while an edit waits for approval."""
    rows = await database.fetch("select providers from companies where namespace = %(ns)s", ns=namespace)
    return [Route.model_validate(route) for row in rows for route in row["providers"]]


async def time_zones(database: Database) -> frozenset[str]:
    return frozenset(row["name"] for row in await database.fetch("select name from pg_timezone_names"))


async def load(tx: Transaction) -> Company | None:
    return next(iter(await tx.load(Company, f"select {columns(Company)} from companies where id = %(company)s")), None)


async def mirror(tx: Transaction, old: Company | None, new: Company) -> None:
    """Also sets the transaction's clock, which a new company or time zone changes."""
    (row,) = await tx.fetch(
        """insert into companies as c (id, namespace, slug, name, timezone, monthly_budget_usd, metadata, spec,
                                       revision, providers, platform_budget_usd, source, terms, extra)
           values (%(company)s, %(namespace)s, %(slug)s, %(name)s, %(timezone)s, %(budget)s, %(metadata)s, %(spec)s,
                   %(revision)s, %(routes)s -> 'all', %(ceiling)s, %(source)s, %(terms)s, %(extra)s)
           on conflict (id) do update set
               (slug, name, timezone, monthly_budget_usd, metadata, spec, revision, providers, platform_budget_usd,
                source, terms, extra, archived_at, earliest_day)
             = (excluded.slug, excluded.name, excluded.timezone, excluded.monthly_budget_usd, excluded.metadata,
                excluded.spec, excluded.revision, excluded.providers, excluded.platform_budget_usd, excluded.source,
                excluded.terms, excluded.extra, null,
                case when c.timezone = excluded.timezone then c.earliest_day else today(c.timezone, c.earliest_day) end)
           returning clock() as now, today(c.timezone, c.earliest_day) as today""",
        namespace=new.namespace,
        slug=new.slug,
        name=new.spec.display_name or new.slug,
        timezone=new.timezone,
        budget=new.spec.monthly_budget_usd,
        metadata=new.spec.metadata,
        spec=new.spec,
        revision=new.revision,
        routes={"all": new.providers},
        ceiling=new.platform_budget_usd,
        source=new.source,
        terms=vars(new.terms),
        extra=new.extra,
    )
    tx.namespace, tx.now, tx.today = new.namespace, row["now"], row["today"]
    await tx.fetch("delete from usage_plans where company_id = %(company)s")
    await tx.each(
        """insert into usage_plans select %(company)s, name, daily_requests, daily_tokens, models
           from jsonb_populate_recordset(null::usage_plans, %(rows)s)""",
        [dict(plan) for plan in new.spec.usage_plans],
    )
    activity.log_mirrored(tx, "company", old, new)


async def list_models(tx: Transaction, company: Company, *, now: datetime) -> None:
    await tx.fetch("delete from model_catalogue where company_id = %(company)s")
    await tx.each(
        """insert into model_catalogue select %(company)s, provider, model, prices
           from jsonb_populate_recordset(null::model_catalogue, %(rows)s) on conflict do nothing""",
        [
            {"provider": route.name, "model": model, "prices": tariff.rates()}
            for route in company.providers
            for model, tariff in prices.catalogue(route, now=now).items()
        ],
    )


async def models(tx: Transaction, provider: str) -> list[str]:
    rows = await tx.fetch(
        "select model from model_catalogue where company_id = %(company)s and provider = %(provider)s order by 1",
        provider=provider,
    )
    return [row["model"] for row in rows]


async def save(tx: Transaction, old: Company, new: Company) -> None:
    await tx.fetch(
        """update companies set wait = %(wait)s, assessed_on = %(day)s, archived_at = %(archived)s, stop = %(stop)s,
                                policy = %(policy)s
           where id = %(company)s""",
        wait=new.wait,
        day=new.assessed_on,
        archived=new.archived_at,
        stop=new.stop,
        policy=new.policy,
    )
    activity.log_wait_change(tx, "company", old, new)


async def counts(tx: Transaction) -> dict[str, int]:
    (row,) = await tx.fetch(
        """select (select count(*) from agents where company_id = %(company)s and archived_at is null) as agents,
                  (select count(*) from heartbeat_runs where company_id = %(company)s and completed_at is null)
                      as active_runs,
                  (select position from bindings where namespace = %(namespace)s) as ledger_position,
                  count(*) filter (where status not in ('completed', 'failed')) as open_issues,
                  count(*) filter (where status = 'completed') as completed_issues,
                  count(*) filter (where status = 'failed') as failed_issues
           from issues where company_id = %(company)s and archived_at is null""",
        namespace=tx.namespace,
    )
    return row


async def dependents(tx: Transaction) -> list[tuple[str, str]]:
    """The kind and name of all that a change to the company may stop, start or prune."""
    rows = await tx.fetch(
        """select 'Agent' as kind, slug from agents where company_id = %(company)s and archived_at is null
           union all
           select 'Issue', slug from issues
           where company_id = %(company)s and archived_at is null
             and (finished_at is null or origin <> 'declared' or setback ? 'failed_call')
           union all
           select 'Issue', subject from approvals
           where company_id = %(company)s and subject_kind = 'Issue' and run_id is null and not closed"""
    )
    return [(row["kind"], row["slug"]) for row in rows]
