"""Keys are refreshed in the background, so a call does not depend on the API server."""

import asyncio
import base64
from contextlib import closing

import pytest

from kubefirm.gateway.auth import secrets
from kubefirm.gateway.http.errors import HttpError
from kubefirm.kube.client import ApiError
from kubefirm.rules.work.secrets import Use
from tests.gateway.harness import until

USE = Use("acme", "llm", "key", "provider openai")


class ApiServer:
    def __init__(self):
        self.value, self.fault, self.reads = "first", None, 0

    async def get(self, resource, namespace, name):
        self.reads += 1
        await asyncio.sleep(0)
        if self.fault == "frozen":
            await asyncio.Event().wait()
        if self.fault:
            raise ApiError(500, "etcd is down")
        return self.value and {"data": {"key": base64.b64encode(self.value.encode()).decode()}}

    async def refreshed(self):
        """Waits until a read has begun and ended."""
        reads = self.reads
        await until(lambda: self.reads > reads + 1)


@pytest.fixture
def api():
    return ApiServer()


@pytest.fixture
async def reader(api, monkeypatch):
    monkeypatch.setattr(secrets, "REFRESH_SECONDS", 0.01)
    monkeypatch.setattr(secrets, "READ_TIMEOUT_SECONDS", 0.05)
    with closing(secrets.SecretReader(api, b"")) as reader:
        assert await reader.value(USE) == "first"
        yield reader


@pytest.fixture
async def idle_reader(reader, monkeypatch):
    monkeypatch.setattr(secrets, "IDLE_SECONDS", 0)
    monkeypatch.setattr(secrets, "READ_TIMEOUT_SECONDS", 3600)
    await until(reader._cache["acme", "llm"].refresher.done)
    return reader


def without_waiting(coroutine):
    with pytest.raises(StopIteration) as returned:
        coroutine.send(None)
    return returned.value.value


@pytest.mark.parametrize("fault", ["frozen", "failing"])
async def test_calls_go_on_at_once_with_the_key_last_read_and_get_a_new_one_afterwards(api, reader, fault):
    api.fault, api.value = fault, "second"
    for _ in range(3):
        await api.refreshed()
        assert without_waiting(reader.value(USE)) == "first"

    api.fault = None
    await api.refreshed()
    assert without_waiting(reader.value(USE)) == "second"


async def test_the_first_calls_after_an_idle_time_share_one_read_and_get_a_rotated_key(api, idle_reader):
    api.value, api.reads = "second", 0
    assert await asyncio.gather(*(idle_reader.value(USE) for _ in range(5))) == ["second"] * 5
    assert api.reads == 1


async def test_after_an_idle_time_only_the_first_call_waits_for_a_frozen_api_server(api, idle_reader, monkeypatch):
    monkeypatch.setattr(secrets, "IDLE_WAIT_SECONDS", 0.01)
    api.fault = "frozen"
    assert await idle_reader.value(USE) == "first"
    assert without_waiting(idle_reader.value(USE)) == "first"


async def test_a_deleted_secret_stops_calls_until_it_is_back(api, reader):
    api.value = None
    await api.refreshed()
    with pytest.raises(HttpError, match="does not exist"):
        await reader.value(USE)

    api.value = "again"
    assert await reader.value(USE) == "again"


async def test_a_secret_that_was_deleted_while_idle_stops_the_first_call(api, idle_reader):
    api.value = None
    with pytest.raises(HttpError, match="does not exist"):
        await idle_reader.value(USE)
