"""Turns model calls into steps and messages, in the background, whatever the adapter."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

import orjson

from kubefirm.gateway.background import BackgroundTasks, retry
from kubefirm.gateway.http import memory_limiter
from kubefirm.gateway.metering.batching import Batcher
from kubefirm.gateway.providers.conversation import Message
from kubefirm.gateway.providers.wire_format import WireFormat
from kubefirm.rules.billing.tariffs import Usage
from kubefirm.rules.text import shorten
from kubefirm.rules.tokens import Bearer
from kubefirm.store.database import Database
from kubefirm.store.work import transcripts

Row = dict[str, Any]
MESSAGE_LIMIT = 1_000_000  # characters
MAX_DIGESTS_PER_RUN = 20_000  # a message whose digest is forgotten is sent again, and Postgres still stores it once


@dataclass(slots=True)
class RunTranscript:
    """What this replica has recorded of one run."""

    bearer: Bearer
    recorded: set[str] = field(default_factory=set)  # the digests of its messages
    answered_at: float | None = None


class Exchange(NamedTuple):
    id: UUID
    wire_format: WireFormat
    body: dict[str, Any]
    began: float
    ended: float
    reply: Sequence[Message] = ()
    usage: Usage | None = None
    error: str | None = None
    provider: str | None = None


class TranscriptWriter:
    def __init__(self, database: Database, background: BackgroundTasks) -> None:
        self._database, self._background = database, background
        self._batches: Batcher[tuple[list[Row], list[Row]], None] = Batcher(self._write, linger=0.05)

    def add(self, transcript: RunTranscript, exchange: Exchange) -> None:
        memory_limiter.keep_until_done(self._background.start(self._add(transcript, exchange)))

    def add_refusal(
        self, transcript: RunTranscript, wire_format: WireFormat, model: str | None, reason: str, message: str
    ) -> None:
        """Its messages have not been checked, so they are not stored. A client that repeats it adds no more steps."""
        key = f"refused-{reason}-{transcript.answered_at}"
        if key not in transcript.recorded:
            transcript.recorded.add(key)
            step: Row = {"run_id": transcript.bearer.run_id, "key": key, "type": "model", "name": wire_format.name}
            step |= {"model": model, "input": [], "output": [], "success": False}
            step["error"] = f"The gateway refused the call ({reason}). {message}"
            self._background.start(self._submit(transcript, ([], [step]), urgent=True))

    async def _add(self, transcript: RunTranscript, exchange: Exchange) -> None:
        # A tool call is recorded as it is served, and the model call that asked for it must come first.
        urgent = any(message.tool_calls for message in exchange.reply)
        await self._submit(transcript, rows(transcript, exchange), urgent=urgent)

    async def _submit(self, transcript: RunTranscript, entry: tuple[list[Row], list[Row]], *, urgent: bool) -> None:
        submit = partial(self._batches.submit, transcript.bearer.company_id, entry, urgent=urgent)
        await retry(submit, what="recording a step")

    async def _write(self, company_id: UUID, entries: Sequence[tuple[list[Row], list[Row]]]) -> list[None]:
        await transcripts.record(
            self._database,
            company_id,
            messages=[message for messages, _ in entries for message in messages],
            steps=[step for _, steps in entries for step in steps],
        )
        return [None] * len(entries)


def rows(transcript: RunTranscript, exchange: Exchange) -> tuple[list[Row], list[Row]]:
    """The messages that are new to this run, and the steps: each tool whose result is new, then the call."""
    run = {"run_id": transcript.bearer.run_id}
    sent = exchange.wire_format.messages(exchange.body)
    conversation = list(_with_digests([*sent, *exchange.reply]))
    request, reply = conversation[: len(sent)], conversation[len(sent) :]
    added = [(digest, message) for digest, message in request if digest not in transcript.recorded]
    new = [*added, *((digest, message) for digest, message in reply if digest not in transcript.recorded)]
    transcript.recorded.update(digest for digest, _ in new)
    if len(transcript.recorded) > MAX_DIGESTS_PER_RUN:
        transcript.recorded.clear()

    steps: list[Row] = []
    if results := [(digest, message) for digest, message in added if message.role == "tool"]:
        calls = {call.id: (digest, call.name) for digest, message in request for call in message.tool_calls}
        # Tools run in the pod, so the gateway sees only the pause between two calls.
        pause = transcript.answered_at and max(round((exchange.began - transcript.answered_at) * 1000), 0)
        for digest, result in results:
            source, name = calls.get(result.tool_call_id or "", (None, "unknown"))
            step: Row = {"key": digest, "type": "tool", "name": shorten(name, 200), "latency_ms": pause}
            step |= {"input": [source] if source else [], "output": [digest], "success": not result.is_error}
            steps.append({**run, **step, "error": shorten(result.text, 1000) if result.is_error else None})
    transcript.answered_at = exchange.ended
    steps.append(
        {
            **run,
            "key": str(exchange.id),
            "type": "model",
            "name": exchange.wire_format.name,
            "model": exchange.body["model"],
            "provider": exchange.provider,
            "input": [digest for digest, _ in added or request[-1:]],
            "output": [digest for digest, _ in reply],
            "input_tokens": exchange.usage and exchange.usage.input_tokens,
            "output_tokens": exchange.usage and exchange.usage.output_tokens,
            "latency_ms": round((exchange.ended - exchange.began) * 1000),
            "success": exchange.error is None,
            "error": exchange.error,
        }
    )
    messages = [
        {
            **run,
            "digest": digest,
            "role": message.role,
            "content": shorten(message.text, MESSAGE_LIMIT),
            "tool_calls": [call._asdict() for call in message.tool_calls] or None,
            "tool_call_id": message.tool_call_id,
        }
        for digest, message in new
    ]
    return messages, steps


def _with_digests(messages: Sequence[Message]) -> Iterator[tuple[str, Message]]:
    """Digests depend on content, not position, so a window that slides over a conversation stores nothing twice."""
    seen: dict[str, int] = {}
    for message in messages:
        content = hashlib.sha256(orjson.dumps(message, default=tuple)).hexdigest()[:24]
        seen[content] = seen.get(content, 0) + 1
        yield f"{content}-{seen[content]}", message
