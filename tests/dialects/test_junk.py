"""Whatever JSON a client or a provider sends, a dialect gives a sound value or a refusal."""

import ast
from contextlib import suppress
from pathlib import Path

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubefirm.api.providers import Provider
from kubefirm.gateway import dialects
from kubefirm.rules.prices import Unbounded


def words_in(*modules):
    """The names that the code looks for. Random keys would never reach its branches."""
    sources = (Path(dialects.__file__).with_name(f"{module}.py").read_text() for module in modules)
    nodes = (node for source in sources for node in ast.walk(ast.parse(source)))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return sorted(text for text in texts if " " not in text)


def junk(random, words, depth=4):
    if depth and random.random() < 0.6:
        shape = {word: junk(random, words, depth - 1) for word in random.sample(words, depth * 2)}
        return random.choice([shape, shape | {"type": random.choice(words)}, [shape], [shape, None]])
    return random.choice([None, True, False, 0, 1, 7, -1, 2**62, 0.5, "", [], {}, [[]], random.choice(words)])


def assert_sound(messages):
    for message in messages:
        assert message.role in ("system", "user", "assistant", "tool")
        texts = [
            message.text,
            message.tool_call_id or "",
            *(part for call in message.tool_calls for part in call),
        ]
        assert all(isinstance(text, str) for text in texts)


WORDS = {each: words_in(each.name, "conversation", "openai_billing") for each in dialects.DIALECTS}
everywhere = pytest.mark.parametrize("dialect", dialects.DIALECTS, ids=lambda dialect: dialect.name)


@everywhere
@settings(max_examples=300)
@given(random=st.randoms(use_true_random=True))
def test_any_request(dialect, random):
    words = WORDS[dialect]
    body = {"model": "m", "messages": [], "input": "x"}
    body |= {word: junk(random, words) for word in (*random.sample(words, 4), random.choice(["messages", "input"]))}
    assert_sound(dialect.messages(body))
    assert all(isinstance(name, str) for name in dialect.stored_references(body))
    dialect.reader(body)
    with suppress(dialects.BadRequest, Unbounded):
        demand = dialect.demand(body, 0, {})
        assert demand.input_tokens is None or demand.input_tokens > len(orjson.dumps(body))
        assert demand.output_tokens is None or demand.output_tokens >= demand.min_output_tokens >= 0
        provider = Provider(name="p", api=dialect.api)
        orjson.dumps([dialect.prepare(body, cap=16, provider=provider), dialect.count_body(body)])


@everywhere
@settings(max_examples=100)
@given(random=st.randoms(use_true_random=True), noise=st.binary())
def test_any_reply(dialect, random, noise):
    words = WORDS[dialect]
    events = [{word: junk(random, words, 1) for word in words} | {"type": random.choice(words)} for _ in range(9)]
    stream = dialect.reader({})
    for data in (noise, orjson.dumps(junk(random, words)), *map(orjson.dumps, events)):
        whole = dialect.reader({})
        whole.whole(data)
        stream.feed(b"data: %b\n\n" % data)
        assert len(dialects.error_message(data)) <= 1000
        for reader in (whole, stream):
            assert_sound(reader.reply)
            assert all(isinstance(thought, str) for thought in reader.thoughts)
            assert reader.usage is None or reader.usage.input_tokens > 0
    assert dialect.counted(events[0]) is None or dialect.counted(events[0]) > 0
