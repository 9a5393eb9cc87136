"""The controller, the gateway or Postgres goes away in the middle of things."""

from datetime import timedelta

import pytest

from testkit.cluster import SYSTEM_NAMESPACE, eventually
from testkit.manifests import agent, issue, token_holder

pytestmark = pytest.mark.disruptive


def replace_gateway(cluster, *options):
    (pod,) = cluster.pods_of("gateway")
    cluster.kubectl("delete", "pod", "-n", SYSTEM_NAMESPACE, pod["metadata"]["name"], "--wait=false", *options)
    return pod["metadata"]["name"]


def wait_for_replacement(cluster, name):
    def replaced():
        (pod,) = cluster.pods_of("gateway")[-1:]
        return name not in str(cluster.pods_of("gateway")) and pod["status"]["containerStatuses"][0]["ready"]

    eventually(replaced, what="a new gateway")


def test_a_gateway_that_is_stopped_finishes_its_stream_and_one_that_is_killed_leaves_an_estimate(cluster, firm):
    firm.setup(token_holder("caller"), issue("call", "caller"))
    caller = firm.caller("call")

    with caller.stream("output=100 chunks=7 pause=1") as stream:
        stopped = replace_gateway(cluster)
        assert stream.read().endswith(b"data: [DONE]\n\n")
    (event,) = firm.cost_events()
    assert (event["amount_usd"], event["estimated"]) == (firm.bill(), False)
    wait_for_replacement(cluster, stopped)

    with caller.stream("output=100 pause=60"):
        (hold,) = firm.rows("holds", order="deadline")
        wait_for_replacement(cluster, replace_gateway(cluster, "--grace-period=1"))
    assert hold["deadline"] == firm.running("call")["deadline"]

    event = eventually(lambda: firm.rows("cost_events")[1])  # long before that deadline
    assert (event["id"], event["amount_usd"], event["estimated"]) == (hold["id"], hold["amount_usd"], True)
    print("spent", firm.ledger(), "billed", firm.bill())
    assert firm.ledger() > firm.bill()
    eventually(lambda: firm.status("company/acme")["heldUSD"] == "0")
    assert caller.chat().status == 200


def test_without_postgres_no_call_is_made_and_one_in_flight_is_booked_later(cluster, firm):
    firm.setup(token_holder("caller"), agent("writer"), issue("call", "caller"))
    caller = firm.caller("call")

    with caller.stream("output=100 pause=1") as stream, cluster.without("postgres"):
        billed = firm.bill()
        assert caller.chat()[:2] == (503, "DatabaseUnavailable")
        assert firm.bill() == billed
        assert stream.read().endswith(b"data: [DONE]\n\n")
        firm.apply(issue("meanwhile", "writer"))

    eventually(lambda: firm.ledger() == billed)
    eventually(lambda: caller.chat().status == 200)
    assert firm.ledger() == firm.bill()
    firm.wait("issue/meanwhile", "Complete")


def test_a_result_arrives_by_termination_message_while_the_gateway_is_down(cluster, firm):
    firm.setup(token_holder("worker"), issue("work", "worker"))
    firm.token("work")

    with cluster.without("gateway"):
        firm.finish("work")
        firm.wait("issue/work", "Complete")

    (entry,) = firm.rows("activity_log", "action = 'issue.run_completed'")
    assert entry["actor_type"] == "system"
    assert len(firm.runs()) == 1


def test_work_that_ends_just_before_its_timeout_while_the_gateway_is_down_is_completed_once(cluster, firm):
    firm.setup(token_holder("worker", timeout="60s"), issue("work", "worker"))
    firm.token("work")
    almost = firm.running("work")["started_at"] + timedelta(seconds=53)

    with cluster.without("gateway"):
        eventually(lambda: cluster.sql("select clock() > %s as due", almost)[0]["due"], timeout=90)
        firm.finish("work")
        firm.wait("issue/work", "Complete")

    assert [run["status"] for run in firm.runs()] == ["completed"]


def test_an_issue_whose_pod_cannot_reach_the_gateway_says_so(cluster, firm):
    firm.setup(agent("worker"))
    firm.wait("agent/worker", "Ready", "Idle")

    with cluster.without("gateway"):
        firm.apply(issue("work", "worker"))
        firm.wait("issue/work", "Waiting", "GatewayUnreachable")

    firm.wait("issue/work", "Complete")
    assert firm.status("issue/work")["attempts"] == 1


def test_a_company_says_that_postgres_is_down_and_stays_accepted(cluster, firm):
    firm.setup(agent("worker"))
    firm.wait("company/acme", "Ready", "Active")

    with cluster.without("postgres"):
        firm.wait("company/acme", "Waiting", "DatabaseUnavailable")
        firm.wait("company/acme", "Ready", "DatabaseUnavailable")
        assert firm.status("company/acme")["spentUSD"] == "0"

    firm.wait("company/acme", "Ready", "Active")


def test_a_controller_that_died_before_recording_its_jobs_runs_nothing_twice(cluster, firm):
    gated = token_holder("gated", pod={"volumes": [{"name": "gate", "configMap": {"name": "gate"}}]})
    gated["spec"]["pod"]["volumeMounts"] = [{"name": "gate", "mountPath": "/gate"}]
    firm.setup(token_holder("worker"), gated, issue("finished", "worker"), issue("pending", "gated"))
    job = firm.running("finished")["job_name"]
    eventually(lambda: firm.runs("pending")[0]["job_created"])

    with cluster.without("controller"):
        firm.finish("finished")
        firm.ended("finished")
        cluster.sql("update heartbeat_runs set job_created = false where id = any (%s)", [r["id"] for r in firm.runs()])
        firm.delete(f"job/{job}")
        firm.kubectl("create", "configmap", "gate")

    firm.wait("issue/finished", "Complete")
    firm.finish("pending")
    firm.wait("issue/pending", "Complete")
    assert [run["status"] for run in firm.runs()] == ["completed"] * 2
    assert [job["metadata"]["labels"]["kubefirm.io/issue"] for job in firm.objects("job")] == ["pending"]
