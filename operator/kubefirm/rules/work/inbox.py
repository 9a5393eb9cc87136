"""What a person's comment, wake or retry does to an Issue. None is accepted and then ignored."""

from dataclasses import replace
from typing import NamedTuple

from kubefirm.api.status import InboxItem
from kubefirm.rules.entities import FollowUp, Issue
from kubefirm.rules.work.lifecycle import reopened


class Answer(NamedTuple):
    """Why an item starts nothing."""

    message: str
    refused: bool = False  # otherwise there was nothing left to do


def applied(
    issue: Issue, item: InboxItem, *, briefed: bool, shown_finished: bool, shown_failed: bool = False
) -> tuple[Issue, Answer | None]:
    """`briefed`: its live run has its brief. `shown_finished`: status said that it had ended when the item came."""
    if item.verb not in ("comment", "wake", "retry"):
        return issue, None
    if issue.status == "in_progress":
        return _during_run(issue, item, briefed=briefed, shown_finished=shown_finished)
    if item.verb == "retry" and shown_failed and issue.status == "completed":
        return issue, Answer("It has completed since it failed, so it is not run again.")
    if item.verb == "retry":
        return _woken(reopened(issue), item.by), None
    if not issue.finished:
        return (_woken if item.verb == "wake" else _answered)(issue, item.by), None
    if item.verb == "comment" and not shown_finished:
        return _woken(reopened(issue), item.by), None
    unread = ", so no agent will read this comment" if item.verb == "comment" else ""
    message = f"It has {issue.status}{unread}. To run it again: kubectl firm retry {issue.slug}"
    return issue, Answer(message, refused=item.verb == "wake" and shown_finished)


def _during_run(issue: Issue, item: InboxItem, *, briefed: bool, shown_finished: bool) -> tuple[Issue, Answer | None]:
    retry = item.verb == "retry"
    # A retry of an Issue that showed as finished asks for the run that someone else's retry has started.
    if item.verb == "wake" or (retry and shown_finished):
        return issue, Answer("It is already running.")
    if not briefed:
        return replace(issue, attempts=1, rounds=0) if retry else issue, None
    earlier = issue.follow_up
    kept = earlier if earlier and earlier.retry and not retry else FollowUp(by=item.by, retry=retry)
    return replace(issue, follow_up=kept), None


def followed_up(issue: Issue) -> Issue:
    """Once its run has ended, an Issue gets the run that it is owed."""
    owed = issue.follow_up
    if owed is None or issue.status == "in_progress":
        return issue
    issue = replace(issue, follow_up=None)
    return _woken(reopened(issue), owed.by) if owed.retry or issue.finished else _answered(issue, owed.by)


def _answered(issue: Issue, by: str) -> Issue:
    return replace(issue, question=None, requested_by=by) if issue.question else issue


def _woken(issue: Issue, by: str) -> Issue:
    setback = None if issue.setback and issue.setback.retry_at else issue.setback
    return replace(issue, admitted=True, question=None, setback=setback, trigger="user", requested_by=by)
