"""Model calls through one gateway process, through LiteLLM's proxy, and straight to the stand-in."""

import json
import secrets
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from hack.bench.driver import CHAT, DIRECT, Driver
from hack.bench.rows import Row
from hack.bench.stage import SERVER_RESOURCES, Stage, verify
from hack.bench.tools import WRITING
from tests.e2e.cluster import STANDIN_URL, eventually
from tests.e2e.firm import Firm
from tests.e2e.servers import serve

_WHOLE = {"body": CHAT, "expect": "completion_tokens"}
_STREAM = {"body": CHAT | {"stream": True, "stream_options": {"include_usage": True}}, "expect": "[DONE]"}
_SHAPES: dict[str, tuple[dict[str, Any], str, str]] = {
    "Model calls": (_WHOLE, "a call", "whole_ms"),
    "Streams": (_STREAM, "a stream's first byte", "first_byte_ms"),
    "Calls of 200 KB": (_WHOLE | {"history": 200_000}, "a call of 200 KB", "whole_ms"),
}
_CHAT_PATH = "/openai/v1/chat/completions"


def run(stage: Stage) -> Iterator[Row]:
    subprocess.run(["hack/images.sh", "litellm"], check=True)
    with stage.firm() as firm:
        driver, litellm = Driver(firm), _litellm(firm)
        gateway, made = driver.gateway(_CHAT_PATH), 0.0

        def once(figure: str, **load: Any) -> tuple[float, float, float]:
            nonlocal made
            ours = driver.load(**gateway, **load)
            made += ours["calls"]
            # Steps are written off the call's path, and must not take the baselines' CPU.
            eventually(lambda: _booked(firm)["steps"] == made, what=f"{made:.0f} steps")
            return ours[figure], driver.load(**litellm, **load)[figure], driver.load(**DIRECT, **load)[figure]

        for many, (shape, one, figure) in _SHAPES.items():
            ours, theirs, direct = stage.medians(partial(once, "rate", at_once=32, seconds=2, **shape))
            yield Row(f"{many}, 32 at once", ours, "/s", theirs, "LiteLLM", at_least=8 if shape is _WHOLE else None)
            yield Row(f"{many}, 32 at once", ours, "/s", direct, "no proxy")
            ours, theirs, direct = stage.medians(partial(once, figure, at_once=1, seconds=1, **shape))
            target = None if "history" in shape else 0.25
            yield Row(f"Delay added to {one}", ours - direct, "ms", theirs - direct, "LiteLLM", at_most=target)
        booked = _booked(firm)
        verify("the ledger", (booked["events"], booked["usd"]), (made, firm.bill()))
        yield Row("The gateway's memory after these", stage.memory("gateway"), "MiB")


def crowd(stage: Stage) -> Iterator[Row]:
    """Many companies on one gateway process, and a quiet one beside a busy one."""
    with stage.firms(stage.sized(32, least=2)) as firms, ThreadPoolExecutor(4) as pool:
        drivers = list(pool.map(Driver, firms))
        busy, quiet = drivers[:2]
        pace = {"at_once": 32, "seconds": 3}
        alone = busy.load(**busy.gateway(_CHAT_PATH), **_WHOLE, **pace)["rate"]
        everyone = {"tokens": [driver.token for driver in drivers]}
        spread = busy.load(**busy.gateway(_CHAT_PATH) | everyone, **_WHOLE, **pace)["rate"]
        yield Row(f"Model calls of {len(firms)} companies, 32 at once", spread, "/s", alone, "one company")

        for what, (path, shape) in {"model calls": (_CHAT_PATH, _WHOLE), "tool calls": ("/mcp", WRITING)}.items():
            flood = pool.submit(busy.load, **busy.gateway(path), **shape, at_once=200, seconds=6)
            time.sleep(2)
            ours = quiet.load(**quiet.gateway(_CHAT_PATH), **_WHOLE, at_once=1, seconds=2)["whole_ms"]
            work = f"A call while another company makes 200 {what} at once"
            yield Row(work, ours, "ms", flood.result()["whole_ms"], "one of those")


def _booked(firm: Firm) -> dict[str, Any]:
    (booked,) = firm.cluster.sql(
        """select count(*) as events, sum(amount_usd) as usd,
                  (select count(*) from steps where company_id = company_in(%s)) as steps
           from cost_events where company_id = company_in(%s)""",
        *(firm.namespace, firm.namespace),
    )
    return dict(booked)


def _litellm(firm: Firm) -> dict[str, Any]:
    key = f"sk-{secrets.token_hex(24)}"
    model = {
        "model": "openai/standin",
        "api_base": f"{STANDIN_URL}/v1",
        "api_key": "sk-dummy-litellm",
        "input_cost_per_token": 0.001,  # priced, or each call would pay for a failed look-up
        "output_cost_per_token": 0.001,
    }
    config = {
        "model_list": [{"model_name": "standin", "litellm_params": model}],
        "general_settings": {"master_key": key},
    }
    command = f"echo '{json.dumps(config)}' >config.yaml; exec litellm --config config.yaml --num_workers 1 >/dev/null"
    address = serve(firm, "litellm", command, 4000, image="localhost/kubefirm-litellm:dev", resources=SERVER_RESOURCES)
    return {"url": f"http://{address}/v1/chat/completions", "tokens": [key]}
