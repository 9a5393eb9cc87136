"""The adapter types, and an Agent's spec.adapter. The validation rules and the field reference come from the table."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field

from kubefirm.api.fields import HeaderName, KeyRef, Line, Model, Name, Prose, Url, checked, choice_of, keyed_by, rule
from kubefirm.api.pod import one_of
from kubefirm.api.providers import Api, ModelName


class AdapterType(NamedTuple):
    summary: str
    required: tuple[str, ...]  # fields of Adapter, spelled as in YAML
    optional: tuple[str, ...] = ()
    api: Api | None = None  # the API that it cannot work without; None if it may use any, or none
    has_workspace: bool = False
    image_target: str | None = None  # the Dockerfile target, if it needs an image of its own


MAX_FALLBACKS = 5
_MODEL_OPTIONS = ("maxTurns", "allowedTools", "reasoningEffort")

ADAPTER_TYPES = {
    "claude_code": AdapterType(
        "the Claude Code CLI",
        required=("model",),
        optional=_MODEL_OPTIONS,
        api="anthropic",
        has_workspace=True,
        image_target="claude-code",
    ),
    "openai": AdapterType("a model with tools", required=("model",), optional=_MODEL_OPTIONS, api="openai"),
    "http": AdapterType("a service of yours", required=("url",), optional=("headers",)),
    "shell": AdapterType("a script", required=("command",), has_workspace=True),
}


def types_where(test: Callable[[AdapterType], bool]) -> list[str]:
    return [name for name, adapter_type in ADAPTER_TYPES.items() if test(adapter_type)]


def _restrict(field: str, schema: dict[str, Any]) -> list[dict[str, Any]]:
    """Adds to a field's description which types take it, and returns the rule that enforces that, if any."""
    required = types_where(lambda adapter_type: field in adapter_type.required)
    allowed = types_where(lambda adapter_type: field in adapter_type.required + adapter_type.optional)
    if not allowed:
        return []
    names = " and ".join(allowed)
    schema["description"] += f" Only for {names}."
    if required:
        assert required == allowed, f"{field} must be required by all the types that take it, or by none"
        message = f"is required for {names}, and for no other type"
        return [rule(f"has(self.{field}) == (self.type in {allowed})", message, field=field)]
    return [rule(f"!has(self.{field}) || self.type in {allowed}", f"is only for {names}", field=field)]


def _apply_table(schema: dict[str, Any]) -> None:
    fields = schema["properties"]
    summaries = "; ".join(f"{name} is {adapter_type.summary}" for name, adapter_type in ADAPTER_TYPES.items())
    fields["type"]["description"] += f" {summaries}."
    schema |= checked(*(found for name, field in fields.items() for found in _restrict(name, field)))


class Header(Model):
    model_config = one_of("value", "secretKeyRef")

    name: HeaderName
    """The header's name."""
    value: Annotated[str, Field(max_length=4000, pattern=r"^[^\r\n]*$")] | None = None
    """The header's value."""
    secret_key_ref: KeyRef | None = None
    """The Secret key that holds the header's value. Give either this or value."""


class Fallback(Model):
    provider: Name
    """The provider to try. It must speak the same API as the one that it stands in for."""
    model: ModelName | None = None
    """The model to call there. Default: the one that was asked for."""


class Adapter(Model):
    model_config = ConfigDict(json_schema_extra=_apply_table)

    type: Annotated[str, choice_of(ADAPTER_TYPES)]
    """What does the work:"""
    provider: Name | None = None
    """The provider that its model calls go to. Default: the one that has a price for the model."""
    model: ModelName | None = None
    """The model to call."""
    fallbacks: Annotated[list[Fallback], Field(max_length=MAX_FALLBACKS)] | None = None
    """Where a call goes, in this order, if its provider is unavailable. Default: the work waits for that provider."""
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    """How much the model reasons. Not every model accepts every value. Default: the model's own setting."""
    max_turns: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """The most turns in one run. Default: 50 for openai, and no limit for claude_code."""
    allowed_tools: Annotated[list[Line], Field(max_length=200)] | None = None
    """The tools that the model may use. Default: all of the gateway's tools and, for claude_code, also the tools
    that read files, edit files and run commands."""
    command: Annotated[Prose, Field(min_length=1)] | None = None
    """A script for sh. It gets the brief as JSON on standard input."""
    url: Url | None = None
    """The URL that the brief is posted to."""
    headers: Annotated[list[Header], Field(max_length=32, json_schema_extra=keyed_by("name"))] | None = None
    """Headers to send with the brief."""

    @property
    def api(self) -> Api | None:
        return ADAPTER_TYPES[self.type].api
