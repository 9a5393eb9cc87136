"""A run starts when its pod asks the gateway for its brief."""

import logging
from datetime import timedelta
from functools import partial
from typing import Any

from prometheus_client import Histogram

from kubefirm import logs
from kubefirm.rules.entities import Run
from kubefirm.store import activity
from kubefirm.store.database import Transaction
from kubefirm.store.work import runs

logger = logging.getLogger("kubefirm.runs")

_STARTS = Histogram(
    "kubefirm_run_start_seconds",
    "From a run's dispatch until its pod asked for its brief.",
    buckets=(1, 2, 5, 10, 30, 60, 120, 300, 600),
)


async def start_run(tx: Transaction, run: Run, *, pod_uid: str, limit: timedelta, brief: dict[str, Any]) -> None:
    await runs.start(tx, run, pod_uid=pod_uid, limit=limit, brief=brief)
    activity.log(tx, "issue.run_started", run.issue_id, by=runs.actor(run), after={"run": run.id})
    tx.after_commit.append(partial(_count_and_log, tx, run))
    for kind, name in (("Run", str(run.id)), ("Issue", run.issue), ("Agent", run.agent)):
        tx.refresh(kind, name)


def _count_and_log(tx: Transaction, run: Run) -> None:
    _STARTS.observe((tx.now - run.created_at).total_seconds())
    about = {"namespace": tx.namespace, "run": run.id, "agent": run.agent, "issue": run.issue}
    logger.info("run started", extra=logs.fields(**about, attempt=run.attempt, triggered_by=run.triggered_by))
