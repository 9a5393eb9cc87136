"""Builders for the objects that tests apply, and for the commands that their agents run."""

import json
from base64 import b64encode
from collections.abc import Mapping

from testkit import Json
from testkit.cluster import STANDIN_URL

CLAUDE_CODE = "localhost/kubefirm-claude-code:dev"
TESTBED = "localhost/kubefirm-testbed:dev"
PRICES: list[Json] = [{"model": "standin", "inputPerMillionUSD": 1, "outputPerMillionUSD": 10}]
RARE_SCHEDULE = "0 0 29 2 *"  # so that only the test makes it tick
# A shell command that runs its Issue's description as a script.
RUN_DESCRIPTION = """python -c 'import json, sys; print(json.load(sys.stdin)["issue"]["description"])' | sh -e"""


def manifest(kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": "kubefirm.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def secret(name: str, **values: str) -> Json:
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


def config_map(name: str, data: Mapping[str, str], binary: Mapping[str, bytes] | None = None, **labels: str) -> Json:
    """A ConfigMap that is labelled as knowledge."""
    labels = {f"kubefirm.io/{key}": value for key, value in ({"knowledge": "true"} | labels).items()}
    encoded = {key: b64encode(content).decode() for key, content in (binary or {}).items()}
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data, "binaryData": encoded}


def provider(api: str = "openai", **fields: object) -> Json:
    url = f"{STANDIN_URL}/v1" if api == "openai" else STANDIN_URL
    key = {"name": "llm", "key": "apiKey"}
    return {"name": api, "api": api, "baseURL": url, "vendor": api, "apiKeySecretRef": key, "prices": PRICES} | fields


def backup_provider(api: str = "openai", **fields: object) -> Json:
    """The provider `backup`. It has a key of its own, and so its own bill and outages."""
    return provider(api, name="backup", apiKeySecretRef={"name": "llm", "key": "backupKey"}) | fields


def to_standin(declared: Json) -> Json:
    """Points a provider from the docs or examples at the stand-in, and changes nothing else."""
    return declared | {"baseURL": provider(declared["api"])["baseURL"], "vendor": declared["api"]}


def company(name: str = "acme", **spec: object) -> Json:
    return manifest("Company", name, {"monthlyBudgetUSD": 10, "providers": [provider(), provider("anthropic")]} | spec)


def agent(name: str, command: str = "echo done", **spec: object) -> Json:
    return manifest("Agent", name, {"role": "Tester", "adapter": {"type": "shell", "command": command}} | spec)


def token_holder(name: str, **spec: object) -> Json:
    """An agent that only keeps its run live, so that a test can use the run's token. `Firm.finish` ends it."""
    command = 'echo "$KUBEFIRM_TOKEN" >/tmp/token; until [ -e /tmp/done ]; do sleep 0.2; done'
    return agent(name, command, **spec)


def issue(name: str, assignee: str | None = None, **spec: object) -> Json:
    return manifest("Issue", name, {"title": f"Do {name}"} | ({"assignee": assignee} if assignee else {}) | spec)


def chat(
    directive: str = "", *, cap: int = 1000, cap_field: str = "max_tokens", model: str = "standin", stream: bool = False
) -> str:
    """A shell command that makes one model call, and fails if it is refused."""
    fields = {"model": model, cap_field: cap, "messages": [{"role": "user", "content": f"[standin {directive}]"}]}
    body = json.dumps(fields | ({"stream": True} if stream else {}), separators=(",", ":"), ensure_ascii=False)
    return f"""curl -sS --fail-with-body $OPENAI_BASE_URL/chat/completions -H "Authorization: Bearer $OPENAI_API_KEY" \
        -H 'Content-Type: application/json' -d '{body}'"""


def tool(name: str, /, **arguments: object) -> str:
    """A shell command that calls one of the gateway's tools."""
    return f"kubefirm-tool {name} '{json.dumps(arguments)}'"


def tool_call(name: str, /, *, when_asked: bool = False, **arguments: object) -> str:
    """A directive that makes the stand-in's model call a tool."""
    step = "call_when_asked" if when_asked else "call"
    return f"[standin {step}={name}:{b64encode(json.dumps(arguments).encode()).decode()}]"
