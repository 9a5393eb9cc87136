"""Whether an agent's work may start."""

from collections.abc import Mapping
from datetime import datetime

from kubefirm.api.company import UsagePlan
from kubefirm.api.names import INGESTER_ACCOUNT, READER_ACCOUNT
from kubefirm.rules import graph
from kubefirm.rules.billing import routing
from kubefirm.rules.billing.budgets import Accounts, Scope, exhaustion
from kubefirm.rules.entities import Agent, Company
from kubefirm.rules.waits import Wait, missing, stalled
from kubefirm.rules.work import secrets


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
        if unusable := _model_fault(spec.adapter.model, reachable, plan, company, now=now):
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
    model: str | None, reachable: list[routing.Route], plan: UsagePlan | None, company: Company, *, now: datetime
) -> Wait | None:
    if model is None:
        return None
    tariff = routing.tariff(reachable[0], model, company.overruns, now=now)
    if plan and not routing.allows(plan, model):
        return stalled("ModelNotAllowed", routing.not_allowed(model, plan))
    return stalled("CostOverrun", refusal) if (refusal := tariff.overrun_refusal) else None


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
