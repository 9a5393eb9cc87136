"""Which Secrets exist, and their keys' names. The gateway is asked: the controller may not read Secrets."""

import asyncio
import heapq
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import aiohttp

from kubefirm.rules.secrets import Use, first_absent

logger = logging.getLogger(__name__)

Secret = tuple[str, str]  # namespace and name
User = tuple[str, str, str]  # namespace, kind and name

# By whether a Secret is awaited: the seconds between questions about it, and the most questions in a second.
PACE = {True: (2.0, 20), False: (60.0, 2)}
UNUSED_AFTER = 3600.0  # each sweep asks anew for those still in use


@dataclass(slots=True)
class _Interest:
    wanted_at: float = 0
    asked_at: float | None = None
    awaited: bool = False  # it, or a key of it, is missing
    users: set[User] = field(default_factory=set)


class SecretDirectory:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self.known: dict[Secret, frozenset[str] | None] = {}
        self._session = session
        self._interests: dict[Secret, _Interest] = {}

    async def look_up(self, uses: Iterable[Use], *, user: User) -> None:
        """Makes these known, if the gateway answers, and has `user` looked at again when one changes."""
        for use in uses:
            secret = (use.namespace, use.name)
            interest = self._interests.setdefault(secret, _Interest())
            interest.wanted_at = time.monotonic()
            if interest.asked_at is None:
                await self._ask(secret, interest)
            interest.users.add(user)
            interest.awaited |= first_absent([use], self.known) is not None

    async def run(self, notice: Callable[[str, str, str], None]) -> None:
        while True:
            await asyncio.sleep(1)
            for secret, interest in self._due():
                if await self._ask(secret, interest):
                    users, interest.users, interest.awaited = interest.users, set(), False
                    for user in users:
                        notice(*user)

    def forget(self, namespace: str) -> None:
        """It has no Company, so nothing there is waited for."""
        self._drop([secret for secret in self._interests if secret[0] == namespace])

    def _drop(self, secrets: list[Secret]) -> None:
        for secret in secrets:
            del self._interests[secret]
            self.known.pop(secret, None)

    def _due(self) -> list[tuple[Secret, _Interest]]:
        """Of each sort, those that have waited longest. So more Secrets are asked for less often."""
        now, found = time.monotonic(), []
        self._drop([secret for secret, interest in self._interests.items() if now - interest.wanted_at > UNUSED_AFTER])
        for awaited, (interval, most) in PACE.items():
            due = [
                (interest.asked_at, secret)
                for secret, interest in self._interests.items()
                if interest.awaited == awaited and interest.asked_at and now - interest.asked_at > interval
            ]
            found += [(secret, self._interests[secret]) for _, secret in heapq.nsmallest(most, due)]
        return found

    async def _ask(self, secret: Secret, interest: _Interest) -> bool:
        """True if the answer is news. Without an answer, the last one stands."""
        try:
            async with self._session.get("/internal/secrets/{}/{}".format(*secret), raise_for_status=True) as response:
                names = (await response.json())["keys"]
        except (aiohttp.ClientError, TimeoutError) as error:
            logger.warning("cannot check Secret %s/%s: %s", *secret, error)
            return False
        finally:
            interest.asked_at = time.monotonic()
        keys = None if names is None else frozenset(names)
        news = secret not in self.known or self.known[secret] != keys
        self.known[secret] = keys
        return news
