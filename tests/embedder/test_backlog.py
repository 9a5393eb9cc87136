"""The embedder's work for a company outlives a fault."""

from uuid import uuid4

from kubefirm.embedder.backlog import BacklogWorker, EmbeddingBlocked
from tests.gateway.harness import until


async def test_work_that_has_died_is_logged_and_can_be_started_again(monkeypatch, caplog):
    worker, company_id, steps = BacklogWorker(None, None, "local", None), uuid4(), []

    async def step(_):
        steps.append(None)
        if len(steps) == 1:
            raise EmbeddingBlocked("BudgetExhausted", "There is no money.")

    async def broken_report(*_, **__):
        raise RuntimeError("a bug")

    monkeypatch.setattr(worker, "step", step)
    monkeypatch.setattr(worker, "_report", broken_report)
    worker.wake(company_id)
    await until(lambda: caplog.records)
    assert (caplog.records[0].levelname, "a bug" in caplog.text) == ("ERROR", True)

    worker.wake(company_id)
    await until(lambda: len(steps) == 2)
