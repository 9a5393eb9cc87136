"""The directive that steers a reply, such as `[standin output=1000 delay=0.5]`, anywhere in the user's text.

The last directive wins, except that steps are gathered from all of them.
"""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from .errors import Rejected

_DIRECTIVE = re.compile(r"\[standin ([^\[\]]*)\]")
_STEP_KINDS = ("bash", "edit", "call", "call_when_asked")
_MAX_WORDS = 10_000


class Step(NamedTuple):
    """One to a turn: `bash=BASE64` runs a command, `edit=PATH:BASE64` writes a new file, and `call=TOOL:BASE64`
    calls a tool with that JSON. `call_when_asked=TOOL:BASE64` first answers in words, and makes its call only after a
    further user message. With no step left the reply is in words, even if `tool_choice` forces a tool."""

    kind: str
    target: str
    text: str


@dataclass(frozen=True, slots=True)
class Script:
    output: int | None = None  # tokens to produce, reasoning included, unless the cap is lower
    reasoning: int = 0
    cached: int = 0  # input tokens read from the cache; a short prompt is counted as long enough
    cache_write: int = 0
    say: str = "This is the stand-in provider, not a real model."
    echo: str = ""  # `prompt` replies with the user's text; `key` is a 401 that quotes the key
    delay: float = 0  # seconds before the reply
    chunks: int = 4  # pieces that a streamed text comes in
    pause: float = 0  # seconds between a stream's events
    # Output tokens a second. Such a stream stops when its connection drops or is cut, and is billed for its input and
    # what it has generated. Every other call is billed in full once it is accepted.
    speed: float = 0
    status: int = 0  # an error to answer with, unbilled
    retry_after: int | None = None  # seconds for that error's Retry-After header
    redirect: str = ""  # a URL to answer 307 with
    cut: int | None = None  # events after which the connection drops, billed
    usage: str = ""  # `none` leaves usage out, billed
    # `overloaded` is an error event in a 200 stream, before any output, or a 503 or 529 if the call is not streamed.
    # `no_credit` is that API's answer to an empty account. Neither is billed.
    error: str = ""
    cap: str = ""  # `ignore` produces all of `output`, and bills it
    finish: str = ""  # the finish reason, or `null`; on Responses, `failed` or the reason why it is incomplete
    service_tier: str = ""  # to report and bill: OpenAI's `priority` costs double and its `flex` half
    inference_geo: str = ""  # the same, on messages: `us` costs a tenth more
    times: int | None = None  # only the first so many such requests of a key go wrong
    steps: tuple[Step, ...] = ()

    @property
    def function_steps(self) -> list[Step]:
        """Those that do not need Claude Code's own tools."""
        return [step for step in self.steps if step.kind not in ("bash", "edit")]

    def without_faults(self) -> "Script":
        echo = "" if self.echo == "key" else self.echo
        return replace(self, status=0, redirect="", cut=None, usage="", error="", cap="", finish="", echo=echo)


def _number(kind: Callable[[str], float], least: float, most: float, text: str) -> float:
    if not least <= kind(text) <= most:  # NaN fails too
        raise ValueError(text)
    return kind(text)


def _matching(pattern: str, text: str) -> str:
    if not re.fullmatch(pattern, text):
        raise ValueError(text)
    return text


_SETTINGS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(
        ("output", "reasoning", "cached", "cache_write", "chunks", "cut", "times"), partial(_number, int, 0, 10_000_000)
    ),
    **dict.fromkeys(("delay", "pause"), partial(_number, float, 0, 3600)),
    **dict.fromkeys(("finish", "service_tier", "inference_geo"), partial(_matching, r"[\w-]{1,64}")),
    "speed": partial(_number, float, 1, 10_000_000),
    "retry_after": partial(_number, int, 0, 10_000_000),
    "say": str,
    "status": partial(_number, int, 400, 599),
    "redirect": partial(_matching, "[!-~]{1,2000}"),
    "echo": partial(_matching, "prompt|key"),
    "usage": partial(_matching, "none"),
    "error": partial(_matching, "overloaded|no_credit"),
    "cap": partial(_matching, "ignore"),
}


def script_of(prompt: str) -> Script:
    """Refuses a word that it cannot read, so that a typo fails its test."""
    steps = []
    last: dict[str, Any] = {}
    words_left = _MAX_WORDS
    for directive in _DIRECTIVE.finditer(prompt):
        settings = {}
        words = directive[1].split(maxsplit=_MAX_WORDS)
        words_left -= len(words)
        if words_left < 0:
            raise Rejected(400, f"Stand-in provider: the directives have more than {_MAX_WORDS} words")
        for word in words:
            name, _, value = word.partition("=")
            try:
                if name in _STEP_KINDS:
                    target, _, encoded = value.rpartition(":")
                    steps.append(Step(name, target, base64.b64decode(encoded, validate=True).decode()))
                else:
                    settings[name] = _SETTINGS[name](value)
            except (KeyError, ValueError):
                raise Rejected(400, f"Stand-in provider: cannot read {word} in a directive") from None
        last = settings or last
    return Script(**last, steps=tuple(steps))
