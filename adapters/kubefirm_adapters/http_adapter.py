"""The http adapter: a service of the user's does the work, and its reply is the result."""

from __future__ import annotations

import os
import re
from decimal import ROUND_UP, Decimal
from typing import Any

from kubefirm_adapters import client, wire
from kubefirm_adapters.heartbeat import Heartbeat
from kubefirm_adapters.results import PERMANENT_STATUSES, RunFailure

_MAX_USD = 1_000_000
_USD_PRECISION = Decimal("1e-12")


def work(heartbeat: Heartbeat) -> wire.Result:
    request = {
        "brief": heartbeat.brief,
        "token": heartbeat.token,
        "gatewayURL": heartbeat.gateway,
        "mcpURL": heartbeat.mcp_url,
        "openaiBaseURL": heartbeat.openai_url,
        "anthropicBaseURL": heartbeat.anthropic_url,
    }
    try:
        # Once only: the service may have acted on a request whose reply was lost.
        response = client.post(heartbeat.adapter["url"], request, _headers(heartbeat))
    except client.NoResponse as error:
        raise RunFailure("ServiceUnreachable", str(error)) from error
    fields = response.json(parse_number=Decimal) or {}
    cost = _cost(fields.get("costUSD"))
    try:
        result = _result(response, fields)
        if cost is None and fields.get("costUSD") is not None:
            raise _bad_reply(f"costUSD must be a number from 0 to {_MAX_USD}, not {fields['costUSD']}")
    except RunFailure as failure:
        summary = fields.get("summary")
        result = failure.result(summary=summary if isinstance(summary, str) else "")
    if cost:
        result["costUSD"] = cost
    return result


def _headers(heartbeat: Heartbeat) -> dict[str, str]:
    headers = {}
    for index, header in enumerate(heartbeat.adapter.get("headers", [])):
        value = header.get("value", "")
        if "secretKeyRef" in header:
            value = os.environ[wire.HEADER_VARIABLE.format(index)].strip()
            heartbeat.log.add_secret(value)
            heartbeat.log.add_secret(value.partition(" ")[2])  # a service may quote it without its "Bearer"
        if not value.replace("\t", " ").isprintable():
            message = f"the value of header {header['name']} has a line break or control character in it"
            raise RunFailure("BadHeader", message, permanent=True)
        headers[header["name"]] = value
    return headers


def _result(response: client.HttpResponse, fields: dict[str, Any]) -> wire.Result:
    if 300 <= response.status < 400:
        message = f"the service redirects to {response.headers.get('Location')}: set that as the adapter's url"
        raise RunFailure("ServiceError", message, permanent=True)
    if not response.ok:
        message = f"the service answered {response.status}: {response.error_message()}"
        raise RunFailure("ServiceError", message, permanent=response.status in PERMANENT_STATUSES)
    if response.status == 202 and "outcome" not in fields:
        raise _bad_reply("202 only says that the work was accepted. Reply once the work has ended, with its outcome")
    if fields.get("outcome") not in ("completed", "failed"):
        body = response.body.decode(errors="replace") or "(an empty body)"
        raise _bad_reply(f'it must be a JSON object whose outcome is "completed" or "failed", not {body}')
    for name, kind in (("summary", str), ("reason", str), ("message", str), ("permanent", bool)):
        if fields.get(name) is not None and not isinstance(fields[name], kind):
            raise _bad_reply(f"{name} must be {'a string' if kind is str else 'true or false'}")
    if fields["outcome"] == "completed":
        if fields.get("error"):
            raise _bad_reply(f'its outcome is "completed", but it also has an error: {response.error_message()}')
        return {"outcome": "completed", "summary": fields.get("summary") or ""}
    reason = fields.get("reason") or "ServiceFailed"
    message = fields.get("message") or "the service gave no cause"
    if not re.fullmatch("[A-Z][A-Za-z0-9]{0,62}", reason):
        reason, message = "ServiceFailed", f"{reason}: {message}"
    raise RunFailure(reason, message, permanent=bool(fields.get("permanent")))


def _cost(value: object) -> str | None:
    """The amount as a plain decimal, if it is one."""
    try:
        if isinstance(value, (str, Decimal)) and 0 <= (amount := Decimal(value)) <= _MAX_USD:
            return f"{amount.copy_abs().quantize(_USD_PRECISION, ROUND_UP).normalize():f}"
    except ArithmeticError:
        pass
    return None


def _bad_reply(problem: str) -> RunFailure:
    return RunFailure("BadReply", f"the service's reply is wrong: {problem}")
