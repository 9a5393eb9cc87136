import asyncio
import threading
from uuid import uuid4

import pytest

from kubefirm.api.oversight import Guardrail
from kubefirm.gateway.http.errors import HttpError
from kubefirm.gateway.proxy import guardrails
from kubefirm_adapters import wire
from tests.gateway.harness import gateway

RULES = [Guardrail(name="keys", stage="input", match="key", verdict="block")]
LONG = "x" * guardrails.MAX_INLINE_WORK


async def test_a_company_whose_texts_take_long_keeps_only_itself_waiting(monkeypatch):
    go_on, executor, ours = threading.Event(), guardrails.GuardrailExecutor(), uuid4()

    def slowly(passage):
        assert "slow" not in passage or go_on.wait(60)
        return passage

    monkeypatch.setattr(guardrails, "unescaped", slowly)
    monkeypatch.setattr(guardrails, "QUEUE_TIMEOUT_SECONDS", 0.01)
    slow = asyncio.create_task(executor.judge(ours, RULES, "input", [[LONG, "slow"]]))
    await asyncio.sleep(0)

    with pytest.raises(HttpError, match="busy"):
        await executor.judge(ours, RULES, "input", [[LONG]])
    assert await executor.judge(ours, RULES, "input", [["short"]]) == ([[]], True)
    assert await executor.judge(uuid4(), RULES, "input", [[LONG]]) == ([[]], True)
    go_on.set()
    assert await slow == ([[]], True)


async def test_what_there_is_no_time_for_is_blocked(monkeypatch):
    monkeypatch.setattr(guardrails, "TIME_LIMIT_SECONDS", 0)
    ((finding,),), all_checked = await guardrails.GuardrailExecutor().judge(uuid4(), RULES, "input", [[LONG]])
    assert (finding.verdict, all_checked) == ("block", False)


async def test_a_turn_is_judged_once_and_a_changed_or_blocked_one_is_never_passed_over(database_uri):
    flag = {"name": "hi", "stage": "input", "match": "hello", "verdict": "flag"}
    async with gateway(database_uri) as served:
        firm = await served.new_company(guardrails=[flag, *(rule.to_json() for rule in RULES)])

        async def status(*blocks):
            turns = [{"role": "user", "content": [block]} for block in blocks]
            body, headers = {"model": "standin", "max_tokens": 9, "messages": turns}, {"X-Api-Key": firm.tokens["run"]}
            async with served.http.post(f"{wire.ANTHROPIC}/v1/messages", json=body, headers=headers) as reply:
                return reply.status

        hello, more = ({"type": "text", "text": text} for text in ("hello", "more"))
        thought = {"type": "thinking", "thinking": "the key", "signature": ""}
        assert await status(hello | {"cache_control": {"type": "ephemeral"}}) == await status(hello, more) == 200
        assert [await status(hello, thought, more) for _ in range(2)] == [403, 403]
        assert await status(hello | {"text": "a key"}, more) == 403
        assert await status(hello, more) == 200
        assert await firm.select("rule", "security_decisions") == [("hi",), ("keys",), ("keys",)]
