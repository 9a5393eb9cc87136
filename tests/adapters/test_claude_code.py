import json

import pytest

from kubefirm_adapters import status_question, wire
from kubefirm_adapters.claude_events import LINE_LIMIT, EventParser
from kubefirm_adapters.install import install
from kubefirm_adapters.log import Log

PROMPT_TOO_LONG = {"api_error_status": 400, "terminal_reason": "prompt_too_long", "result": "why"}


def message(kind, **block):
    return {"type": kind, "message": {"content": [block]}}


def init(state):
    servers = [{"name": "kubefirm", "status": state}]
    return {"type": "system", "subtype": "init", "model": "m", "tools": ["Bash", "Read"], "mcp_servers": servers}


def end(**fields):
    success = {"type": "result", "subtype": "success", "is_error": False, "num_turns": 2, "stop_reason": "end_turn"}
    return success | fields


def read(*lines, chunk=7):
    log = Log()
    log.add_secret("sesame")
    endings = []
    events = EventParser(log, endings.append)
    stream = b"\n".join(line if isinstance(line, bytes) else json.dumps(line).encode() for line in lines)
    for start in range(0, len(stream), chunk):
        events(stream[start : start + chunk])
    events(b"")
    return events, endings[-1]


def test_each_event_is_a_readable_line_and_the_last_is_the_result(capfd):
    _, ending = read(
        init("connected"),
        {"type": "system", "subtype": "api_retry", "attempt": 1, "error_status": 529, "error": "overloaded"},
        message("assistant", type="tool_use", name="Bash", input={"command": "env"}),
        message("user", type="tool_result", content="A=1\nKEY=sesame"),
        message("assistant", type="text", text="Done."),
        end(result="Done."),
    )
    assert (ending.text, ending.failure) == ("Done.", None)
    assert capfd.readouterr().out.splitlines() == [
        "started m with Bash, Read",
        "retry 1 after 529: overloaded",
        "Bash: env",
        "output: A=1 KEY=***",
        "assistant: Done.",
        "ended after 2 turns",
    ]


@pytest.mark.parametrize(
    ("fields", "reason", "permanent"),
    [
        ({"api_error_status": 400, "result": "API Error: 400 why"}, "ProviderRefused", True),
        ({"api_error_status": 402, "result": "API Error: 402 why"}, "ProviderOutOfCredit", False),
        ({"api_error_status": 500, "result": "API Error: 500 why"}, "ProviderError", False),
        (PROMPT_TOO_LONG, "ContextWindowExceeded", True),
        ({"subtype": "error_max_turns", "errors": ["why"]}, "MaxTurnsReached", False),
        ({"api_error": "max_output_tokens", "result": "why"}, "AnswerTruncated", False),
        ({"stop_reason": "refusal", "result": "why"}, "ModelRefused", False),
        ({"api_error_status": None, "result": "why"}, "ClaudeCodeFailed", False),
    ],
)
def test_an_error_fails_the_run_even_if_its_subtype_is_success(fields, reason, permanent):
    events, ending = read(
        message("assistant", type="text", text="Halfway."),
        message("assistant", type="text", text="API Error") | {"error": "unknown"},
        end(is_error=True, **fields),
    )
    assert (ending.failure.reason, ending.failure.permanent, events.last_text) == (reason, permanent, "Halfway.")
    assert ending.failure.message.endswith("why")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        *(({"stop_reason": stop}, "AnswerIncomplete") for stop in (None, "pause_turn", "tool_use", "new")),
        ({"stop_reason": "max_tokens"}, "AnswerTruncated"),
        ({"stop_reason": "refusal"}, "ModelRefused"),
        ({"subtype": "error_during_execution"}, "ClaudeCodeFailed"),
        ({"terminal_reason": "aborted_tools"}, "ClaudeCodeFailed"),
        ({"is_error": None}, "ClaudeCodeFailed"),
    ],
)
def test_an_ending_that_is_not_known_to_be_good_fails_though_the_cli_sees_no_error(fields, reason):
    _, ending = read(end(result="Half", **fields))
    assert ending.failure.reason == reason


def test_no_credit_is_not_permanent_though_it_comes_as_a_400():
    text = message("assistant", type="text", text="Credit balance is too low") | {"error": "billing_error"}
    _, ending = read(text, end(is_error=True, api_error_status=400, result="Credit balance is too low"))
    assert (ending.failure.reason, ending.failure.permanent) == ("ProviderOutOfCredit", False)


def test_lines_that_are_not_events_are_harmless():
    noise = [b"warning", b"\xff\0", b"[]", b"[" * 99_999, {"type": "assistant"}, b"x" * (LINE_LIMIT + 9)]
    assert read(*noise, end(result="Done."), chunk=65_536)[1].text == "Done."


def turn(*events):
    """Lines of a script that reads one prompt, and answers with these events."""
    return 'read -r line; printf "%s\\n" "$line" >> prompts\n' + "".join(f"echo '{json.dumps(e)}'\n" for e in events)


def calls(tool, answer="{}", is_error=False, **arguments):
    content = [{"type": "text", "text": answer}]
    return (
        message("assistant", type="tool_use", id="t", name=f"mcp__kubefirm__{tool}", input=arguments),
        message("user", type="tool_result", tool_use_id="t", content=content, is_error=is_error),
    )


def prompts(pod):
    lines = (pod.paths.workspace / "prompts").read_text().splitlines()
    return [json.loads(line)["message"]["content"] for line in lines]


UNTIL_INPUT_ENDS = "cat >> prompts\n"
WORK = turn(end(result="The work."))


@pytest.fixture
def claude(pod):
    def claude(script, **adapter):
        (pod.home / "claude").write_text(f"#!/bin/sh\n{script}")
        (pod.home / "claude").chmod(0o755)
        pod.env["PATH"] = f"{pod.home}:{pod.env['PATH']}"
        return pod.run({"type": "claude_code", "model": "m1", **adapter})

    return claude


def test_the_cli_gets_the_prompt_its_limits_and_one_model(pod, claude):
    script = "{ printf '%s\\n' \"$@\"; env; } > seen\n" + turn(end(result="Done.")) + turn(end(result="Yes."))
    result = claude(script, maxTurns=3, allowedTools=["Bash(git *)", "comment"], reasoningEffort="minimal")
    assert result["summary"] == "Done."
    assert prompts(pod)[0].startswith("# Issue fix-page: Fix the page")
    assert set((pod.paths.workspace / "seen").read_text().splitlines()) >= {
        "--model=m1",
        "--max-turns=3",
        "--allowedTools=Bash(git *)",
        "--allowedTools=mcp__kubefirm__comment",
        "ANTHROPIC_DEFAULT_HAIKU_MODEL=m1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
        "--allowedTools=mcp__kubefirm__finish",
        "--effort=low",
    }


def test_a_cli_that_gives_no_result_has_failed(claude):
    result = claude("echo unknown option >&2")
    assert result["reason"] == "ClaudeCodeFailed"
    assert result["message"].endswith("unknown option")


def test_a_cli_without_the_gateways_tools_is_stopped(claude):
    result = claude(f"echo '{json.dumps(init('failed'))}'; sleep 60; echo '{json.dumps(end(result='Done.'))}'")
    assert (result["reason"], result["permanent"]) == ("ToolsUnavailable", False)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (turn(end(result="")), "EmptyAnswer"),
        (WORK + turn(end(result="Yes.")) + "exit 3", "ClaudeCodeFailed"),
        (WORK, "ClaudeCodeFailed"),  # it never answered the question
        (WORK + turn(end(is_error=True, api_error_status=500)), "ProviderError"),
        (WORK + turn(*calls("finish", "No such status.", True, status="blocked"), end(result="Oh.")), "BadStatus"),
    ],
)
def test_a_bad_ending_of_either_prompt_fails(claude, script, reason):
    assert claude(script)["reason"] == reason


@pytest.mark.parametrize(
    ("reply", "corrected"),
    [
        ((), []),
        (calls("finish", status="completed"), []),
        (calls("finish", summary="Did it."), [{"status": "completed"}]),
        (calls("finish", status="failed", summary="No."), [{"status": "failed", "summary": "No.\n\nThe work."}]),
        ((*calls("comment"), *calls("finish", summary="Newer work.")), []),
    ],
)
def test_the_status_is_asked_for_once_and_its_reply_does_not_replace_the_work(pod, claude, reply, corrected):
    pod.serve_tools(finish="{}")
    result = claude(WORK + turn(*reply, end(result="Yes.")) + UNTIL_INPUT_ENDS)
    assert result == {"outcome": "completed", "summary": "The work."}
    assert prompts(pod)[1:] == [status_question.QUESTION]
    assert [arguments for _, arguments in pod.tool_calls()] == corrected


@pytest.mark.parametrize(
    ("script", "adapter"),
    [
        (turn(message("assistant", type="text", text="The work."), *calls("finish"), end(result="Done.")), {}),
        (turn(*calls("create_issue", '{"created": true}'), end(result="The work.")), {}),
        ("kubefirm-tool finish >&2\n" + WORK, {}),
        (WORK, {"allowedTools": []}),
    ],
)
def test_the_status_is_not_asked_for_if_it_is_set_or_there_are_no_tools(pod, claude, script, adapter):
    install(pod.paths)
    pod.serve_tools(finish="{}")
    assert claude(script + UNTIL_INPUT_ENDS, **adapter) == {"outcome": "completed", "summary": "The work."}
    assert len(prompts(pod)) == 1


def test_finish_on_the_last_turn_completes(claude):
    script = turn(*calls("finish"), end(subtype="error_max_turns", is_error=True)) + "exit 1"
    assert claude(script, maxTurns=1)["outcome"] == "completed"


def test_a_prompt_may_be_larger_than_a_pipe(pod, claude):
    pod.brief["issue"]["description"] = "naïve " * 50_000 + "end"
    claude(WORK + UNTIL_INPUT_ENDS, allowedTools=[])
    assert prompts(pod)[0].endswith(pod.brief["issue"]["description"])


def test_the_gateways_advice_on_a_404_is_reported_though_the_cli_drops_it(pod, claude):
    advice = 404, {"error": {"message": "Remove /v1."}}, {wire.REASON_HEADER: "ProviderEndpointNotFound"}
    pod.gateway.replies[wire.ANTHROPIC + "/v1/messages"] = [advice]
    result = claude(turn(end(is_error=True, api_error_status=404, result="The model may not exist.")))
    assert (result["reason"], result["message"]) == ("ProviderEndpointNotFound", "Remove /v1.")
