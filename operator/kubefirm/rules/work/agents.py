"""Whether an agent's work may start."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from kubefirm.api.adapters import Adapter
from kubefirm.api.company import UsagePlan
from kubefirm.api.names import INGESTER_ACCOUNT, READER_ACCOUNT
from kubefirm.rules import graph
from kubefirm.rules.billing import outages, routing
from kubefirm.rules.billing.budgets import Accounts, Scope, exhaustion
from kubefirm.rules.billing.outages import Outage
from kubefirm.rules.entities import Agent, Company
from kubefirm.rules.waits import Wait, missing, stalled
from kubefirm.rules.work import secrets, stops


def wait(
    agent: Agent,
    company: Company,
    *,
    chart: Mapping[str, str | None],
    directory: secrets.Directory,
    fault: Wait | None,
    now: datetime,
) -> Wait | None:
    """Why the agent cannot work, apart from its budgets. `chart` maps each Agent to its manager."""
    spec, name = agent.spec, f"Agent {agent.slug}"
    if agent.archived_at:
        return not_found(agent.slug)
    if stopped := stops.wait("Agent", agent):
        return stopped
    if spec.state != "active":
        return Wait(reason=spec.state.capitalize(), message=f"{name} is {spec.state}.", stops_runs=True)
    if fault:
        return fault
    if spec.reports_to and spec.reports_to not in chart:
        return missing("ManagerNotFound", f"{name} reports to {spec.reports_to}, which does not exist.")
    if cycle := graph.cycle_through(agent.slug, lambda slug: [boss] if (boss := chart.get(slug)) else []):
        return stalled("Cycle", f"spec.reportsTo forms a cycle: {graph.drawn(cycle)}.")

    plan = company.spec.usage_plan(spec.usage_plan)
    if spec.usage_plan and plan is None:
        return missing("UsagePlanNotFound", f"The Company has no usage plan {spec.usage_plan}, which {name} is on.")
    try:
        reachable = routing.reachable(spec.adapter, company.providers)
        if unusable := _model_fault(spec.adapter, reachable, plan, company, now=now):
            return unusable
    except routing.NoRoute as error:
        return (missing if error.reason == "ProviderNotFound" else stalled)(error.reason, str(error))

    named = list(secrets.of_agent(spec, company.namespace))
    leaks = (use for use in named if secrets.holds_provider_key(use.namespace, use.name, company.providers))
    if leak := next(leaks, None):
        message = f"{name}'s {leak.field} names Secret {leak.name}, which holds a provider's key. Use another Secret."
        return stalled("ProviderKeyInPod", message)
    if spec.pod and (account := spec.pod.service_account_name) in (READER_ACCOUNT, INGESTER_ACCOUNT):
        message = f"{name}'s spec.pod.serviceAccountName is {account}, which is reserved for kubectl firm."
        return stalled("ReservedAccount", message)
    needed = [*secrets.of_routes(reachable), *named]
    return secrets.first_absent(needed, directory)


def _model_fault(
    adapter: Adapter, reachable: list[routing.Route], plan: UsagePlan | None, company: Company, *, now: datetime
) -> Wait | None:
    """A fallback that cannot work is reported now, and not on the night that it is needed."""
    own = [(reachable[0], adapter.model)] if adapter.model else []
    for route, model in [*own, *routing.declared_fallbacks(adapter, company.providers)]:
        if model is None:
            continue
        tariff = routing.tariff(route, model, company.overruns, now=now)
        if plan and not routing.allows(plan, model):
            return stalled("ModelNotAllowed", routing.not_allowed(model, plan))
        if (route, model) in own and (refusal := tariff.overrun_refusal):
            return stalled("CostOverrun", refusal)
    return None


def outage(agent: Agent, company: Company) -> Outage | None:
    """If the agent has no provider to call: the outage that is tried again first."""
    if not company.outages:
        return None
    adapter = agent.spec.adapter
    found = [each for each in company.outages if each.waiting_agents.get(agent.slug) == agent.revision]
    if adapter.api and adapter.model:
        with suppress(routing.NoRoute):
            targets = routing.targets(adapter, adapter.api, company.providers, adapter.model)
            down = [outages.covering(company.outages, target) for target in targets]
            found += filter(None, down) if all(down) else ()
    return min(found, key=lambda each: each.retry_at, default=None)


def waiting_for(outage: Outage) -> Wait:
    """It names no time, or each try would rewrite the status of every Issue that waits."""
    advice = "Work resumes by itself, and the Company's status has the time of the next try."
    return Wait(reason=outages.UNAVAILABLE, message=f"{outage.subject} is unavailable. {advice} {outage.message}")


def not_found(slug: str) -> Wait:
    return missing("AgentNotFound", f"Agent {slug} does not exist.", stops_runs=True)


def out_of_funds(agent: Agent, company: Company, accounts: Accounts) -> Wait | None:
    scopes: tuple[Scope, ...] = ("agent", "requests", "tokens")
    limits = [accounts.get((scope, agent.id)) for scope in scopes]
    if company.platform_budget_usd is not None and _only_on_platform(agent, company):
        limits.append(accounts.get(("platform", company.id)))
    return next(filter(None, map(exhaustion, limits)), None)


def _only_on_platform(agent: Agent, company: Company) -> bool:
    try:
        return {route.platform for route in routing.reachable(agent.spec.adapter, company.providers)} == {True}
    except routing.NoRoute:
        return False
