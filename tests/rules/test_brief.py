"""A brief stays within its size, and says what it left out."""

import orjson
import pytest

from kubefirm.rules.work import brief

CORE = {"issue": {"description": "x" * 100_000}}


def fit(**parts):
    context = {part: [] for part in brief.PARTS} | parts
    return brief.fit(CORE, context, {part: len(items) for part, items in context.items()})


def items(count, text="short"):
    return [{"n": n, "text": text} for n in range(count)]


@pytest.mark.parametrize("text", ["x" * 10_000, "🙂" * 10_000, "\x01" * 10_000], ids=["plain", "wide", "escaped"])
def test_a_flood_of_context_is_cut_and_counted(text):
    told = fit(**dict.fromkeys(brief.PARTS, items(200, text)))
    assert len(orjson.dumps(told)) < len(orjson.dumps(CORE)) + brief.CONTEXT_BYTES + 1000
    assert told["issue"] == CORE["issue"]
    assert {len(told[part]) + told["omitted"][part] for part in brief.PARTS} == {200}


def test_many_subtasks_do_not_crowd_out_the_parent():
    assert len(fit(subtasks=items(200, "x" * 5000), ancestors=items(2, "x" * 5000))["ancestors"]) == 2


def test_the_end_of_a_conversation_is_kept_and_told_in_order():
    kept = [item["n"] for item in fit(conversation=items(100, "x" * 5000))["conversation"]]
    assert kept[-3:] == [2, 1, 0]


def test_what_fits_is_told_whole():
    told = fit(blockers=items(3))
    assert (told["blockers"], told["omitted"]) == (items(3), {})


def test_the_longest_comment_is_told_whole():
    assert fit(comments=items(1, "x" * 10_000))["comments"] == items(1, "x" * 10_000)
