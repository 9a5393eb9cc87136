"""Comments, wakes and retries, in any order with runs."""

from dataclasses import replace
from random import Random

import pytest

from kubefirm.api.status import InboxItem
from kubefirm.rules.approvals import status_inputs
from kubefirm.rules.work import inbox, lifecycle
from kubefirm.rules.work.results import Result, cancellation, failure
from tests import builders
from tests.builders import NOW

RESULTS = [Result(outcome="completed"), failure("Oops", ""), failure("Oops", "", permanent=True), cancellation("")]


def item(verb):
    return InboxItem(id="1", by="ada", verb=verb, text="Hi" if verb == "comment" else None)


@pytest.mark.parametrize("seed", range(30))
def test_no_issue_ends_with_an_unread_request_and_none_runs_again_unasked(seed):
    random, issue, spec = Random(seed), builders.issue(), builders.agent().spec
    briefed = unread = False
    for _ in range(200):
        if random.random() < 0.3:
            verb, was_finished = random.choice(["comment", "comment", "wake", "retry"]), issue.finished
            shown = was_finished and random.random() < 0.7
            issue, answer = inbox.applied(issue, item(verb), briefed=briefed, shown_finished=shown)
            unread |= verb != "wake" and answer is None
            if was_finished:
                assert issue.finished == (verb == "wake" or (verb == "comment" and shown)) == bool(answer)
        elif issue.status == "open":
            issue = lifecycle.started(issue)
        elif issue.status == "in_progress" and not briefed:
            briefed, unread = True, False
        elif issue.status == "in_progress":
            ended = lifecycle.ended(issue, builders.run(), random.choice(RESULTS), spec=spec, now=NOW)
            issue, briefed = inbox.followed_up(ended), False
            assert issue.finished == (ended.finished and not unread)
        assert not (issue.finished and unread)


def test_a_comment_during_the_run_answers_the_question_that_it_ends_with():
    running = lifecycle.started(builders.issue())
    issue, _ = inbox.applied(running, item("comment"), briefed=True, shown_finished=False)
    assert inbox.followed_up(replace(issue, status="open", question="Which?")).question is None


def test_status_shows_no_end_before_the_earlier_items_are_read():
    written = {"phase": "in_progress", "conditions": [], "inbox": [item("comment").to_json()]}
    ended = {"phase": "completed", "conditions": []}
    assert status_inputs.kept(ended, written, committed=frozenset()) == written
    assert status_inputs.kept(ended, written, committed=frozenset({"item/1"})) == ended | {"inbox": []}


def test_a_retry_of_a_failure_does_not_repeat_work_that_has_completed_since():
    done = builders.issue(status="completed")
    after, answer = inbox.applied(done, item("retry"), briefed=True, shown_finished=True, shown_failed=True)
    assert (after, "completed since" in answer.message) == (done, True)
