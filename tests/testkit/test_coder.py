"""The coding agent of `make chaos`, straight against the stand-in."""

import asyncio
import os
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from aiohttp.test_utils import TestClient, TestServer

from testkit.chaos import coder
from testkit.chaos.load import AGENTS
from testkit.standin import create_app


@pytest.fixture
async def client():
    async with TestClient(TestServer(create_app())) as client:
        yield client


def url_of(client):
    return str(client.make_url("/")).rstrip("/")


async def test_its_calls_are_as_large_as_a_coding_clis_and_use_the_cache(client):
    await asyncio.to_thread(coder.work, url_of(client), "k", seed="code-1", speed=1_000_000)

    calls = (await (await client.get("/bill/k")).json())["calls"]
    sizes = [4 * call["input_tokens"] for call in calls]
    assert 200_000 < sizes[0] < sizes[1] < sizes[2] < sizes[3] < 800_000
    assert {call["cap"] for call in calls} == {128_000}
    assert Decimal(calls[1]["amountUSD"]) < Decimal(calls[0]["amountUSD"]) / 2


@pytest.mark.parametrize(("fault", "words"), [("down", "503"), ("overloaded", "overloaded_error"), ("cut", "")])
async def test_its_command_fails_in_an_outage(client, fault, words):
    await client.put("/outage/k", json={"fault": fault})
    command = next(agent["spec"]["adapter"]["command"] for agent in AGENTS if agent["metadata"]["name"] == "coder")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    env = {"PATH": path, "ANTHROPIC_BASE_URL": url_of(client), "ANTHROPIC_API_KEY": "k", "KUBEFIRM_ISSUE": "code-1"}

    process = await asyncio.create_subprocess_shell(command, env=env, stderr=asyncio.subprocess.PIPE)
    _, errors = await process.communicate()

    assert process.returncode == 1
    assert words in errors.decode()
    bill = await (await client.get("/bill/k")).json()
    assert bill["count"] + bill["refused"] == 1
