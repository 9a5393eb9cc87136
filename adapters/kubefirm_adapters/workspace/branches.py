"""The names of an Issue's branches."""

from __future__ import annotations

import re

from kubefirm_adapters.workspace.git import REMOTE, Git


def branch_of(issue: str) -> str:
    # Only the dots of a Kubernetes name can be invalid in Git. Names have no underscores, so no two branches collide.
    return "kubefirm/" + re.sub(r"\.(?=\.|lock$|$)", "_", issue)


def saved_prefixes(branch: str) -> tuple[str, str]:
    """How a branch for work that cannot go on the Issue's branch starts. The second works beside `kubefirm`."""
    return f"{branch}_saved-", f"{branch.replace('/', '_')}_saved-"


def blocker_of(git: Git, branch: str) -> str | None:
    """A remote branch beside which this one cannot exist, as a file and a folder cannot share a name."""
    for name in git("for-each-ref", "--format=%(refname:lstrip=3)", REMOTE + "kubefirm").splitlines():
        if branch.startswith(f"{name}/") or name.startswith(f"{branch}/"):
            return name
    return None


def unmerged_saved_branches(git: Git, branch: str, commit: str | None) -> list[str]:
    patterns = [f"{REMOTE}{prefix}*" for prefix in saved_prefixes(branch)]
    unmerged = [f"--no-merged={commit}"] if commit else []
    return git("for-each-ref", "--format=%(refname:lstrip=3)", *unmerged, *patterns).splitlines()
