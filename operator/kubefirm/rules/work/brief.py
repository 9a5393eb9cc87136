"""Keeps a brief within its size."""

from typing import Any

import orjson

from kubefirm.rules.text import shorten

# The agent's own prompt, strategy and Issue come whole; the CRDs bound them. These limits are for the rest.
CONTEXT_BYTES = 100_000
TEXT_LIMIT = 4000
COMMENT_LIMIT = 10_000  # as much as the inbox takes, so that none of a person's words are dropped
# Most useful first. Each list is nearest or newest first, so what is dropped is from its far end.
PARTS = ("decisions", "comments", "attempts", "blockers", "subtasks", "ancestors", "memories", "conversation")
_OLDEST_FIRST = ("decisions", "comments", "attempts", "conversation")


def fit(core: dict[str, Any], context: dict[str, list[dict[str, Any]]], totals: dict[str, int]) -> dict[str, Any]:
    """`totals` has each part's full length, where `context` holds only its beginning."""
    kept: dict[str, list[dict[str, Any]]] = {part: [] for part in PARTS}
    room = CONTEXT_BYTES
    # The parts take turns, so that a hundred subtasks cannot crowd out the parent.
    for index in range(max(map(len, context.values()), default=0)):
        for part in PARTS:
            if index == len(kept[part]) < len(context[part]):
                limit = COMMENT_LIMIT if part == "comments" else TEXT_LIMIT
                item = {
                    key: shorten(value, limit) if isinstance(value, str) else value
                    for key, value in context[part][index].items()
                }
                if (size := len(orjson.dumps(item))) <= room:
                    room -= size
                    kept[part].append(item)
    omitted = {part: left_out for part in PARTS if (left_out := totals[part] - len(kept[part]))}
    for part in _OLDEST_FIRST:
        kept[part].reverse()
    return core | kept | {"omitted": omitted}
