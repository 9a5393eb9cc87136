"""The verbs that write to an inbox, against a client that keeps its objects in memory."""

from copy import deepcopy

import pytest

from kubefirm.cli.parsers import parse
from kubefirm.client import Client, StatusError, UserError, inbox

EVENT = "3fa85f64-5717-4562-b3fc-2c963f66afa6"


class Cluster(Client):
    """Its controller takes each item at once, and gives `answer` if there is one."""

    user = "ada"

    def __init__(self):
        super().__init__("acme", None)
        self.objects, self.sent, self.answer = {}, [], None

    def add(self, name, phase=None, reason="Oops", assignee="writer", waiting=False):
        conditions = [{"type": "Waiting" if waiting else "Failed", "status": "True", "reason": reason}]
        status = {"phase": phase, "conditions": conditions, "inbox": []}
        metadata = {"name": name, "resourceVersion": "1"}
        self.objects[name] = {"metadata": metadata, "spec": {"assignee": assignee}, "status": status}

    def get(self, kind, name):
        return deepcopy(self.objects[name])

    def list_objects(self, path):
        return self.objects.values()

    def request(self, method, path, body):
        if (name := path.split("/")[-2]) == "broken":
            raise StatusError(422, "its inbox is full")
        self.sent.append((name, body[-1]["value"]))
        return self.get("", name)

    def read(self, route, **_):
        answers = [{"after": self.answer | {"item": item["id"]}} for _, item in self.sent if self.answer]
        calls = [{"platform": True, "amountUSD": "10", "correctedUSD": None}]
        return {"name": "acme", "next": None, "items": answers if route == "activity" else calls}

    def __call__(self, *words):
        module, options = parse(list(words))
        return module.run(options, self)


@pytest.fixture
def firm():
    return Cluster()


def test_retry_all_goes_on_past_a_bad_object(firm):
    failed = [f"task-{n}" for n in range(300)]
    for name in ("broken", *failed):
        firm.add(name, "failed")
    firm.add("done", "completed")
    with pytest.raises(UserError, match="1 of 301 failed Issues"):
        firm("retry", "--all")
    assert sorted(name for name, _ in firm.sent) == sorted(failed)


def test_retry_all_reopens_blockers_before_the_issues_that_they_block(firm):
    blockers = {"third": ["second"], "ring": ["ring"], "second": ["first", "done"], "first": []}
    for name, blocked_by in blockers.items():
        firm.add(name, "failed")
        firm.objects[name]["spec"]["blockedBy"] = blocked_by
    firm("retry", "--all")
    assert [name for name, _ in firm.sent] == ["first", "second", "third", "ring"]


def test_retry_all_can_be_narrowed(firm):
    firm.add("wanted", "failed", "Timeout")
    firm.add("other-reason", "failed")
    firm.add("other-agent", "failed", "Timeout", "editor")
    firm("retry", "--all", "--agent", "writer", "--reason", "timeout")
    assert [name for name, _ in firm.sent] == ["wanted"]


@pytest.mark.parametrize("words", [["retry"], ["retry", "a", "--all"], ["retry", "a", "--agent", "b"], ["stop", "a"]])
def test_an_unclear_command_sends_nothing(firm, words):
    with pytest.raises(UserError):
        firm(*words)
    assert firm.sent == []


def test_a_comment_on_a_finished_issue_says_that_nobody_reads_it(firm, capsys):
    firm.add("done", "completed")
    firm("comment", "done", "Thanks")
    assert "no agent will read this. To run it again: kubectl firm retry done" in capsys.readouterr().err


def test_a_wake_says_what_the_work_still_waits_for_or_why_it_was_refused(firm, capsys):
    firm.add("writer", reason="BudgetExhausted", waiting=True)
    firm("wake", "writer")
    assert capsys.readouterr() == ("agent/writer woken\n", "agent/writer waits. BudgetExhausted\n")
    firm.answer = {"message": "Its ticks are skipped.", "refused": True}
    with pytest.raises(UserError, match="ticks are skipped"):
        firm("wake", "writer")


def test_a_stop_that_no_controller_takes_is_a_failure(firm, monkeypatch):
    firm.add("writer")
    assert firm("stop", "agent/writer", "-m", "It loops") == 0
    assert firm.sent[0][1].items() >= {"verb": "stop", "by": "ada", "text": "It loops"}.items()
    monkeypatch.setattr(inbox, "CONTROLLER_TIMEOUT_SECONDS", 0)
    assert firm("stop", "agent/writer") == 1


def test_a_correction_says_that_it_is_for_a_platform_provider_and_reports_a_refusal(firm, capsys):
    firm.add("acme")
    firm("correct", EVENT, "0.47")
    assert firm.sent[0][1]["correction"] == {"event": EVENT, "amountUSD": "0.47", "platform": True}
    assert "from $10.00 to $0.47" in capsys.readouterr().out
    firm.answer = {"message": "Only an estimate can be corrected.", "refused": True}
    with pytest.raises(UserError, match="Only an estimate"):
        firm("correct", EVENT, "0.47")
