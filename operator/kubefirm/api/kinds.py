"""The three kinds: their names, their models, and what `kubectl get` shows of them."""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from kubefirm.api.agent import AgentSpec, AgentStatus
from kubefirm.api.company import CompanySpec, CompanyStatus
from kubefirm.api.fields import Model, rule
from kubefirm.api.issue import IssueSpec, IssueStatus
from kubefirm.api.names import PLURALS
from kubefirm.api.status import Status, Verb

Spec = TypeVar("Spec", bound=Model, covariant=True)


class Column(NamedTuple):
    name: str
    path: str
    type: str = "string"
    wide: bool = False


@dataclass(frozen=True, eq=False)
class Kind(Generic[Spec]):
    name: str
    description: str
    spec: type[Spec]
    status: type[Status]
    columns: tuple[Column, ...]
    verbs: tuple[Verb, ...]  # what its inbox takes
    rules: tuple[dict[str, Any], ...] = ()  # those that need the object's name

    @property
    def plural(self) -> str:
        return PLURALS[self.name]

    def __repr__(self) -> str:
        return self.name


_READY = '.status.conditions[?(@.type=="Ready")]'
_STANDING = (
    Column("Ready", f"{_READY}.status"),
    Column("Status", f"{_READY}.reason"),
    Column("Age", ".metadata.creationTimestamp", "date"),
    Column("Message", f"{_READY}.message", wide=True),
)
_MONTH = (
    Column("Budget", ".status.budgetUSD"),
    Column("Spent", ".status.spentUSD"),
    Column("Held", ".status.heldUSD", wide=True),
    Column("Running", ".status.activeRuns", "integer"),
)

COMPANY = Kind(
    name="Company",
    description="A company of agents, with its budget and model providers. A namespace can have only one.",
    spec=CompanySpec,
    status=CompanyStatus,
    verbs=("note", "retry", "stop", "resume", "correct"),
    columns=(
        *_MONTH,
        Column("Agents", ".status.agents", "integer"),
        Column("Open", ".status.openIssues", "integer"),
        *_STANDING,
    ),
)
AGENT = Kind(
    name="Agent",
    description="A member of the namespace's Company. It works on its assigned Issues, with one Job per run.",
    spec=AgentSpec,
    status=AgentStatus,
    verbs=("note", "retry", "wake", "stop", "resume"),
    columns=(
        Column("Role", ".spec.role"),
        Column("Adapter", ".spec.adapter.type"),
        Column("Model", ".spec.adapter.model", wide=True),
        Column("Reports to", ".spec.reportsTo"),
        Column("Next heartbeat", ".status.nextHeartbeat", wide=True),
        *_MONTH,
        *_STANDING,
    ),
    rules=(
        rule(
            "self.spec.?reportsTo.orValue('') != self.metadata.name",
            "an Agent cannot report to itself",
            field="spec.reportsTo",
        ),
    ),
)
ISSUE = Kind(
    name="Issue",
    description="A piece of work for an Agent. Once completed, it is not run again unless you ask.",
    spec=IssueSpec,
    status=IssueStatus,
    verbs=("note", "retry", "wake", "comment", "stop", "resume"),
    columns=(
        Column("Assignee", ".spec.assignee"),
        Column("Phase", ".status.phase"),
        Column("Attempts", ".status.attempts", "integer"),
        Column("Cost", ".status.costUSD"),
        Column("Priority", ".spec.priority", "integer", wide=True),
        Column("Title", ".spec.title", wide=True),
        *_STANDING[1:],
    ),
    rules=(
        rule(
            "self.spec.?parent.orValue('') != self.metadata.name",
            "an Issue cannot be its own parent",
            field="spec.parent",
        ),
        rule(
            "!has(self.spec.blockedBy) || !(self.metadata.name in self.spec.blockedBy)",
            "an Issue cannot block itself",
            field="spec.blockedBy",
        ),
    ),
)
KINDS: dict[str, Kind[Model]] = {kind.name: kind for kind in (COMPANY, AGENT, ISSUE)}
