"""Each run as an OpenTelemetry trace, in the GenAI conventions.

A trace is made from the run's rows once it is over. So it has the calls of every gateway, dead ones
too, and no call waits for it. Its id is the run's.
"""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context

from kubefirm.controller.runtime.queue import WorkQueue
from kubefirm.store import telemetry
from kubefirm.store.database import Database
from kubefirm.store.telemetry import Row
from kubefirm.store.work import companies

LAST_STEPS = 2.0  # seconds for gateways to write what they still have of a run
BACKLOG = 20_000  # spans; past that, the oldest are dropped


class _Ids(IdGenerator):
    """Of the span that is about to start. They are the same whoever exports it, and however often."""

    run = UUID(int=0)
    step = ""

    def generate_trace_id(self) -> int:
        return self.run.int

    def generate_span_id(self) -> int:
        return int.from_bytes(hashlib.sha256(self.run.bytes + self.step.encode()).digest()[:8])


class Traces:
    def __init__(self, database: Database, endpoint: str) -> None:
        self._database, self._ids = database, _Ids()
        exporter = OTLPSpanExporter(f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/traces")
        self.provider = TracerProvider(resource=Resource.create({"service.name": "kubefirm"}), id_generator=self._ids)
        self.provider.add_span_processor(BatchSpanProcessor(exporter, BACKLOG, schedule_delay_millis=1000))
        self._tracer = self.provider.get_tracer("kubefirm")
        self.queue: WorkQueue[UUID] = WorkQueue("traces", self.export, batch=8)

    def soon(self, namespace: str, run_id: UUID) -> None:
        self.queue.add(namespace, run_id, after=LAST_STEPS)

    async def export(self, namespace: str, run_ids: Sequence[UUID]) -> None:
        if (company_id := await companies.id_in(self._database, namespace)) is None:
            return
        async with self._database.transaction(company_id, lock=False) as tx:
            found = [(run, await telemetry.steps(tx, run["id"])) for run in await telemetry.ended_runs(tx, run_ids)]
        for run, steps in found:
            self._trace(namespace, run, steps)

    def _trace(self, namespace: str, run: Row, steps: Sequence[Row]) -> None:
        self._ids.run, self._ids.step = run["id"], ""
        shared = {
            "gen_ai.conversation.id": run["conversation_id"] and str(run["conversation_id"]),
            "k8s.namespace.name": namespace,
            "kubefirm.run.id": str(run["id"]),
        }
        error = run["reason"] if run["status"] == "failed" else None
        root = self._span(
            run["agent"], shared | _of_run(run, steps), run["created_at"], run["completed_at"], error=error
        )
        next_call: datetime | None = None
        for step in reversed(steps):
            self._ids.step, ended = step["key"], step["ended_at"]
            if step["type"] == "model":
                subject, attributes, next_call = step["model"], _of_call(step), ended - step["took"]
            else:
                # A tool that ran in the pod is written with the call that carried its result.
                subject, ended = step["name"], min(ended, next_call or ended)
                attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": subject}
            error = None if step["success"] else "_OTHER"
            self._span(subject, shared | attributes, ended - step["took"], ended, error=error, parent=root)

    def _span(
        self,
        subject: str | None,
        attributes: Mapping[str, Any],
        began: datetime,
        ended: datetime,
        *,
        error: str | None,
        parent: Span | None = None,
    ) -> Span:
        span = self._tracer.start_span(
            f"{attributes['gen_ai.operation.name']} {subject or ''}".rstrip(),  # a refused call may name no model
            context=set_span_in_context(parent) if parent else None,
            kind=SpanKind.CLIENT if "gen_ai.request.model" in attributes else SpanKind.INTERNAL,
            attributes={
                name: value for name, value in {**attributes, "error.type": error}.items() if value is not None
            },
            start_time=int(began.timestamp() * 1e9),
        )
        if error:
            span.set_status(StatusCode.ERROR)
        span.end(int(ended.timestamp() * 1e9))
        return span


def _of_run(run: Row, steps: Sequence[Row]) -> dict[str, Any]:
    return {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": "kubefirm",
        "gen_ai.agent.id": str(run["agent_id"]),
        "gen_ai.agent.name": run["agent"],
        "gen_ai.agent.version": str(run["agent_version"]),
        "gen_ai.usage.input_tokens": sum(step["input_tokens"] or 0 for step in steps),
        "gen_ai.usage.output_tokens": sum(step["output_tokens"] or 0 for step in steps),
        "kubefirm.issue": run["issue"],
        "kubefirm.run.attempt": run["attempt"],
        "kubefirm.run.triggered_by": run["triggered_by"],
        "kubefirm.cost_usd": float(run["cost_usd"]),
    }


def _of_call(step: Row) -> dict[str, Any]:
    return {
        "gen_ai.operation.name": "embeddings" if step["name"] == "embeddings" else "chat",
        "gen_ai.provider.name": "anthropic" if step["name"] == "messages" else "openai",
        "gen_ai.request.model": step["model"],
        "gen_ai.usage.input_tokens": step["input_tokens"],
        "gen_ai.usage.output_tokens": step["output_tokens"],
        "gen_ai.usage.cache_read.input_tokens": step["cache_read_tokens"],
        "gen_ai.usage.cache_creation.input_tokens": step["cache_write_tokens"],
        "kubefirm.provider": step["provider"],
        "kubefirm.cost_usd": float(step["amount_usd"] or 0),
    }
