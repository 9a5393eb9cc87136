"""Finds all that the agent left in the clone, as commits."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from kubefirm_adapters.workspace import snapshot
from kubefirm_adapters.workspace.clone import Clone
from kubefirm_adapters.workspace.git import Git
from kubefirm_adapters.workspace.notes import Notes, quoted
from kubefirm_adapters.workspace.screening import Screen

_UNFINISHED = {"rebase-merge": "rebase", "rebase-apply": "rebase", "sequencer": "cherry-pick"}


class Work(NamedTuple):
    branch: str | None  # the local tip of the Issue's branch
    head: str | None  # HEAD, and a commit of what the agent left uncommitted
    unfinished: str | None  # why the work tree is not a result
    others: dict[str, str]  # each other commit, and what it is


def collect(clone: Clone, screen: Screen, message: str, notes: Notes) -> Work:
    git = clone.git
    head = git.commit_at("HEAD")
    taken = snapshot.take(clone, head, notes)
    others = dict(_other_commits(git, clone.branch))
    unfinished = next((f"an unfinished {kind}" for name, kind in _UNFINISHED.items() if _has(git, name)), None)
    merged = (git.folder / ".git/MERGE_HEAD").read_text().split() if _has(git, "MERGE_HEAD") else []
    unresolved = taken.unmerged or (merged and screen.conflicted_files(git.commit(taken.tree, [head], message)))
    if unresolved and not unfinished:
        unfinished = f"an unresolved merge of {', '.join(map(quoted, unresolved[:10]))}"
    if unfinished:
        # It has one parent, so that Git never takes the merge for done.
        head = git.commit(taken.tree, [head], f"Unfinished, with conflicts: {message}")
    elif merged or taken.tree != (git.tree_of(head) if head else git("mktree")):
        head = git.commit(taken.tree, [head, *merged], message)
    if taken.submodule_tree:
        commit = git.commit(taken.submodule_tree, [head], f"Files that changed inside submodules: {message}")
        others[commit] = "a copy of the files that changed inside submodules"
    for line in git("worktree", "list", "--porcelain").split("\n")[1:]:
        if line.startswith("worktree "):
            notes.add("not saved: any uncommitted change in the extra work tree", [line.partition(" ")[2]])
        elif line.startswith("HEAD "):
            others.setdefault(line.split()[1], "the last commit of a work tree")
    return Work(git.commit_at(f"refs/heads/{clone.branch}"), head, unfinished, others)


def _other_commits(git: Git, branch: str) -> Iterator[tuple[str, str]]:
    for line in git("for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads").split("\n"):
        commit, _, name = line.partition(" ")
        if name and name != branch:
            yield commit, f"the agent's branch {quoted(name)}"
    for entry in _reflog(git, "refs/stash"):
        yield entry.split()[1], "a stash"
    for entry in _reflog(git, "HEAD"):
        if left := re.search(r"\tcheckout: moving from ([0-9a-f]{40,}) to ", entry):
            yield left[1], "a commit on a detached HEAD"
    for folder in ("rebase-merge", "rebase-apply"):
        for name, what in (("orig-head", "the work from before the unfinished rebase"), ("autostash", "a stash")):
            with suppress(FileNotFoundError):
                yield (git.folder / ".git" / folder / name).read_text().strip(), what


def _reflog(git: Git, ref: str) -> list[str]:
    return (
        (git.folder / ".git/logs" / ref).read_text(errors="replace").split("\n")[:-1]
        if _has(git, f"logs/{ref}")
        else []
    )


def _has(git: Git, name: str) -> bool:
    return (git.folder / ".git" / name).exists()
