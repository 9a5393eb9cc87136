"""Each invariant of `make chaos` passes a correct record, and fails on a corrupted one."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from testkit.invariants import CHECKS, violations
from testkit.records import PROVIDER_FAULTS, CompanyRecord, Fault, Spend


def at(seconds):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


KILL = Fault("gateway", at(101), at(102))


@pytest.fixture
def record():
    """A killed gateway cost one Issue a run, whose $2 call is booked at $3. The next run's call cost $1."""
    run = {"issue_id": "i", "lineage": ["i"], "job_name": "job", "error_message": "", "reason": "CommandFailed"}
    event = {"company_id": "c", "agent_id": "a", "input_tokens": 1, "output_tokens": 1}
    spent = {("company", "c"): 4, ("agent", "a"): 4, ("issue", "i"): 4, ("run", "r1"): 3, ("run", "r2"): 1}
    issue = {"id": "i", "slug": "page", "assignee": "plain", "status": "completed", "finished_at": at(120)}
    return CompanyRecord(
        "acme",
        max_completed_runs={"page": 1},
        decided=[("digest", "approved", "ada")],
        commented=["Hello"],
        objects=[{"metadata": {"name": "page"}, "status": {"phase": "completed", "inbox": []}}],
        jobs=[{"metadata": {"name": "job"}, "spec": {"ttlSecondsAfterFinished": 600}}],
        calls=[{"amountUSD": usd, "input_tokens": 1, "output_tokens": 1} for usd in ("2", "1")],
        budget=Decimal(4),
        issues=[issue | dict.fromkeys(("parent", "archived_at", "wait", "setback"))],
        runs=[
            run | {"id": "r1", "attempt": 1, "status": "failed", "created_at": at(100), "completed_at": at(103)},
            run | {"id": "r2", "attempt": 2, "status": "completed", "created_at": at(110), "completed_at": at(120)},
        ],
        events=[
            event | {"run_id": "r1", "amount_usd": Decimal(3), "estimated": True},
            event | {"run_id": "r2", "amount_usd": Decimal(1), "estimated": False},
        ],
        balances=[{"scope": scope, "subject_id": of, "spent": usd, "held": 0} for (scope, of), usd in spent.items()],
        approvals=[{"request": "digest", "status": "approved", "decided_by": "ada"}],
        comments=[{"author_type": "human", "body": "Hello", "issue_id": "i", "created_at": at(90)}],
    )


CORRUPTIONS = [
    ("no_issue_lost", lambda r: r.max_completed_runs.update(other=1)),
    ("no_issue_lost", lambda r: r.objects.clear()),
    ("no_issue_lost", lambda r: r.issues[0].update(archived_at=at(130))),
    ("no_issue_lost", lambda r: r.issues[0].update(assignee="boss")),
    ("none_completed_twice", lambda r: r.runs[0].update(status="completed")),
    ("none_completed_twice", lambda r: r.issues[0].update(finished_at=at(105))),
    ("no_budget_passed", lambda r: setattr(r, "budget", Decimal("3.99"))),
    ("no_budget_passed", lambda r: setattr(r, "before_raise", Spend(Decimal(2), Decimal(1), Decimal(1)))),
    ("no_call_missing", lambda r: r.calls.append(r.calls[1])),
    ("no_call_missing", lambda r: r.calls.pop()),
    ("no_call_missing", lambda r: (r.calls[0].update(amountUSD="3.01"), setattr(r, "budget", Decimal(9)))),
    ("balances_equal_events", lambda r: r.balances[2].update(spent=3)),
    ("balances_equal_events", lambda r: r.balances.pop()),
    ("no_hold_left", lambda r: r.holds.append({"id": "h"})),
    ("no_hold_left", lambda r: r.balances[0].update(held=1)),
    ("no_decision_lost", lambda r: r.approvals[0].update(status="pending")),
    ("no_comment_lost", lambda r: r.comments.clear()),
    ("no_comment_lost", lambda r: r.comments.append(r.comments[0])),
    ("nothing_stuck", lambda r: r.issues[0].update(status="open")),
    ("nothing_stuck", lambda r: r.objects[0]["status"].update(phase="in_progress")),
    ("nothing_stuck", lambda r: r.runs[1].update(status="running", completed_at=None)),
    ("no_job_without_ttl", lambda r: r.jobs[0]["spec"].clear()),
    ("no_failure_unexplained", lambda r: r.runs[0].update(reason="Cancelled")),
    ("no_failure_unexplained", lambda r: (r.runs[0].update(reason="ProviderUnavailable"), r.runs[1].update(attempt=1))),
    ("no_failure_unexplained", lambda r: r.runs[0].update(created_at=at(1), completed_at=at(2))),
    ("no_failure_unexplained", lambda r: r.runs[0].update(created_at=at(115), completed_at=at(116))),
    ("no_attempt_used_by_outage", lambda r: r.runs[0].update(reason="GatewayUnreachable")),
]


def test_a_correct_record_passes_and_every_invariant_has_a_corruption(record):
    assert violations([record], [KILL]) == {}
    assert {check.__name__ for check in CHECKS} < {invariant for invariant, _ in CORRUPTIONS}


@pytest.mark.parametrize(("invariant", "corrupt"), CORRUPTIONS)
def test_a_corrupted_record_breaks_that_invariant_alone(record, invariant, corrupt):
    corrupt(record)
    assert list(violations([record], [KILL])) == [invariant]


def test_losing_a_controller_excuses_no_failed_run(record):
    assert list(violations([record], [Fault("controller", KILL.began, KILL.ended)])) == ["no_failure_unexplained"]


def test_a_comment_during_a_run_allows_one_more_completed_run(record):
    record.runs[0].update(status="completed")
    record.comments[0].update(created_at=at(101))
    assert violations([record], []) == {}
    record.runs.append(record.runs[1])
    assert list(violations([record], [])) == ["none_completed_twice"]


@pytest.mark.parametrize("kind", [*PROVIDER_FAULTS, "read-only"])
def test_a_run_that_an_outage_fails_must_use_no_attempt_whatever_its_reason(record, kind):
    outage = Fault(kind, KILL.began, KILL.ended)
    assert list(violations([record], [outage])) == ["no_attempt_used_by_outage"]
    assert violations([record], [KILL, outage]) == {}  # the killed gateway may have failed it
    record.runs[1].update(attempt=1)
    assert violations([record], [outage]) == {}


def test_an_outage_of_another_companys_provider_excuses_no_failed_run(record):
    outage = Fault("down", KILL.began, KILL.ended, namespace="other")
    assert list(violations([record], [outage])) == ["no_failure_unexplained"]


@pytest.mark.parametrize(("first_call", "broken"), [("2.48", []), ("2.47", ["ledger_close_to_bill"])])
def test_the_ledger_may_be_at_most_fifteen_percent_above_the_bill(record, first_call, broken):
    record.calls[0].update(amountUSD=first_call)
    assert list(violations([record], [KILL], check_ratio=True)) == broken
