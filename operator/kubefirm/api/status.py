"""The parts of status that the three kinds share."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from kubefirm.api.fields import Model, checked, keyed_by, rule

RunStatus = Literal["pending", "running", "completed", "failed", "dry_run"]
Verb = Literal["comment", "correct", "note", "resume", "retry", "stop", "wake"]


class Condition(Model):
    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition is true."""
    reason: str
    """The reason, as one CamelCase word."""
    message: str = ""
    """The reason, as a sentence."""
    last_transition_time: datetime | None = None
    """When the condition's status last changed."""
    observed_generation: int | None = None
    """The generation of the spec that the condition describes."""
    request: str | None = None
    """For an approval: a digest of exactly what is requested."""
    decided_by: str | None = None
    """For an approval: the user who decided. The API server accepts only that user's own name."""


class Correction(Model):
    event: Annotated[str, Field(max_length=36, pattern="^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")]
    """The id of the estimated cost event."""
    amount_usd: Annotated[str, Field(max_length=22, pattern=r"^[0-9]{1,9}(\.[0-9]{1,12})?$")]
    """What the provider really charged for the call."""
    platform: bool = False
    """Must be true for a call to a platform provider. That needs the verb approve in the release namespace."""


class InboxItem(Model):
    model_config = ConfigDict(
        json_schema_extra=checked(
            rule(
                "self.verb == 'stop' || has(self.text) == (self.verb in ['comment', 'note'])",
                "is required for the verbs comment and note, optional for stop, and not allowed for others",
                field="text",
            ),
            rule(
                "has(self.request) == (self.verb == 'note')",
                "is required for the verb note, and not allowed for others",
                field="request",
            ),
            rule(
                "has(self.correction) == (self.verb == 'correct')",
                "is required for the verb correct, and not allowed for others",
                field="correction",
            ),
        )
    )

    id: Annotated[str, Field(min_length=1, max_length=64)]
    """Any text that no earlier item of this object has used. Each id is handled once."""
    by: Annotated[str, Field(max_length=500)]
    """Your own user name."""
    verb: Verb
    """What to do. Each kind takes only some of the verbs."""
    text: Annotated[str, Field(min_length=1, max_length=10_000)] | None = None
    """The text of a comment or note, or the reason for a stop."""
    request: Annotated[str, Field(max_length=100)] | None = None
    """For a note: the digest of the approval request that it is about."""
    correction: Correction | None = None
    """For the verb correct: the estimate, and the real charge."""


class Status(Model):
    observed_generation: int = -1
    """The generation of the spec that this status describes. It is -1 until the controller has seen the object."""
    conditions: Annotated[list[Condition], Field(json_schema_extra=keyed_by("type"))] = []
    """Ready means that the spec is accepted, Reconciling that it names something missing, and Stalled that it cannot
    work."""
    inbox: Annotated[list[InboxItem], Field(max_length=64, json_schema_extra=keyed_by("id"))] = []
    """Items that people send to the controller. It removes each item after storing it in Postgres."""


class MonthlyStatus(Status):
    month: str | None = None
    """The month that the amounts belong to, in the Company's time zone."""
    budget_usd: str | None = None
    """The monthly budget that applies now."""
    spent_usd: str | None = None
    """The amount spent this month."""
    held_usd: str | None = None
    """The amount reserved for model calls in flight."""
    active_runs: int | None = None
    """The number of pending and running runs."""


class LastRun(Model):
    id: str
    """The run's id in heartbeat_runs. Its Job and pod have it as the label kubefirm.io/run."""
    job: str | None = None
    """The name of the run's Job."""
    agent: str
    """The Agent that ran."""
    issue: str
    """The Issue that the run worked on."""
    status: RunStatus
    """The run's progress or result."""
    triggered_by: str
    """What started the run: assignment, schedule, retry, resume, user, subtasks, approval, answer or continue."""
    reason: str | None = None
    """Why the run failed, as one CamelCase word."""
    message: str | None = None
    """Why the run failed, as a sentence."""
    started_at: datetime | None = None
    """When the adapter started."""
    completed_at: datetime | None = None
    """When the run ended."""
