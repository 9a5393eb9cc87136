"""A person's comment, wake or retry is never accepted and then ignored."""

import pytest

from kubefirm.rules.work import inbox

COMMENT, RETRY = {"verb": "comment", "text": "One more thing."}, {"verb": "retry"}


@pytest.fixture
async def work(world):
    world.apply("issue/work", assignee="worker")
    await world.settle()


@pytest.mark.parametrize("item", [COMMENT, RETRY])
@pytest.mark.parametrize("outcome", ["completed", "failed"])
@pytest.mark.parametrize("seen", ["during the run", "after its end", "after a restart"])
async def test_a_request_during_the_last_run_brings_exactly_one_more(world, work, item, outcome, seen):
    await world.start("work")
    await world.settle()
    world.say("issue/work", **item)
    if seen == "during the run":
        await world.settle()
    await world.finish("work", outcome, permanent=True)
    if seen == "after a restart":
        await world.restart()
    await world.settle()
    assert world.reason("issue/work") == "Running"

    await world.finish("work")
    await world.settle()
    assert world.reason("issue/work") == "Completed"
    assert [run["requested_by"] for run in await world.runs("work")][1:] == ["ada"]


async def test_a_comment_between_the_end_and_the_status_that_shows_it_is_read(world, work):
    await world.finish("work")
    await world.reconciles.step()
    world.say("issue/work", **COMMENT)
    await world.writes.step()
    await world.restart()
    await world.settle()
    assert len(await world.runs("work")) == 2


async def test_what_is_blocked_waits_for_the_run_that_reads_the_comment(world, work):
    world.apply("issue/next", assignee="worker", blockedBy=["work"])
    await world.start("work")
    world.say("issue/work", **COMMENT)
    await world.finish("work")
    await world.settle()
    assert (world.reason("issue/next"), await world.runs("next")) == ("Blocked", [])


@pytest.mark.parametrize("item", [COMMENT, RETRY, {"verb": "wake"}])
async def test_a_request_before_the_run_has_its_brief_brings_no_second_run(world, work, item):
    world.say("issue/work", **item)
    await world.settle()
    await world.finish("work")
    await world.settle()
    assert (world.reason("issue/work"), len(await world.runs("work"))) == ("Completed", 1)


@pytest.mark.parametrize("item", [COMMENT, {"verb": "wake"}])
async def test_an_issue_that_showed_as_finished_stays_so_and_says_how_to_retry(world, work, item):
    await world.finish("work")
    await world.settle()
    world.say("issue/work", **item)
    await world.settle()
    assert (world.reason("issue/work"), len(await world.runs("work"))) == ("Completed", 1)
    assert "kubectl firm retry work" in (await world.answers())[0]


async def test_a_retry_under_a_suspension_takes_effect_when_it_ends(world, work):
    await world.finish("work", "failed", permanent=True)
    world.apply("company/acme", suspend=True)
    await world.settle()
    world.say("issue/work", "retry")
    await world.settle()
    assert world.reason("issue/work") == "Suspended"
    world.apply("company/acme", suspend=False)
    await world.settle()
    assert world.reason("issue/work") == "Running"


async def test_a_wake_of_an_agent_starts_the_issue_that_was_applied_with_it(world):
    world.apply("agent/worker", schedule="0 0 1 1 *")
    await world.settle()
    world.say("agent/worker", "wake")
    world.apply("issue/work", assignee="worker")
    await world.settle(batch=1)
    assert (world.reason("issue/work"), await world.answers()) == ("Running", [])


@pytest.mark.parametrize(
    ("reference", "spec", "verb", "answer"),
    [
        ("agent/worker", {"state": "paused"}, "wake", "skipped (Paused)"),
        ("company/acme", {"suspend": True}, "wake", "skipped (Suspended)"),
        ("agent/worker", {}, "wake", "None of its Issues waits"),
        ("agent/worker", {}, "retry", "no rejected or expired request"),
        ("agent/worker", {}, "resume", "Nobody has stopped"),
    ],
)
async def test_what_an_agent_cannot_act_on_is_answered(world, reference, spec, verb, answer):
    world.apply(reference, **spec)
    await world.settle()
    world.say("agent/worker", verb)
    await world.settle()
    (given,) = await world.answers()
    assert answer in given


async def test_a_run_that_an_older_gateway_ends_is_followed_up_too(world, work, monkeypatch):
    await world.start("work")
    world.say("issue/work", **COMMENT)
    await world.settle()
    with monkeypatch.context() as older:
        older.setattr(inbox, "followed_up", lambda issue: issue)
        await world.finish("work")
    await world.settle()
    assert (world.reason("issue/work"), len(await world.runs("work"))) == ("Running", 2)
