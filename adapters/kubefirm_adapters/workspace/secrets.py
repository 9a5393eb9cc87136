"""The values of the pod's Secrets, and what other credentials look like."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from kubefirm_adapters import wire
from kubefirm_adapters.heartbeat import Heartbeat

_SERVICE_ACCOUNT_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")
_SECRET_WORD = "(?:pass|pwd|token|secret|key|credential|auth)"
# A Secret often holds settings next to the credential.
_PUBLIC_NAME = r"(?i)(^|[-_.])(user|username|login|email|host|hosts|hostname|port|region|name|namespace|crt|pub)$"
_ASSIGNMENT = rf"""(?i){_SECRET_WORD}\w{{0,30}}["']?[ \t]*[=:][ \t]*["']?([^\s"',]+)""".encode()
_URL_PASSWORD = rb"://[^\s/:@]*:([^\s/@]+)@"
_CREDENTIALS = (
    # With all of its lines, as the first is the same in every OpenSSH key of one type.
    rb"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n|[\w-]+: [^\n]*\n)*(?:[A-Za-z0-9+/]{40,}\s*)+",
    rb"gh[pousr]_[A-Za-z0-9]{36,}",
    rb"github_pat_\w{60,}",
    rb"glpat-[\w-]{20,}",
    rb"xox[abpr]-\d{6,}-[\w-]{20,}",
    rb"sk-(?:ant|proj|svcacct)-[\w-]{60,}",
    rb"AKIA[A-Z2-7]{16}\b",
)
_CREDENTIAL_FILE = (
    r"(^|/)(\.netrc|\.git-credentials|\.pgpass|id_(rsa|dsa|ecdsa|ed25519)|[^/]*\.(p12|pfx)"
    r"|\.aws/credentials|\.kube/config|\.docker/config\.json)$"
)


def pod_secrets(heartbeat: Heartbeat, sources: wire.PodSources) -> dict[bytes, str]:
    """Each value to look for, and the name by which a person knows it."""
    named = [(name, os.fsencode(os.environ.get(name, ""))) for name in sources["secretVariables"]]
    for folder in (heartbeat.paths.git_secret, *map(Path, sources["secretPaths"])):
        named += _files_in(folder)
    named += [("the run token", heartbeat.token.encode())]
    for token in (heartbeat.paths.identity, _SERVICE_ACCOUNT_TOKEN):
        named += [("the pod's token", value) for _, value in _files_in(token)]
    found = {}
    for name, value in named:
        # A Secret may be a whole configuration file or a URL, of which only the password is copied.
        parts = [part for pattern in (_ASSIGNMENT, _URL_PASSWORD) for part in re.findall(pattern, value)]
        candidates = [part for part in parts if _is_password(part)]
        if _is_distinctive(name, value.strip()):
            candidates.append(value.strip())
        for candidate in candidates:
            found[candidate] = found[base64.b64encode(candidate)] = name
    return found


def credentials_in(content: bytes) -> set[bytes]:
    matches = (match for pattern in _CREDENTIALS for match in re.findall(pattern, content))
    # Manuals and tests are full of placeholders.
    return {match for match in matches if b"EXAMPLE" not in match and len(set(match[len(match) // 2 :])) > 5}


def is_credential_file(path: str, content: bytes) -> bool:
    name = PurePosixPath(path).name
    if re.fullmatch(r"\.env(\..*)?|\.npmrc|\.pypirc", name) and not re.search("example|sample|template|dist", name):
        values = [*re.findall(_ASSIGNMENT, content), *re.findall(_URL_PASSWORD, content)]
        return any(map(_is_password, values))
    return bool(re.search(_CREDENTIAL_FILE, path))


def _is_password(value: bytes) -> bool:
    """A setting such as `key_file`, `auth_url` or `token: ${TOKEN}` only says where one is."""
    return _is_distinctive("password", value) and not value.startswith((b"${", b"<", b"/", b"http://", b"https://"))


def _is_distinctive(name: str, value: bytes) -> bool:
    """False for a value that an innocent file could well contain, such as `true`, `postgres` or `us-east-1`."""
    if re.search(_PUBLIC_NAME, name) or re.fullmatch(rb"[A-Z]?[a-z]{0,11}|\d{0,11}", value):
        return False
    return len(value) >= (8 if re.search(f"(?i){_SECRET_WORD}", name) else 16)


def _files_in(path: Path) -> Iterator[tuple[str, bytes]]:
    with suppress(OSError):  # an optional Secret may be missing
        if path.is_file():
            yield path.name, path.read_bytes()
            return
        for child in path.iterdir():
            if not child.name.startswith(".."):  # the kubelet's own copies
                yield from _files_in(child)
