"""The Job of a run."""

import json

import pytest

from kubefirm.api.platform import RunDefaults
from kubefirm.controller.execution.job_manifest import job
from kubefirm_adapters import wire
from tests import builders

RUN = builders.run()
LABELS = {"kubefirm.io/agent": "writer", "kubefirm.io/issue": "task", "kubefirm.io/run": str(RUN.id)}


def manifest(**pod):
    spec, defaults = builders.agent(pod=pod, timeout="1h").spec, RunDefaults(image="kubefirm:1")
    return job(RUN, spec, agent_uid="uid", defaults=defaults, gateway_url="http://gateway")


def pod_of(**pod):
    return manifest(**pod)["spec"]["template"]["spec"]


def test_it_runs_once_within_a_deadline_and_belongs_to_its_agent():
    made = manifest()
    assert (made["metadata"]["name"], made["metadata"]["labels"]) == (RUN.job_name, LABELS)
    assert [(owner["kind"], owner["uid"]) for owner in made["metadata"]["ownerReferences"]] == [("Agent", "uid")]
    assert (made["spec"]["backoffLimit"], pod_of()["restartPolicy"]) == (0, "Never")
    assert made["spec"]["activeDeadlineSeconds"] > 3600
    assert "ttlSecondsAfterFinished" not in made["spec"], "the Job must stay until its run is settled"


@pytest.mark.parametrize("given", [{}, {"image": "mine:1", "hostNetwork": True, "securityContext": {"runAsUser": 0}}])
def test_the_pod_meets_the_restricted_profile(given):
    pod = pod_of(**given)
    context = pod["securityContext"]
    assert (context["runAsNonRoot"], context["seccompProfile"]) == (True, {"type": "RuntimeDefault"})
    assert context["runAsUser"] > 0
    assert not pod.keys() & {"hostNetwork", "hostPID", "hostIPC"}
    assert {kind for volume in pod["volumes"] for kind in volume} == {"name", "emptyDir", "projected"}
    for container in pod["initContainers"] + pod["containers"]:
        assert container["securityContext"]["allowPrivilegeEscalation"] is False
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}


@pytest.mark.parametrize("account", [None, "deployer"])
def test_only_a_named_service_account_gives_a_token_for_the_api_server(account):
    pod = pod_of(serviceAccountName=account)
    assert (pod.get("serviceAccountName"), pod["automountServiceAccountToken"]) == (account, account is not None)
    sources = [source for volume in pod["volumes"] for source in volume.get("projected", {}).get("sources", ())]
    assert [source["serviceAccountToken"]["audience"] for source in sources] == ["kubefirm"]


def test_a_user_adds_labels_and_variables_but_cannot_replace_the_operators():
    made = manifest(
        labels={"team": "docs"} | dict.fromkeys(LABELS, "mine"),
        env=[{"name": name, "value": "mine"} for name in ("TEAM", "KUBEFIRM_URL", "KUBEFIRM_RUN")],
    )
    template = made["spec"]["template"]
    assert (made["metadata"]["labels"], template["metadata"]["labels"]) == (LABELS, LABELS | {"team": "docs"})
    env = {variable["name"]: variable["value"] for variable in template["spec"]["containers"][0]["env"]}  # last wins
    assert (env["TEAM"], env["KUBEFIRM_URL"], env["KUBEFIRM_RUN"]) == ("mine", "http://gateway", str(RUN.id))


@pytest.mark.parametrize("path", [wire.WORKSPACE, f"{wire.WORKSPACE}/"])
def test_a_users_volume_can_be_the_workspace(path):
    pod = pod_of(volumes=[{"name": "kept", "emptyDir": {}}], volumeMounts=[{"name": "kept", "mountPath": path}])
    mounts = pod["containers"][0]["volumeMounts"]
    assert [mount["name"] for mount in mounts if mount["mountPath"].startswith(wire.WORKSPACE)] == ["kept"]
    assert {mount["name"] for mount in mounts} == {volume["name"] for volume in pod["volumes"]}


@pytest.mark.parametrize("workspace", [None, {"git": {"url": "https://git.example/app"}}])
def test_only_a_runner_with_a_workspace_is_told_where_the_secrets_are(workspace):
    given = {
        "env": [{"name": "A", "value": "a"}, {"name": "B", "valueFrom": {"secretKeyRef": {"name": "b", "key": "b"}}}],
        "envFrom": [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "many"}}],
        "volumes": [{"name": "keys", "secret": {"secretName": "keys"}}, {"name": "cache", "emptyDir": {}}],
        "volumeMounts": [{"name": "keys", "mountPath": "/keys"}, {"name": "cache", "mountPath": "/workspace/cache"}],
    }
    spec = builders.agent(pod=given, workspace=workspace, adapter={"type": "shell", "command": "true"}).spec
    made = job(RUN, spec, agent_uid="uid", defaults=RunDefaults(image="kubefirm:1"), gateway_url="http://gateway")
    pod = made["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    told = [json.loads(env["value"]) for env in container["env"] if env["name"] == wire.SOURCES_VARIABLE]
    secrets = {volume["name"]: volume["secret"]["secretName"] for volume in pod["volumes"] if "secret" in volume}
    mounted = {m["mountPath"]: secrets[m["name"]] for m in container["volumeMounts"] if m["name"] in secrets}
    copy = wire.ENV_SECRET.format(1)
    sources = {"secretVariables": ["B"], "secretPaths": ["/keys", copy], "mounts": ["/keys", "/workspace/cache"]}
    assert (told, mounted) == (([sources], {"/keys": "keys", copy: "many"}) if workspace else ([], {"/keys": "keys"}))
