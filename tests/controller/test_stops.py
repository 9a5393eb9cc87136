"""`kubectl firm stop` and `resume`."""

import pytest

from tests.controller.world import key

EACH_KIND = pytest.mark.parametrize("reference", ["company/acme", "agent/worker", "issue/epic", "issue/work"])


@pytest.fixture(autouse=True)
async def work(world):
    world.apply("issue/epic")
    world.apply("issue/work", assignee="worker", parent="epic")
    await world.settle()
    await world.start("work")


@EACH_KIND
async def test_a_stop_outlasts_restarts_and_gitops_until_someone_resumes(world, reference):
    world.say(reference, "stop", text="It loops")
    await world.settle()
    assert world.reason(reference) == world.reason("issue/work") == "Stopped"
    for part in ("by ada at 2026-06-15 12:00:", "(It loops)", f"kubectl firm resume {reference}"):
        assert part in world.message("issue/work")

    spec = world.api.objects[key(reference)]["spec"]
    world.delete(reference)
    await world.settle()
    world.apply(reference, **spec)
    await world.restart()
    await world.settle()
    world.say("issue/work", "retry")
    await world.settle()
    assert world.reason(reference) == world.reason("issue/work") == "Stopped"
    assert [run["reason"] for run in await world.runs("work")] == ["Cancelled"]

    world.say(reference, "resume")
    await world.settle()
    assert [(run["reason"], run["attempt"]) for run in await world.runs("work")] == [("Cancelled", 1), (None, 1)]
    for action in ("stop_requested", "resume_requested"):
        assert [entry["actor_name"] for entry in await world.activity(action)] == ["ada"]


@pytest.mark.parametrize("reference", ["company/acme", "agent/worker", "issue/work"])
async def test_an_object_whose_spec_is_invalid_can_be_stopped_and_resumed(world, reference):
    field = "budgetUSD" if reference == "issue/work" else "monthlyBudgetUSD"
    world.apply(reference, **{field: -1})
    await world.settle()
    world.say(reference, "stop")
    await world.settle()
    assert {"Ready": "Stopped", "Stalled": "InvalidSpec"}.items() <= world.conditions(reference).items()
    assert [run["reason"] for run in await world.runs("work")] == ["Cancelled"]

    world.say(reference, "resume")
    await world.settle()
    assert (world.reason(reference), world.status(reference)["inbox"]) == ("InvalidSpec", [])


@pytest.mark.parametrize("reference", ["company/acme", "agent/worker"])
async def test_ticks_are_skipped(world, reference):
    world.apply("agent/worker", schedule="0 * * * *", routine={"title": "Look around"})
    world.say(reference, "stop")
    await world.settle()
    await world.wait(hours=1)
    await world.settle()
    world.say(reference, "resume")
    await world.settle()
    assert [row["slug"] for row in await world.rows("issues", "slug")] == ["epic", "work"]


async def test_new_work_under_the_name_of_a_stopped_issue_is_stopped(world):
    await world.finish("work")
    world.say("issue/work", "stop")
    await world.settle()
    assert (world.reason("issue/work"), "stopped by ada" in world.message("issue/work")) == ("Completed", True)
    world.delete("issue/work")
    world.apply("issue/work", assignee="worker", title="Other work")
    await world.settle()
    assert world.reason("issue/work") == "Stopped"


async def test_a_stop_reaches_past_a_deleted_issue_and_says_how_to_resume_one(world):
    world.apply("issue/middle", parent="epic")
    world.apply("issue/leaf", assignee="worker", parent="middle")
    await world.finish("work")
    await world.settle()
    await world.start("leaf")
    world.delete("issue/middle")
    await world.settle()

    world.say("issue/epic", "stop")
    await world.settle()
    assert [run["reason"] for run in await world.runs("leaf")] == ["Cancelled"]

    world.delete("issue/epic")
    await world.settle()
    assert "Create it again, and then run: kubectl firm resume issue/epic" in world.message("issue/leaf")
