"""The Agent kind."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from kubefirm.api.adapters import ADAPTER_TYPES, Adapter, types_where
from kubefirm.api.fields import (
    Line,
    Model,
    Money,
    Name,
    Prose,
    Ref,
    Url,
    checked,
    duration_between,
    keyed_by,
    rule,
)
from kubefirm.api.issue import IssueTemplate
from kubefirm.api.pod import Pod
from kubefirm.api.status import LastRun, MonthlyStatus

AgentState = Literal["active", "paused", "terminated"]
_WITH_WORKSPACE = types_where(lambda adapter_type: adapter_type.has_workspace)


def cron_pattern() -> str:
    fields = (
        "[0-5]?[0-9]",
        "[01]?[0-9]|2[0-3]",
        "0?[1-9]|[12][0-9]|3[01]",
        "0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec",
        "[0-7]|sun|mon|tue|wed|thu|fri|sat",
    )
    terms = (f"([*]|({value})(-({value}))?)(/[1-9][0-9]?)?" for value in fields)
    line = " +".join(f"{term}(,{term})*" for term in terms)
    return f"(?i)^ *(@(hourly|daily|midnight|weekly|monthly|yearly|annually)|{line}) *$"


Schedule = Annotated[
    str,
    Field(
        max_length=200,
        json_schema_extra=checked(
            rule(
                f"self.matches('{cron_pattern()}')",
                "must be a cron line of five fields (minute 0-59, hour 0-23, day 1-31, month 1-12,"
                " weekday 0-7), such as 0 9 * * 1-5, or a name such as @daily",
            )
        ),
    ),
]


class Retry(Model):
    max_attempts: Annotated[int, Field(ge=1, le=100)] = 3
    """How many times an Issue is tried before it fails."""
    backoff: Annotated[str, duration_between("0s", "24h")] = "30s"
    """The pause before the second attempt. It doubles with each attempt, up to an hour."""


class Git(Model):
    url: Annotated[
        str,
        Field(
            max_length=2000,
            json_schema_extra=checked(
                rule(
                    r"self.matches('^((https?|git)://[^/@\\s]+/|ssh://|\\w[-.\\w]*@[-.\\w]+:)\\S+$')",
                    "must be an https, http, ssh or git URL; credentials go in secretRef",
                )
            ),
        ),
    ]
    """The repository to clone."""
    ref: Line | None = None
    """The branch, tag or commit that an Issue's branch starts from. Default: the repository's default branch."""
    secret_ref: Ref | None = None
    """A Secret with `token`, with `username` and `password`, or with `ssh-privatekey` and `known_hosts`."""
    read_only: bool | None = None
    """If true, the runner pushes nothing, so the credential needs only read access."""


class Workspace(Model):
    git: Git
    """A repository that is cloned for each run. Each Issue has its own branch, which is pushed when the run ends."""


class McpServer(Model):
    name: Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=24)]
    """The server's name. The agent sees its tools as NAME__TOOL."""
    url: Url
    """The server's Streamable HTTP endpoint."""
    headers_secret_ref: Ref | None = None
    """A Secret whose keys and values are sent to the server as headers. Only the gateway reads it."""
    tools: Annotated[list[Line], Field(min_length=1, max_length=200)] | None = None
    """The tools that the agent may call; * matches anything. Default: all."""


class AgentSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=checked(
            rule("!has(self.routine) || has(self.schedule)", "needs a schedule", field="routine"),
            rule(
                f"!has(self.workspace) || self.adapter.type in {_WITH_WORKSPACE}",
                f"is only for {' and '.join(_WITH_WORKSPACE)}",
                field="workspace",
            ),
            *(
                rule(
                    f"self.adapter.type != '{name}' || self.?pod.?image.hasValue()",
                    f"{name} needs pod.image: an image built with `docker build --target {adapter_type.image_target}`",
                )
                for name, adapter_type in ADAPTER_TYPES.items()
                if adapter_type.image_target
            ),
        )
    )

    role: Line
    """The agent's job title, which appears in its brief."""
    adapter: Adapter
    """How the agent does its work."""
    display_name: Line | None = None
    """The name that people see. Default: the object's name."""
    system_prompt: Prose | None = None
    """Instructions that the agent gets in every run."""
    reports_to: Name | None = None
    """The agent's manager in the org chart."""
    state: AgentState = "active"
    """A paused or terminated agent has its runs stopped, starts no new ones, and skips its ticks."""
    schedule: Schedule | None = None
    """A cron line, in the Company's time zone. Without a schedule, the agent starts as soon as it has work."""
    routine: IssueTemplate | None = None
    """An Issue that is created for the agent at each tick, unless the previous one is still unfinished."""
    monthly_budget_usd: Money | None = None
    """The most that the agent may spend in a month. Default: only the Company's budget applies."""
    max_run_cost_usd: Money = Field(default=10, validate_default=True)
    """The most that one run may spend. A run that needs more fails its Issue."""
    max_concurrent_runs: Annotated[int, Field(ge=1, le=1000)] = 1
    """How many Issues the agent may work on at once."""
    max_runs_per_issue: Annotated[int, Field(ge=1, le=1000)] = 25
    """How many successful runs may leave an Issue unfinished. At that number the Issue fails, which ends a loop."""
    timeout: Annotated[str, duration_between("1s", "168h")] = "30m"
    """How long a run may take, counted from when its pod has started. The time to clone the workspace counts too."""
    retry: Retry = Retry()
    """How an Issue is retried after a failure that may be temporary."""
    dry_run: bool = False
    """Only records each Issue's brief, as a run with status dry_run. No Job starts and no Issue completes."""
    usage_plan: Name | None = None
    """The name of one of the Company's usagePlans."""
    workspace: Workspace | None = Field(
        default=None,
        description=f"What the working folder starts with. Default: nothing. Only for {' and '.join(_WITH_WORKSPACE)}.",
    )
    mcp_servers: Annotated[list[McpServer], Field(max_length=20, json_schema_extra=keyed_by("name"))] = []
    """MCP servers whose tools the gateway offers to the agent."""
    pod: Pod | None = None
    """Changes to the pod that the agent runs in."""


class AgentStatus(MonthlyStatus):
    state: AgentState | None = None
    """The state that applies now. It differs from spec.state while a change waits for approval, or after a termination
    that an agent requested."""
    revision: int | None = None
    """The version of the agent's spec. Each run records the version that it used."""
    next_heartbeat: datetime | None = None
    """The time of the agent's next tick."""
    last_run: LastRun | None = None
    """The agent's latest run."""
