import json

import pytest

from kubefirm.api.vendors import SELF_HOSTED
from kubefirm.gateway.providers import WIRE_FORMATS
from kubefirm.gateway.proxy import guardrails

BY_NAME = {wire_format.name: wire_format for wire_format in WIRE_FORMATS}
ESCAPED = '{"to": "s\\u0065cret"}'


def turn(block):
    return {"messages": [{"role": "user", "content": [block]}]}


def texts(name, body):
    return [
        text
        for passage in guardrails.passages_of_request(BY_NAME[name], body)
        for text in guardrails.unescaped(passage)
    ]


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("chat", turn({"type": "text", "text": "secret"})),
        ("chat", {"messages": [{"role": "assistant", "tool_calls": [{"function": {"arguments": ESCAPED}}]}]}),
        ("chat", {"tools": [{"type": "function", "function": {"description": "secret"}}]}),
        ("chat", {"prediction": {"type": "content", "content": "secret"}}),
        ("responses", {"instructions": "secret"}),
        ("responses", {"input": [{"type": "function_call_output", "output": ESCAPED}]}),
        ("chat", {"messages": [{"role": "assistant", "reasoning_content": "secret"}]}),
        ("chat", {"messages": [{"role": "assistant", "reasoning_details": [{"text": "secret"}]}]}),
        ("chat", turn({"type": "thinking", "thinking": [{"type": "text", "text": "secret"}]})),
        ("responses", {"input": [{"type": "reasoning", "summary": [{"type": "summary_text", "text": "secret"}]}]}),
        ("responses", {"input": [{"type": "reasoning", "content": [{"type": "reasoning_text", "text": "secret"}]}]}),
        ("messages", turn({"type": "thinking", "thinking": "secret", "signature": "c2ln"})),
        ("embeddings", {"input": ["plain", "secret"]}),
        ("messages", {"system": "secret"}),
        ("messages", turn({"type": "tool_result", "content": "secret"})),
        ("messages", turn({"type": "document", "source": {"type": "text", "data": "secret"}})),
        ("messages", turn({"type": "tool_result", "content": [{"type": "search_result", "title": "secret"}]})),
    ],
)
def test_guardrails_see_text_wherever_a_request_has_it(name, body):
    assert "secret" in texts(name, body)


def test_encoded_files_are_not_taken_for_text():
    assert texts("messages", turn({"type": "document", "source": {"type": "base64", "data": "QUtJQQ"}})) == [
        "[document]"
    ]


def thinking(piece):
    return {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": piece}}


@pytest.mark.parametrize(
    ("name", "whole", "events"),
    [
        (
            "chat",
            {"choices": [{"message": {"content": None, "reasoning_content": "secret"}}]},
            [{"choices": [{"delta": {"reasoning": p, "reasoning_details": [{"text": p}]}}]} for p in ("sec", "ret")],
        ),
        (
            "responses",
            {"output": [{"type": "reasoning", "summary": [{"text": "secret"}]}]},
            [{"type": "response.reasoning_summary_text.delta", "delta": piece} for piece in ("sec", "ret")],
        ),
        (
            "messages",
            {"content": [{"type": "thinking", "thinking": "secret"}]},
            [
                {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
                *map(thinking, ("sec", "ret")),
            ],
        ),
    ],
)
def test_thinking_is_output_too_but_no_part_of_the_transcript(name, whole, events):
    at_once, streamed = BY_NAME[name].reader({}, SELF_HOSTED), BY_NAME[name].reader({}, SELF_HOSTED)
    at_once.read_whole(json.dumps(whole).encode())
    for event in events:
        streamed.feed(b"data: %b\n\n" % json.dumps(event).encode())
    for reader in (at_once, streamed):
        assert ["secret"] in guardrails.passages_of_reply(reader)
        assert "secret" not in str(reader.reply)


def test_arguments_that_the_cap_cut_short_are_output_too():
    reader = BY_NAME["messages"].reader({}, SELF_HOSTED)
    for event in [
        {"type": "content_block_start", "content_block": {"type": "tool_use", "input": {}}},
        {"type": "content_block_delta", "delta": {"partial_json": '{"to": "secr'}},
    ]:
        reader.feed(b"data: %b\n\n" % json.dumps(event | {"index": 0}).encode())
    (passage,) = guardrails.passages_of_reply(reader)
    assert '{"to": "secr' in guardrails.unescaped(passage)
