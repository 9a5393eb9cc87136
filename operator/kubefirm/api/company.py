"""The Company kind."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from kubefirm.api.fields import (
    KeyRef,
    Line,
    Metadata,
    Model,
    Money,
    Name,
    Prose,
    checked,
    duration_between,
    keyed_by,
    rule,
)
from kubefirm.api.issue import IssueTemplate
from kubefirm.api.oversight import Approvals, Guardrail, Notification
from kubefirm.api.providers import ModelName, Provider
from kubefirm.api.status import MonthlyStatus
from kubefirm.api.templates import WELL_FORMED

Day = Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
Count = Annotated[int, Field(ge=0, le=10**15)]

_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9]"
TimeZone = Annotated[
    str,
    Field(
        max_length=64,
        json_schema_extra=checked(
            # CEL looks the name up, and fails the rule if it does not know it.
            rule(
                "self.matches('^[A-Z]') && self != 'Local' && timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0",
                "must be an IANA time zone, such as Europe/Berlin",
            )
        ),
    ),
]


class Window(Model):
    model_config = ConfigDict(json_schema_extra=checked(rule("self.from != self.to", "from and to must differ")))

    days: Annotated[list[Day], Field(min_length=1, max_length=7)] | None = None
    """The days on which it opens. Default: every day."""
    opens: Annotated[str, Field(alias="from", pattern=f"^{_CLOCK}$", max_length=5)] = "00:00"
    """When it opens, such as "09:00"."""
    closes: Annotated[str, Field(alias="to", pattern=f"^({_CLOCK}|24:00)$", max_length=5)] = "24:00"
    """When it closes. A time before `from` is on the next day."""


class UsagePlan(Model):
    name: Name
    """What an Agent's usagePlan calls it."""
    daily_requests: Count | None = None
    """Model calls that each Agent on the plan may make in a day. Default: no limit."""
    daily_tokens: Count | None = None
    """Input and output tokens that each Agent on the plan may use in a day. Default: no limit."""
    models: Annotated[list[ModelName], Field(min_length=1, max_length=100)] | None = None
    """The models that they may call; * matches anything. Default: all."""


class TriggeredIssue(IssueTemplate):
    title: Annotated[Line, WELL_FORMED]
    """The work, in a line. A template."""
    description: Annotated[str, Field(max_length=10_000), WELL_FORMED] | None = None
    """The work, in full. A template, in which {{ . }} is the whole payload. Default: the payload."""
    assignee: Name
    """The Agent that works on it."""


class Trigger(Model):
    name: Name
    """The last part of its URL: POST /hooks/NAMESPACE/NAME on the gateway."""
    token_secret_ref: KeyRef
    """The Secret that holds the bearer token which a sender must present."""
    issue: TriggeredIssue
    """The Issue to file. In its title and description, {{ a.b[0] }} stands for that value of the payload."""
    dedupe_key: Annotated[Line, WELL_FORMED] | None = None
    """A template like the title. No Issue is filed while an unfinished one has the same key. Default: the payload."""
    max_open: Annotated[int, Field(ge=1, le=1000)] = 10
    """How many of its Issues may be unfinished at once."""


class CompanySpec(Model):
    monthly_budget_usd: Money
    """The most that all its agents together may spend in a calendar month. At 0 nothing runs."""
    display_name: Line | None = None
    """Its name for people. Default: the object's name."""
    timezone: TimeZone = "UTC"
    """The IANA time zone of its months, days, windows and schedules."""
    strategy: Prose | None = None
    """What the company is after. It is in every agent's brief."""
    suspend: bool = False
    """Stops its runs, and starts none."""
    max_concurrent_runs: Annotated[int, Field(ge=1, le=10_000)] = 10
    """How many runs the whole company may have at once."""
    windows: Annotated[list[Window], Field(max_length=50)] = []
    """When runs may start. Default: always."""
    metadata: Metadata = {}
    """Anything you like, up to 32 KiB and 64 deep. It is stored, and is in every agent's brief."""
    providers: Annotated[list[Provider], Field(max_length=32, json_schema_extra=keyed_by("name"))] = []
    """The model providers that its agents reach through the gateway."""
    usage_plans: Annotated[list[UsagePlan], Field(max_length=100, json_schema_extra=keyed_by("name"))] = []
    """Daily limits and allowed models, for the Agents that name them."""
    approvals: Approvals = Approvals()
    """Which edits need a person's approval, and how long a request waits."""
    guardrails: Annotated[list[Guardrail], Field(max_length=100, json_schema_extra=keyed_by("name"))] = []
    """Rules on what its agents send, receive and call, in order."""
    triggers: Annotated[list[Trigger], Field(max_length=50, json_schema_extra=keyed_by("name"))] = []
    """Webhooks that file Issues."""
    notifications: Annotated[list[Notification], Field(max_length=20)] = []
    """Where to tell people of approvals, budgets and failures."""
    issue_ttl: Annotated[str, duration_between("0s", "87600h")] = "168h"
    """How long a finished Issue that the operator made stays in the cluster. Its rows stay for good."""

    def usage_plan(self, name: str | None) -> UsagePlan | None:
        return next((plan for plan in self.usage_plans if plan.name == name), None)


class CompanyStatus(MonthlyStatus):
    platform_spent_usd: str | None = None
    """The part of spentUSD that went to the platform's providers, and counts against its ceiling."""
    agents: int | None = None
    """Its Agents."""
    open_issues: int | None = None
    """Its Issues that are neither completed nor failed."""
    completed_issues: int | None = None
    """Its completed Issues."""
    failed_issues: int | None = None
    """Its failed Issues."""
    ledger_position: int | None = None
    """How far its history in Postgres has come. A database that is behind this is an old backup."""
    granted_strategy: str | None = None
    """The strategy that an agent was granted, shortened. It is in force until spec.strategy is next edited."""
