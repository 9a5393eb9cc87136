"""Finished work is not run again unless someone asks; unfinished work is retried within limits."""

from dataclasses import replace
from datetime import timedelta

import pytest
from pydantic import TypeAdapter

from kubefirm.api.fields import Name
from kubefirm.rules.entities import Intent
from kubefirm.rules.work import lifecycle
from kubefirm.rules.work.results import Result, cancellation, failure, final_result
from tests.builders import NOW, agent, company, issue, issue_spec, refusal, run, source

DONE, BROKE = Result(outcome="completed"), failure("Oops", "It broke.")


def after(result, subject=None, *, refused=None, **retry):
    attempt = run(refusal=refused)
    begun = lifecycle.started(subject or issue())
    return lifecycle.ended(begun, attempt, final_result(attempt, result), spec=agent(retry=retry).spec, now=NOW)


def edited(before, *, uid="first", **fields):
    spec = issue_spec(**fields)
    return lifecycle.declared(before, before.slug, spec, source(spec, uid=uid, generation=2))


def created_again(before, **fields):
    return edited(replace(before, archived_at=NOW), uid="second", **fields)


def completed():
    return after(DONE)


def failed():
    return after(BROKE, max_attempts=1)


@pytest.mark.parametrize(
    ("before", "change", "fields", "status"),
    [
        (completed, edited, {"title": "Other", "description": "More"}, "completed"),
        (completed, edited, {"assignee": "editor"}, "completed"),
        (completed, edited, {"rerun": 0}, "open"),
        (completed, created_again, {}, "completed"),
        (completed, created_again, {"assignee": "editor", "priority": 5}, "completed"),
        (completed, created_again, {"rerun": "again"}, "open"),
        (failed, edited, {"priority": 5}, "failed"),
        (failed, edited, {"title": "Other"}, "open"),
        (failed, edited, {"description": "More"}, "open"),
        (failed, edited, {"assignee": "editor"}, "open"),
        (failed, edited, {"rerun": 1}, "open"),
        (failed, created_again, {}, "failed"),
        (failed, created_again, {"title": "Other"}, "open"),
    ],
)
def test_what_reopens_a_finished_issue(before, change, fields, status):
    moved = change(before(), **fields)
    assert (moved.id, moved.status, moved.archived_at) == (before().id, status, None)
    assert (moved.finished, moved.attempts) == ((False, 0) if status == "open" else (True, 1))


def test_created_again_with_other_text_than_last_seen_it_is_new_work():
    reworded = edited(completed(), description="More")
    assert created_again(reworded, description="More").status == "completed"
    anew = created_again(reworded)
    assert anew.id != reworded.id
    assert (anew.status, anew.attempts) == ("open", 0)


@pytest.mark.parametrize("value", [1, "1", 2, None])
def test_going_back_to_an_earlier_rerun_value_runs_nothing(value):
    twice = after(DONE, edited(after(DONE, issue(rerun=1)), rerun=2))
    assert edited(twice, rerun=value).status == "completed"


@pytest.mark.parametrize(
    ("backoff", "pauses"), [("30s", [30, 60, 120]), ("25m", [1500, 3000, 3600]), ("2h", [7200] * 3), ("0s", [0] * 3)]
)
def test_backoff_doubles_until_the_attempts_are_used(backoff, pauses):
    subject = issue()
    for pause in pauses:
        subject = after(BROKE, subject, backoff=backoff, max_attempts=4)
        assert (subject.status, subject.trigger) == ("open", "retry")
        assert subject.setback.retry_at == NOW + timedelta(seconds=pause)
    subject = after(BROKE, subject, backoff=backoff, max_attempts=4)
    assert (subject.status, subject.attempts, subject.setback.reason) == ("failed", 4, "Oops")


@pytest.mark.parametrize(
    ("result", "refused", "expected"),
    [
        (failure("BadKey", "No.", permanent=True), None, ("failed", 1, "BadKey")),
        (cancellation("Paused."), None, ("open", 0, None)),
        (cancellation("Paused."), refusal("run"), ("open", 0, None)),
        (DONE, refusal("company"), ("open", 0, "BudgetExhausted")),
        (BROKE, refusal("tokens"), ("open", 0, "UsagePlanExhausted")),
        (DONE, refusal("run", crowded=True), ("open", 0, "BudgetHeld")),
        (DONE, refusal("run"), ("failed", 1, "RunBudgetExceeded")),
    ],
)
def test_a_limit_or_a_cancellation_completes_nothing_and_uses_no_attempt(result, refused, expected):
    moved = after(result, refused=refused)
    assert (moved.status, moved.attempts, moved.setback and moved.setback.reason) == expected


def test_a_new_assignee_starts_with_all_its_attempts():
    taken_away = edited(lifecycle.started(after(BROKE)), assignee="editor")
    moved = lifecycle.ended(taken_away, run(), cancellation("Reassigned."), spec=agent().spec, now=NOW)
    assert (moved.status, moved.attempts, moved.trigger) == ("open", 0, "assignment")


@pytest.mark.parametrize(
    ("reason", "revision", "status"),
    [("ImagePullFailed", 1, "failed"), ("ImagePullFailed", 2, "open"), ("Oops", 2, "failed")],
)
def test_correcting_the_agent_reopens_only_what_was_its_fault(reason, revision, status):
    before = after(failure(reason, ""), max_attempts=1)
    assert lifecycle.after_edits(before, replace(agent(), revision=revision), company()).status == status


def test_routines_of_agents_with_long_names_get_valid_and_distinct_names():
    agents = ["a" * 49, "a" * 50, "a" * 63, "a" * 62 + "b", "a" * 39 + "." + "b" * 20]
    names = [lifecycle.routine_name(name, NOW + timedelta(minutes=late)) for name in agents for late in (0, 1)]
    assert len(TypeAdapter(set[Name]).validate_python(names)) == len(names)


@pytest.mark.parametrize("notes", ["", '\n\nkubefirm: left out ".env"'])
def test_the_summary_given_to_finish_keeps_the_runners_notes(notes):
    finished = run(intent=Intent(status="completed", summary="Fixed it."))
    assert final_result(finished, Result(outcome="completed", summary=f"Done.{notes}")).summary == f"Fixed it.{notes}"
