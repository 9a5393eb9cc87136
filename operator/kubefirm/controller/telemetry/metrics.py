"""The leader's gauges of each company. They are read from Postgres when they are scraped, and never otherwise."""

import asyncio
import logging
from collections.abc import Iterator
from typing import get_args

from prometheus_client import Gauge
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kubefirm.api.issue import Phase
from kubefirm.store import telemetry
from kubefirm.store.database import Database, Unavailable

logger = logging.getLogger(__name__)

LEADER = Gauge("kubefirm_leader", "1 on the controller that leads, and 0 on a standby.")
QUERY_TIMEOUT_SECONDS = 5.0
_GAUGES = {
    "budget": ("budget_usd", "The monthly budget in force."),
    "spent": ("spent_usd", "Spent this month."),
    "held": ("held_usd", "Held for calls in flight."),
    "approvals": ("pending_approvals", "Approvals that wait for a decision."),
    "approval_for": ("oldest_approval_seconds", "How long the oldest pending approval has waited."),
    "pending_for": ("oldest_pending_run_seconds", "How long the oldest run without a started pod has waited."),
}


class CompanyGauges(Collector):
    def __init__(self, database: Database, *, by_company: bool) -> None:
        self._by_company = by_company
        self._database, self._loop = database, asyncio.get_running_loop()

    def describe(self) -> list[GaugeMetricFamily]:
        """Without this, registering would collect, and the loop would wait for itself."""
        return []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Called in the thread of the metrics server."""
        query = asyncio.run_coroutine_threadsafe(telemetry.gauges(self._database), self._loop)
        try:
            companies, reachable = query.result(QUERY_TIMEOUT_SECONDS), True
        except (Unavailable, TimeoutError) as error:
            query.cancel()
            logger.warning("cannot read the gauges of companies: %r", error)
            companies, reachable = [], False
        yield GaugeMetricFamily("kubefirm_database_up", "1 if Postgres answered this scrape.", value=reachable)
        if not self._by_company:
            return

        gauges = {column: _family(*text) for column, text in _GAUGES.items()}
        issues = _family("issues", "Issues that have an object.", "phase")
        runs = _family("runs", "Runs that have not ended.", "status")
        for company in companies:
            name = company["namespace"]
            for column, family in gauges.items():
                family.add_metric([name], float(company[column] or 0))
            for phase in get_args(Phase):
                issues.add_metric([name, phase], company["issues"].get(phase, 0))
            for status in ("pending", "running"):
                runs.add_metric([name, status], company[status])
        yield from (*gauges.values(), issues, runs)


def _family(name: str, description: str, *labels: str) -> GaugeMetricFamily:
    # Not `namespace`: Prometheus gives that label to the pod that it scrapes.
    return GaugeMetricFamily(f"kubefirm_company_{name}", description, labels=["company", *labels])
