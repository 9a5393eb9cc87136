"""Errors in providers' formats: writes the gateway's so that SDKs raise them, and diagnoses a provider's."""

import re
from typing import Literal

from kubefirm.api.providers import Api, Provider
from kubefirm.api.vendors import Vendor
from kubefirm.gateway.providers.json_values import Json, canonical, mapping, objects, parsed, string
from kubefirm_adapters import wire

ChargedFor = Literal["nothing", "input", "everything"]

MAX_MESSAGE_CHARS = 1000
_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}
# A proxy in front of the provider gave up; the provider itself may well have finished and billed.
_PROXY_TIMEOUTS = frozenset({504, 524})
_SEARCHED_BYTES = 4000
_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum (context|prompt) length|prompt is too long"
    r"|exceeds? the (available )?context|exceed context limit|input token count .{0,30}exceeds"
    r"|request too large for .{0,200}tokens per min",  # a 429, but no wait would make it fit
    re.IGNORECASE,
)
_BLAMES_REQUEST = re.compile(r"invalid_(request|prompt|image)|content_(filter|policy)|policy_violation", re.IGNORECASE)
_NO_SUCH_PATH = re.compile(
    r"\W*(404\W*)?((page|file|resource) )?not found\W*$|\W*(405\W*)?method not allowed\W*$|<|$|cannot post"
    r"|.*((invalid|unknown|unrecognized) (request )?(url|path)|no route matched)",
    re.IGNORECASE,
)
_VERSION = re.compile(r"(^|/)v\d")
_ENDPOINT = re.compile(r"/(chat/completions|responses|embeddings|v1/messages)$")


def error_body(api: Api, *, status: int, reason: str, message: str) -> Json:
    error_type = _TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    error = {"type": error_type, "code": reason, "message": message}
    return {"type": "error", "error": error} if api == "anthropic" else {"error": error | {"param": None}}


def error_object(data: bytes) -> Json | None:
    """The error in these bytes, if they hold one."""
    body = _unwrapped(data)
    return body if body and (body.get("error") or "error" in (body.get("type"), body.get("object"))) else None


def error_message(data: bytes) -> str:
    """The provider's own message, from an error body of any kind."""
    body = _unwrapped(data)
    return _shortened(data[: 4 * MAX_MESSAGE_CHARS].decode(errors="replace")) if body is None else message_of(body)


def _unwrapped(data: bytes) -> Json | None:
    """Google puts its error in a list."""
    return next(iter(objects(parsed(b'{"body":%b}' % data).get("body"))), None)


def message_of(body: Json) -> str:
    error = body.get("error")
    places = (mapping(error).get("message"), body.get("message"), error, body.get("detail"))
    return _shortened(next(filter(None, map(string, places)), "") or canonical(body))


def _shortened(text: str) -> str:
    text = " ".join(text[: 4 * MAX_MESSAGE_CHARS].replace("\0", " ").split())
    # Cut between words. Half of a quoted API key would not be redacted.
    return text if len(text) <= MAX_MESSAGE_CHARS else text[: MAX_MESSAGE_CHARS - 2].rpartition(" ")[0] + " …"


def reason(vendor: Vendor, status: int, body: bytes) -> str | None:
    """Our reason code, for the causes that clients must tell apart and that each vendor words differently."""
    text = _searchable(status, body)
    if re.search(vendor.no_credit, text, re.IGNORECASE):
        return wire.OUT_OF_CREDIT
    return wire.CONTEXT_WINDOW_EXCEEDED if _TOO_LONG.search(text) else None


def is_provider_fault(vendor: Vendor, status: int, body: bytes) -> bool:
    """Whether the fault lies with the provider or its account, and not with the request. 200 is for an error event."""
    if found := reason(vendor, status, body):
        return found == wire.OUT_OF_CREDIT
    if status in (200, 500):  # also given for a request that is refused late, or whose output cannot be parsed
        return not _BLAMES_REQUEST.search(_searchable(status, body)) and charged_for(vendor, status, body) == "nothing"
    return status > 500 or status in (401, 408, 429)


def charged_for(vendor: Vendor, status: int, body: bytes) -> ChargedFor:
    if status in _PROXY_TIMEOUTS:
        return "everything"
    text = _searchable(status, body)
    matching = (error for error in vendor.charged_errors if re.search(error.pattern, text, re.IGNORECASE))
    return next((error.charged_for for error in matching), "nothing")


def _searchable(status: int, body: bytes) -> str:
    return f"{status} {' '.join(body[:_SEARCHED_BYTES].decode(errors='replace').split())}"


def is_wrong_path(provider: Provider, status: int, text: str) -> bool:
    """As opposed to a 404 for a model or a stored object."""
    url_looks_wrong = _likely_url(provider) != provider.url and "model" not in text.lower()
    return status in (404, 405) and (url_looks_wrong or bool(_NO_SUCH_PATH.match(text)))


def url_advice(provider: Provider) -> str:
    if (likely := _likely_url(provider)) != provider.url:
        return f"Its baseURL should probably be {likely}."
    return "Check its baseURL and api, and that the server offers this endpoint."


def _likely_url(provider: Provider) -> str:
    base = re.sub("(/v1)+$", "", _ENDPOINT.sub("", provider.url))
    if provider.api == "anthropic" or _VERSION.search("/".join(base.split("/")[3:])):
        return base
    return f"{base}/v1"
