"""When a provider is tried again, who waits for it, and what its failure costs an Issue."""

from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubefirm.rules.billing import outages
from kubefirm.rules.billing.outages import Fault
from kubefirm.rules.billing.routing import Target
from kubefirm.rules.entities import FailedCall
from kubefirm.rules.waits import Wait
from kubefirm.rules.work import agents, lifecycle
from kubefirm.rules.work.results import MAX_PAID_OUTAGES, Interruption, Result, failure, final_result
from tests.builders import NOW, agent, company, issue, refusal, route, run

ROUTES = [route(name, baseURL=f"http://{name}.example/v1") for name in ("main", "spare")]
MAIN, SPARE = (Target(each, "small", position) for position, each in enumerate(ROUTES))
WRITER = ("writer", 1)
DOWN = FailedCall(message="It answered 503.", outage=True, provider="main", provider_settings="")


def failed(*targets, answered=None, before=(), at=0, by=WRITER, **fault):
    faults = [Fault(target, "503", **fault) for target in targets]
    return outages.after_call(before, faults, answered, agent=by, now=NOW + timedelta(seconds=at))


def pause(outage, at=0):
    return (outage.retry_at - NOW).total_seconds() - at


def test_the_pause_doubles_with_each_try_that_was_due_up_to_five_minutes():
    found, at, pauses = [], 0, []
    for _ in range(7):
        found = failed(MAIN, before=failed(MAIN, before=found, at=at), at=at + 1)  # the client's own retry
        pauses.append(pause(found[0], at))
        at += pauses[-1]
    assert pauses == [15, 30, 60, 120, 240, 300, 300]
    assert found[0].since == NOW


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("3600", 3600),
        ("90.5", 90.5),
        ("1", 15),
        ("Mon, 15 Jun 2026 13:00:00 GMT", 3600),
        ("soon", 15),
        ("9" * 9, 86_400),
    ],
)
def test_retry_after_is_obeyed_up_to_a_day(header, seconds):
    assert pause(failed(MAIN, retry_after=header)[0]) == seconds


@given(st.lists(st.tuples(st.sampled_from([MAIN, SPARE]), st.booleans(), st.booleans(), st.integers(0, 400))))
def test_a_provider_is_out_exactly_if_its_latest_call_failed(calls):
    found, at, latest = [], 0, {}
    for target, succeeds, of_all_models, gap in calls:
        at += gap
        latest[target.route.name] = succeeds
        if succeeds:
            found = failed(answered=target, before=found, at=at)
        else:
            found = failed(target, before=found, at=at, of_all_models=of_all_models)
            assert 0 < pause(outages.covering(found, target), at) <= 300
    assert {each.provider for each in found} == {name for name, succeeded in latest.items() if not succeeded}


@pytest.mark.parametrize(
    ("at", "first", "order"), [(1, 0, [SPARE, MAIN]), (15, 0, [MAIN, SPARE]), (15, 1, [SPARE, MAIN])]
)
def test_a_provider_that_is_out_is_tried_last_until_it_is_due(at, first, order):
    assert outages.in_order([MAIN, SPARE], failed(MAIN), first=first, now=NOW + timedelta(seconds=at)) == order


MODEL = {"type": "openai", "provider": "main", "model": "small"}
WITH_SPARE = MODEL | {"fallbacks": [{"provider": "spare"}]}
SCRIPT = {"type": "shell", "command": "true"}
OTHER = ("other", 1)


@pytest.mark.parametrize(
    ("adapter", "found", "awaited"),
    [
        (MODEL, failed(MAIN, by=OTHER), "main"),
        (MODEL, failed(MAIN._replace(model="large"), by=OTHER), None),
        (MODEL, failed(MAIN._replace(model="large"), by=OTHER, of_all_models=True), "main"),
        (WITH_SPARE, failed(MAIN, by=OTHER), None),
        (WITH_SPARE, failed(MAIN, answered=SPARE), None),
        (WITH_SPARE, failed(SPARE, before=failed(MAIN, retry_after="3600")), "spare"),
        (WITH_SPARE, failed(MAIN), "main"),  # its fallback refused the request
        (WITH_SPARE, failed(MAIN, by=("writer", 0)), None),  # it has been edited since
        (SCRIPT, failed(MAIN, by=OTHER), None),
        (SCRIPT, failed(MAIN), "main"),
    ],
)
def test_an_agent_waits_only_if_it_has_nothing_to_call(adapter, found, awaited):
    outage = agents.outage(agent(adapter=adapter), replace(company(routes=ROUTES), outages=found))
    assert (outage and outage.provider) == awaited


@pytest.mark.parametrize(
    ("state", "reported", "reason", "uses_attempt"),
    [
        ({"failed_call": DOWN}, failure("CommandFailed", ""), "ProviderUnavailable", False),
        ({"failed_call": DOWN}, failure("ProviderRefused", "401", permanent=True), "ProviderUnavailable", False),
        ({"failed_call": DOWN}, failure("Timeout", ""), "ProviderUnavailable", False),
        (
            {"failed_call": DOWN.model_copy(update={"outage": False})},
            failure("CommandFailed", ""),
            "CommandFailed",
            True,
        ),
        ({"failed_call": DOWN, "refusal": refusal()}, failure("CommandFailed", ""), "BudgetExhausted", False),
        ({"wait": Wait(reason="BudgetHeld", message="")}, failure("Timeout", ""), "BudgetHeld", False),
        ({}, failure("DatabaseUnavailable", ""), "DatabaseUnavailable", False),
        ({}, failure("ProviderUnavailable", "on the agent's word"), "ProviderUnavailable", True),
    ],
)
def test_a_failure_during_an_outage_uses_no_attempt(state, reported, reason, uses_attempt):
    result = final_result(run(**state), reported)
    assert (result.reason, not isinstance(result, Interruption)) == (reason, uses_attempt)


def test_a_script_that_copes_with_an_outage_completes():
    assert final_result(run(failed_call=DOWN), Result(outcome="completed")).outcome == "completed"


def test_work_that_keeps_breaking_a_provider_is_not_paid_for_without_end():
    result = final_result(run(failed_call=DOWN), failure("CommandFailed", ""), paid_outages=MAX_PAID_OUTAGES)
    assert (result.reason, isinstance(result, Interruption)) == ("ProviderUnavailable", False)


@pytest.mark.parametrize(
    ("reason", "called", "agent_edit", "edited_provider", "status"),
    [
        ("CommandFailed", True, {}, "main", "open"),
        ("CommandFailed", True, {}, "spare", "failed"),
        ("CommandFailed", False, {}, "main", "failed"),
        ("ProviderRefused", True, {"adapter": SCRIPT | {"provider": "spare"}}, None, "open"),
        ("ProviderRefused", True, {"state": "paused"}, None, "failed"),
        ("Timeout", False, {"timeout": "1h"}, None, "open"),
        ("Timeout", False, {"timeout": "5m"}, None, "failed"),
        ("RunBudgetExceeded", False, {"max_run_cost_usd": 20}, None, "open"),
        ("RunBudgetExceeded", False, {"max_run_cost_usd": 1, "monthly_budget_usd": 5}, None, "failed"),
        ("Timeout", False, {"role": "Editor"}, "main", "failed"),
    ],
)
def test_an_edit_reopens_only_the_issues_that_it_may_fix(reason, called, agent_edit, edited_provider, status):
    settings = company(routes=ROUTES).provider_settings("main")
    call = FailedCall(message="404", outage=False, provider="main", provider_settings=settings) if called else None
    result = failure(reason, "", permanent=True)
    before = lifecycle.ended(lifecycle.started(issue()), run(failed_call=call), result, spec=agent().spec, now=NOW)
    routes = [route(each.name) if each.name == edited_provider else each for each in ROUTES]
    edited = replace(agent(**agent_edit), revision=2 if agent_edit else 1)

    assert lifecycle.after_edits(before, edited, company(routes=routes)).status == status


@pytest.mark.parametrize("wide_first", [False, True])
def test_an_outage_that_changes_its_kind_keeps_one_pause(wide_first):
    before = failed(MAIN, of_all_models=wide_first, by=OTHER)
    (outage,) = failed(MAIN, before=before, at=15, of_all_models=not wide_first, retry_after="3600")
    assert (pause(outage, 15), outage.since, set(outage.waiting_agents)) == (3600, NOW, {"writer", "other"})


def test_while_one_call_tries_an_outage_the_others_stay_with_their_fallback():
    found = failed(MAIN)
    assert outages.in_order([MAIN, SPARE], found, being_tried=found, now=NOW + timedelta(hours=1)) == [SPARE, MAIN]
