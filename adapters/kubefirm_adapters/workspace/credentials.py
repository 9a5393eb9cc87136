"""Turns the workspace's Secret into Git settings that offer it to one remote only."""

from __future__ import annotations

import os
import pwd
from shlex import quote
from typing import NamedTuple
from urllib.parse import urlsplit

from kubefirm_adapters import process
from kubefirm_adapters.heartbeat import Heartbeat
from kubefirm_adapters.results import RunFailure, missing_from_image


class Credentials(NamedTuple):
    repository: dict[str, str]  # stays in the clone
    submodules: dict[str, str]  # for the whole host, and only while the runner fetches submodules


def credentials_for(heartbeat: Heartbeat, git: dict[str, str]) -> Credentials:
    url = git["url"]
    if url.startswith(("http://", "https://")):
        return _password_settings(heartbeat, url) if "secretRef" in git else Credentials({}, {})
    settings = {}
    if url.startswith("ssh://"):
        settings = _ssh_settings(heartbeat, urlsplit(url).hostname or "")
    elif "://" not in url and "@" in url:  # user@host:path
        settings = _ssh_settings(heartbeat, url.partition("@")[2].partition(":")[0])
    return Credentials(settings, settings)


def _password_settings(heartbeat: Heartbeat, url: str) -> Credentials:
    password = _secret_value(heartbeat, "token") or _secret_value(heartbeat, "password")
    if not password:
        raise _invalid_secret("an http or https URL needs a Secret with `token`, or `username` and `password`")
    heartbeat.log.add_secret(password)
    username = _secret_value(heartbeat, "username") or "x-access-token"
    file = heartbeat.write("git-credential", f"username={username}\npassword={password}\n")
    helper = f'!f() {{ [ "$1" != get ] || cat {quote(str(file))}; }}; f'
    # Forges redirect between a repository's two spellings.
    repository = url.rstrip("/").removesuffix(".git")
    parts = urlsplit(url)
    host = f"{parts.scheme}://{parts.netloc}"
    return Credentials(
        {f"credential.{repository}{suffix}.helper": helper for suffix in ("", ".git")},
        # .gitmodules often names the same host by its ssh address, for which the pod has no key.
        {f"credential.{host}.helper": helper, f"url.{host}/.insteadOf": f"git@{parts.hostname}:"},
    )


def _ssh_settings(heartbeat: Heartbeat, host: str) -> dict[str, str]:
    key, known_hosts = _secret_value(heartbeat, "ssh-privatekey"), _secret_value(heartbeat, "known_hosts")
    if not (key and known_hosts):
        raise _invalid_secret("an ssh URL needs a Secret with `ssh-privatekey` and `known_hosts`")
    process.require("ssh", "install an OpenSSH client in it, or use an https URL")
    try:
        pwd.getpwuid(os.getuid())
    except KeyError:
        raise missing_from_image(f"user with uid {os.getuid()}", "add one to /etc/passwd, as ssh needs it") from None
    for line in key.splitlines():
        if len(line) > 40:  # the key itself, not the lines around it
            heartbeat.log.add_secret(line)
    # Copies, as ssh refuses a key that others can read or that lacks its last newline.
    key_file = heartbeat.write("ssh-key", key + "\n")
    hosts_file = heartbeat.write("known-hosts", known_hosts + "\n")
    config = heartbeat.write(
        "ssh-config",
        f'BatchMode yes\nStrictHostKeyChecking yes\nIdentitiesOnly yes\nUserKnownHostsFile "{hosts_file}"\n'
        f'Host {host}\nIdentityFile "{key_file}"\n',
    )
    return {"core.sshCommand": f"ssh -F {quote(str(config))}"}


def _secret_value(heartbeat: Heartbeat, name: str) -> str:
    file = heartbeat.paths.git_secret / name
    return file.read_text(encoding="utf-8", errors="replace").rstrip("\n") if file.exists() else ""


def _invalid_secret(problem: str) -> RunFailure:
    return RunFailure("CloneFailed", f"workspace.git.secretRef: {problem}", permanent=True)
