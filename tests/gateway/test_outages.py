"""The gateway while Postgres is read-only, and its background tasks."""

import asyncio
from itertools import count
from types import SimpleNamespace

from kubefirm import tasks
from kubefirm.gateway import background
from kubefirm.gateway.background import BackgroundTasks, retry
from kubefirm.store.billing import ledger
from kubefirm.store.database import Unavailable
from tests.gateway import harness
from tests.gateway.harness import until


async def test_streams_that_end_while_postgres_is_read_only_are_settled_exactly(database_uri, read_only, monkeypatch):
    refused, settle = set(), ledger.settle

    async def watched_settle(database, company_id, settlements):
        try:
            return await settle(database, company_id, settlements)
        except Unavailable:
            refused.update(settlement["id"] for settlement in settlements if settlement["billed"])
            raise

    monkeypatch.setattr(ledger, "settle", watched_settle)
    async with harness.gateway(database_uri) as gateway:
        firm = await gateway.new_company()
        headers = {"Authorization": f"Bearer {firm.tokens['run']}"}

        def post(text, **fields):
            return gateway.http.post(
                harness.PATHS["chat"], json=harness.request("chat", text, **fields), headers=headers
            )

        streams = await asyncio.gather(*(post("[standin output=100 pause=2]", stream=True) for _ in range(3)))
        with read_only():
            for _ in range(3):
                async with post("Hello") as reply:
                    assert (reply.status, reply.headers["Kubefirm-Reason"]) == (503, "DatabaseUnavailable")
            for stream in streams:
                assert (await stream.read()).endswith(b"data: [DONE]\n\n")
            await until(lambda: len(refused) == 3)
            assert (await gateway.http.get("/healthz")).status == 200

        await gateway.idle()
        assert await firm.select("estimated", "cost_events") == [(False,)] * 3
        assert (await firm.month())[1:] == (await gateway.bill(), 0)
        assert (await gateway.call(firm, "chat", harness.request("chat"))).status == 200


def outage(monkeypatch, *, seconds):
    """A write that fails for so long. Each try takes a second of the gateway's time, and none of the test's."""
    ticks, clock = count(1), SimpleNamespace(now=0)
    monkeypatch.setattr(background, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(background, "time", SimpleNamespace(monotonic=lambda: clock.now))

    async def write():
        clock.now = next(ticks)
        if clock.now < seconds:
            raise Unavailable

    return write


async def test_a_write_outlasts_an_outage_as_long_as_a_hold(monkeypatch):
    assert await BackgroundTasks().start(retry(outage(monkeypatch, seconds=3600), what="a settlement"))


async def test_a_gateway_that_is_stopping_outlasts_a_restart_of_postgres_but_no_more(monkeypatch, caplog):
    for seconds, written in ((60, True), (600, False)):
        running = BackgroundTasks()
        task = running.start(retry(outage(monkeypatch, seconds=seconds), what="a settlement"))
        await running.finish()
        assert task.result() == written
    assert "gave up on a settlement" in caplog.text


async def test_a_task_that_fails_is_logged_as_an_error_even_if_nobody_awaits_it(caplog):
    async def broken():
        raise RuntimeError("a bug")

    kept = [start(broken()) for start in (BackgroundTasks().start, tasks.start)]
    await asyncio.wait(kept)

    assert [(record.levelname, str(record.exc_info[1])) for record in caplog.records] == [("ERROR", "a bug")] * 2


async def test_a_loop_is_started_again_and_only_its_own_faults_are_errors(monkeypatch, caplog):
    monkeypatch.setattr(tasks, "RESTART_SECONDS", 0)
    faults = [Unavailable(), RuntimeError("a bug")]

    async def loop():
        if faults:
            raise faults.pop()

    await tasks.keep_running(loop)

    assert [record.levelname for record in caplog.records] == ["ERROR", "WARNING"]
