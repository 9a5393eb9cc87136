"""The webhooks of triggers."""

import asyncio
import hashlib
import hmac
import math
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypeVar
from uuid import uuid4

from aiohttp import web

from kubefirm.api.company import Trigger
from kubefirm.api.kinds import ISSUE
from kubefirm.gateway.auth.run_tokens import request_token
from kubefirm.gateway.auth.secrets import SecretReader
from kubefirm.gateway.http.bodies import read_body
from kubefirm.gateway.http.errors import HttpError, json_response
from kubefirm.rules.entities import Company
from kubefirm.rules.work import lifecycle
from kubefirm.rules.work import triggers as rules
from kubefirm.rules.work.secrets import Use
from kubefirm.store import activity
from kubefirm.store.database import Database, Transaction
from kubefirm.store.work import companies, issues, triggers
from kubefirm.store.work.triggers import Hook

T = TypeVar("T")
CACHE_SECONDS = 1.0


class _CachedLookup(Generic[T]):
    """Runs a lookup at most once a second, and caches failures too, so that a flood of requests stays cheap."""

    def __init__(self, lookup: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self._lookup, self._started_at = lookup, 0.0
        self._result: asyncio.Task[T] | None = None

    def get(self) -> Awaitable[T]:
        if self._result is None or (self._result.done() and time.monotonic() - self._started_at > CACHE_SECONDS):
            self._result, self._started_at = asyncio.create_task(self._lookup()), time.monotonic()
        return asyncio.shield(self._result)


class TriggerRoutes:
    def __init__(self, database: Database, secrets: SecretReader) -> None:
        self._database, self._secrets = database, secrets
        self._hooks = _CachedLookup(self._list)
        self._busy_until: dict[Hook, float] = {}

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/hooks/{namespace}/{name}", self._serve)]

    async def _serve(self, request: web.Request) -> web.Response:
        hook = await self._authenticate(request)
        self._busy_until[hook], wait = rules.paced(self._busy_until.get(hook, 0), now=time.monotonic())
        if wait:
            message = f"A trigger takes {rules.BURST} calls at once, and then {rules.PER_SECOND} a second."
            raise HttpError(429, "TooManyCalls", message, retry_after=math.ceil(wait))
        data = await read_body(request, hook.company_id, limit=rules.MAX_BYTES)
        async with self._database.transaction(hook.company_id, lock=False) as tx:
            company, trigger = await _load_trigger(tx, hook)
        try:
            payload = await asyncio.to_thread(rules.parse, data)
        except rules.BadPayload as error:
            raise HttpError(400, "BadPayload", str(error)) from error
        if rules.is_all_clear(payload):
            return json_response({"outcome": "ignored", "message": "Resolved alerts file no Issue."})
        filing = await asyncio.to_thread(rules.filing, trigger, payload)
        async with self._database.transaction(hook.company_id) as tx:
            name, is_new = await _file(tx, trigger, filing)
        answer = {"outcome": "filed" if is_new else "duplicate", "issue": name}
        if company.stop or company.spec.suspend:
            state = "stopped" if company.stop else "suspended"
            answer["message"] = f"Company {company.slug} is {state}. The Issue waits until it resumes."
        return json_response(answer, status=201 if is_new else 200)

    async def _authenticate(self, request: web.Request) -> Hook:
        if not (given := request_token(request)):
            raise _bad_token()
        hook, token = (await self._hooks.get()).get(
            (request.match_info["namespace"], request.match_info["name"]), (None, None)
        )
        expected = await token.get() if token else ""
        if not hmac.compare_digest(_hashed(given), _hashed(expected)) or hook is None:
            raise _bad_token()
        return hook

    async def _list(self) -> dict[tuple[str, str], tuple[Hook, _CachedLookup[str]]]:
        hooks = await triggers.hooks(self._database)
        self._busy_until = {hook: until for hook, until in self._busy_until.items() if until > time.monotonic()}
        return {(hook.namespace, hook.name): (hook, _CachedLookup(partial(self._token, hook))) for hook in hooks}

    async def _token(self, hook: Hook) -> str:
        try:
            return await self._secrets.value(Use(hook.namespace, hook.secret_name, hook.secret_key, "a trigger"))
        except HttpError:  # the Company's status reports a missing Secret; an unknown caller must not learn of it
            return ""


def _hashed(token: str) -> bytes:
    """So that the time of a comparison does not reveal the token's length."""
    return hashlib.sha256(token.encode(errors="surrogatepass")).digest()


def _bad_token() -> HttpError:
    return HttpError(401, "BadToken", "There is no such trigger, or this is not its bearer token.")


async def _load_trigger(tx: Transaction, hook: Hook) -> tuple[Company, Trigger]:
    company = await companies.load(tx)
    declared = company.spec.triggers if company else []
    trigger = next((item for item in declared if item.name == hook.name), None)
    if company is None or trigger is None:
        raise _bad_token()
    if company.archived_at:
        raise HttpError(410, "CompanyDeleted", f"Company {company.slug} has been deleted, so nothing was filed.")
    return company, trigger


async def _file(tx: Transaction, trigger: Trigger, filing: rules.Filing) -> tuple[str, bool]:
    """The Issue's name, and whether it is new. The company's lock keeps two calls from both filing it."""
    unfinished = await triggers.unfinished(tx, trigger.name)
    if name := dict(unfinished).get(filing.dedupe_key):
        return name, False
    if len(unfinished) >= trigger.max_open:
        message = f"Trigger {trigger.name} has {len(unfinished)} unfinished Issues, and maxOpen is {trigger.max_open}."
        raise HttpError(429, "TooManyOpen", message, retry_after=60)
    issue = lifecycle.filed(rules.issue_name(trigger.name, uuid4()), filing.spec, "trigger", by=trigger.name)
    sender = activity.named("system", f"trigger/{trigger.name}")
    await issues.mirror(tx, [(None, replace(issue, dedupe_key=filing.dedupe_key), filing.spec)], by=sender)
    tx.notify_controller(ISSUE.name, issue.slug)
    return issue.slug, True
