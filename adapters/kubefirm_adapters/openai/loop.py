"""The openai adapter: a model in a loop with the gateway's tools."""

from __future__ import annotations

import json

from kubefirm_adapters import prompt, status_question, wire
from kubefirm_adapters.heartbeat import Heartbeat
from kubefirm_adapters.openai.conversation import Conversation
from kubefirm_adapters.openai.functions import FunctionSet
from kubefirm_adapters.openai.model import ModelClient
from kubefirm_adapters.openai.wire_format import TRUNCATED, Answer, FunctionCall
from kubefirm_adapters.results import RunFailure

_DEFAULT_MAX_TURNS = 50
_FINISH_TRIES = 2  # a call of finish that is wrong may be corrected once


def work(heartbeat: Heartbeat) -> wire.Result:
    model, functions = ModelClient(heartbeat), FunctionSet(heartbeat)
    conversation = Conversation(
        model.api,
        system=prompt.system(heartbeat.brief, has_finish=functions.has_finish),
        issue=prompt.user(heartbeat.brief),
        short_issue=prompt.short_user(heartbeat.brief),
        functions=functions.definitions,
    )
    turns, last_text = heartbeat.adapter.get("maxTurns", _DEFAULT_MAX_TURNS), ""
    try:
        for _ in range(turns):
            answer = model.answer(conversation)
            last_text = answer.text or last_text
            if answer.failure:
                raise answer.failure
            if not answer.calls:
                if not functions.status_is_set:
                    if not answer.text:
                        raise RunFailure("EmptyAnswer", "the model gave no text and called no tool")
                    if functions.only_finish:
                        _ask_for_status(model, conversation, functions, answer)
                return {"outcome": "completed", "summary": last_text}
            results, errors = zip(*map(functions.call, answer.calls))
            if not any(errors) and any(call.name == "finish" for call in answer.calls):
                return {"outcome": "completed", "summary": last_text}
            conversation.add(answer, results)
        raise RunFailure("MaxTurnsReached", f"the model was still calling tools after maxTurns, which is {turns}")
    except RunFailure as failure:  # including the timeout
        return failure.result(summary=last_text)


def _ask_for_status(model: ModelClient, conversation: Conversation, functions: FunctionSet, last: Answer) -> None:
    """Returns once the model has called finish, or has again answered only with text."""
    conversation.functions = functions.only_finish  # so forcing any call forces that one
    conversation.add(last, question=status_question.QUESTION)
    results: list[str] = []
    for _ in range(_FINISH_TRIES):
        answer = _forced_answer(model, conversation)
        if not answer.calls:
            break
        results = [_finish(functions, call, last.text) for call in answer.calls]
        if functions.status_is_set:
            return
        conversation.add(answer, results)
    if results:
        raise status_question.invalid(results[-1])


def _forced_answer(model: ModelClient, conversation: Conversation) -> Answer:
    try:
        answer = model.answer(conversation, force_call=True)
        # A server may let a forced model write text up to its cap, without ever starting the call.
        only_text = answer.text and not answer.calls
        if answer.failure and not (only_text and answer.failure.reason == TRUNCATED):
            raise answer.failure
    except RunFailure as failure:  # the work itself may be good, so another attempt is worth its cost
        raise RunFailure(failure.reason, f"when it was asked for its status, {failure.message}") from failure
    return answer


def _finish(functions: FunctionSet, call: FunctionCall, answer: str) -> str:
    if call.name != "finish":
        return f"Error: Call finish now, and not {call.name}."
    given = status_question.json_object(call.arguments)
    if not given and "".join(call.arguments.split()) not in ("", "{}"):
        return "Error: The arguments must be a JSON object with a status."
    arguments = json.dumps(status_question.finish_arguments(given, answer), ensure_ascii=False)
    result, _ = functions.call_tool("finish", call._replace(arguments=arguments))
    return result
