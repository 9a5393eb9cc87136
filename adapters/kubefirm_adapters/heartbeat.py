"""What an adapter is given, and the environment in which its programs run."""

from __future__ import annotations

import os
import ssl
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from kubefirm_adapters import wire
from kubefirm_adapters.log import Log


class PodPaths(NamedTuple):
    """Where things are in a pod."""

    identity: Path = Path(wire.IDENTITY_FILE)
    termination: Path = Path(wire.TERMINATION_FILE)
    workspace: Path = Path(wire.WORKSPACE)
    git_secret: Path = Path(wire.GIT_SECRET)
    runner_copy: Path = Path(wire.RUNNER_COPY)
    scratch: Path = Path("/tmp")


class Heartbeat:
    def __init__(self, start: wire.Start, *, gateway: str, paths: PodPaths, log: Log) -> None:
        self.token, self.brief, self.adapter = start["token"], start["brief"], start["adapter"]
        self.model = start.get("model")
        self.gateway, self.paths, self.log = gateway, paths, log
        self.openai_url, self.anthropic_url = gateway + wire.OPENAI, gateway + wire.ANTHROPIC
        self.mcp_url = gateway + wire.MCP
        self.branch: str | None = None  # of the workspace, if there is one
        self.env = {
            # The OpenAI Agents SDK would send its traces to OpenAI, with the run token as their key.
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            **os.environ,
            **_no_proxy_for(gateway),
            "PATH": os.pathsep.join([*os.get_exec_path(), str(paths.runner_copy / "bin")]),
            "KUBEFIRM_TOKEN": self.token,
            "OPENAI_BASE_URL": self.openai_url,
            "OPENAI_API_KEY": self.token,
            "ANTHROPIC_BASE_URL": self.anthropic_url,
            "ANTHROPIC_API_KEY": self.token,
        }

    def write(self, name: str, text: str) -> Path:
        """Writes a private file outside the working folder, where no commit can pick it up."""
        path = self.paths.scratch / f"kubefirm-{name}"
        path.touch(0o600)
        path.write_bytes(text.encode(errors="replace"))
        return path


def _no_proxy_for(gateway: str) -> dict[str, str]:
    """Keeps an SDK's calls to the gateway away from the pod's egress proxy, if it has one."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
        return {}
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if direct == "*":  # a wildcard only counts when it stands alone
        return {}
    hosts = ",".join(filter(None, [direct, urlsplit(gateway).hostname]))
    return {"no_proxy": hosts, "NO_PROXY": hosts}


def trust_gateway_ca(gateway_ca: str, folder: Path) -> None:
    """Adds the gateway's CA to those that the pod's programs trust already.

    Most of these variables replace a program's own list, so each new file begins with what it replaces.
    """
    default = os.environ.get("SSL_CERT_FILE") or ssl.get_default_verify_paths().cafile or _certifi()
    for name, fallback in (
        ("SSL_CERT_FILE", default),  # Python, httpx, Go, Ruby
        ("CURL_CA_BUNDLE", default),
        ("REQUESTS_CA_BUNDLE", os.environ.get("CURL_CA_BUNDLE") or default),
        ("NODE_EXTRA_CA_CERTS", None),  # Node.js and Claude Code, which keep their own as well
    ):
        source = os.environ.get(name) or fallback
        trusted = Path(source).read_bytes() if source and Path(source).is_file() else b""
        bundle = folder / f"kubefirm-{name.lower()}.pem"
        bundle.write_bytes(trusted + b"\n" + gateway_ca.encode())
        os.environ[name] = str(bundle)


def _certifi() -> str | None:
    """All that the SDKs have, in an image without system certificates."""
    spec = find_spec("certifi")
    return str(Path(spec.origin).with_name("cacert.pem")) if spec and spec.origin else None
