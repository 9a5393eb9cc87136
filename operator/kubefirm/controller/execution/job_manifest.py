"""The Job of a run, as a pure function of the run and its agent's spec."""

import json
from typing import Any

from kubefirm.api.agent import AgentSpec
from kubefirm.api.fields import span
from kubefirm.api.kinds import AGENT
from kubefirm.api.names import AGENT_LABEL, API_VERSION, ISSUE_LABEL, RUN_LABEL
from kubefirm.api.platform import RunDefaults
from kubefirm.api.pod import Pod
from kubefirm.kube.client import Object
from kubefirm.rules.entities import Run
from kubefirm.rules.work.pods import CONTAINER
from kubefirm_adapters import wire

USER = 65532
_RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}
_SCRATCH = {"home": wire.HOME, "workspace": wire.WORKSPACE, "tmp": "/tmp"}
_PASSED_ON = ("serviceAccountName", "nodeSelector", "tolerations", "affinity", "runtimeClassName")


def job(
    run: Run, spec: AgentSpec, *, agent_uid: str, defaults: RunDefaults, gateway_url: str, gateway_ca: str | None = None
) -> Object:
    pod = spec.pod or Pod()
    gateway = {"URL": gateway_url} | ({"CA": gateway_ca} if gateway_ca else {})
    labels = {AGENT_LABEL: run.agent, ISSUE_LABEL: run.issue, RUN_LABEL: str(run.id)}
    # A backstop for when the controller is away; it enforces both deadlines itself, and sooner.
    deadline = span(defaults.start_deadline) + span(spec.timeout)
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": run.job_name,
            "labels": labels,
            "ownerReferences": [
                {
                    "apiVersion": API_VERSION,
                    "kind": AGENT.name,
                    "name": run.agent,
                    "uid": agent_uid,
                    "controller": True,
                }
            ],
        },
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": int(deadline.total_seconds()) + 60,
            "template": {
                "metadata": {"labels": pod.labels | labels, "annotations": pod.annotations},
                "spec": _pod(run, spec, pod, defaults, gateway),
            },
        },
    }


def _pod(run: Run, spec: AgentSpec, pod: Pod, defaults: RunDefaults, gateway: dict[str, str]) -> Object:
    given = pod.to_json()
    volumes = _volumes(spec, pod)
    shared = {"resources": (pod.resources or defaults.resources).to_json(), "securityContext": _RESTRICTED}
    ours = {"image": defaults.image, "imagePullPolicy": defaults.image_pull_policy}
    container = {
        "name": CONTAINER,
        **shared,
        **({"image": pod.image} if pod.image else ours),
        "command": ["python3", "-I", wire.RUNNER_COPY] if pod.image else ["kubefirm-runner"],
        "workingDir": wire.WORKSPACE,
        "env": [{"name": "HOME", "value": wire.HOME}, *given["env"], *_environment(run, spec, pod, gateway)],
        "envFrom": given["envFrom"],
        "volumeMounts": [
            *(_mount(name, path) for name, (path, _) in volumes.items()),
            *given["volumeMounts"],
        ],
    }
    # The runner is copied into a user's image, so it is always of the gateway's own version.
    installer = {
        "name": "install-runner",
        **shared,
        **ours,
        "command": ["kubefirm-runner", "install"],
        "volumeMounts": [_mount("runner", wire.RUNNER_COPY)],
    }
    secrets = dict.fromkeys(secret.name for secret in (*defaults.image_pull_secrets, *pod.image_pull_secrets))
    return {
        **{key: given[key] for key in _PASSED_ON if given.get(key)},
        "restartPolicy": "Never",
        "automountServiceAccountToken": pod.service_account_name is not None,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": USER,
            "runAsGroup": USER,
            "fsGroup": USER,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "imagePullSecrets": [{"name": name} for name in secrets],
        "initContainers": [installer] if pod.image else [],
        "containers": [container],
        "volumes": [
            *({"name": f"kubefirm-{name}", **source} for name, (_, source) in volumes.items()),
            *given["volumes"],
        ],
    }


def _mount(name: str, path: str) -> Object:
    return {"name": f"kubefirm-{name}", "mountPath": path}


def _volumes(spec: AgentSpec, pod: Pod) -> dict[str, tuple[str, Object]]:
    """The operator's own, by name: where each is mounted, and what it is."""
    folder, _, file = wire.IDENTITY_FILE.rpartition("/")
    # The API server accepts no token that was made for another audience.
    token = {"serviceAccountToken": {"audience": wire.AUDIENCE, "expirationSeconds": 3600, "path": file}}
    taken = {mount.mount_path.rstrip("/") for mount in pod.volume_mounts}
    volumes: dict[str, tuple[str, Object]] = {"identity": (folder, {"projected": {"sources": [token]}})}
    volumes |= {name: (path, {"emptyDir": {}}) for name, path in _SCRATCH.items() if path not in taken}
    if pod.image:
        volumes["runner"] = (wire.RUNNER_COPY, {"emptyDir": {}})
    if spec.workspace and (credentials := spec.workspace.git.secret_ref):
        volumes["git"] = (wire.GIT_SECRET, {"secret": {"secretName": credentials.name}})
    if spec.workspace:
        for index, secret in _env_secrets(pod).items():
            source = {"secret": {"secretName": secret, "optional": True}}
            volumes[f"env-{index}"] = (wire.ENV_SECRET.format(index), source)
    return volumes


def _env_secrets(pod: Pod) -> dict[int, str]:
    return {index: source.secret_ref.name for index, source in enumerate(pod.env_from) if source.secret_ref}


def _sources(pod: Pod) -> wire.PodSources:
    secret_volumes = {volume.name for volume in pod.volumes if volume.secret}
    return {
        "secretVariables": [env.name for env in pod.env if env.value_from and env.value_from.secret_key_ref],
        "secretPaths": [
            *(mount.mount_path for mount in pod.volume_mounts if mount.name in secret_volumes),
            *map(wire.ENV_SECRET.format, _env_secrets(pod)),
        ],
        "mounts": [mount.mount_path for mount in pod.volume_mounts],
    }


def _environment(run: Run, spec: AgentSpec, pod: Pod, gateway: dict[str, str]) -> list[dict[str, Any]]:
    names = gateway | {"RUN": str(run.id), "AGENT": run.agent, "ISSUE": run.issue}
    return [
        *({"name": f"KUBEFIRM_{name}", "value": value} for name, value in names.items()),
        *([{"name": wire.SOURCES_VARIABLE, "value": json.dumps(_sources(pod))}] if spec.workspace else []),
        *(
            {
                "name": wire.HEADER_VARIABLE.format(index),
                "valueFrom": {"secretKeyRef": header.secret_key_ref.to_json()},
            }
            for index, header in enumerate(spec.adapter.headers or ())
            if header.secret_key_ref
        ),
    ]
