"""Which Secrets exist, and their keys' names. The gateway is asked: the controller may not read Secrets."""

import asyncio
import heapq
import logging
import math
import random
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import aiohttp

from kubefirm.rules.work.secrets import Use, first_absent

logger = logging.getLogger(__name__)

Secret = tuple[str, str]  # namespace and name
User = tuple[str, str, str]  # namespace, kind and name

# Every Secret is checked this often, so a deletion shows within a minute. The range spreads the checks out.
# A watch would cost less, but would need the right to list every Secret, values included.
CHECK_SECONDS = (40.0, 50.0)
AWAITED_CHECK_SECONDS = 2.0
AWAITED_CHECKS_PER_TICK = 20
TICK_SECONDS = 1.0
CONCURRENCY = 16
UNUSED_AFTER_SECONDS = 3600.0  # each sweep renews those still in use


@dataclass(slots=True)
class _Watched:
    wanted_at: float = 0
    asked_at: float | None = None
    due_at: float = math.inf
    awaited: bool = False  # it, or a key of it, is missing
    users: set[User] = field(default_factory=set)


class SecretDirectory:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self.known: dict[Secret, frozenset[str] | None] = {}
        self._session = session
        self._watched: dict[Secret, _Watched] = {}
        self._warned_at = -math.inf

    async def look_up(self, uses: Iterable[Use], *, user: User) -> None:
        """Makes these known, if the gateway answers, and has `user` reconciled again when one changes."""
        for use in uses:
            secret = (use.namespace, use.name)
            watched = self._watched.setdefault(secret, _Watched())
            watched.wanted_at = time.monotonic()
            if watched.asked_at is None:
                await self._ask(secret, watched)
            watched.users.add(user)
            watched.awaited |= first_absent([use], self.known) is not None

    async def run(self, enqueue: Callable[[str, str, str], None]) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            await self.check(enqueue)

    async def check(self, enqueue: Callable[[str, str, str], None]) -> None:
        """Asks about each Secret that is due, and enqueues the users of those that have changed."""
        due = self._due()
        remaining = iter(due.items())

        async def work() -> None:
            for secret, watched in remaining:
                if await self._ask(secret, watched):
                    users, watched.users, watched.awaited = watched.users, set(), False
                    for user in users:
                        enqueue(*user)

        await asyncio.gather(*(work() for _ in range(min(len(due), CONCURRENCY))))

    def forget(self, namespace: str) -> None:
        """It has no Company, so nothing there is waited for."""
        self._drop([secret for secret in self._watched if secret[0] == namespace])

    def _drop(self, secrets: list[Secret]) -> None:
        for secret in secrets:
            del self._watched[secret]
            self.known.pop(secret, None)

    def _due(self) -> dict[Secret, _Watched]:
        """Awaited Secrets come first. With many of them, each is checked less often, but as often as any other."""
        now = time.monotonic()
        self._drop(
            [secret for secret, watched in self._watched.items() if now - watched.wanted_at > UNUSED_AFTER_SECONDS]
        )
        awaited = [
            (watched.asked_at, secret)
            for secret, watched in self._watched.items()
            if watched.awaited and watched.asked_at and now - watched.asked_at > AWAITED_CHECK_SECONDS
        ]
        first = {secret: self._watched[secret] for _, secret in heapq.nsmallest(AWAITED_CHECKS_PER_TICK, awaited)}
        return first | {secret: watched for secret, watched in self._watched.items() if watched.due_at <= now}

    async def _ask(self, secret: Secret, watched: _Watched) -> bool:
        """True if the answer has changed. Without an answer, the last one is kept."""
        try:
            async with self._session.get("/internal/secrets/{}/{}".format(*secret), raise_for_status=True) as response:
                names = (await response.json())["keys"]
        except (aiohttp.ClientError, TimeoutError) as error:
            if time.monotonic() - self._warned_at > TICK_SECONDS:  # without a gateway, every check fails
                self._warned_at = time.monotonic()
                logger.warning("cannot check Secret %s/%s: %s", *secret, error)
            return False
        finally:
            watched.asked_at = time.monotonic()
            watched.due_at = watched.asked_at + random.uniform(*CHECK_SECONDS)
        if self._watched.get(secret) is not watched:  # it was forgotten meanwhile
            return False
        keys = None if names is None else frozenset(names)
        changes = secret not in self.known or self.known[secret] != keys
        self.known[secret] = keys
        return changes
