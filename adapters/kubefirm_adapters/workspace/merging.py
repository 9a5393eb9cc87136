"""Merges that touch no work tree."""

from __future__ import annotations

from kubefirm_adapters.workspace.git import Git

_MAX_SQUASH_CANDIDATES = 20


def merged_tree(git: Git, base: str, ours: str, theirs: str) -> str | None:
    """The tree with both commits' changes since the base, or None if they conflict."""
    major, minor = git("version").split()[2].split(".")[:2]
    if (int(major), int(minor)) < (2, 38):
        return _merged_by_file(git, base, ours, theirs)
    # Only Git 2.40 can be told the base, so each side is made a child of it.
    sides = [git.commit(f"{commit}^{{tree}}", [base], commit) for commit in (ours, theirs)]
    code, output, _ = git.run("merge-tree", "--write-tree", "--no-messages", *sides)
    return output.decode().strip() if code == 0 else None


def _merged_by_file(git: Git, base: str, ours: str, theirs: str) -> str | None:
    """For Git before 2.38. A file that both sides changed counts as a conflict."""
    with git.with_own_index() as (git, _):
        if git.run("read-tree", "-i", "-m", "--aggressive", base, ours, theirs)[0] or git("ls-files", "--unmerged"):
            return None
        return git("write-tree")


def was_squashed(git: Git, branch: str, main: str) -> bool:
    """Whether main got all of the branch's changes, in other commits."""
    base = git.merge_base(branch, main)
    if base is None or base == main:
        return False
    changed = git.records("diff-tree", "-r", "-z", "--name-only", base, branch)
    if not changed:
        return False
    # Main may have changed the same lines again, so the commits that could be the squash are tried too.
    touching = git("rev-list", "--reverse", f"{base}..{main}", "--", f":(literal){changed[0]}").split()
    candidates = dict.fromkeys([main, *touching[:_MAX_SQUASH_CANDIDATES]]) if touching else ()
    return any(merged_tree(git, base, commit, branch) == git.tree_of(commit) for commit in candidates)
