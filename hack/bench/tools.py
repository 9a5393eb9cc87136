"""Tool calls over MCP, and the time from an approval to the run that it wakes."""

import json
import time
from collections.abc import Iterator
from statistics import median

from hack.bench.bulk import Object, creating, timed
from hack.bench.driver import CHAT, DIRECT, Driver
from hack.bench.rows import Row
from hack.bench.stage import Stage, await_jobs
from tests.e2e.firm import Firm, agent, issue


def _rpc(tool: str, arguments: Object) -> Object:
    return {"jsonrpc": "2.0", "id": "NONCE", "method": "tools/call", "params": {"name": tool, "arguments": arguments}}


READING: Object = {"body": _rpc("get_issue", {}), "expect": '"isError":false'}
WRITING: Object = READING | {"body": _rpc("set_metadata", {"metadata": {"seen": "NONCE"}})}


def calls(stage: Stage) -> Iterator[Row]:
    with stage.firm() as firm:
        driver, pace = Driver(firm), {"at_once": 1, "seconds": max(0.5, 1.5 * stage.scale)}
        bare = driver.load(**DIRECT, body=CHAT, expect="choices", **pace)["whole_ms"]
        for shape in (READING, WRITING):
            ours = driver.load(**driver.gateway("/mcp"), **shape, **pace)["whole_ms"]
            yield Row(f"{shape['body']['params']['name']} over MCP", ours, "ms", bare, "a call to the stand-in")


def approval(stage: Stage) -> Iterator[Row]:
    request = json.dumps(_rpc("request_approval", {"action": "tool_call", "reason": "May I?"}))
    command = f"""grep -q '"attempts": \\[\\]' || exit 0
        curl -sSf $KUBEFIRM_URL/mcp -H "Authorization: Bearer $KUBEFIRM_TOKEN" -H 'Content-Type: application/json' \
            -H 'Accept: application/json, text/event-stream' -d '{request}'"""
    with stage.firm() as firm:
        firm.found(agent("asker", command))
        firm.wait("agent/asker", "Ready")
        pairs = [_round(firm, f"ask-{n}") for n in range(stage.sized(3))]
        fresh, woken = map(median, zip(*pairs, strict=True))
        yield Row("From an approval until its run has started", woken, "s", fresh, "from a new Issue")


def _round(firm: Firm, name: str) -> tuple[float, float]:
    applied = time.time()
    timed(creating(firm.path("issue"), [issue(name, "asker")]))
    firm.ended(name)
    firm.pending(f"issue/{name}")
    await_jobs(firm)
    approved = time.time()
    firm.decide(f"issue/{name}")
    firm.wait(f"issue/{name}", "Complete")
    await_jobs(firm)
    first, second = (run["started_at"].timestamp() for run in firm.runs(name))
    return first - applied, second - approved
