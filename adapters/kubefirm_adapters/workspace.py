"""A Git clone in the working folder, with one branch per Issue, and the credentials for its remote."""

from __future__ import annotations

import os
import pwd
import re
from shlex import quote
from typing import Any
from urllib.parse import urlsplit

from kubefirm_adapters import process
from kubefirm_adapters.heartbeat import Heartbeat
from kubefirm_adapters.log import STDERR, LogTee
from kubefirm_adapters.results import RunFailure, missing_from_image

_REMOTE = "refs/remotes/origin/"
# Git exits with 128 whatever went wrong, so only its message tells a wrong setting from a temporary failure.
_PERMANENT_ERRORS = (
    r"Authentication failed|could not read (Username|Password)|returned error: 40[134]|Permission denied \("
    r"|Permission to .* denied|Host key verification failed|[Rr]epository .*(not found|does not exist)"
    r"|does not appear to be a git repository|not exported|couldn't find remote ref|not our ref"
)


def branch_of(issue: str) -> str:
    # Only the dots of a Kubernetes name can be invalid in Git. Names have no underscores, so no two branches collide.
    return "kubefirm/" + re.sub(r"\.(?=\.|lock$|$)", "_", issue)


class GitWorkspace:
    def __init__(self, heartbeat: Heartbeat, git: dict[str, Any]) -> None:
        self._heartbeat, self._spec, self._folder = heartbeat, git, heartbeat.paths.workspace
        self._branch = heartbeat.branch = branch_of(heartbeat.brief["issue"]["name"])
        self._base: str | None = None
        self._reason = "CloneFailed"
        heartbeat.env["GIT_TERMINAL_PROMPT"] = "0"

    def prepare(self) -> None:
        """Clones, and continues the Issue's branch or starts it."""
        process.require("git", "install it there, or remove spec.workspace")
        self._clone()
        if self._commit_at(_REMOTE + self._branch):
            self._git("checkout", "--quiet", "--track", "-B", self._branch, _REMOTE + self._branch)
        elif base := self._starting_point():
            self._base = base
            self._git("checkout", "--quiet", "-B", self._branch, base)
        else:
            self._git("symbolic-ref", "HEAD", f"refs/heads/{self._branch}")
        self._heartbeat.log.info(f"working on branch {self._branch}")

    def save(self) -> None:
        """Commits what the agent left, and pushes whatever the remote lacks."""
        self._reason = "PushFailed"
        (self._folder / ".git/index.lock").unlink(missing_ok=True)  # left by a git that was killed
        self._git("add", "--all")
        if self._git("diff", "--cached", "--shortstat"):
            brief = self._heartbeat.brief
            message = f"{brief['issue']['title']}\n\nKubefirm-Run: {brief['run']['id']}"
            self._git("commit", "--quiet", "--no-verify", "--message", message)
        branch = f"refs/heads/{self._branch}"
        # An agent may have moved to a branch of its own. That counts as far as it builds on this one.
        diverged = self._has_unpushed("HEAD") and self._has_commits(branch, "^HEAD")
        tip = "HEAD" if self._has_unpushed("HEAD") and not diverged else branch
        if self._has_unpushed(tip):
            self._git("push", "--quiet", "origin", f"{tip}:{branch}")
            self._heartbeat.log.info(f"pushed branch {self._branch}")
        if diverged:
            raise RunFailure(self._reason, f"the agent left work that does not build on {self._branch}")

    def _clone(self) -> None:
        agent, company = self._heartbeat.brief["agent"], self._heartbeat.brief["company"]
        settings = {
            "user.name": agent.get("displayName") or agent["name"],
            "user.email": f"{agent['name']}@{company['name']}.kubefirm.invalid",
            "push.default": "current",
            **_credential_settings(self._heartbeat, self._spec),
        }
        # The folder is a volume that root owns, and Git distrusts those.
        self._git("config", "--global", "--add", "safe.directory", str(self._folder))
        # Volumes may be mounted inside it. Git clones only into an empty folder, and must not commit them.
        mounted = "".join(f"/{path.name}\n" for path in self._folder.iterdir())
        clone = self._folder / ".kubefirm-clone"
        options = [f"--config={name}={value}" for name, value in settings.items()]
        self._git("clone", "--quiet", "--no-checkout", *options, "--", self._spec["url"], str(clone))
        (clone / ".git").rename(self._folder / ".git")
        clone.rmdir()
        (self._folder / ".git/info").mkdir(exist_ok=True)
        (self._folder / ".git/info/exclude").write_text(mounted)

    def _starting_point(self) -> str | None:
        """The commit that a new branch starts from; None in an empty repository."""
        if not (ref := self._spec.get("ref")):
            head = self._commit_at("HEAD")
            if not head and self._has_commits("--exclude=origin/kubefirm/*", "--remotes"):
                message = "the repository has no default branch: set workspace.git.ref"
                raise RunFailure(self._reason, message, permanent=True)
            return head
        if re.search(r"^[-+]|[\s:*^~?\[\\]|\.\.|@\{", ref):  # an option, a refspec or a range
            message = f"workspace.git.ref {ref!r} is not the name of a branch, tag or commit"
            raise RunFailure(self._reason, message, permanent=True)
        if commit := self._commit_at(_REMOTE + ref) or self._commit_at(ref):
            return commit
        self._git("fetch", "--quiet", "origin", ref)  # such as refs/pull/1/head, which a clone leaves out
        return self._commit_at("FETCH_HEAD")

    def _commit_at(self, name: str) -> str | None:
        return self._git("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}", allowed_code=1) or None

    def _has_unpushed(self, tip: str) -> bool:
        return self._has_commits(tip, "--not", "--remotes=origin", *filter(None, [self._base]))

    def _has_commits(self, *revisions: str) -> bool:
        return bool(self._git("rev-list", "--max-count=1", "--ignore-missing", *revisions, "--"))

    def _git(self, *arguments: str, allowed_code: int = 0) -> str:
        stdout, stderr = bytearray(), LogTee(self._heartbeat.log, STDERR)
        env = {**self._heartbeat.env, "LC_ALL": "C"}
        code = process.execute(["git", *arguments], cwd=self._folder, env=env, stdout=stdout.extend, stderr=stderr)
        if code not in (0, allowed_code):
            message = stderr.tail() or f"it {process.describe_exit(code)}"
            permanent = bool(re.search(_PERMANENT_ERRORS, message))
            raise RunFailure(self._reason, f"git {arguments[0]} failed: {message}", permanent=permanent)
        return stdout.decode(errors="replace").strip()


def _credential_settings(heartbeat: Heartbeat, git: dict[str, str]) -> dict[str, str]:
    """Turns the workspace's Secret into Git settings that offer it to one remote only."""
    url = git["url"]
    if url.startswith(("http://", "https://")):
        return _password_settings(heartbeat, url) if "secretRef" in git else {}
    if url.startswith("ssh://"):
        return _ssh_settings(heartbeat, urlsplit(url).hostname or "")
    if "://" not in url and "@" in url:  # user@host:path
        return _ssh_settings(heartbeat, url.partition("@")[2].partition(":")[0])
    return {}


def _password_settings(heartbeat: Heartbeat, url: str) -> dict[str, str]:
    password = _secret_value(heartbeat, "token") or _secret_value(heartbeat, "password")
    if not password:
        raise _invalid_secret("an http or https URL needs a Secret with `token`, or `username` and `password`")
    heartbeat.log.add_secret(password)
    username = _secret_value(heartbeat, "username") or "x-access-token"
    file = heartbeat.write("git-credential", f"username={username}\npassword={password}\n")
    helper = f'!f() {{ [ "$1" != get ] || cat {quote(str(file))}; }}; f'
    # Forges redirect between a repository's two spellings.
    repository = url.rstrip("/").removesuffix(".git")
    return {f"credential.{repository}{suffix}.helper": helper for suffix in ("", ".git")}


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
