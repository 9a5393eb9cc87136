"""Turns the work tree into a Git tree, without changing a file or the agent's index."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kubefirm_adapters.workspace.clone import Clone
from kubefirm_adapters.workspace.git import SUBMODULE_MODE, Git
from kubefirm_adapters.workspace.notes import Notes
from kubefirm_adapters.workspace.screening import MAX_FILE_BYTES, too_large


class Snapshot(NamedTuple):
    tree: str
    unmerged: list[str]
    submodule_tree: str | None  # the same, with the changed files of submodules in their place


def take(clone: Clone, head: str | None, notes: Notes) -> Snapshot:
    with clone.git.with_own_index() as (git, index):
        # The agent's index knows which files are unchanged, and which ignored files it added on purpose.
        try:
            shutil.copy2(git.folder / ".git/index", index)
        except FileNotFoundError:
            git("read-tree", head or "--empty")
        return _Scan(clone, git, notes).run()


class _Scan:
    def __init__(self, clone: Clone, git: Git, notes: Notes) -> None:
        self._clone, self._git, self._notes = clone, git, notes
        self._root = git.folder.resolve()

    def run(self) -> Snapshot:
        git = self._git
        unmerged, links, hidden, foreign = set(), set(), [], []
        for record in git.records("ls-files", "-z", "--stage", "-v"):
            details, _, path = record.partition("\t")
            flag, mode, _, stage = details.split()
            if stage != "0":
                unmerged.add(path)
            elif mode == SUBMODULE_MODE:
                links.add(path)
            elif flag != "H" and self._is_file(path):  # one that is missing is outside a sparse checkout
                hidden.append(path)
            if self._clone.folder.is_foreign(path):
                foreign.append(path)
        for option in ("--no-assume-unchanged", "--no-skip-worktree"):
            git.update_index(option, "--stdin", records=hidden)

        checked_out = {path for path in links if (git.folder / path / ".git").exists()}
        submodules = checked_out & {*git.submodules(), *git.entries(self._clone.start, checked_out)}
        changed = set(git.records("diff-files", "-z", "--name-only", "--ignore-submodules=dirty")) | unmerged
        gone = {path for path in changed - submodules if not self._is_file(path)}
        self._remove([*gone, *unmerged, *foreign, *(checked_out - submodules)])
        untracked = git.records("ls-files", "-z", "--others", "--exclude-standard")
        self._add([*(changed - gone - submodules), *self._files_among(untracked)])
        git.update_index("--add", "--stdin", records=changed & submodules)
        self._name_the_rest(links - checked_out - gone)
        tree = git("write-tree")
        return Snapshot(tree, sorted(unmerged), self._with_submodule_changes(submodules))

    def _files_among(self, paths: Iterable[str]) -> Iterator[str]:
        """Git lists a nested repository as a folder, and would commit only a pointer to it."""
        for path in paths:
            if self._clone.folder.is_foreign(path):
                continue
            if not (self._git.folder / path).is_dir() or self._is_file(path):
                yield path
                continue
            nested, folder = self._git.inside(path), path.rstrip("/")
            code, remotes, _ = nested.run("remote")
            if code or remotes:
                self._notes.left_out([(folder, "is a clone of a repository")])
            else:  # a project generator ran `git init`
                names = nested.records("ls-files", "-z", "--cached", "--others", "--exclude-standard")
                yield from self._files_among(f"{folder}/{name}" for name in names)

    def _add(self, paths: Iterable[str]) -> None:
        left_out, wanted, large = [], set(), []
        for path in filter(self._is_file, paths):
            file = self._git.folder / path
            if self._clone.folder.is_foreign(path):
                continue
            if not file.is_symlink() and not os.access(file, os.R_OK):
                left_out.append((path, "cannot be read"))
            elif file.lstat().st_size > MAX_FILE_BYTES:
                large.append(path)
            else:
                wanted.add(path)
        # Hashing a huge file could take all the time that is left, so it is done only if the file may be pushed.
        tracked = self._git.entries(self._clone.start, large)
        for path in large:
            if path in tracked or self._git.records("check-attr", "-z", "filter", "--", path)[2] != "unspecified":
                wanted.add(path)
            else:
                left_out.append((path, too_large(MAX_FILE_BYTES)))
        self._git.update_index("--add", "--replace", "--stdin", records=sorted(wanted))
        refused = wanted - set(self._git.records("ls-files", "-z")) if wanted else ()
        self._notes.left_out([*left_out, *((path, "has a name that Git refuses") for path in refused)])

    def _remove(self, paths: Iterable[str]) -> None:
        self._git.update_index("--force-remove", "--stdin", records=paths)

    def _name_the_rest(self, empty_submodules: set[str]) -> None:
        git = self._git
        ignored = git.records("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        if ignored := [path for path in ignored if not self._clone.folder.is_foreign(path)]:
            self._notes.add("not committed, because Git ignores it", ignored, log_only=True)
        used = [path for path in empty_submodules if any((git.folder / path).glob("*"))]
        self._notes.left_out((path, "is a submodule that was not fetched") for path in used)

    def _with_submodule_changes(self, submodules: set[str]) -> str | None:
        """A run cannot push to a submodule's own repository."""
        changes = [path for submodule in submodules for path in self._changes_in(submodule)]
        if not changes:
            return None
        self._notes.add("changed inside a submodule, to which a run cannot push", changes)
        self._remove(path for path in submodules if any(change.startswith(f"{path}/") for change in changes))
        self._add(changes)
        return self._git("write-tree")

    def _changes_in(self, submodule: str) -> Iterator[str]:
        git = self._git.inside(submodule)
        # A commit that no remote branch has was made in this run, unless the repository pins it.
        pinned = [name for _, name in self._git.entries(self._clone.start, [submodule]).values()]
        local = git("rev-list", "--ignore-missing", "--first-parent", "HEAD", "--not", "--remotes", *pinned).split()
        base = git.commit_at(f"{local[-1]}^") if local else "HEAD"
        names = git.records("diff", "-z", "--name-only", "--no-renames", base or "HEAD", "--")
        nested = {name for name in git.submodules() if (git.folder / name / ".git").exists()}
        for name in nested:
            yield from self._changes_in(f"{submodule}/{name}")
        for name in {*names, *git.records("ls-files", "-z", "--others", "--exclude-standard")} - nested:
            yield f"{submodule}/{name}"
        if git.has_commits("--branches", "--glob=refs/stash*", "--not", "--remotes", "HEAD", *pinned):
            self._notes.add("not saved: a branch or a stash inside the submodule", [submodule])

    def _is_file(self, path: str) -> bool:
        file = self._git.folder / path
        try:
            if file.parent.resolve() != (self._root / path).parent:
                return False  # a link has taken the place of its folder
            return file.is_symlink() or file.is_file()
        except (OSError, RuntimeError):  # a closed folder, or a loop of links
            return False
