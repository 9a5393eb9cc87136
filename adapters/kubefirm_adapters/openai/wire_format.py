"""What the loop needs of a wire format, and the shapes that the two share."""

from __future__ import annotations

import json
from typing import Any, NamedTuple, Protocol

from kubefirm_adapters.results import RunFailure
from kubefirm_adapters.status_question import json_object

Json = dict[str, Any]

TRUNCATED = "AnswerTruncated"


class FunctionCall(NamedTuple):
    id: str
    name: str
    arguments: str


class Answer(NamedTuple):
    """A model's reply to one request."""

    items: list[Json]  # what later requests send back
    text: str
    calls: list[FunctionCall]
    failure: RunFailure | None  # unless it ended in a way that is known to be good
    input_tokens: int  # 0 if the server gave no count
    output_tokens: int


class WireFormat(Protocol):
    """A module. Besides `user_message` and `tool_result`, only `Answer.items` go into a request's items."""

    PATH: str

    def request(self, system: str, items: list[Json], functions: list[Json], effort: str | None) -> Json: ...

    def tool_result(self, call_id: str, text: str) -> Json: ...

    def read(self, body: Json) -> Answer:
        """Raises LookupError, TypeError or AttributeError if the body has another shape."""


def user_message(text: str) -> Json:
    return {"role": "user", "content": text}


def arguments_text(arguments: object) -> str:
    """Some servers give an object where the API has its JSON."""
    return arguments if isinstance(arguments, str) else json.dumps(arguments or {})


def arguments_to_send_back(arguments: str) -> str:
    """Servers that parse earlier calls for a chat template refuse a request in which one is not a JSON object."""
    return arguments if json_object(arguments) else "{}"


def token_count(usage: object, field: str) -> int:
    count = usage.get(field) if isinstance(usage, dict) else None
    return max(count, 0) if isinstance(count, int) else 0


def refused(message: str) -> RunFailure:
    return RunFailure("ModelRefused", f"the model refused: {message}")


def filtered() -> RunFailure:
    return RunFailure("ContentFiltered", "the provider's content filter stopped the answer")


def truncated() -> RunFailure:
    return RunFailure(TRUNCATED, "the answer was cut off at its limit of output tokens")


def incomplete(detail: str) -> RunFailure:
    return RunFailure("AnswerIncomplete", f"the provider did not report a complete answer ({detail})")
