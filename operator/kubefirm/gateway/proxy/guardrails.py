"""Applies guardrails to model requests and replies."""

import asyncio
import hashlib
import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from uuid import UUID

import orjson
from cachetools import LRUCache

from kubefirm import locks
from kubefirm.api.oversight import Guardrail, Stage
from kubefirm.gateway.http.errors import HttpError
from kubefirm.gateway.providers.client import encode
from kubefirm.gateway.providers.conversation import Message, parts_of, reasoning_of
from kubefirm.gateway.providers.json_values import Json, objects, type_of
from kubefirm.gateway.providers.wire_format import ReplyReader, WireFormat
from kubefirm.rules.approvals import guardrails
from kubefirm.rules.approvals.guardrails import Finding
from kubefirm.rules.text import digest
from kubefirm.rules.tokens import NO_RUN, Bearer
from kubefirm.store.approvals.guardrails import record
from kubefirm.store.database import Database, Unavailable

logger = logging.getLogger(__name__)

MAX_INLINE_WORK = 250_000  # work that takes a few milliseconds at worst, and so is done on the event loop
TIME_LIMIT_SECONDS = 10.0  # for the texts of one call
QUEUE_TIMEOUT_SECONDS = 60.0  # for the company's thread
CACHE_SIZE = 10_000
_RESENT_FIELDS = ("system", "tools", "messages", "input")

Passage = list[str]  # the texts that one verdict is given on, such as one message

# The model reads these too, though a transcript only names them or leaves them out.
_FIELDS = ("tools", "functions", "prediction", "response_format", "text", "output_config")
_ATTACHMENTS = frozenset({"document", "search_result"})


class GuardrailExecutor:
    """Judges long texts in threads, where RE2 runs without the GIL. A company gets one thread at a time."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(32, "guardrails")  # not the loop's own, which also resolve host names
        self._locks: defaultdict[UUID, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def judge(
        self, company_id: UUID, rules: Sequence[Guardrail], stage: Stage, checked: Sequence[Passage]
    ) -> tuple[list[list[Finding]], bool]:
        """The findings on each passage, and whether there was time for all."""

        def work() -> tuple[list[list[Finding]], bool]:
            deadline = time.monotonic() + TIME_LIMIT_SECONDS

            def in_time() -> bool:
                return time.monotonic() < deadline

            found = [guardrails.judge(rules, stage, unescaped(texts), in_time=in_time) for texts in checked]
            return found, in_time()

        if guardrails.work(rules, stage, [text for texts in checked for text in texts]) <= MAX_INLINE_WORK:
            return work()

        async def in_thread() -> tuple[list[list[Finding]], bool]:
            async with locks.acquired(self._locks[company_id], seconds=QUEUE_TIMEOUT_SECONDS, error=_busy):
                return await asyncio.get_running_loop().run_in_executor(self._threads, work)

        return await asyncio.shield(in_thread())  # a thread cannot be cancelled, so it must keep the lock


_EXECUTOR = GuardrailExecutor()  # shared by the whole process


class GuardrailChecker:
    """One version of a company's guardrails, with their cached verdicts on one run's messages."""

    def __init__(self, database: Database, bearer: Bearer, rules: Sequence[Guardrail]) -> None:
        self._database, self._bearer, self.rules = database, bearer, rules
        self._stages = {rule.stage for rule in rules}
        self._verdicts: LRUCache[str, Finding | None] = LRUCache(CACHE_SIZE)  # what blocks a passage, by digest
        self._passed: LRUCache[tuple[str, str, bytes], None] = LRUCache(CACHE_SIZE)  # turns and tools as they were sent
        self.may_block_output = any(rule.stage == "output" and rule.verdict == "block" for rule in rules)

    async def check_request(self, wire_format: WireFormat, body: Json) -> None:
        """Raises HttpError if any of it may not be sent."""
        if "input" not in self._stages:
            return
        # Nearly all of a request has been sent before, so skip the items that have already passed.
        new = {
            field: {key: item for item in items if (key := _fingerprint(wire_format, field, item)) not in self._passed}
            for field in _RESENT_FIELDS
            if (items := objects(body.get(field)))
        }
        unseen = body | {field: list(items.values()) for field, items in new.items()}
        blocks, all_checked = await self.check_passages(body["model"], passages_of_request(wire_format, unseen))
        if block := next(filter(None, blocks), None):
            raise blocked_error(block)
        if all_checked:
            for items_by_key in new.values():
                self._passed.update(dict.fromkeys(items_by_key))

    async def check_passages(self, model: str, checked: Sequence[Passage]) -> tuple[list[Finding | None], bool]:
        """The finding that blocks each passage, if any, and whether there was time to check them all."""
        keys, all_checked = list(map(digest, checked)), True
        known = {key: self._verdicts[key] for key in keys if key in self._verdicts}
        if new := {key: passage for key, passage in zip(keys, checked, strict=True) if key not in known}:
            found, all_checked = await _EXECUTOR.judge(self._bearer.company_id, self.rules, "input", list(new.values()))
            await self._record("input", model, found)
            known |= zip(new, map(_block, found), strict=True)
            if all_checked:
                self._verdicts.update(known)
        return [known[key] for key in keys], all_checked

    async def check_reply(self, model: str, reader: ReplyReader) -> HttpError | None:
        """The error to send in its place, if the reply is blocked."""
        if "output" not in self._stages:
            return None
        try:
            found, _ = await _EXECUTOR.judge(self._bearer.company_id, self.rules, "output", passages_of_reply(reader))
        except HttpError as busy:
            return busy if self.may_block_output else None
        try:
            await self._record("output", model, found)
        except Unavailable as error:  # the reply is paid for, so it is still delivered
            logger.warning("cannot record the verdicts on an answer in run %s: %s", self._bearer.run_id, error)
        return next(map(blocked_error, filter(None, map(_block, found))), None)

    async def _record(self, stage: Stage, model: str, found: list[list[Finding]]) -> None:
        distinct = dict.fromkeys(finding for findings in found for finding in findings)
        if distinct and self._bearer.run_id != NO_RUN:
            async with self._database.transaction(self._bearer.company_id, lock=False) as tx:
                await record(tx, self._bearer.run_id, stage, model, distinct)


def _busy() -> HttpError:
    return HttpError(503, "GuardrailsBusy", "This Company's guardrails are busy with its other calls.")


def _fingerprint(wire_format: WireFormat, field: str, item: Json) -> tuple[str, str, bytes]:
    return wire_format.name, field, hashlib.sha256(encode(item)).digest()


def _block(findings: list[Finding]) -> Finding | None:
    return next((finding for finding in findings if finding.verdict == "block"), None)


def blocked_error(block: Finding) -> HttpError:
    return HttpError(403, "GuardrailBlocked", block.explanation)


def passages_of_request(wire_format: WireFormat, body: Json) -> list[Passage]:
    turns = objects(body.get("messages")) + objects(body.get("input"))
    parts = parts_of(turns)
    attached = [part for part in parts if type_of(part) in _ATTACHMENTS]
    given = [item for field in _FIELDS for item in objects(body.get(field))]
    conversation = _passages(wire_format.messages(body), reasoning_of(turns + parts))
    return conversation + [_strings(item) for item in attached + given]


def passages_of_reply(reader: ReplyReader) -> list[Passage]:
    return _passages(reader.reply, reader.reasoning_texts)


def _passages(messages: list[Message], reasoning_texts: list[str]) -> list[Passage]:
    texts = [[message.text, *(call.arguments for call in message.tool_calls)] for message in messages]
    return texts + [[text] for text in reasoning_texts]


def unescaped(passage: Passage) -> Passage:
    """Adds the decoded strings of any JSON text, such as tool arguments. Escapes would hide them from a pattern."""
    texts = list(filter(None, passage))
    for text in passage:
        if text.startswith(("{", "[", '"')):
            with suppress(orjson.JSONDecodeError):
                texts += _strings(orjson.loads(text), everything=True)
    return texts


def _strings(value: Any, *, everything: bool = False) -> Passage:
    found = [value]
    for item in found:  # grows as it is read, since recursion would let a request overflow the stack
        if isinstance(item, list):
            found += item
        elif isinstance(item, dict) and (everything or type_of(item) != "base64"):
            found += (inner for key, inner in item.items() if everything or key != "type" or inner != type_of(item))
    return [item for item in found if isinstance(item, str)]
