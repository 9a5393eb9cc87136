"""Makes the clone, and makes it fit to save from after the agent has had it."""

from __future__ import annotations

import os
import re
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from kubefirm_adapters.heartbeat import Heartbeat
from kubefirm_adapters.results import RunFailure
from kubefirm_adapters.workspace.credentials import credentials_for
from kubefirm_adapters.workspace.folder import OWN, Folder
from kubefirm_adapters.workspace.git import REMOTE, Git, GitError
from kubefirm_adapters.workspace.merging import was_squashed
from kubefirm_adapters.workspace.notes import Notes, quoted

# The agent's settings that decide what a commit holds. Without its filter, an encrypted file would be pushed plain.
_KEPT_SETTINGS = r"^(filter\.|lfs\.|user\.(name|email)$|core\.(excludesfile|autocrlf|eol|filemode)$)"


class Clone:
    def __init__(self, heartbeat: Heartbeat, spec: dict[str, Any], folder: Folder, branch: str) -> None:
        self._heartbeat, self._spec, self.folder, self.branch = heartbeat, spec, folder, branch
        self._credentials = credentials_for(heartbeat, spec)
        self._git_dir = folder.path / ".git"
        self.git = self._new_git("CloneFailed")
        self.start: str | None = None  # None in an empty repository
        self.known: list[str] = []  # commits that are not this run's work
        self.seen: list[str] = []  # where the remote branch has been
        self._local_config = b""
        self._saving_env: dict[str, str] = {}

    def create(self) -> None:
        # The folder is a volume that root owns, and Git distrusts those.
        self.git("config", "--global", "--add", "safe.directory", str(self.folder.path))
        self._clone()
        if pushed := self.git.commit_at(REMOTE + self.branch):
            self.seen = [pushed]
        self.start = self._continue(pushed) if pushed else self._base()
        self.known = list(dict.fromkeys(filter(None, [self.start, pushed, self.git.commit_at("HEAD")])))

    def check_out(self, notes: Notes) -> None:
        git = self.git
        self.folder.make_room(git.records("ls-tree", "-r", "-z", "--name-only", self.start) if self.start else [])
        self._exclude_foreign_files()
        if self.start:
            git("checkout", "--quiet", "-B", self.branch, self.start)
        else:
            git("symbolic-ref", "HEAD", f"refs/heads/{self.branch}")
        if self.seen:
            git("branch", "--quiet", f"--set-upstream-to={REMOTE}{self.branch}")
        for path in git.submodules():
            try:
                update = ("submodule", "--quiet", "update", "--init", "--recursive", "--", f":(literal){path}")
                git(*update, settings=self._credentials.submodules)
            except GitError as error:  # much work needs no submodule
                notes.add(f"the submodule {quoted(path)} could not be fetched: {error.message.splitlines()[0]}")
        self._local_config = (self._git_dir / "config").read_bytes()
        self._saving_env = {"GIT_CONFIG_GLOBAL": str(self._heartbeat.write("gitconfig", self._global_config()))}

    def repair(self, notes: Notes) -> None:
        """Undoes what would keep the work from its remote. Can be repeated."""
        # With fixed dates, a second try makes the same commits, and pushes nothing twice.
        for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
            self._saving_env.setdefault(name, f"{int(time.time())} +0000")
        agents_git, self.git = self._new_git("PushFailed"), self._new_git("PushFailed", **self._saving_env)
        if not all((self._git_dir / name).exists() for name in ("kubefirm", "HEAD", "objects", "refs")):
            notes.add("the agent removed or replaced .git, so its files are saved without its own commits")
            self._clone_again()
            return
        for lock in (*self._git_dir.glob("*.lock"), *self._git_dir.glob("refs/**/*.lock")):
            lock.unlink()  # left by a git that was killed
        urls = agents_git.run("remote", "get-url", "--push", "origin")[1], agents_git.run("ls-remote", "--get-url")[1]
        kept = os.fsdecode(agents_git.run("config", "-z", "--get-regexp", _KEPT_SETTINGS)[1]).split("\0")[:-1]
        (self._git_dir / "config").write_bytes(self._local_config + _as_config(kept))
        if self.git.run("ls-files", "--unmerged")[0]:  # the index is damaged
            (self._git_dir / "index").unlink(missing_ok=True)
        # If origin was somewhere else, what the agent pushed or fetched says nothing about the remote.
        if {os.fsdecode(url).strip() for url in urls} == {self.git("remote", "get-url", "origin")}:
            with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                entries = (self._git_dir / "logs" / REMOTE / self.branch).read_bytes().splitlines()
                self.seen += [entry.split()[1].decode() for entry in entries]

    def fetch(self) -> None:
        self.git("fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "origin")

    def _new_git(self, reason: str, **env: str) -> Git:
        heartbeat = self._heartbeat
        return Git(self.folder.path, {**heartbeat.env, **env}, heartbeat.paths.scratch, heartbeat.log, reason)

    def _clone(self) -> None:
        agent, company = self._heartbeat.brief["agent"], self._heartbeat.brief["company"]
        settings = {
            "user.name": agent.get("displayName") or agent["name"],
            "user.email": f"{agent['name']}@{company['name']}.kubefirm.invalid",
            "push.default": "current",
            **self._credentials.repository,
        }
        options = [f"--config={name}={value}" for name, value in settings.items()]
        # Git clones only into an empty folder.
        (self.folder.path / OWN).mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder.path / OWN, prefix="clone-") as empty:
            self.git("clone", "--quiet", "--no-checkout", *options, "--", self._spec["url"], empty)
            Path(empty, ".git").rename(self._git_dir)

    def _clone_again(self) -> None:
        if os.path.lexists(self._git_dir):
            self.folder.set_aside([".git"])
        self._clone()
        if self.start and not self.git.commit_at(self.start):
            self.start = self._base()  # the branch was rewritten, or the start was a merge of the runner's
            self.seen, self.known = [], list(filter(None, [self.start]))
        self.git("symbolic-ref", "HEAD", f"refs/heads/{self.branch}")
        if self.start:
            self.git("update-ref", "HEAD", self.start)
        self._exclude_foreign_files()

    def _exclude_foreign_files(self) -> None:
        (self._git_dir / "info").mkdir(exist_ok=True)
        (self._git_dir / "info/exclude").write_bytes(self.folder.exclude_patterns())
        (self._git_dir / "kubefirm").touch()  # tells this clone from one that the agent puts in its place

    def _global_config(self) -> str:
        output = self.git.run("config", "-z", "--global", "--includes", "--list")[1]
        settings = [entry for entry in os.fsdecode(output).split("\0")[:-1] if not entry.startswith("include")]
        return _as_config(settings).decode(errors="replace")

    def _continue(self, pushed: str) -> str:
        """Where work on an existing branch starts."""
        try:
            base = self._base()
        except _BadRef:  # a branch outlives what it started from
            return pushed
        if not base:
            return pushed
        if self.git.contains(base, pushed):
            return base
        if not was_squashed(self.git, pushed, base):
            return pushed
        self.git.log.info(f"the earlier work on {self.branch} has been merged, so this run starts afresh")
        # With the old branch as a parent, the next push needs no force.
        return self.git.commit(f"{base}^{{tree}}", [base, pushed], f"Start {self.branch} afresh, as it was merged")

    def _base(self) -> str | None:
        """The commit that a new branch starts from; None in an empty repository."""
        git = self.git
        if not (ref := self._spec.get("ref")):
            head = git.commit_at("HEAD")
            if not head and git.has_commits("--exclude=origin/kubefirm[/_]*", "--remotes"):
                raise _BadRef("the repository has no default branch: set workspace.git.ref")
            return head
        if re.search(r"^[-+]|[\s:*^~?\[\\]|\.\.|@\{", ref):  # an option, a refspec or a range
            raise _BadRef(f"workspace.git.ref {ref!r} is not the name of a branch, tag or commit")
        if commit := git.commit_at(REMOTE + ref) or git.commit_at(ref):
            return commit
        try:
            git("fetch", "--quiet", "origin", ref)  # such as refs/pull/1/head, which a clone leaves out
        except GitError as error:
            if error.permanent:
                raise _BadRef(error.message) from None
            raise
        return git.commit_at("FETCH_HEAD")


class _BadRef(RunFailure):
    def __init__(self, message: str) -> None:
        super().__init__("CloneFailed", message, permanent=True)


def _as_config(settings: list[str]) -> bytes:
    """Turns the output of `git config -z` back into a file."""

    def escaped(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines = []
    for setting in settings:
        key, has_value, value = setting.partition("\n")
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        lines.append(f"[{section} {escaped(subsection)}]" if subsection else f"[{section}]")
        lines.append(f"{name} = {escaped(value)}" if has_value else name)
    return os.fsencode("".join(f"{line}\n" for line in lines))
