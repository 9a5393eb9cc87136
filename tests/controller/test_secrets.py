"""How soon the controller learns of a Secret's change, and how many checks that takes."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from kubefirm.controller.runtime import secrets
from kubefirm.rules.work.secrets import Use


class Fleet:
    """Companies with one Secret each, their gateway, and a clock that moves only when told to."""

    def __init__(self):
        self.now, self.checks, self.existing = 1.0, 0, set()
        self.directory = secrets.SecretDirectory(self)

    @asynccontextmanager
    async def get(self, path, **_):
        async def json():
            return {"keys": ["key"] if path.split("/")[-2] in self.existing else None}

        self.checks += 1
        yield SimpleNamespace(json=json)

    async def declare(self, names):
        for name in names:
            await self.directory.look_up([Use(name, "llm", "key", "it")], user=(name, "Company", "-"))

    async def reconciled_within(self, seconds):
        found = set()
        for _ in range(seconds):
            self.now += secrets.TICK_SECONDS
            await self.directory.check(lambda namespace, *_: found.add(namespace))
        return found


@pytest.fixture
def fleet(monkeypatch):
    fleet = Fleet()
    monkeypatch.setattr(secrets, "time", SimpleNamespace(monotonic=lambda: fleet.now))
    return fleet


@pytest.mark.parametrize("size", [1, 3000])
async def test_any_number_of_secrets_show_within_a_minute_when_deleted_and_when_created(fleet, size):
    names = {f"team-{number}" for number in range(size)}
    fleet.existing = names
    for existing in (set(), names):
        await fleet.declare(names)
        fleet.existing = existing
        assert await fleet.reconciled_within(55) == names


async def test_idle_secrets_are_checked_seldom_and_one_that_is_awaited_often(fleet):
    fleet.existing = {f"team-{number}" for number in range(1000)}
    await fleet.declare([*fleet.existing, "new"])
    fleet.checks = 0

    assert await fleet.reconciled_within(75) == set()
    assert fleet.checks == 1000 + 25

    fleet.existing.add("new")
    assert await fleet.reconciled_within(3) == {"new"}
