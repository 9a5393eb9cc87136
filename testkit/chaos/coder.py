"""Calls Anthropic's API as a coding CLI does. A shell agent runs this source, so it uses only the standard library.

It streams several turns of a growing conversation of 200 to 800 KB. Each turn asks for 128,000 tokens, uses a few
hundred, and reads the turns before it from the cache.
"""

import json
import os
import random
import sys
import urllib.request
from typing import Any

MODEL = "claude-sonnet-5-6"
TURNS = 4
OUTPUT_CAP = 128_000
TOKENS_PER_SECOND = 100
_BYTES_PER_TOKEN = 4  # as the stand-in counts


def work(url: str, key: str, *, seed: str, speed: int = TOKENS_PER_SECOND) -> None:
    rng, cached = random.Random(seed), 0
    messages: list[dict[str, Any]] = []
    for turn in range(TURNS):
        size = rng.randint(200_000, 650_000) if turn == 0 else rng.randint(2_000, 35_000)
        new, output = size // _BYTES_PER_TOKEN, rng.randint(100, 400)
        directive = f"[standin output={output} chunks={output // 10} speed={speed} cached={cached} cache_write={new}]"
        block = {"type": "text", "text": _source_code(rng, size) + directive}
        marked = {"role": "user", "content": [block | {"cache_control": {"type": "ephemeral"}}]}
        reply = _stream(url, key, [*messages, marked])
        messages += [{"role": "user", "content": [block]}, {"role": "assistant", "content": reply}]
        cached += new


def _source_code(rng: random.Random, size: int) -> str:
    line = f"    total = add(total, price_of(items, {rng.randrange(10**6)}), currency=account.currency)\n"
    return (line * (size // len(line) + 1))[:size]


def _stream(url: str, key: str, messages: list[dict[str, Any]]) -> str:
    """Returns the reply's text. Exits unless the reply is whole."""
    body = {"model": MODEL, "max_tokens": OUTPUT_CAP, "stream": True, "messages": messages}
    headers = {"x-api-key": key, "anthropic-version": "2023-06-01", "content-type": "application/json"}
    request = urllib.request.Request(f"{url}/v1/messages", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=100) as response:
        events = [json.loads(line.removeprefix(b"data: ")) for line in response if line.startswith(b"data: ")]
    if not events or events[-1]["type"] != "message_stop":
        sys.exit(f"The stream ended with {events[-1:]}")
    return "".join(event["delta"]["text"] for event in events if event["type"] == "content_block_delta")


if __name__ == "__main__":
    work(os.environ["ANTHROPIC_BASE_URL"], os.environ["ANTHROPIC_API_KEY"], seed=os.environ["KUBEFIRM_ISSUE"])
