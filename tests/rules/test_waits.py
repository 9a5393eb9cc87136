"""Whatever waits says why."""

from dataclasses import replace
from datetime import timedelta

import pytest

from kubefirm.rules.entities import Setback
from kubefirm.rules.waits import Wait, stalled
from kubefirm.rules.work import agents, companies, issues
from kubefirm.rules.work.schedule import Ticks
from tests.builders import NOW, account, accounts, agent, company, issue, refusal, route, run

KEYED = route(apiKeySecretRef={"name": "llm", "key": "apiKey"})
CHAT = {"type": "openai", "model": "small"}
TICKING = replace(
    agent(schedule="@daily"), ticks=Ticks(schedule="@daily", timezone="UTC", next=NOW + timedelta(hours=12))
)
PAUSED = Wait(reason="Paused", message="Agent writer is paused.", stops_runs=True)


def of_issue(subject=None, *others, worker=None, firm=None, limits=()):
    subject = subject or issue()
    known = [subject, *others]
    unfinished = [each for each in known if not (each.finished or each.archived_at)]
    relatives = issues.Relatives(known, [issues.Link(each.slug, each.parent, each.blocked_by) for each in unfinished])
    staff = {"writer": worker or agent()}
    return issues.wait(subject, issues.Situation(firm or company(), staff, relatives, accounts(*limits), NOW))


def of_agent(*, firm=None, chart=None, keys=frozenset({"apiKey"}), **spec):
    directory = {("acme", "llm"): keys, ("acme", "absent"): None}
    firm = firm or company(routes=[KEYED], usage_plans=[{"name": "junior", "models": ["tiny*"]}])
    return agents.wait(agent(**spec), firm, chart=chart or {}, directory=directory, fault=None, now=NOW)


def of_company(firm, *limits):
    return companies.wait(firm, accounts(*limits), fault=None, now=NOW)


def set_back(**fields):
    return replace(issue(), setback=Setback(reason="Oops", message="It broke.", agent_revision=1, **fields))


def chain(depth):
    return [issue(f"i{n}", parent=f"i{n + 1}" if n + 1 < depth else None) for n in range(depth)]


def blocked_by_other(status, **changes):
    return of_issue(issue(blocked_by=["other"]), replace(issue("other", status=status), **changes))


PARKED = set_back(refusal=refusal())
CHILD = issue(parent="epic")
# What is asked; then the wait's reason and kind, and a word that its message must have.
SCENARIOS = {
    "ready": (of_issue, "Queued waiting writer"),
    "unassigned": (lambda: of_issue(issue(assignee=None)), "Unassigned waiting spec.assignee"),
    "no such agent": (lambda: of_issue(issue(assignee="ghost")), "AgentNotFound missing ghost"),
    "no such parent": (lambda: of_issue(CHILD), "ParentNotFound missing epic"),
    "no such blocker": (lambda: of_issue(issue(blocked_by=["other"])), "BlockerNotFound missing other"),
    "open blocker": (lambda: blocked_by_other("open"), "Blocked blocked other"),
    "failed blocker": (lambda: blocked_by_other("failed"), "BlockerFailed blocked other"),
    "completed blocker, deleted": (lambda: blocked_by_other("completed", archived_at=NOW), "Queued waiting writer"),
    "open blocker, deleted": (lambda: blocked_by_other("open", archived_at=NOW), "BlockerNotFound missing other"),
    "open subtask": (lambda: of_issue(issue("epic"), CHILD), "AwaitingSubtasks blocked task"),
    "failed subtask": (lambda: of_issue(issue("epic"), issue(parent="epic", status="failed")), "Queued waiting room"),
    "blocker cycle": (lambda: blocked_by_other("open", blocked_by=["task"]), "Cycle stalled other"),
    "parent cycle": (lambda: of_issue(CHILD, issue("epic", parent="task")), "Cycle stalled spec.parent"),
    "blocked by its parent": (
        lambda: of_issue(replace(CHILD, blocked_by=["epic"]), issue("epic")),
        "Cycle stalled epic",
    ),
    "deep enough": (lambda: of_issue(*chain(issues.MAX_DEPTH)), "Queued waiting room"),
    "too deep": (lambda: of_issue(*chain(issues.MAX_DEPTH + 1)), "TooDeep stalled deep"),
    "suspended ancestor": (lambda: of_issue(CHILD, issue("epic", suspend=True)), "Suspended waiting epic"),
    "paused agent": (lambda: of_issue(worker=replace(agent(), wait=PAUSED)), "Paused waiting writer"),
    "a stall above is not its own": (
        lambda: of_issue(firm=replace(company(), wait=stalled("UnknownTimeZone", "Mars"))),
        "UnknownTimeZone missing Mars",
    ),
    "before the tick": (lambda: of_issue(worker=TICKING), "AwaitingSchedule waiting 2026-06-16"),
    "after the tick": (lambda: of_issue(replace(issue(), admitted=True), worker=TICKING), "Queued waiting room"),
    "agent's budget": (lambda: of_issue(limits=[account("agent", 1, 1)]), "BudgetExhausted blocked writer"),
    "ancestor's budget": (
        lambda: of_issue(CHILD, issue("epic"), limits=[account("issue", 1, 1, name="epic")]),
        "BudgetExhausted blocked epic",
    ),
    "on the platform's provider": (
        lambda: of_issue(firm=company(routes=[route(platform=True)], ceiling=1), limits=[account("platform", 1, 1)]),
        "PlatformCeilingReached blocked ceiling",
    ),
    "on its own provider": (
        lambda: of_issue(firm=company(routes=[route()], ceiling=1), limits=[account("platform", 1, 1)]),
        "Queued waiting room",
    ),
    "backing off": (lambda: of_issue(set_back(retry_at=NOW + timedelta(seconds=1))), "RetryBackoff waiting broke"),
    "backoff over": (lambda: of_issue(set_back(retry_at=NOW)), "Queued waiting room"),
    "parked": (lambda: of_issue(PARKED), "Oops blocked broke"),
    "limit raised": (lambda: of_issue(PARKED, limits=[account("company", 101)]), "Queued waiting room"),
    "agent: paused": (lambda: of_agent(state="paused"), "Paused waiting writer"),
    "agent: no such manager": (lambda: of_agent(reports_to="ceo"), "ManagerNotFound missing ceo"),
    "agent: cycle": (lambda: of_agent(reports_to="ceo", chart={"writer": "ceo", "ceo": "writer"}), "Cycle stalled ceo"),
    "agent: no provider": (lambda: of_agent(adapter=CHAT, firm=company()), "ProviderNotFound missing openai"),
    "agent: no price": (lambda: of_agent(adapter=CHAT | {"model": "odd"}), "ModelNotPriced stalled odd"),
    "agent: no such plan": (lambda: of_agent(usage_plan="gold"), "UsagePlanNotFound missing gold"),
    "agent: off its plan": (lambda: of_agent(adapter=CHAT, usage_plan="junior"), "ModelNotAllowed stalled small"),
    "agent: no Secret": (lambda: of_agent(adapter=CHAT, keys=None), "SecretNotFound missing llm"),
    "agent: no such key": (lambda: of_agent(adapter=CHAT, keys=frozenset()), "SecretNotFound missing apiKey"),
    "company: suspended": (lambda: of_company(company(suspend=True)), "Suspended waiting acme"),
    "company: spent": (lambda: of_company(company(), account("company", 1, 1)), "BudgetExhausted blocked acme"),
    "company: unknown zone": (
        lambda: of_company(replace(company(timezone="Mars/Olympus"), timezone="UTC")),
        "UnknownTimeZone stalled spec.timezone",
    ),
    "company: takes a platform provider's name": (
        lambda: of_company(company(routes=[route(platform=True)], providers=[{"name": "local", "api": "openai"}])),
        "ProviderNameTaken stalled local",
    ),
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_wait_names_its_cause(scenario):
    ask, expected = SCENARIOS[scenario]
    reason, kind, word = expected.split()
    wait = ask()
    assert (wait.reason, wait.kind) == (reason, kind)
    assert word in wait.message


def test_an_agent_with_all_that_it_needs_does_not_wait():
    assert of_agent(adapter=CHAT, pod={"envFrom": [{"secretRef": {"name": "absent", "optional": True}}]}) is None


@pytest.mark.parametrize(
    "spec",
    [
        {"pod": {"env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "llm", "key": "other"}}}]}},
        {"pod": {"envFrom": [{"secretRef": {"name": "llm", "optional": True}}]}},
        {"pod": {"volumes": [{"name": "keys", "secret": {"secretName": "llm"}}]}},
        {"workspace": {"git": {"url": "https://git.example/a", "secretRef": {"name": "llm"}}}},
        {"adapter": {"type": "http", "headers": [{"name": "Key", "secretKeyRef": {"name": "llm", "key": "apiKey"}}]}},
    ],
    ids=["env", "envFrom", "volume", "git", "header"],
)
def test_no_pod_may_have_a_providers_secret(spec):
    wait = of_agent(**spec)
    assert (wait.reason, wait.kind) == ("ProviderKeyInPod", "stalled")


@pytest.mark.parametrize(
    ("status", "subject", "worker", "stops"),
    [
        pytest.param("running", issue(), agent(), False, id="all is well"),
        pytest.param("pending", issue(), agent(), False, id="about to start"),
        pytest.param("running", issue(suspend=True), agent(), True, id="suspended"),
        pytest.param("running", replace(issue(), archived_at=NOW), agent(), True, id="deleted"),
        pytest.param("running", issue(), replace(agent(), wait=PAUSED), True, id="paused"),
        pytest.param("running", issue(), agent("editor"), True, id="reassigned"),
        pytest.param("running", issue(blocked_by=["other"]), agent(), False, id="blocked once under way"),
        pytest.param("pending", issue(blocked_by=["other"]), agent(), True, id="blocked before it starts"),
        pytest.param("running", issue(), replace(agent(), revision=2), False, id="agent edited once under way"),
        pytest.param("pending", issue(), replace(agent(), revision=2), True, id="agent edited before it starts"),
    ],
)
def test_what_stops_a_live_run(status, subject, worker, stops):
    assert (
        bool(issues.reason_to_stop(run(status=status), subject, worker, of_issue(subject, worker=worker), now=NOW))
        == stops
    )
