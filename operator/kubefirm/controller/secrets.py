"""Which Secrets exist, and their keys' names. The gateway is asked: the controller may not read Secrets."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import aiohttp

from kubefirm.rules.secrets import Use, first_absent

logger = logging.getLogger(__name__)

Secret = tuple[str, str]  # namespace and name
User = tuple[str, str, str]  # namespace, kind and name

WHILE_AWAITED = 2.0
OTHERWISE = 60.0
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
            await asyncio.sleep(WHILE_AWAITED / 2)
            now = time.monotonic()
            for secret, interest in list(self._interests.items()):
                due = now - (interest.asked_at or now) > (WHILE_AWAITED if interest.awaited else OTHERWISE)
                if now - interest.wanted_at > UNUSED_AFTER:
                    del self._interests[secret]
                    self.known.pop(secret, None)
                elif due and await self._ask(secret, interest):
                    users, interest.users, interest.awaited = interest.users, set(), False
                    for user in users:
                        notice(*user)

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
