"""Refuses requests that are malformed, or whose cost has no bound.

Servers add fields of their own, and many take them on every endpoint. A proxy can hide any server, so these checks
apply whatever the vendor is.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple, NoReturn

import orjson

from kubefirm.api.vendors import Vendor
from kubefirm.gateway.providers.json_values import Json, mapping
from kubefirm.gateway.providers.wire_format import CAP_FIELDS
from kubefirm.rules.billing.tariffs import Unbounded

MAX_ITEMS = 50_000  # each message becomes a row

SERVER_TOOL = "the provider would run tools and read their results at a cost that no cap limits"
OTHER_MODEL = "the provider could answer with another model, at another price"
EXTRA_PASSES = "the provider would run the model more often than the output cap accounts for"
LATER_COST = "its cost would only be known after the call has ended"
STORED_SETTINGS = "it may bring tools and settings that the gateway cannot see"

_REFUSED = {
    "web_search_options": SERVER_TOOL,
    "background": LATER_COST,
    "data_sources": SERVER_TOOL,  # Azure
    "search_parameters": SERVER_TOOL,  # xAI
    "deferred": LATER_COST,  # xAI
    "enable_search": SERVER_TOOL,  # Alibaba
    "plugins": SERVER_TOOL,  # OpenRouter
    "models": OTHER_MODEL,  # OpenRouter
    "preset": STORED_SETTINGS,  # OpenRouter
    "fallbacks": OTHER_MODEL,  # Anthropic and LiteLLM
}
_MULTIPLIERS = ("n", "best_of", "n_cmpl")
# A template can repeat its input at will, and vLLM hands the others to plugins.
_ADDS_INPUT = ("chat_template", "kv_transfer_params", "ec_transfer_params", "vllm_xargs")
_EXTENSIONS = ("extra_body", "google")  # Gemini reads these, and some proxies merge the first into the request
_CACHED_CONTENT = "cachedcontent"
_MAX_TEMPLATE_VALUE_CHARS = 20  # a template may print it once for each message, which has more bytes than that
_LONG_CACHE = re.compile(rb'"ttl":"(?!5m"|30m")')


def _normalized(name: str) -> str:
    """Ollama ignores letter case, and Gemini also takes camelCase."""
    return name.casefold().replace("_", "")


_METERED_FIELDS = {
    _normalized(name): name
    for names in (
        (*_REFUSED, *CAP_FIELDS, *_MULTIPLIERS, *_ADDS_INPUT, *_EXTENSIONS),
        ("model", "messages", "input", "system", "instructions", "tools", "stream", "stream_options"),
        ("service_tier", "speed", "provider", "response_format", "generation_config"),
    )
    for name in names
}


class BadRequest(Exception):
    """Its text names the field at fault."""


class RequestProfile(NamedTuple):
    size: int
    long_cache: bool
    adds_input: bool  # the server would add input that the request's size does not bound


def check_request(body: Json, size: int, vendor: Vendor) -> RequestProfile:
    """The checks that every endpoint shares. Also measures the request as it will be sent."""
    if not isinstance(body.get("stream"), bool | None):
        raise BadRequest("stream must be true or false.")
    for name in body:
        if (correct := _METERED_FIELDS.get(_normalized(name), name)) != name:
            raise BadRequest(f"{name[:100]} must be spelled {correct}.")
    refuse_fields(body, _REFUSED)
    reasoning = mapping(body.get("reasoning"))
    if reasoning.get("mode") not in (None, "standard"):
        refuse("reasoning.mode", EXTRA_PASSES)
    if reasoning.get("experimental"):
        refuse("reasoning.experimental", EXTRA_PASSES)
    for name in _extension_fields(body):
        if name != "google" and _normalized(name) in _METERED_FIELDS:
            refuse(f"{name} inside extra_body", "it could override what the gateway has bounded")
    try:
        sent = orjson.dumps(body)
    except orjson.JSONEncodeError:
        raise BadRequest("The body is nested too deeply.") from None
    return RequestProfile(max(size, len(sent)), bool(_LONG_CACHE.search(sent)), _adds_input(body, vendor))


def _extension_fields(body: Json) -> list[str]:
    extra = mapping(body.get("extra_body"))
    return [*extra, *mapping(extra.get("google")), *mapping(body.get("google"))]


def names_cached_content(body: Json) -> bool:
    return _CACHED_CONTENT in map(_normalized, [*body, *_extension_fields(body)])


def _adds_input(body: Json, vendor: Vendor) -> bool:
    variables = mapping(body.get("chat_template_kwargs"))
    return (
        any(map(body.get, _ADDS_INPUT + vendor.adds_input_for))
        or names_cached_content(body)
        or "chat_template" in variables
        or any(len(str(value)) > _MAX_TEMPLATE_VALUE_CHARS for value in variables.values())
    )


def choices(body: Json) -> int:
    return max(whole_number(body, name, most=128) or 1 for name in _MULTIPLIERS)


def refuse_choices(body: Json, why: str = "this endpoint reports the usage of one answer only") -> None:
    if choices(body) > 1:
        refuse(next(name for name in _MULTIPLIERS if (body.get(name) or 1) > 1), why)


def whole_number(body: Json, field: str, *, least: int = 1, most: int = 2**30 - 1) -> int | None:
    value = body.get(field)
    if value is None or (type(value) is int and least <= value <= most):
        return value
    raise BadRequest(f"{field} must be a whole number from {least} to {most}.")


def object_list(body: Json, field: str, *, required: bool = False) -> list[Json]:
    value = body.get(field)
    if value is None and not required:
        return []
    if isinstance(value, list) and len(value) > MAX_ITEMS:
        raise BadRequest(f"{field} may have {MAX_ITEMS} items at most.")
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return value
    raise BadRequest(f"{field} must be a list of objects.")


def refuse(what: str, why: str) -> NoReturn:
    raise Unbounded(f"{what[:100]} cannot be held to a budget: {why}. Send the request without it.")


def refuse_fields(body: Json, reasons: Mapping[str, str]) -> None:
    for field in body.keys() & reasons.keys():
        if body[field] not in (None, False, []):  # an empty object switches a feature on
            refuse(field, reasons[field])
