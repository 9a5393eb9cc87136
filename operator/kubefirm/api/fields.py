"""The base model and the field types that the three kinds share."""

import re
from collections.abc import Collection
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, GetPydanticSchema, PlainSerializer, WithJsonSchema
from pydantic.alias_generators import to_camel
from pydantic_core.core_schema import no_info_after_validator_function

MAX_USD = 1_000_000_000
MAX_METADATA_BYTES = 32_768
MAX_NESTING = 64  # well within what each JSON parser on its way takes, even inside a brief
MAX_LINE = 500
MAX_PROSE = 100_000
_SECONDS = {"h": 3600, "m": 60, "s": 1}


def _alias(name: str) -> str:
    return re.sub(r"(?<=[a-z])(Usd|Url|Ttl)$", lambda acronym: acronym[0].upper(), to_camel(name))


class Model(BaseModel):
    """Spelled in snake_case here and in camelCase on the wire. A field's docstring is its description."""

    model_config = ConfigDict(
        alias_generator=_alias,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        frozen=True,
    )

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    def settings(self) -> dict[str, Any]:
        """What differs from the defaults, so that a new field in a later release does not look like an edit."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def to_manifest(self) -> dict[str, Any]:
        """As a spec has it, with money as numbers."""
        return dict(orjson.loads(orjson.dumps(self.model_dump(exclude_none=True), default=float)))


def rule(cel: str, message: str, *, field: str | None = None) -> dict[str, Any]:
    """A check that the API server makes at apply."""
    return {"rule": cel, "message": message} | ({"fieldPath": f".{field}"} if field else {})


def checked(*rules: dict[str, Any]) -> dict[str, Any]:
    return {"x-kubernetes-validations": list(rules)}


def keyed_by(key: str) -> dict[str, Any]:
    """Makes the API server refuse two items of a list that have the same key."""
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]}


def choice_of(names: Collection[str]) -> Any:
    """In place of a Literal, for names that come from a table."""

    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"must be one of {', '.join(names)}")
        return name

    return GetPydanticSchema(
        lambda source, handler: no_info_after_validator_function(check, handler(source)),
        lambda schema, handler: handler(schema) | {"enum": list(names)},
    )


def span(duration: str) -> timedelta:
    return timedelta(seconds=sum(int(n) * _SECONDS[unit] for n, unit in re.findall(r"(\d+)(\w)", duration)))


def duration_between(least: str, most: str) -> Any:
    cel = f"duration(self) >= duration('{least}') && duration(self) <= duration('{most}')"
    message = f"must be a duration such as 90s or 1h30m, from {least} to {most}"
    return Field(pattern=r"^([0-9]{1,7}[hms]){1,3}$", max_length=24, json_schema_extra=checked(rule(cel, message)))


def _shallow(value: Any, depth: int = 1) -> Any:
    if isinstance(value, dict | list):
        if depth > MAX_NESTING:
            raise ValueError(f"must be nested at most {MAX_NESTING} deep")
        for part in value.values() if isinstance(value, dict) else value:
            _shallow(part, depth + 1)
    return value


def _small(metadata: dict[str, Any]) -> dict[str, Any]:
    if len(orjson.dumps(metadata)) > MAX_METADATA_BYTES:
        raise ValueError(f"must be at most {MAX_METADATA_BYTES} bytes as JSON")
    return metadata


Money = Annotated[
    Decimal,
    Field(ge=0, le=MAX_USD),
    PlainSerializer(lambda usd: f"{usd:f}", when_used="json"),  # with no exponent, as the store writes it
    WithJsonSchema({"type": "number", "minimum": 0, "maximum": MAX_USD}),
]
_DNS_NAME = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"
Name = Annotated[str, Field(pattern=_DNS_NAME, max_length=63)]
LongName = Annotated[str, Field(pattern=_DNS_NAME, max_length=253)]
Line = Annotated[str, Field(min_length=1, max_length=MAX_LINE)]
Prose = Annotated[str, Field(max_length=MAX_PROSE)]
Url = Annotated[
    str,
    Field(
        max_length=2000,
        json_schema_extra=checked(
            rule(
                r"self.matches('^https?://[^/@?#\\s]+(/\\S*)?$')",
                "must be an http:// or https:// URL with no user name or password in it",
            )
        ),
    ),
]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][-_A-Za-z0-9]*$", max_length=100)]
Opaque = Annotated[
    dict[str, Any],
    AfterValidator(_shallow),
    WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True}),
]
Metadata = Annotated[Opaque, AfterValidator(_small)]


class Ref(Model):
    name: LongName
    """The name of an object in the same namespace."""


class KeyRef(Ref):
    key: Annotated[str, Field(pattern=r"^[-._a-zA-Z0-9]+$", max_length=253)]
    """The key to read from that object."""
