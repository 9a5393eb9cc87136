"""Each kind's status, computed from its rows. The conditions follow the conventions of kstatus."""

from collections.abc import Mapping, Sequence
from typing import Any

from kubefirm.api.agent import AgentStatus
from kubefirm.api.company import CompanyStatus
from kubefirm.api.issue import IssueStatus
from kubefirm.api.status import Condition, LastRun, Status
from kubefirm.rules.billing import outages, overruns
from kubefirm.rules.billing.budgets import Account, Accounts, exhaustion
from kubefirm.rules.entities import Agent, Company, Issue, Run
from kubefirm.rules.text import decimal, listed, shorten
from kubefirm.rules.waits import Wait
from kubefirm.rules.work import agents, stops

SUMMARY_LIMIT = 1000
MESSAGE_LIMIT = 600
_BASE_CONDITIONS = ("Ready", "Waiting", "Reconciling", "Stalled")


def condition(type_: str, holds: bool, reason: str, message: str = "") -> Condition:
    return Condition(
        type=type_,
        status="True" if holds else "False",
        reason=reason,
        message=shorten(message, MESSAGE_LIMIT),
    )


def _base_conditions(wait: Wait | None, reason: str = "Active", message: str = "") -> list[Condition]:
    """Ready means accepted, so an ordinary wait leaves it true. Its reason is what `kubectl get` shows."""
    if wait is None:
        return [condition("Ready", True, reason, message), condition("Waiting", False, reason)]
    abnormal = {"missing": "Reconciling", "stalled": "Stalled"}.get(wait.kind)
    return [
        condition("Ready", not abnormal, wait.reason, wait.message),
        condition("Waiting", True, wait.reason, wait.message),
        *([condition(abnormal, True, wait.reason, wait.message)] if abnormal else []),
    ]


def unaccepted(wait: Wait) -> Status:
    """The status of an object that could not be mirrored into a row."""
    return Status(conditions=_base_conditions(wait))


def stopped_and_unaccepted(stop: Wait, fault: Wait) -> Status:
    shown = [condition(name, name == "Waiting", stop.reason, stop.message) for name in ("Ready", "Waiting")]
    return Status(conditions=[*shown, condition("Stalled", True, fault.reason, fault.message)])


def with_conditions(status: Status, more: Sequence[Condition]) -> Status:
    return status.model_copy(update={"conditions": [*status.conditions, *more]}) if more else status


def _month(account: Account, *, out_of_money: Wait | None) -> tuple[dict[str, Any], Condition]:
    fields = {
        "month": f"{account.period:%Y-%m}",
        "budget_usd": None if account.ceiling is None else decimal(account.ceiling),
        "spent_usd": decimal(account.spent),
        "held_usd": decimal(account.held),
    }
    if out_of_money:
        return fields, condition("BudgetExhausted", True, out_of_money.reason, out_of_money.message)
    return fields, condition("BudgetExhausted", False, "WithinBudget")


def of_company(
    company: Company, accounts: Accounts, counts: Mapping[str, int], *, missing_secret: Wait | None
) -> CompanyStatus:
    """`missing_secret` is about a missing Secret. It shows here, but stops only the agents that need that Secret."""
    own, platform = accounts["company", company.id], accounts.get(("platform", company.id))
    month, budget = _month(own, out_of_money=exhaustion(own) or exhaustion(platform))
    month["platform_spent_usd"] = platform and decimal(platform.spent)
    month["granted_strategy"] = (granted := company.terms.granted.get("strategy")) and shorten(granted, SUMMARY_LIMIT)
    conditions = [
        *_base_conditions(company.wait or missing_secret),
        budget,
        *_of_overruns(company),
        *_of_outages(company),
    ]
    return CompanyStatus.model_validate({**month, **counts, "conditions": conditions})


def _of_overruns(company: Company) -> list[Condition]:
    found = overruns.in_force(company.overruns, company.providers)
    if not found:
        return []
    message = f"{found[0].summary} Its calls are now held at its context window, or refused if that cannot bound them."
    if earlier := [f"{overrun.provider}/{overrun.model}" for overrun in found[1:]]:
        message += f" The same goes for {listed(earlier)}."
    return [condition("CostOverrun", True, "CostOverrun", message)]


def _of_outages(company: Company) -> list[Condition]:
    if not company.outages:
        return []
    first, *others = company.outages
    when = f"{first.retry_at.astimezone(company.zone):%Y-%m-%d %H:%M:%S %Z}"
    message = f"{first.subject} is unavailable. The next call after {when} tries it again. {first.message}"
    if others:
        message += f" Also unavailable: {listed([other.subject for other in others])}."
    return [condition(outages.UNAVAILABLE, True, outages.UNAVAILABLE, message)]


def of_retirement(warning: tuple[str, str] | None) -> list[Condition]:
    return [condition("ModelRetiring", True, *warning)] if warning else []


def of_notifications(failing: Mapping[str, str]) -> list[Condition]:
    """`failing` has the last error of each target, by the name of its Secret."""
    message = " ".join(f"Notifications to the URL in Secret {name} are failing. {why}" for name, why in failing.items())
    return [condition("NotificationsFailing", True, "DeliveryFailed", message)] if failing else []


def of_agent(
    agent: Agent, company: Company, accounts: Accounts, *, last_run: Run | None, active_runs: int, held_up: bool = False
) -> AgentStatus:
    """`held_up`: some of its Issues wait for a provider."""
    out_of_funds = agents.out_of_funds(agent, company, accounts)
    month, budget = _month(accounts["agent", agent.id], out_of_money=out_of_funds)
    above = company.wait and company.wait.for_dependent()
    wait = above if company.archived_at else agent.wait or above or out_of_funds
    if wait is None and held_up and (outage := agents.outage(agent, company)):
        wait = agents.waiting_for(outage)
    return AgentStatus(
        **month,
        conditions=[*_base_conditions(wait, "Working" if active_runs else "Idle"), budget],
        active_runs=active_runs,
        state=agent.spec.state,
        revision=agent.revision,
        next_heartbeat=agent.ticks.next if agent.ticks and agent.spec.state == "active" and not agent.stop else None,
        last_run=last_run and _last_run(last_run),
    )


def of_issue(issue: Issue, accounts: Accounts, *, last_run: Run | None) -> IssueStatus:
    wait, reason, message = issue.wait, "Open", ""
    if issue.status == "completed":
        wait, reason, message = None, "Completed", "To run it again, give spec.rerun a new value."
    elif issue.status == "failed" and issue.setback:
        wait, reason, message = None, issue.setback.reason, issue.setback.message
    elif last_run and last_run.live:
        wait, reason = _wait_of(last_run), "Running"
        message = f"Agent {last_run.agent} is working on it in Job {last_run.job_name}."
    if issue.finished and (stopped := stops.wait("Issue", issue)):  # it still holds for a retry, and for subtasks
        message = f"{stopped.message}. {message}"
    reason = wait.reason if wait else reason
    account = accounts["issue", issue.id]
    complete, failed = issue.status == "completed", issue.status == "failed"
    return IssueStatus(
        conditions=[
            *_base_conditions(wait, reason, message),
            condition("Complete", complete, reason),
            condition("Failed", failed, reason, message if failed else ""),
        ],
        phase=issue.status,
        cost_usd=decimal(account.spent),
        budget_usd=None if account.ceiling is None else decimal(account.ceiling),
        summary=shorten(last_run.output_summary, SUMMARY_LIMIT) if last_run and last_run.output_summary else None,
        attempts=issue.attempts,
        last_run=last_run and _last_run(last_run),
    )


def _wait_of(run: Run) -> Wait | None:
    """What keeps a live run from working."""
    if run.refusal:
        return Wait(reason=run.refusal.reason, message=run.refusal.message)
    if run.wait is None and run.failed_call and run.failed_call.outage:
        return Wait(reason=outages.UNAVAILABLE, message=run.failed_call.message)
    return run.wait


def _last_run(run: Run) -> LastRun:
    return LastRun(
        id=str(run.id),
        job=run.job_name,
        agent=run.agent,
        issue=run.issue,
        status=run.status,
        triggered_by=run.triggered_by,
        reason=run.reason,
        message=run.error_message and shorten(run.error_message, MESSAGE_LIMIT),
        started_at=run.started_at and run.started_at.replace(microsecond=0),
        completed_at=run.completed_at and run.completed_at.replace(microsecond=0),
    )


def with_timestamps(status: Status, *, generation: int, previous: Mapping[str, Any], timestamp: str) -> dict[str, Any]:
    """The status as it is written. It equals `previous` if nothing has changed."""
    earlier = {(item["type"], item["status"]): item for item in previous.get("conditions", ())}
    written: dict[str, Any] = status.to_json() | {"observedGeneration": generation}
    for item in written["conditions"]:
        item["observedGeneration"] = generation
        item["lastTransitionTime"] = earlier.get((item["type"], item["status"]), {}).get(
            "lastTransitionTime", timestamp
        )
    if type(status) is Status:  # not mirrored: the previous status may be the only record, so it stays
        history = [item for item in previous.get("conditions", ()) if item["type"] not in _BASE_CONDITIONS]
        return {**previous, **written, "conditions": [*written["conditions"], *history]}
    return written
