"""Agents, their revisions, and the org chart."""

from collections.abc import Collection, Sequence
from typing import NamedTuple
from uuid import UUID

from kubefirm.api.agent import AgentSpec
from kubefirm.rules.entities import Agent, Run
from kubefirm.store import activity
from kubefirm.store.database import Transaction

_STATE = ("id", "reports_to", "ticks", "wait", "archived_at", "stop")


class ChartEntry(NamedTuple):
    id: UUID
    manager: str | None


async def load(tx: Transaction, slugs: Collection[str]) -> dict[str, Agent]:
    if not slugs:
        return {}
    rows = await tx.load(
        Agent,
        """select a.id, a.slug, a.archived_at, a.source, a.wait, a.revision, a.reports_to, a.ticks, a.origin, a.terms,
                  a.extra, a.stop, r.spec
           from agents a
           join agent_revisions r on (r.company_id, r.agent_id, r.version) = (a.company_id, a.id, a.revision)
           where a.company_id = %(company)s and a.slug = any (%(slugs)s)""",
        slugs=list(slugs),
    )
    return {agent.slug: agent for agent in rows}


async def revisions(tx: Transaction, versions: Collection[tuple[UUID, int]]) -> dict[tuple[UUID, int], AgentSpec]:
    if not versions:
        return {}
    rows = await tx.fetch(
        """select agent_id, version, spec from unnest(%(ids)s::uuid[], %(versions)s::integer[]) v (agent_id, version)
           join agent_revisions r using (agent_id, version) where r.company_id = %(company)s""",
        ids=[agent_id for agent_id, _ in versions],
        versions=[version for _, version in versions],
    )
    return {(row["agent_id"], row["version"]): AgentSpec.model_validate(row["spec"]) for row in rows}


async def spec_of_run(tx: Transaction, run: Run) -> AgentSpec:
    (spec,) = (await revisions(tx, [(run.agent_id, run.agent_version)])).values()
    return spec


async def mirror(tx: Transaction, changes: Sequence[tuple[Agent | None, Agent]]) -> None:
    edited = """name, role, system_prompt, adapter_type, adapter_config, status, cron_schedule, monthly_budget_usd,
                revision, manager, max_concurrent_runs, usage_plan, source, terms, extra, archived_at"""
    await tx.each(
        f"""insert into agents (company_id, id, slug, origin, {edited})
            select %(company)s, id, slug, origin, {edited} from jsonb_populate_recordset(null::agents, %(rows)s)
            on conflict (id) do update set ({edited}) = (select {edited} from (select excluded.*) e)""",
        [
            {
                "id": agent.id,
                "slug": agent.slug,
                "name": agent.spec.display_name or agent.slug,
                "role": agent.spec.role,
                "system_prompt": agent.spec.system_prompt,
                "adapter_type": agent.spec.adapter.type,
                "adapter_config": agent.spec.adapter,
                "status": agent.spec.state,
                "cron_schedule": agent.spec.schedule,
                "monthly_budget_usd": agent.spec.monthly_budget_usd,
                "revision": agent.revision,
                "manager": agent.spec.reports_to,
                "max_concurrent_runs": agent.spec.max_concurrent_runs,
                "usage_plan": agent.spec.usage_plan,
                "source": agent.source,
                "origin": agent.origin,
                "terms": agent.terms,
                "extra": agent.extra,
                "archived_at": agent.archived_at,
            }
            for _, agent in changes
        ],
    )
    revised = [new for old, new in changes if old is None or old.revision != new.revision]
    await tx.each(
        """update agent_revisions set status = 'deprecated'
           where status = 'active' and agent_id in (select value::uuid from jsonb_array_elements_text(%(rows)s))""",
        [agent.id for agent in revised if agent.revision > 1],
    )
    await tx.each(
        """insert into agent_revisions (company_id, agent_id, version, spec)
           select %(company)s, agent_id, version, spec
           from jsonb_populate_recordset(null::agent_revisions, %(rows)s)""",
        [{"agent_id": agent.id, "version": agent.revision, "spec": agent.spec} for agent in revised],
    )
    for old, new in changes:
        activity.log_mirrored(tx, "agent", old, new)


async def save(tx: Transaction, changes: Sequence[tuple[Agent, Agent]]) -> None:
    changes = [(old, new) for old, new in changes if old != new]
    await tx.each(
        """update agents a set (reports_to, ticks, wait, archived_at, stop)
                             = (n.reports_to, n.ticks, n.wait, n.archived_at, n.stop)
           from jsonb_populate_recordset(null::agents, %(rows)s) n where a.id = n.id""",
        [{name: getattr(new, name) for name in _STATE} for _, new in changes],
    )
    for old, new in changes:
        activity.log_wait_change(tx, "agent", old, new)


async def chart_above(tx: Transaction, slugs: Collection[str]) -> dict[str, ChartEntry]:
    """These agents and all those above them."""
    rows = await tx.fetch(
        """with recursive chart as (
               select id, slug, manager from agents
               where company_id = %(company)s and slug = any (%(slugs)s) and archived_at is null
               union
               select a.id, a.slug, a.manager from chart
               join agents a on a.company_id = %(company)s and a.slug = chart.manager and a.archived_at is null
           ) select * from chart""",
        slugs=list(slugs),
    )
    return {row["slug"]: ChartEntry(row["id"], row["manager"]) for row in rows}


async def below(tx: Transaction, slugs: Collection[str]) -> list[tuple[str, str]]:
    """The kind and name of all others that report to these agents, directly or not."""
    if not slugs:
        return []
    rows = await tx.fetch(
        # A level at a time, as for Issues. With one manager each, a cycle can only lead back to where this began.
        """with recursive reports (slugs, depth) as (
               select %(slugs)s::text[], 0
               union all
               select array(select slug from agents where company_id = %(company)s and manager = any (slugs)
                            and archived_at is null and slug <> all (%(slugs)s)), depth + 1
               from reports where slugs <> '{}'
           ) select unnest(slugs) as slug from reports where depth > 0""",
        slugs=list(slugs),
    )
    return [("Agent", row["slug"]) for row in rows]


async def dependents(tx: Transaction, slugs: Collection[str]) -> list[tuple[str, str]]:
    """The kind and name of the work that a change to these agents may stop or start."""
    if not slugs:
        return []
    rows = await tx.fetch(
        """select slug from issues
           where company_id = %(company)s and assignee = any (%(slugs)s) and archived_at is null
             and status <> 'completed'""",
        slugs=list(slugs),
    )
    return [("Issue", row["slug"]) for row in rows]
