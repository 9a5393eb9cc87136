"""The routes, paths and messages that the runner and the operator share."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

# Routes of the gateway, below KUBEFIRM_URL.
START = "/run/start"  # POST, with the pod's identity token; answers a Start
BRIEF = "/run/brief"  # GET, with the run token; answers a Brief
LOG = "/run/log"  # POST {"log": the end of the output so far}, with the run token
RESULT = "/run/result"  # POST a Result, with the run token
OPENAI = "/openai/v1"
ANTHROPIC = "/anthropic"
MCP = "/mcp"
MCP_NAME = "kubefirm"

# On the gateway's own errors, and a provider's that it recognises: the short reason, such as ModelNotPriced.
REASON_HEADER = "Kubefirm-Reason"
# The reasons that it also gives to a provider's errors.
CONTEXT_WINDOW_EXCEEDED = "ContextWindowExceeded"
ENDPOINT_NOT_FOUND = "ProviderEndpointNotFound"
OUT_OF_CREDIT = "ProviderOutOfCredit"
# On a reply that is not streamed: the output cap that the provider was sent.
OUTPUT_CAP_HEADER = "Kubefirm-Output-Cap"
# On such a reply: which of the Agent's fallbacks answered, from 1, or 0 for none. On a request: which to try first.
FALLBACK_HEADER = "Kubefirm-Fallback"

# What the controller puts in a run's pod.
AUDIENCE = "kubefirm"
IDENTITY_FILE = "/var/run/secrets/kubefirm.io/token"
TERMINATION_FILE = "/dev/termination-log"
HOME = "/home/agent"
WORKSPACE = "/workspace"
RUNNER_COPY = "/kubefirm"  # where `kubefirm-runner install` leaves itself for a user's own image
HEADER_VARIABLE = "KUBEFIRM_HEADER_{}"  # the value of the http adapter's Nth header
GIT_SECRET = "/var/run/secrets/kubefirm.io-git"  # workspace.git.secretRef, mounted as files
# Only with a workspace:
SOURCES_VARIABLE = "KUBEFIRM_SOURCES"  # PodSources, as JSON
ENV_SECRET = "/var/run/secrets/kubefirm.io-env/{}"  # the Secret of the Nth envFrom, whose keys only the kubelet knows

SUMMARY_LIMIT = 16_000  # characters
MESSAGE_LIMIT = 2_000  # characters
LOG_LIMIT = 64 * 1024  # bytes


class PodSources(TypedDict):
    """What the runner must keep out of a commit."""

    secretVariables: list[str]
    secretPaths: list[str]  # files and folders
    mounts: list[str]  # of all the user's volumes


class Start(TypedDict):
    token: str
    brief: Brief
    adapter: dict[str, Any]  # the Agent's spec.adapter
    workspace: dict[str, Any] | None  # the Agent's spec.workspace
    timeoutSeconds: float
    model: Model | None  # None for an adapter that has no model; absent from an older gateway


class Model(TypedDict):
    """What the gateway knows of the adapter's model."""

    wireFormat: Literal["responses", "chat", "messages"]
    contextWindow: int | None  # tokens
    maxOutputTokens: int | None  # the cap that the gateway gives a request that names none
    fallback: int  # the one that this describes, as in FALLBACK_HEADER


class Brief(TypedDict):
    """All that an agent is told. docs/reference/adapters.md lists the fields of each part."""

    run: dict[str, Any]  # id, attempt, triggeredBy; and workspaceNotes, which the runner adds
    company: dict[str, Any]  # name, displayName, strategy, metadata
    agent: dict[str, Any]  # name, displayName, role, systemPrompt, reportsTo, reports
    issue: dict[str, Any]  # name, title, description, priority, metadata
    ancestors: list[dict[str, Any]]  # nearest first: name, title, description
    blockers: list[dict[str, Any]]  # name, title, assignee, phase, summary, error
    subtasks: list[dict[str, Any]]  # the same
    comments: list[dict[str, Any]]  # oldest first: author, authorType, text
    decisions: list[dict[str, Any]]  # oldest first: action, request, status, decidedBy, note, outcome
    attempts: list[dict[str, Any]]  # oldest first: agent, status, reason, summary, error
    memories: list[dict[str, Any]]  # most relevant first: key, content, rememberedAt
    conversation: list[dict[str, Any]]  # the end of earlier runs' messages, oldest first: role, text
    omitted: dict[str, int]  # how many items of each list the size limit left out


class Result(TypedDict, total=False):
    outcome: Literal["completed", "failed"]  # the only field that is required
    summary: str
    reason: str  # of a failure, in CamelCase
    message: str  # of a failure: the cause, for people
    permanent: bool  # another attempt cannot go better
    costUSD: str  # spent outside the gateway, as reported by the agent
    log: str  # the end of the pod's output; never in the termination message
