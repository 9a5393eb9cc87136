"""A run's pod: what an Agent may ask of it, and each way in which it can fail the run."""

from testkit.cluster import eventually
from testkit.manifests import TESTBED, agent, issue, secret
from testkit.plugin import Plugin
from testkit.servers import RESTRICTED, serve

ONCE = {"maxAttempts": 1}


def create(firm, plural, name, **fields):
    firm.cluster.request("POST", f"/api/v1/namespaces/{firm.namespace}/{plural}", {"metadata": {"name": name}} | fields)


def test_each_pod_field_reaches_the_pod(firm):
    linux = {"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}
    terms = {"nodeSelectorTerms": [{"matchExpressions": [linux]}]}
    passed_on = {
        "serviceAccountName": "robot",
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}},
        "imagePullSecrets": [{"name": "registry"}],
    }
    pod = passed_on | {
        "image": TESTBED,
        "env": [
            {"name": "PLAIN", "value": "plain"},
            {"name": "HIDDEN", "valueFrom": {"secretKeyRef": {"name": "own", "key": "word"}}},
        ],
        "envFrom": [{"configMapRef": {"name": "settings"}, "prefix": "MY_"}],
        "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}},
        "volumes": [
            {"name": "settings", "configMap": {"name": "settings"}},
            {"name": "own", "secret": {"secretName": "own"}},
            {"name": "scratch", "emptyDir": {}},
        ],
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in ("settings", "own", "scratch")],
        "tolerations": [{"key": "agents", "operator": "Exists"}],
        "labels": {"team": "docs"},
        "annotations": {"note": "hello"},
    }
    script = """set -e; touch /scratch/x; test -s /var/run/secrets/kubernetes.io/serviceaccount/token
        echo $PLAIN $HIDDEN $MY_MODE $(cat /settings/MODE) $(cat /own/word)"""
    create(firm, "configmaps", "settings", data={"MODE": "fast"})
    create(firm, "serviceaccounts", "robot")
    firm.setup(secret("own", word="hidden"), agent("worker", script, pod=pod), issue("work", "worker"))

    (run,) = firm.ended("work")

    assert run["output_summary"] == "plain hidden fast fast hidden", run["error_message"]
    (made,) = firm.objects("pod")
    assert {key: made["spec"][key] for key in passed_on} == passed_on
    assert pod["tolerations"][0] in made["spec"]["tolerations"]
    assert made["spec"]["containers"][0]["resources"] == pod["resources"]
    assert (made["metadata"]["labels"]["team"], made["metadata"]["annotations"]["note"]) == ("docs", "hello")


def test_an_image_that_is_missing_or_unfit_fails_with_a_message_and_runs_once_corrected(firm):
    registry = serve(firm, "registry", "cd /tmp && exec python -m http.server 8000", 8000)
    firm.setup(
        agent("lost", pod={"image": f"{registry}/no-such-image:dev"}, retry=ONCE),
        agent("bare", pod={"image": "localhost/busybox:dev"}),
        issue("lost", "lost"),
        issue("bare", "bare"),
    )

    assert "/no-such-image:dev" in firm.wait("issue/lost", "Failed", "ImagePullFailed")["message"]
    assert "no python3" in firm.wait("issue/bare", "Failed", "ImageUnfit")["message"]

    assert len(firm.runs("bare")) == 1
    firm.edit("agent/lost", pod=None)
    firm.wait("issue/lost", "Complete")


def test_a_pod_that_never_starts_says_why_and_fails_at_the_deadline(firm):
    claim = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}]}
    firm.setup(
        agent("unplaced", pod=claim, retry=ONCE),
        agent("sandboxed", pod={"runtimeClassName": "no-such-runtime"}, retry=ONCE),
        issue("unplaced", "unplaced"),
        issue("sandboxed", "sandboxed"),
    )

    for name, reason, cause in (("unplaced", "Unschedulable", "absent"), ("sandboxed", "PodForbidden", "no-such")):
        assert cause in firm.wait(f"issue/{name}", "Waiting", reason)["message"]
        (run,) = firm.runs(name)
        firm.cluster.sql("update heartbeat_runs set created_at = created_at - interval '1h' where id = %s", run["id"])
        firm.requeue("Run", run["id"])
        assert cause in firm.wait(f"issue/{name}", "Failed", "StartTimeout")["message"]
    eventually(lambda: firm.objects("job") == [])


def test_a_volume_that_cannot_be_mounted_is_shown_until_it_can(firm):
    pod = {
        "volumes": [{"name": "gate", "configMap": {"name": "gate"}}],
        "volumeMounts": [{"name": "gate", "mountPath": "/gate"}],
    }
    firm.setup(agent("worker", pod=pod), issue("work", "worker"))

    assert '"gate" not found' in firm.wait("issue/work", "Waiting", "FailedMount")["message"]

    create(firm, "configmaps", "gate")
    firm.wait("issue/work", "Complete")


def test_a_sandbox_that_cannot_be_made_is_shown(firm):
    tiny = {"requests": {"memory": "1Mi"}, "limits": {"memory": "1Mi"}}
    firm.setup(agent("worker", pod={"resources": tiny}), issue("work", "worker"))

    assert "sandbox" in firm.wait("issue/work", "Waiting", "FailedCreatePodSandBox")["message"]


def test_a_full_resource_quota_is_a_wait_that_uses_no_attempt(firm):
    create(firm, "resourcequotas", "full", spec={"hard": {"pods": "0"}})
    eventually(lambda: "used" in firm.kubectl("get", "resourcequota", "full", "-o", "jsonpath={.status}"))
    firm.setup(agent("worker", retry=ONCE), issue("work", "worker"))

    assert "exceeded quota: full" in firm.wait("issue/work", "Waiting", "QuotaExceeded")["message"]

    firm.kubectl("delete", "resourcequota", "full")
    firm.wait("issue/work", "Complete")
    assert firm.status("issue/work")["attempts"] == 1


def test_an_evicted_run_is_named_so_keeps_its_log_and_is_tried_again(firm):
    script = """grep -q '"attempt": 2' || { echo halfway; sleep 600; }"""
    firm.setup(agent("worker", script, retry={"backoff": "0s"}), issue("work", "worker"))
    eventually(lambda: firm.running("work")["output_tail"])
    name = firm.objects("pod")[0]["metadata"]["name"]

    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    firm.cluster.request("POST", f"{firm.path(f'pod/{name}')}/eviction", eviction)

    firm.wait("issue/work", "Complete")
    assert [run["reason"] for run in firm.runs()] == ["Evicted", None]
    evicted = firm.runs()[0]
    eventually(lambda: not firm.get(f"pod/{name}"))
    said = Plugin(firm).run("logs", str(evicted["id"]))
    assert (said.stdout, said.stderr.partition(":")[0]) == ("halfway\n", "Evicted")


def test_a_sidecar_that_never_exits_holds_up_nothing_and_its_pod_goes(firm):
    # The Job's own pod is refused, so the test can make it as a mesh's webhook would have.
    firm.setup(agent("worker", pod={"runtimeClassName": "no-such-runtime"}), issue("work", "worker"))
    (job,) = eventually(lambda: firm.objects("job"))
    pod = job["spec"]["template"]
    del pod["spec"]["runtimeClassName"]
    sidecar = {"name": "mesh", "image": TESTBED, "command": ["sleep", "inf"], "securityContext": RESTRICTED}
    pod["spec"] |= {"containers": [sidecar, *pod["spec"]["containers"]], "terminationGracePeriodSeconds": 1}
    owner = {"apiVersion": "batch/v1", "kind": "Job", "controller": True}
    pod["metadata"] |= {"name": "meshed", "ownerReferences": [owner | {k: job["metadata"][k] for k in ("name", "uid")}]}
    firm.cluster.request("POST", firm.path("pod"), pod)

    firm.wait("issue/work", "Complete")

    eventually(lambda: firm.objects("pod") == firm.objects("job") == [])
    assert len(firm.runs()) == 1
