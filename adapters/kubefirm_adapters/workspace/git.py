"""Runs Git. File names pass through it unchanged, whatever their bytes."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from kubefirm_adapters import process
from kubefirm_adapters.log import STDERR, Log, LogTee
from kubefirm_adapters.results import RunFailure

REMOTE = "refs/remotes/origin/"
SUBMODULE_MODE = "160000"
# Git exits with 128 whatever went wrong, so only its message tells a wrong setting from a temporary failure.
_PERMANENT_ERRORS = (
    r"Authentication failed|could not read (Username|Password)|returned error: 40[134]|Permission denied \("
    r"|Permission to .* denied|Host key verification failed|[Rr]epository .*(not found|does not exist)"
    r"|does not appear to be a git repository|not exported|couldn't find remote ref|not our ref"
    r"|\[remote rejected\]|HTTP 4(0[13]|13)|returned error: 413|exceeds maximum allowed size|service not enabled"
    r"|git-http-push failed|(?i: read.only\b|not (allowed|authorized) to|write access|denied for writing|was archived)"
)
_TEMPORARY_ERRORS = r"(?i)internal server error|try again later|temporar(il)?y (unavailable|read)|no space left"


class GitError(RunFailure):
    """Has a class of its own, so that handling it never swallows the run's timeout."""


class Git:
    def __init__(self, folder: Path, env: Mapping[str, str], scratch: Path, log: Log, reason: str) -> None:
        self.folder, self.scratch, self.log, self._reason = folder, scratch, log, reason
        self._env = {**env, "LC_ALL": "C", "GIT_NO_REPLACE_OBJECTS": "1"}

    def __call__(
        self, *arguments: str, stdin: bytes = b"", allowed_code: int = 0, settings: Mapping[str, str] | None = None
    ) -> str:
        output = self.output(*arguments, stdin=stdin, allowed_code=allowed_code, settings=settings)
        return os.fsdecode(output).strip()

    def output(
        self, *arguments: str, stdin: bytes = b"", allowed_code: int = 0, settings: Mapping[str, str] | None = None
    ) -> bytes:
        code, stdout, stderr = self.run(*arguments, stdin=stdin, settings=settings)
        if code not in (0, allowed_code):
            message = stderr or f"it {process.describe_exit(code)}"
            permanent = bool(re.search(_PERMANENT_ERRORS, message)) and not re.search(_TEMPORARY_ERRORS, message)
            raise GitError(self._reason, f"git {arguments[0]} failed: {message}", permanent=permanent)
        return stdout

    def run(
        self, *arguments: str, stdin: bytes = b"", settings: Mapping[str, str] | None = None
    ) -> tuple[int, bytes, str]:
        """The exit code, the output and the end of the errors."""
        # The agent's hooks are for its own commands. They must not block or change what the runner saves.
        settings = {"core.hooksPath": os.devnull, "core.fsmonitor": "", "gc.auto": "0", **(settings or {})}
        options = [word for name, value in settings.items() for word in ("-c", f"{name}={value}")]
        stdout, stderr = bytearray(), LogTee(self.log, STDERR)
        with tempfile.NamedTemporaryFile(dir=self.scratch, prefix="kubefirm-") as source:
            source.write(stdin)
            source.flush()
            code = process.execute(
                ["git", *options, *arguments],
                cwd=self.folder,
                env=self._env,
                stdin=Path(source.name),
                stdout=stdout.extend,
                stderr=stderr,
            )
        return code, bytes(stdout), stderr.tail()

    def records(self, *arguments: str, allowed_code: int = 0) -> list[str]:
        """The output of a command that was given -z."""
        return os.fsdecode(self.output(*arguments, allowed_code=allowed_code)).split("\0")[:-1]

    def inside(self, path: str) -> Git:
        """For a submodule or a nested repository."""
        env = {name: value for name, value in self._env.items() if name != "GIT_INDEX_FILE"}
        return Git(self.folder / path, env, self.scratch, self.log, self._reason)

    @contextmanager
    def with_own_index(self) -> Iterator[tuple[Git, Path]]:
        with tempfile.TemporaryDirectory(dir=self.scratch, prefix="kubefirm-") as folder:
            index = Path(folder, "index")
            env = {**self._env, "GIT_INDEX_FILE": str(index)}
            yield Git(self.folder, env, self.scratch, self.log, self._reason), index

    def update_index(self, *options: str, records: Iterable[str]) -> None:
        if stdin := b"".join(os.fsencode(record) + b"\0" for record in records):
            self("update-index", "-z", *options, stdin=stdin)

    def commit_at(self, name: str) -> str | None:
        return self("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}", allowed_code=1) or None

    def tree_of(self, commit: str) -> str:
        return self("rev-parse", f"{commit}^{{tree}}")

    def entries(self, commit: str | None, paths: Iterable[str]) -> dict[str, tuple[str, str]]:
        """The mode and the object of each of these paths that the commit has."""
        wanted, found = set(paths), {}
        for record in self.records("ls-tree", "-r", "-z", commit) if commit and wanted else ():
            details, _, path = record.partition("\t")
            if path in wanted:
                mode, _, name = details.split()
                found[path] = mode, name
        return found

    def has_commits(self, *revisions: str) -> bool:
        return bool(self("rev-list", "--max-count=1", "--ignore-missing", *revisions, "--"))

    def contains(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or not self.has_commits(ancestor, f"^{commit}")

    def merge_base(self, *commits: str) -> str | None:
        return self("merge-base", *commits, allowed_code=1) or None

    def commit(self, tree: str, parents: Iterable[str | None], message: str) -> str:
        options = [word for parent in parents if parent for word in ("-p", parent)]
        text = message.replace("\0", "").encode(errors="replace") + b"\n"
        return self("commit-tree", "--no-gpg-sign", *options, tree, stdin=text)

    def submodules(self) -> list[str]:
        """The paths that .gitmodules declares."""
        if not (self.folder / ".gitmodules").is_file():
            return []
        output = self.run("config", "-z", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$")[1]
        return [record.partition("\n")[2] for record in os.fsdecode(output).split("\0")[:-1]]
