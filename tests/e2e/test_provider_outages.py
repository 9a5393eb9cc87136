"""A provider's trouble is a wait, and a call that breaks off is booked near its real cost."""

import re
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from testkit.caller import model_request
from testkit.cluster import eventually
from testkit.manifests import CLAUDE_CODE, agent, backup_provider, chat, issue, provider, token_holder
from testkit.node import kill
from testkit.plugin import Plugin


def writer(name, **adapter):
    """It has one attempt, so an Issue fails for good if an outage uses it."""
    adapter = {"type": "openai", "model": "standin"} | adapter
    return agent(name, adapter=adapter, maxConcurrentRuns=3, retry={"maxAttempts": 1})


def waiting_for_provider(firm):
    """The statuses of the Issues that wait for it."""

    def waits(status):
        conditions = {(item["type"], item["status"], item["reason"]) for item in status.get("conditions", ())}
        return ("Waiting", "True", "ProviderUnavailable") in conditions

    return [obj["status"] for obj in firm.objects("issue") if waits(obj["status"])]


def completed(firm):
    return len(firm.rows("issues", "status = 'completed'"))


def test_a_hundred_issues_wait_through_an_outage_and_then_complete_unaided(firm):
    script = agent("script", chat(), maxConcurrentRuns=3, retry={"maxAttempts": 1})
    names = ["ada", "bob", "eve", "script"]
    # The first run, two probes, and three scripts: only its calls show which provider a script needs.
    most_failed_runs = 6
    firm.setup(*map(writer, names[:-1]), script, providers=[provider()])

    with firm.provider_outage("down"):
        firm.apply(issue("task-0", "ada"))
        firm.ended("task-0")
        firm.wait("issue/task-0", "Waiting", "ProviderUnavailable")
        assert "answering 503" in firm.wait("company/acme", "ProviderUnavailable")["message"]
        for number in range(1, 100):
            firm.cluster.request("POST", firm.path("issue"), issue(f"task-{number}", names[number % len(names)]))

        def all_waiting():
            attempts = Counter(status["attempts"] for status in waiting_for_provider(firm))
            assert attempts == {0: 100}
            return True

        eventually(all_waiting)
        assert len(firm.runs()) <= most_failed_runs
        assert firm.bill() == 0

    eventually(lambda: completed(firm) == 100, timeout=300, what="every Issue to complete")
    runs = firm.runs()
    failed = [run["reason"] for run in runs if run["status"] != "completed"]
    assert set(failed) == {"ProviderUnavailable"}
    assert len(runs) - 100 == len(failed) <= most_failed_runs
    assert {run["attempt"] for run in runs} == {1}
    assert firm.ledger() == firm.bill() > 0


def test_with_a_healthy_fallback_no_issue_waits(firm):
    fallbacks = [{"provider": "backup", "model": "standin"}]
    firm.setup(writer("ada", provider="openai", fallbacks=fallbacks), providers=[provider(), backup_provider()])

    with firm.provider_outage("down"):
        firm.apply(issue("task-0", "ada"))
        firm.wait("company/acme", "ProviderUnavailable")
        firm.apply(*(issue(f"task-{number}", "ada") for number in range(1, 10)))
        seen_waiting = []

        def all_completed():
            seen_waiting.extend(waiting_for_provider(firm))
            return completed(firm) == 10

        eventually(all_completed)

    assert seen_waiting == []
    assert [run["status"] for run in firm.runs()] == ["completed"] * 10
    assert {event["provider"] for event in firm.cost_events()} == {"backup"}
    assert firm.cluster.bill(firm.key)["refused"] > 0
    assert firm.ledger() == firm.cluster.bill(firm.backup_key)["totalUSD"] == firm.bill() > 0


def test_claude_code_waits_for_credit_and_completes_after_a_wake(firm):
    adapter = {"type": "claude_code", "model": "claude-sonnet-5-6"}
    firm.setup(agent("coder", adapter=adapter, pod={"image": CLAUDE_CODE}, retry={"maxAttempts": 1}))

    with firm.provider_outage("no_credit"):
        firm.apply(issue("update", "coder", description="[standin say=Updated]"))
        firm.ended("update")
        firm.wait("issue/update", "Waiting", "ProviderUnavailable")
        assert "credit balance is too low" in firm.wait("company/acme", "ProviderUnavailable")["message"]
        eventually(lambda: firm.status("issue/update")["attempts"] == 0)
    Plugin(firm)("wake", "issue/update")

    firm.wait("issue/update", "Complete")
    runs = firm.runs()
    assert (runs[0]["status"], runs[0]["reason"]) == ("failed", "ProviderUnavailable")
    assert (runs[-1]["output_summary"], runs[-1]["attempt"]) == ("Updated", 1)
    assert firm.ledger() == firm.bill() > 0


def test_a_rate_limit_of_an_hour_is_waited_out_with_one_run(firm):
    firm.setup(writer("ada"))

    with firm.provider_outage("rate_limit", retry_after=3600):
        firm.apply(issue("first", "ada"))
        firm.ended("first")
        firm.wait("issue/first", "Waiting", "ProviderUnavailable")
        message = firm.wait("company/acme", "ProviderUnavailable")["message"]
        firm.apply(issue("second", "ada"))
        firm.wait("issue/second", "Waiting", "ProviderUnavailable")

    (run,) = firm.runs()
    assert run["reason"] == "ProviderUnavailable"
    eventually(lambda: firm.status("issue/first")["attempts"] == 0)
    times = re.findall(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d", message)
    assert times, message
    next_try = datetime.fromisoformat(max(times)).replace(tzinfo=UTC)
    assert abs(next_try - run["completed_at"] - timedelta(hours=1)) < timedelta(minutes=2), message


def test_a_script_that_ignores_a_402_is_stopped(firm):
    stubborn = agent("stubborn", f"while true; do {chat('output=1000')}; sleep 0.2; done")
    firm.setup(stubborn, issue("loop", "stubborn"), monthlyBudgetUSD=0.03)
    firm.running("loop")

    # Left alone, it would run for its timeout of 30 minutes.
    eventually(lambda: firm.runs()[0]["completed_at"], timeout=45, what="the run to be stopped")

    firm.wait("issue/loop", "Waiting", "BudgetExhausted")
    assert [(run["status"], run["reason"]) for run in firm.runs()] == [("failed", "BudgetExhausted")]
    eventually(lambda: firm.status("issue/loop")["attempts"] == 0)
    eventually(lambda: all(pod["status"]["phase"] != "Running" for pod in firm.objects("pod")), what="the pod to end")
    assert firm.ledger() == firm.bill() > 0


@pytest.mark.disruptive
def test_the_streams_of_a_killed_gateway_are_booked_by_the_time_that_they_lasted(cluster, firm):
    firm.setup(token_holder("caller", maxRunCostUSD=25), issue("call", "caller"), monthlyBudgetUSD=25)
    caller = firm.caller("call")
    request = model_request("output=60000 chunks=6000 speed=100", model="claude-sonnet-5-6", max_tokens=128_000)
    request["messages"][0]["content"] += "word " * 40_000

    with ExitStack() as streams:
        for _ in range(5):
            stream = streams.enter_context(caller.open("/anthropic/v1/messages", request | {"stream": True}))
            assert stream.readline() == b"event: message_start\n"
        eventually(lambda: min(call["output_tokens"] for call in cluster.bill(firm.key)["calls"]) >= 200)
        holds = firm.rows("holds", order="deadline")
        assert [hold["output_tokens"] for hold in holds] == [128_000] * 5
        gateways = cluster.pods_of("gateway")
        for pod in gateways:
            kill(cluster, pod)

    try:
        eventually(lambda: not firm.rows("holds", order="deadline"), timeout=60, what="the holds to end")
    finally:
        cluster.scale("gateway", len(gateways))  # the next test needs them back

    held, events = sum(hold["amount_usd"] for hold in holds), firm.cost_events()
    print("held", held, "spent", firm.ledger(), "billed", firm.bill())
    assert [event["estimated"] for event in events] == [True] * 5
    assert max(event["output_tokens"] for event in events) < 128_000 / 4
    assert firm.bill() <= firm.ledger() < held / 2
