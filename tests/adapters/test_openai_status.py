"""The status question, on both wire formats."""

import json

import pytest

from kubefirm_adapters import status_question, wire

WORK = "A long piece of work."
COMPLETED = {"outcome": "completed", "summary": WORK}
PENDING = json.dumps({"status": "pending", "request": "r1", "next": "End your run now."})


@pytest.fixture(autouse=True)
def tools(pod):
    pod.serve_tools(finish="{}", comment="{}")


def functions(request):
    return [tool.get("function", tool) for tool in request["tools"]]


def test_a_model_that_made_no_backup_is_asked_once_and_gives_up(pod, model):
    text = "I had no access, and made no backup."
    model.run(model.reply(text), model.reply("", ("finish", {"status": "failed"})))
    assert pod.tool_calls() == [("finish", {"status": "failed", "summary": text})]
    first, question = model.requests()
    assert ("tool_choice" in first, question["tool_choice"]) == (False, "required")
    assert [(tool["name"], tool["parameters"]["required"]) for tool in functions(question)] == [("finish", ["status"])]
    assert question.get("messages", question.get("input"))[-1] == {"role": "user", "content": status_question.QUESTION}


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({"status": "completed", "summary": "Did it."}, {"status": "completed"}),
        ({"status": "continue", "summary": "More."}, {"status": "continue"}),
        ({}, {"status": "completed"}),
        ({"status": "failed", "summary": "No key."}, {"status": "failed", "summary": f"No key.\n\n{WORK}"}),
        ({"status": "question", "summary": "Which?"}, {"status": "question", "summary": "Which?"}),
        ({"status": "question"}, {"status": "question", "summary": WORK}),
    ],
)
def test_the_reply_to_the_question_does_not_replace_the_work(pod, model, given, sent):
    assert model.run(model.reply(WORK), model.reply("Sure.", ("finish", given))) == COMPLETED
    assert pod.tool_calls() == [("finish", sent)]


@pytest.mark.parametrize("cut_off", [False, True])
def test_a_model_that_again_answers_with_text_completes_with_its_first_answer(model, cut_off):
    assert model.run(model.reply(WORK), model.reply("Yes, all done.", cut_off=cut_off), maxTurns=1) == COMPLETED
    assert len(model.requests()) == 2


def test_finish_is_offered_for_the_question_though_it_is_not_allowed(pod, model):
    model.run(model.reply(WORK), model.reply("", ("finish", {"status": "completed"})), allowedTools=["comment"])
    assert [[tool["name"] for tool in functions(request)] for request in model.requests()] == [["comment"], ["finish"]]
    assert pod.tool_calls() == [("finish", {"status": "completed"})]


@pytest.mark.parametrize("allowed", [[], ["no_such_tool"]])
def test_a_model_without_tools_is_not_asked(model, allowed):
    assert model.run(model.reply(WORK), allowedTools=allowed) == COMPLETED
    assert len(model.requests()) == 1


def test_a_server_that_refuses_to_force_a_call_is_asked_without(model):
    refusal = 400, {"error": {"message": "Thinking mode does not support this tool_choice"}}
    assert model.run(model.reply(WORK), refusal, model.reply("", ("finish", {}))) == COMPLETED
    assert [request.get("tool_choice") for request in model.requests()] == [None, "required", None]


@pytest.mark.parametrize(
    ("tool", "arguments", "answer", "asked"),
    [
        ("create_issue", {}, '{"phase": "open", "created": true}', False),
        ("create_issue", {"wait": False}, '{"phase": "open", "created": true}', True),
        ("create_issue", {}, '{"phase": "completed", "created": false}', True),
        ("create_issue", {}, "No such agent.", True),
        ("request_approval", {}, PENDING, False),
        ("request_approval", {}, '{"status": "approved", "request": "r1"}', True),
        ("mail__send", {}, PENDING, False),
        ("mail__send", {}, "Sent.", True),
    ],
)
def test_a_run_that_already_waits_for_something_is_not_asked(pod, model, tool, arguments, answer, asked):
    pod.serve_tools(finish="{}", **{tool: answer})
    assert model.run(model.reply("", (tool, arguments)), model.reply(WORK)) == COMPLETED
    assert len(model.requests()) == 2 + asked


@pytest.mark.parametrize("wrong", [("finish", '{"status": "fai'), ("comment", {})])
def test_a_wrong_call_may_be_corrected(pod, model, wrong):
    assert model.run(model.reply(WORK), model.reply("", wrong), model.reply("", ("finish", {}))) == COMPLETED
    assert pod.tool_calls() == [("finish", {"status": "completed"})]


def test_a_status_that_stays_invalid_does_not_complete(pod, model):
    pod.serve_tools(finish="No such status.")
    result = model.run(model.reply(WORK), model.reply("", ("finish", {"status": "blocked"})))
    assert (result["reason"], result["summary"], len(model.requests())) == ("BadStatus", WORK, 3)


def test_a_call_that_is_cut_off_does_not_complete(model):
    result = model.run(model.reply(WORK), model.reply("", ("finish", '{"status": "fai'), cut_off=True))
    assert (result["reason"], result["summary"]) == ("AnswerTruncated", WORK)


def test_a_question_that_the_gateway_refuses_fails_the_run_and_keeps_the_work(model):
    result = model.run(model.reply(WORK), (400, {}, {wire.REASON_HEADER: "ModelNotPriced"}))
    assert (result["reason"], result["summary"], len(model.requests())) == ("ModelNotPriced", WORK, 2)


def test_a_refused_question_says_so_keeps_the_work_and_may_be_tried_again(model):
    result = model.run(model.reply(WORK), (403, {"error": {"message": "Not now"}}))
    assert result["message"].startswith("when it was asked for its status, the model call got 403")
    assert (result["outcome"], result["summary"], result["permanent"]) == ("failed", WORK, False)
