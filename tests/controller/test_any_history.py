"""Whatever people, agents and restarts do, in whatever order, the controller ends up right without a sweep."""

from collections import Counter
from random import Random

import pytest

from tests.controller.world import key

AGENTS, ISSUES = ["worker", "other", "third"], ["a", "b", "c", "d"]
FIELDS = {
    "company": {
        "suspend": [True, False, False, False],
        "monthlyBudgetUSD": [0, 50, 100, 200],
        "maxConcurrentRuns": [1, 10],
        "approvals": [{"requireFor": []}, {"requireFor": ["budget_increase", "hire_agent", "terminate_agent"]}],
    },
    "agent": {
        "state": ["active", "active", "paused", "terminated"],
        "reportsTo": [None, None, *AGENTS],
        "monthlyBudgetUSD": [None, 0, 5, 10],
        "dryRun": [True, False, False],
    },
    "issue": {
        "title": ["Work", "Other work"],
        "assignee": AGENTS,
        "blockedBy": [[], [], *([name] for name in ISSUES)],
        "budgetUSD": [None, 0, 1, 2],
        "suspend": [True, False, False],
        "rerun": [1, 2],
    },
}


def a_person_acts(world, random):
    reference = random.choice(["company/acme", *(f"agent/{n}" for n in AGENTS), *(f"issue/{n}" for n in ISSUES * 2)])
    kind, name = reference.split("/")
    act = random.choice(["edit", "edit", "edit", "delete", "replace", "decide", "decide", "retry", "control"])
    if key(reference) in world.api.objects and act in ("delete", "replace"):
        world.delete(reference)
        if act == "delete" and kind != "company":
            return
    if key(reference) not in world.api.objects:
        parent = random.choice([None, None, *ISSUES[: ISSUES.index(name)]]) if kind == "issue" else None
        world.apply(reference, **{"assignee": "worker", "parent": parent} if kind == "issue" else {})
    elif act == "decide":
        world.decide(reference, random.choice(["True", "True", "False"]))
    elif act == "retry":
        world.say(reference, "retry")
    elif act == "control":
        verb = random.choice(["stop", "resume", "resume", *(["wake"] if kind != "company" else [])])
        world.say(reference, verb)
    else:
        field = random.choice(list(FIELDS[kind]))
        world.apply(reference, **{field: random.choice(FIELDS[kind][field])})


async def a_run_ends(world, random):
    if running := [row["slug"] for row in await world.rows("issues", "slug") if row["status"] == "in_progress"]:
        name = random.choice(running)
        if random.random() < 0.2:
            await world.ask(name, "May I?")
        await world.finish(name, random.choice(["completed", "completed", "failed"]), permanent=random.random() < 0.5)


async def standing(world):
    facts = {(key, field): value for key, body in world.api.objects.items() for field, value in body["status"].items()}
    return facts | {table: await world.rows(table, "position") for table in ("activity_log", "approvals")}


async def reopened_unasked(world):
    """Completed Issues that went on with no retry, and no new value of rerun, since they were last opened."""
    asked = set()
    for entry in await world.rows("activity_log", "position"):
        before, after = entry["before"] or {}, entry["after"] or {}
        if entry["action"] == "issue.retry_requested" or after.get("rerun"):
            asked.add(entry["entity_id"])
        elif entry["action"] == "issue.run_dispatched":
            asked.discard(entry["entity_id"])
        elif before.get("status") == "completed" and entry["entity_id"] not in asked:
            return entry
    return None


@pytest.mark.parametrize("seed", range(4))
async def test_any_history(world, seed):
    random = Random(seed)
    for _ in range(6):
        for _ in range(10):
            a_person_acts(world, random)
            if random.random() < 0.4:
                await a_run_ends(world, random)
            if random.random() < 0.6:
                await random.choice([world.reconciles, world.reconciles, world.writes]).step(random.choice([1, 200]))
        if random.random() < 0.2:
            await world.restart()
        await world.wait(minutes=random.choice([0.01, 0.01, 1, 5000]))
        await world.settle()

        settled = await standing(world)
        await world.sweep()
        await world.settle()
        assert await standing(world) == settled

        live = Counter(run["agent_id"] for run in await world.rows("heartbeat_runs") if not run["completed_at"])
        assert max(live.values(), default=0) <= 1
        assert not any(body["status"]["inbox"] for body in world.api.objects.values())
    assert await reopened_unasked(world) is None
