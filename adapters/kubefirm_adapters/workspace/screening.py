"""Looks at commits that the remote does not have yet, and takes out the files that must not reach it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kubefirm_adapters.workspace.git import SUBMODULE_MODE, Git
from kubefirm_adapters.workspace.secrets import credentials_in, is_credential_file

MAX_FILE_BYTES = 50 << 20
_BATCH_BYTES = 16 << 20  # read into memory at once
_CONFLICT = re.compile(rb"^<{7} .*\n(?:(?!<{7} ).*\n)*?>{7} ", re.MULTILINE)
_MAY_QUOTE_CONFLICTS = r"\.(md|rst|adoc)$|(^|/)(tests?|testdata|fixtures)/"


class Change(NamedTuple):
    path: str
    mode: str
    new: str
    old: str | None


def too_large(limit: int) -> str:
    return f"is larger than {limit / (1 << 20):g} MiB"


class Screen:
    def __init__(self, git: Git, secrets: dict[bytes, str], start: str | None, known: Iterable[str]) -> None:
        """`known` are commits that came from the remote, though none of its branches may have them now."""
        self._git, self._secrets, self._start = git, secrets, start
        self.published = ["--not", "--remotes=origin", *known]
        self._is_public: dict[bytes, bool] = {}

    def findings(self, tip: str, limit: int = MAX_FILE_BYTES) -> dict[tuple[str, str], str]:
        """Why each version of a file, by path and object, must not be pushed."""
        changes = self._unpublished_changes(tip)
        found = {}
        files = [change for change in changes if change.mode != SUBMODULE_MODE]
        sizes = self._sizes(name for change in files for name in (change.new, change.old) if name)
        readable = []
        for change in files:
            if sizes[change.new] > limit >= sizes.get(change.old or "", 0):
                found[change.path, change.new] = too_large(limit)
            else:
                readable.append(change)
        for change, content in self._contents(readable, sizes):
            if reason := self._objection(change, content):
                found[change.path, change.new] = reason
        for change in changes:
            if change.mode == SUBMODULE_MODE and self._is_local_commit(change):
                found[change.path, change.new] = "points to a commit that only this pod has"
        return found

    def without(self, tip: str, unwanted: Iterable[tuple[str, str]]) -> str:
        """The same history, in which those files stay as they were before, and no message holds a secret."""
        unwanted = set(unwanted)
        paths = {path for path, _ in unwanted}
        rewritten: dict[str, str] = {}
        for commit, *parents in self._unpublished_commits(tip):
            original = self._git.output("cat-file", "commit", commit)
            header, _, message = original.partition(b"\n\n")
            old_tree = tree = header.split()[1].decode()
            new_parents = [rewritten.get(parent, parent) for parent in parents]
            entries = self._git.entries(commit, paths)
            if bad := [path for path, (_, name) in entries.items() if (path, name) in unwanted]:
                tree = self._restore(commit, bad, new_parents[0] if parents else None)
            masked = self._mask(message)
            if (tree, new_parents, masked) != (old_tree, parents, message):
                lines = [f"tree {tree}".encode(), *(f"parent {parent}".encode() for parent in new_parents)]
                lines += [line for line in header.split(b"\n") if line.startswith((b"author ", b"committer "))]
                text = b"\n".join([*lines, b"", masked])
                rewritten[commit] = self._git("hash-object", "-w", "-t", "commit", "--stdin", stdin=text)
        return rewritten.get(tip, tip)

    def conflicted_files(self, tip: str) -> list[str]:
        """Files that have more conflict markers than they had when the run started."""
        code, output, _ = self._git.run("grep", "-l", "-z", "-I", "-E", "^<{7} ", tip)
        paths = [name.partition(":")[2] for name in os.fsdecode(output).split("\0")[:-1]] if code == 0 else []
        before, conflicted = self._git.entries(self._start, paths), []
        # A file that came unchanged from the default branch is not the agent's conflict.
        upstream = self._git.entries(self._git.commit_at("refs/remotes/origin/HEAD") if paths else None, paths)
        for path, entry in self._git.entries(tip, paths).items():
            if entry in (before.get(path), upstream.get(path)):
                continue
            if re.search(_MAY_QUOTE_CONFLICTS, path) and self._always_had_markers(path, tip):
                continue
            old = self._read(before[path][1]) if path in before else b""
            if len(_CONFLICT.findall(self._read(entry[1]))) > len(_CONFLICT.findall(old)):
                conflicted.append(path)
        return conflicted

    def _always_had_markers(self, path: str, tip: str) -> bool:
        """Then they are an example. A real conflict comes from versions that have none."""
        commits = self._git("rev-list", "--full-history", "--max-count=20", "--all", tip, "--", f":(literal){path}")
        versions = {name for commit in commits.split() for _, name in self._git.entries(commit, [path]).values()}
        return all(_CONFLICT.search(self._read(name)) for name in versions)

    def _objection(self, change: Change, content: bytes) -> str | None:
        # What the remote has already is no news to anyone.
        for value, name in self._secrets.items():
            if (value in content or value in os.fsencode(change.path)) and not self._was_public(value):
                return f"holds the value of a Secret ({name})"
        if (found := credentials_in(content)) and not all(map(self._was_public, found)):
            return "looks like a credential"
        if change.old:
            return None
        if is_credential_file(change.path, content):
            return "looks like a credential"
        is_elf_core = content[:4] == b"\x7fELF" and content[16:18] in (b"\4\0", b"\0\4")
        if is_elf_core or (re.search(r"(^|/)core(\.\d+)?$|\.(core|hprof)$", change.path) and b"\0" in content):
            return "is a core dump"
        return None

    def _was_public(self, value: bytes) -> bool:
        if value not in self._is_public:
            # Git searches line by line, so the longest line stands for the value.
            line = max(value.splitlines(), key=len)
            search = ("grep", "-l", "-z", "-F", "-f", "-", self._start or "")
            output = self._git.run(*search, stdin=line)[1] if self._start and b"\0" not in line else b""
            files = os.fsdecode(output).split("\0")[:-1]
            self._is_public[value] = any(value in self._read(file) for file in files)
        return self._is_public[value]

    def _is_local_commit(self, change: Change) -> bool:
        if not (self._git.folder / change.path / ".git").exists():
            return False
        if change.path not in self._git.submodules():
            return True
        return self._git.inside(change.path).has_commits(change.new, "--not", "--remotes")

    def _unpublished_commits(self, tip: str) -> list[list[str]]:
        """Each with its parents, oldest first."""
        listing = self._git(
            "rev-list", "--ignore-missing", "--topo-order", "--reverse", "--parents", tip, *self.published, "--"
        )
        return [line.split() for line in listing.splitlines()]

    def _unpublished_changes(self, tip: str) -> list[Change]:
        """Each new version of a file, with the last version that the remote has as `old`."""
        commits = "".join(f"{commit}\n" for commit, *_ in self._unpublished_commits(tip))
        objects = self._git("rev-list", "--ignore-missing", "--objects", tip, *self.published, "--")
        new_objects = {line.partition(" ")[0] for line in objects.split("\n")}
        options = ("--stdin", "-r", "-z", "-c", "--raw", "--root", "--no-commit-id", "--no-abbrev")
        records = os.fsdecode(self._git.output("diff-tree", *options, stdin=commits.encode())).split("\0")
        published: dict[str, str] = {}
        changes = []
        for index in range(0, len(records) - 1, 2):
            details, path = records[index : index + 2]
            parents, fields = details.count(":"), details.lstrip(":").split()
            mode, old, new = fields[parents], fields[parents + 1], fields[-2]
            if old.strip("0") and old not in new_objects and fields[0] != SUBMODULE_MODE:
                published[path] = old
            if new in new_objects or mode == SUBMODULE_MODE:
                changes.append(Change(path, mode, new, published.get(path)))
        return changes

    def _sizes(self, objects: Iterable[str]) -> dict[str, int]:
        if not (names := "".join(f"{name}\n" for name in set(objects))):
            return {}
        listing = self._git("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=names.encode())
        return {name: int(size) for name, size in map(str.split, listing.splitlines())}

    def _contents(self, changes: list[Change], sizes: dict[str, int]) -> Iterator[tuple[Change, bytes]]:
        pending = list(changes)
        while pending:
            batch, total = [], 0
            while pending and total < _BATCH_BYTES:
                batch.append(pending.pop())
                total += sizes[batch[-1].new]
            names = "".join(f"{change.new}\n" for change in batch)
            output, end = self._git.output("cat-file", "--batch", stdin=names.encode()), -1
            for change in batch:
                start = output.index(b"\n", end + 1) + 1
                end = start + sizes[change.new]
                yield change, output[start:end]

    def _restore(self, commit: str, paths: list[str], source: str | None) -> str:
        earlier = self._git.entries(source, paths)
        with self._git.with_own_index() as (git, _):
            git("read-tree", commit)
            git.update_index("--force-remove", "--stdin", records=paths)
            git.update_index("--index-info", records=(f"{m} {name}\t{path}" for path, (m, name) in earlier.items()))
            return git("write-tree")

    def _mask(self, message: bytes) -> bytes:
        for value in self._secrets:
            if value in message and not self._was_public(value):
                message = message.replace(value, b"***")
        return message

    def _read(self, name: str) -> bytes:
        return self._git.output("cat-file", "blob", name)
