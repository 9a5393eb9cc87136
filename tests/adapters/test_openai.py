import json

import pytest

from kubefirm_adapters import wire

CHAT = wire.OPENAI + "/chat/completions"


def answer(content, finish_reason="stop", **message):
    return 200, {"choices": [{"message": {"content": content, **message}, "finish_reason": finish_reason}]}


def error(status, headers=()):
    return status, {"error": {"message": "in its own words"}}, headers


def calls(*pairs):
    made = [{"id": f"c{n}", "function": {"name": name, "arguments": text}} for n, (name, text) in enumerate(pairs)]
    return answer(None, "tool_calls", tool_calls=made)


def ask(pod, *replies, timeout=20, **adapter):
    pod.gateway.replies[CHAT] = list(replies)
    return pod.run({"type": "openai", "model": "qwen3", **adapter}, timeout=timeout)


@pytest.mark.parametrize("content", ["Done.\n", [{"type": "text", "text": "Done."}]])
def test_the_answer_to_the_brief_is_the_summary(pod, content):
    assert ask(pod, answer(content)) == {"outcome": "completed", "summary": "Done."}
    [call] = pod.gateway.requests_to(CHAT)
    request = json.loads(call.body)
    assert (call.headers["Authorization"], request["model"]) == (f"Bearer {pod.token}", "qwen3")
    system, user = request["messages"]
    assert "Be brief." in system["content"]
    assert "Fix the page" in user["content"]


@pytest.mark.parametrize(
    ("reply", "reason", "summary"),
    [
        (answer("Half", "length"), "AnswerTruncated", "Half"),
        (answer("Half", "content_filter"), "ContentFiltered", "Half"),
        (answer(None, refusal="No."), "ModelRefused", ""),
        (answer("Half", "model_length"), "AnswerTruncated", "Half"),
        ((200, {"choices": [{"finish_reason": "content_filter: RECITATION"}]}), "ContentFiltered", ""),
        *(
            (answer("Half", ending), "AnswerIncomplete", "Half")
            for ending in (None, "", "error", "insufficient_system_resource", "aborted", "tool_calls", "new")
        ),
        (answer("Half", "error", tool_calls=[{"id": "c", "function": {"name": "finish"}}]), "AnswerIncomplete", "Half"),
        (answer(" \n"), "EmptyAnswer", ""),
        ((200, {"choices": []}), "BadReply", ""),
        ((200, b"<html>"), "BadReply", ""),
    ],
)
def test_only_a_whole_answer_completes(pod, reply, reason, summary):
    result = ask(pod, reply)
    assert (result["reason"], result["summary"]) == (reason, summary)
    assert not pod.tool_calls()


@pytest.mark.parametrize(
    ("reply", "reason", "permanent"),
    [
        (error(401), "ProviderRefused", True),
        (error(400, {wire.REASON_HEADER: "ModelNotPriced"}), "ModelNotPriced", True),
        (error(402, {wire.REASON_HEADER: "BudgetExhausted"}), "BudgetExhausted", False),
        (error(402), "ProviderOutOfCredit", False),
        (error(400, {wire.REASON_HEADER: "ProviderOutOfCredit"}), "ProviderOutOfCredit", False),
        (error(429, {wire.REASON_HEADER: "ProviderOutOfCredit"}), "ProviderOutOfCredit", False),
        (error(500, {"x-should-retry": "false"}), "ProviderError", False),
        (error(429, {"Retry-After": "86400"}), "RateLimited", False),
        (error(429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), "RateLimited", False),
    ],
)
def test_an_error_that_will_not_end_soon_is_not_retried(pod, reply, reason, permanent):
    result = ask(pod, reply)
    assert (result["reason"], result["permanent"]) == (reason, permanent)
    assert result["message"].endswith(": in its own words")
    assert len(pod.gateway.requests_to(CHAT)) == 1


def test_the_advice_on_a_wrong_base_url_is_reported_whole(pod):
    advice = "The provider has no http://llm.test/chat/completions. Add /v1.".ljust(wire.MESSAGE_LIMIT, ".")
    result = ask(pod, (404, {"error": {"message": advice}}, {wire.REASON_HEADER: "ProviderEndpointNotFound"}))
    assert (result["reason"], result["message"]) == ("ProviderEndpointNotFound", advice)


def test_a_transient_error_is_retried_when_the_provider_says(pod):
    assert ask(pod, error(429, {"Retry-After": "0.6"}), answer("Done."))["outcome"] == "completed"
    first, second = pod.gateway.requests_to(CHAT)
    assert second.at - first.at >= 0.6


def test_the_timeout_ends_a_call_that_hangs(pod):
    assert ask(pod, lambda _: pod.gateway.closing.wait() and None, timeout=0.1)["reason"] == "Timeout"


def test_each_tool_call_is_answered_and_a_wrong_one_with_an_error(pod):
    pod.serve_tools(**{"gh__get.file": "Its text.", "comment": "No such Issue.", "report_cost": "Booked."})
    wrong = [("comment", "{oops"), ("comment", "[]"), ("report_cost", "{}")]
    turn = calls(("gh__get_file", '{"path": "a"}'), ("comment", ""), *wrong)
    assert ask(pod, turn, answer("Done."), allowedTools=["gh__*", "comment"])["summary"] == "Done."
    assert pod.tool_calls() == [("gh__get.file", {"path": "a"}), ("comment", {})]
    request = json.loads(pod.gateway.requests_to(CHAT)[-1].body)
    assert [tool["function"]["name"] for tool in request["tools"]] == ["gh__get_file", "comment"]
    told = ("Its text.", "Error: No such Issue.", "not JSON", "must be a JSON object", "no tool report_cost")
    for n, (message, words) in enumerate(zip(request["messages"][3:], told, strict=True)):
        assert (message["tool_call_id"], words in message["content"]) == (f"c{n}", True)


def test_finish_ends_the_loop_and_max_turns_ends_one_without_it(new_pod):
    for tool, reason, turns in (("finish", None, 1), ("comment", "MaxTurnsReached", 3)):
        (pod := new_pod()).serve_tools(**{tool: "Fine."})
        assert ask(pod, calls((tool, "{}")), maxTurns=3).get("reason") == reason
        assert len(pod.gateway.requests_to(CHAT)) == turns


def test_large_bounds_are_left_out_of_a_schema(pod):
    def schema(**bound):
        return {"properties": {"maxLength": {"maxLength": 60}, "text": {"anyOf": [{"type": "string", **bound}]}}}

    listed = {"result": {"tools": [{"name": "comment", "inputSchema": schema(maxLength=16_000)}]}}
    pod.gateway.replies[wire.MCP] = [(200, listed)]
    ask(pod, answer("Done."))
    assert json.loads(pod.gateway.requests_to(CHAT)[0].body)["tools"][0]["function"]["parameters"] == schema()


def test_with_no_tools_allowed_none_are_fetched_or_sent(pod):
    ask(pod, answer("Done."), allowedTools=[])
    assert not pod.gateway.requests_to(wire.MCP)
    assert "tools" not in json.loads(pod.gateway.requests_to(CHAT)[0].body)


def test_a_run_stays_with_the_fallback_that_answered_it(pod):
    ask(pod, (*calls(("unknown", "{}")), {wire.FALLBACK_HEADER: "2"}), answer("Done."))
    assert [call.headers[wire.FALLBACK_HEADER] for call in pod.gateway.requests if call.path == CHAT] == ["0", "2"]


def test_a_long_retry_after_is_not_waited_out_in_the_pod(pod):
    result = ask(pod, error(429, {"Retry-After": "300"}), answer("Done."))
    assert (result["outcome"], result["permanent"]) == ("failed", False)


@pytest.mark.parametrize(
    ("adapter", "outcome"), [({"fallbacks": [{"provider": "spare"}]}, "completed"), ({}, "failed")]
)
def test_chat_is_tried_during_an_outage_in_case_a_fallback_has_only_that(pod, adapter, outcome):
    pod.gateway.replies[wire.OPENAI + "/responses"] = [error(503, {"x-should-retry": "false"})]
    pod.gateway.replies[CHAT] = [answer("Done.")]
    model = {"wireFormat": "responses", "contextWindow": None, "maxOutputTokens": None}
    assert pod.run({"type": "openai", "model": "qwen3", **adapter}, model=model)["outcome"] == outcome
