"""How people keep watch over a Company: approvals, guardrails and notifications."""

from typing import Annotated, Literal, get_args

from pydantic import ConfigDict, Field

from kubefirm.api.fields import KeyRef, Line, Model, Name, checked, duration_between, rule

Action = Literal["hire_agent", "terminate_agent", "strategy_change", "budget_increase", "tool_call"]
Stage = Literal["input", "output", "tool"]
Verdict = Literal["allow", "flag", "block", "review"]
Occasion = Literal[
    "approval.requested", "budget.warning", "budget.exhausted", "issue.failed", "provider.unavailable", "spend.unusual"
]


class Approvals(Model):
    require_for: Annotated[list[Action], Field(max_length=5, json_schema_extra={"x-kubernetes-list-type": "set"})] = []
    """The edits by people that need approval. With tool_call, every call to an MCP server needs it. An agent's requests
    always need approval. Default: none."""
    expire_after: Annotated[str, duration_between("1s", "8760h")] = "72h"
    """How long a request waits for a decision before it expires."""


class Guardrail(Model):
    model_config = ConfigDict(
        json_schema_extra=checked(
            rule(
                "self.verdict != 'review' || self.stage == 'tool'",
                "review is only for stage tool, because a model call cannot wait for a person",
                field="verdict",
            )
        )
    )

    name: Name
    """The name under which the rule's verdicts are recorded."""
    stage: Stage
    """What the rule checks: the text sent to a model, the model's answer, or the name of a called tool."""
    match: Annotated[
        str,
        Field(
            min_length=1,
            max_length=1000,
            # CEL has the same RE2, and fails the rule if the pattern does not compile.
            json_schema_extra=checked(
                rule("''.matches(self) == ''.matches(self)", "must be a valid RE2 regular expression")
            ),
        ),
    ]
    """An RE2 regular expression. It may match anywhere in a text, but must match a tool's whole name."""
    verdict: Verdict
    """What happens on a match. flag only records it. The first matching rule with another verdict decides."""
    message: Line | None = None
    """An explanation, which is shown to the agent and recorded."""


class Notification(Model):
    url_secret_ref: KeyRef
    """The Secret with the URL to post to, such as a Slack incoming webhook."""
    events: Annotated[list[Occasion], Field(min_length=1, max_length=len(get_args(Occasion)))] | None = None
    """The events to send. Default: all."""
