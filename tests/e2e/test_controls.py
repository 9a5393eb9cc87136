"""Stopping, retrying and correcting, through the plugin and the admission policy."""

from decimal import Decimal
from uuid import uuid4

import pytest

from testkit.cluster import Refused, eventually
from testkit.manifests import agent, issue, token_holder
from testkit.plugin import Plugin


def reason(firm, reference):
    return next((c["reason"] for c in firm.status(reference).get("conditions", ()) if c["type"] == "Ready"), None)


def estimate(cluster, run, *, platform=False):
    """Books $2 as for a call whose gateway has died."""
    event = str(uuid4())
    hold = f"""[{{"id": "{event}", "run_id": "{run["id"]}", "provider": "standin", "model": "standin", "prices": {{}},
        "platform": {str(platform).lower()}, "input_tokens": 1, "output_tokens": 1, "amount_usd": 2}}]"""
    cluster.sql("select hold_calls(%s, %s::jsonb)", run["company_id"], hold)
    cluster.sql("select settle_calls(%s, %s::jsonb)", run["company_id"], f'[{{"id": "{event}", "billed": true}}]')
    return event


@pytest.mark.parametrize("reference", ["company/acme", "agent/writer", "issue/page"])
def test_a_stop_holds_when_the_manifests_are_applied_again(firm, reference):
    objects = token_holder("writer"), issue("page", "writer")
    firm.setup(*objects)
    firm.running("page")
    editor = Plugin(firm).as_role("editor")

    assert editor("stop", reference, "-m", "It loops") == f"{reference} stopped\n"
    assert firm.ended("page")[0]["reason"] == "Cancelled"
    firm.delete("issue/page")
    firm.setup(*objects)
    eventually(lambda: reason(firm, "issue/page") == "Stopped")
    assert f"stopped by {editor.user}" in editor.run("wake", "issue/page").stderr
    assert len(firm.runs("page")) == 1

    assert editor("resume", reference) == f"{reference} resumed\n"
    firm.running("page")


def test_a_comment_during_the_last_run_is_in_the_brief_of_another(firm):
    firm.setup(token_holder("writer"), issue("page", "writer"))
    firm.running("page")
    Plugin(firm)("comment", "page", "Also the footer.")
    firm.finish("page")
    firm.ended("page")

    assert [comment["text"] for comment in firm.running("page")["brief"]["comments"]] == ["Also the footer."]
    firm.finish("page")
    firm.wait("issue/page", "Complete")
    assert "no agent will read this" in Plugin(firm).run("comment", "page", "Thanks.").stderr
    assert len(firm.runs("page")) == 2


def test_retry_all_reopens_the_failed_issues_of_one_agent(firm):
    failing = [agent(name, "exit 1", retry={"maxAttempts": 1}) for name in ("ada", "bob")]
    firm.setup(*failing, issue("one", "ada"), issue("two", "ada"), issue("other", "bob"))
    for name in ("one", "two", "other"):
        firm.wait(f"issue/{name}", "Failed")

    assert (
        Plugin(firm).as_role("editor")("retry", "--all", "--agent", "ada") == "issue/one retried\nissue/two retried\n"
    )

    assert [len(firm.ended(name, 2)) for name in ("one", "two")] == [2, 2]
    assert len(firm.runs("other")) == 1


def test_only_an_approver_corrects_and_no_tenant_lowers_its_platform_spend(firm, cluster):
    firm.setup(token_holder("writer"), issue("page", "writer"))
    run = firm.running("page")
    own, shared = estimate(cluster, run), estimate(cluster, run, platform=True)
    editor, approver = (Plugin(firm).as_role(role) for role in ("editor", "approver"))
    assert {item["id"] for item in editor.json("correct")["items"]} == {own, shared}

    assert "needs the RBAC verb approve" in editor.refused("correct", own, "0")
    assert "platform provider's cost needs" in approver.refused("correct", shared, "0")
    firm.send("company/acme", "correct", user=approver.user, correction={"event": shared, "amountUSD": "0"})
    eventually(lambda: firm.rows("activity_log", "action = 'company.request_answered'"))
    with pytest.raises(Refused, match="is required for the verb correct"):
        firm.send("company/acme", "correct", user=approver.user)
    assert firm.ledger() == 4

    assert approver("correct", own, "0.25") == f"{own} corrected from $2.00 to $0.25\n"
    Plugin(firm)("correct", shared, "0.5")
    assert firm.ledger() == Decimal("0.75")
    assert approver.user in {event["corrected_by"] for event in firm.cost_events()}
