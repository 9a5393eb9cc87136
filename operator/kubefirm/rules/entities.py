"""The rows of Postgres, as immutable values. The rules change them with `dataclasses.replace`, which mypy checks."""

from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from kubefirm.api.agent import AgentSpec
from kubefirm.api.company import CompanySpec
from kubefirm.api.issue import Phase
from kubefirm.api.status import RunStatus
from kubefirm.rules.approvals.gated_fields import Extra, GatedFields
from kubefirm.rules.billing.budgets import Refusal
from kubefirm.rules.billing.outages import Outage
from kubefirm.rules.billing.overruns import Overrun
from kubefirm.rules.billing.routing import Route
from kubefirm.rules.text import digest
from kubefirm.rules.waits import Wait
from kubefirm.rules.work.schedule import Ticks

Trigger = Literal["assignment", "schedule", "retry", "resume", "user", "subtasks", "approval", "answer", "continue"]


class Source(BaseModel, frozen=True):
    """The version of an object that a row mirrors."""

    uid: str
    generation: int
    created_at: datetime
    manager: str  # the field manager that last wrote its spec
    outline: dict[str, Any]


class Stop(BaseModel, frozen=True):
    """A person's order that work stops. It is not in the spec, so applying a manifest does not undo it."""

    by: str
    at: datetime
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Mirror:
    """A row that mirrors a custom resource."""

    id: UUID
    slug: str
    archived_at: datetime | None = None
    source: Source | None
    wait: Wait | None = None
    terms: GatedFields = field(default_factory=GatedFields)  # the fields whose edits can need approval
    extra: Extra | None = None  # budget that was granted on top of the declared one
    stop: Stop | None = None

    def is_behind(self, uid: str, generation: int, created_at: datetime) -> bool:
        """Whether that version of the object is newer than the row. A former leader may still have an older one."""
        if self.source is None:
            return True
        if self.source.uid == uid:
            return self.archived_at is None and generation > self.source.generation
        return created_at >= self.source.created_at


@dataclass(frozen=True, kw_only=True)
class Company(Mirror):
    namespace: str
    spec: CompanySpec  # as far as it is approved
    timezone: str = "UTC"  # the last valid one
    revision: int = 0
    providers: list[Route] = field(default_factory=list)
    platform_budget_usd: Decimal | None = None
    assessed_on: date | None = None
    overruns: list[Overrun] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    policy: str | None = None  # the epoch of the admission policy when its inbox was last read

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def provider_settings(self, name: str | None) -> str:
        """A digest of that provider, or else of all providers and usage plans."""
        named = [route.settings() for route in self.providers if route.name == name]
        return digest(named or [each.settings() for each in (*self.providers, *self.spec.usage_plans)])


@dataclass(frozen=True, kw_only=True)
class Agent(Mirror):
    spec: AgentSpec  # as far as it is approved
    origin: Literal["declared", "hire"] = "declared"
    revision: int
    reports_to: UUID | None = None
    ticks: Ticks | None = None


class FailedCall(BaseModel, frozen=True):
    """A run's latest model call, if it failed."""

    message: str
    outage: bool  # otherwise the request or the provider's settings are at fault
    provider_settings: str  # as they were then
    provider: str | None = None  # None if the gateway found none to call


class Setback(BaseModel, frozen=True):
    """Why an Issue's last run did not complete it, and what it waits for before the next."""

    reason: str
    message: str
    agent_revision: int
    agents_fault: bool = False  # any change to the Agent may fix it
    agent_settings: dict[str, str] = {}  # digests of the Agent's fields whose change may fix it
    limit: Decimal | None = None  # the Agent's limit that it reached
    failed_call: FailedCall | None = None
    retry_at: datetime | None = None
    refusal: Refusal | None = None


class FollowUp(BaseModel, frozen=True):
    """A comment or retry that came after the live run had got its brief, so that another run is owed."""

    by: str
    retry: bool = False


@dataclass(frozen=True, kw_only=True)
class Issue(Mirror):
    origin: Literal["declared", "routine", "agent", "trigger"] = "declared"
    filed_by: str | None = None
    dedupe_key: str | None = None
    assignee: str | None = None
    parent: str | None = None
    blocked_by: list[str] = field(default_factory=list)
    suspended: bool = False
    budget_usd: Decimal | None = None
    assigned_agent_id: UUID | None = None
    parent_id: UUID | None = None
    status: Phase = "open"
    finished_at: datetime | None = None
    reruns: list[str] = field(default_factory=list)
    attempts: int = 0
    trigger: Trigger = "assignment"
    requested_by: str | None = None
    admitted: bool = False  # it does not have to wait for a tick of its agent
    rounds: int = 0  # successful runs that left it unfinished
    question: str | None = None
    setback: Setback | None = None
    follow_up: FollowUp | None = None

    @property
    def finished(self) -> bool:
        return self.finished_at is not None


class Intent(BaseModel, frozen=True):
    """What the agent wants to become of its Issue, if the run ends well."""

    status: Literal["completed", "failed", "waiting", "continue", "question"]
    summary: str = ""


@dataclass(frozen=True, kw_only=True)
class Run:
    id: UUID
    agent_id: UUID
    issue_id: UUID
    agent: str
    issue: str
    agent_version: int
    status: RunStatus
    triggered_by: Trigger
    attempt: int
    created_at: datetime
    started_at: datetime | None = None
    completed_at: datetime | None = None
    deadline: datetime | None = None
    reason: str | None = None
    error_message: str | None = None
    output_summary: str | None = None
    job_name: str | None
    job_created: bool = False
    job_released: bool = False
    pod_uid: str | None = None
    wait: Wait | None = None
    refusal: Refusal | None = None
    failed_call: FailedCall | None = None
    intent: Intent | None = None

    @property
    def live(self) -> bool:
        return self.completed_at is None
