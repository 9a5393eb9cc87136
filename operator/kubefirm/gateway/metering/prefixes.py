"""An agent sends its conversation again with each call. The last reply has counted that part, so only the rest needs
the bound of one token per byte."""

import hashlib
import re
from collections import deque
from typing import NamedTuple

import orjson

from kubefirm.gateway.providers.json_values import Json
from kubefirm.gateway.providers.wire_format import WireFormat

MIN_BYTES = 8192  # a smaller request holds too little to matter
KEPT = 16  # for each run, whose subagents each have a conversation
# Anthropic's clients move this marker to the end of the conversation with each call. It adds no tokens.
_CACHE_MARKER = re.compile(rb',"cache_control":\{"type":"ephemeral"(?:,"ttl":"\w{2,3}")?\}')


class Prefix(NamedTuple):
    """A whole request, as a later one may begin."""

    length: int  # of its conversation, in bytes
    size: int  # with the system prompt, the tools and other fields
    digest: bytes


class CountedPrefixes:
    """One run's, on one replica."""

    def __init__(self) -> None:
        self._counted: deque[tuple[Prefix, int]] = deque(maxlen=KEPT)

    def look_up(self, wire_format: WireFormat, body: Json, *, server: object) -> tuple[Prefix | None, int]:
        """The request as a prefix, and by how many tokens its bound can be lowered.

        All its other fields must be unchanged, and so must `server`: any of them could decide what is counted.
        """
        fields = wire_format.count_body(body)
        items = fields.pop(wire_format.conversation_field or "", None)
        if not isinstance(items, list):
            return None, 0
        settings, data = orjson.dumps(fields), orjson.dumps(items)
        if wire_format.api == "anthropic":
            data = _CACHE_MARKER.sub(b"", data)
        conversation = memoryview(data)[:-1]  # without its closing bracket
        hashed, done, saving = hashlib.sha256(orjson.dumps([wire_format.name, server]) + settings), 0, 0
        for prefix, tokens in sorted(self._counted):
            if prefix.length > len(conversation):
                break
            hashed.update(conversation[done : prefix.length])
            done = prefix.length
            if hashed.digest() == prefix.digest:
                saving = max(saving, prefix.size - tokens - tokens // 20)  # hosts of one model count differently
        hashed.update(conversation[done:])
        return Prefix(len(conversation), len(conversation) + len(settings), hashed.digest()), saving

    def add(self, prefix: Prefix, input_tokens: int) -> None:
        self._counted.append((prefix, input_tokens))
