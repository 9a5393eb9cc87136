"""Gets a run's work to the remote, and never forces a push."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from kubefirm_adapters.results import RunFailure
from kubefirm_adapters.workspace.branches import blocker_of, saved_prefixes
from kubefirm_adapters.workspace.clone import Clone
from kubefirm_adapters.workspace.git import REMOTE, GitError
from kubefirm_adapters.workspace.merging import merged_tree
from kubefirm_adapters.workspace.notes import Notes, quoted
from kubefirm_adapters.workspace.screening import MAX_FILE_BYTES, Screen
from kubefirm_adapters.workspace.work import Work

_RETRY_SECONDS = (0.5, 2, 4, 8, 16, 30)  # waiting is cheaper than another run
_MAX_RACES = 5
_MAX_OTHER_BRANCHES = 10
# A server does not say what its limit is in any common way.
_SIZE_LIMITS = (MAX_FILE_BYTES, 10 << 20, 1 << 20, 1 << 18)
_ABOUT_SIZE = r"(?i)large|too big|size|exceed|\b413\b"


def check_access(clone: Clone, *, has_credential: bool) -> bool:
    """Fails if no push can work. Returns False for a public repository that the run can only read."""
    git = clone.git
    probe = clone.start or git.commit(git("mktree"), [], "Probe")
    try:
        git("push", "--quiet", "--dry-run", "origin", f"{probe}:refs/heads/{saved_prefixes(clone.branch)[0]}probe")
    except GitError as error:
        if error.permanent and not has_credential:
            return False
        refused = "workspace.git.secretRef does not allow a push (if the agent only reads, set readOnly)"
        cause = refused if error.permanent else "could not try a push"
        raise RunFailure("PushFailed", f"{cause}: {error.message}", permanent=error.permanent) from None
    if blocker := blocker_of(git, clone.branch):
        message = f"the remote's branch {blocker} keeps Git from creating {clone.branch}: rename or delete {blocker}"
        raise RunFailure("PushFailed", message, permanent=True)
    return True


class Pusher:
    def __init__(self, clone: Clone, screen: Screen, notes: Notes) -> None:
        self._clone, self._git, self._branch = clone, clone.git, clone.branch
        self._screen, self._notes = screen, notes
        self._handled: list[str] = []  # tips whose commits need no other branch

    def push(self, work: Work) -> RunFailure | None:
        """Returns a failure if the result had to go on another branch. Raises one if the remote took none of it."""
        if {work.branch, work.head, *work.others} <= {None, *self._clone.known}:
            return None
        try:
            _retry(self._clone.fetch)
            failures = self._push_result(work)
            self._push_others(work.others)
        except GitError as error:
            self.name_unsaved(work)
            raise RunFailure("PushFailed", f"work was not saved: {error.message}", permanent=error.permanent) from None
        if not failures:
            return None
        message = "\n".join(failure.message for failure in failures)
        return RunFailure(failures[0].reason, message, permanent=any(failure.permanent for failure in failures))

    def _push_result(self, work: Work) -> list[RunFailure]:
        tip, failures = work.branch, []
        head = work.head if work.head and work.head != tip and self._is_new(work.head) else None
        # An agent may have moved to a branch of its own. That counts as far as it builds on this one.
        builds_on_branch = head and (not tip or self._git.contains(head, tip))
        problem = work.unfinished or (head and self._conflict_markers(head))
        if head and builds_on_branch and not problem:
            tip, head = head, None
        if tip and tip != self._clone.start and (failure := self._push_branch(tip)):
            failures.append(failure)
        if head:
            reason = "MergeConflict" if problem else "PushFailed"
            problem = problem or f"work that does not build on {self._branch}"
            failures.append(RunFailure(reason, f"the agent left {problem}. {self._keep(head)}"))
        return failures

    def _push_branch(self, tip: str) -> RunFailure | None:
        remote = self._git.commit_at(REMOTE + self._branch)
        if remote and self._git.contains(remote, tip):
            return None
        if markers := self._conflict_markers(tip):
            return RunFailure("MergeConflict", f"the agent committed {markers}. {self._keep(tip)}")
        try:
            if self._screened(tip, self._integrate_and_push):
                return None
        except GitError as error:
            if not error.permanent:
                raise
            message = f"the remote refused {self._branch}. {self._keep(tip)} The cause: {error.message}"
            return RunFailure("PushFailed", message, permanent=True)
        return RunFailure("MergeConflict", f"this run's work conflicts with {self._branch}. {self._keep(tip)}")

    def _push_others(self, others: dict[str, str]) -> None:
        pushed = 0
        for commit, what in others.items():
            if not self._is_new(commit):
                continue
            pushed += 1
            if pushed > _MAX_OTHER_BRANCHES:
                self._notes.add(f"not saved, as there are more than {_MAX_OTHER_BRANCHES} of these: {what}")
                continue
            try:
                self._notes.add(f"{what} is on the branch {self._screened(commit, self._push_saved)}")
            except GitError as error:  # the result is safe, so the run is not paid for again
                self._notes.add(f"not saved: {what}: {error.message}")

    def _keep(self, tip: str) -> str:
        return f"The work is on the branch {self._screened(tip, self._push_saved)}."

    def _screened(self, tip: str, push: Callable[[str], str | None]) -> str | None:
        """Pushes what is safe to push. If the server finds that too large, tries with less."""
        refusal, tried = None, set()
        for limit in _SIZE_LIMITS:
            findings = self._screen.findings(tip, limit)
            if (safe := self._screen.without(tip, findings)) in tried:
                continue
            tried.add(safe)
            left_out = [(path, reason) for (path, _), reason in findings.items()]
            if not refusal:
                self._notes.left_out(left_out)
            try:
                branch = push(safe)
            except GitError as error:
                # These lines have the names of the repository and the branch, which may be any words.
                cause = re.sub(r"(?m)^(To|error: failed to push) .*|kubefirm[/_]\S+", "", error.message)
                if not (error.permanent and re.search(_ABOUT_SIZE, cause)):
                    raise
                refusal = error
            else:
                if refusal:
                    self._notes.add("the remote refused a push for its size")
                    self._notes.left_out(left_out)
                self._handled.append(tip)
                return branch
        assert refusal
        raise refusal

    def _integrate_and_push(self, tip: str) -> str | None:
        """None if the work conflicts with the remote branch."""
        git = self._git
        if self._is_empty(tip):
            return self._branch
        remote = git.commit_at(REMOTE + self._branch)
        if self._clone.seen and not remote:
            self._notes.add(f"{self._branch} was deleted during the run, so it is made again")
        for races in range(_MAX_RACES + 1):
            if not (combined := self._combine(tip, remote) if remote else tip):
                return None
            try:
                self._send(combined, self._branch)
            except GitError:
                self._clone.fetch()
                before, remote = remote, git.commit_at(REMOTE + self._branch)
                if remote == before or races == _MAX_RACES:
                    raise
            else:
                break
        return self._branch

    def _is_empty(self, tip: str) -> bool:
        """Whether all that the agent changed was left out."""
        start = self._clone.start
        if not start or self._git.tree_of(tip) != self._git.tree_of(start):
            return False
        return self._git("rev-parse", f"{tip}^@") == start

    def _combine(self, tip: str, remote: str) -> str | None:
        """A commit that has the work and follows the remote branch."""
        git = self._git
        if git.contains(tip, remote) and not self._rewritten_since(tip, remote):
            return tip
        if git.contains(remote, tip):
            return remote
        if fork := self._rewritten_since(tip, remote):
            # A merge would bring back the commits that the force-push took away.
            if not (tree := merged_tree(git, fork, remote, tip)):
                return None
            different = git.records("diff-tree", "-r", "-z", "--name-only", tip, tree)
            self._notes.add(f"{self._branch} was force-pushed during the run, and that change was kept", different)
            messages = git("log", "--reverse", "--first-parent", "--format=%B", f"{fork}..{tip}", "--")
            return git.commit(tree, [remote], messages) if tree != git.tree_of(remote) else remote
        base = git.merge_base(tip, remote)
        if not (tree := base and merged_tree(git, base, remote, tip)):
            return None
        git.log.info(f"{self._branch} has other new commits, so they are merged with this run's")
        return git.commit(tree, [remote, tip], f"Merge a run's work into {self._branch}")

    def _rewritten_since(self, tip: str, remote: str) -> str | None:
        """The last commit that the work has from the remote branch, if that branch no longer has it."""
        if not (seen := set(self._clone.seen) - {remote}):
            return None
        fork = self._git.merge_base(tip, *seen)
        return fork if fork and not self._git.contains(remote, fork) else None

    def _push_saved(self, tip: str) -> str:
        usual, other = (prefix + tip[:8] for prefix in saved_prefixes(self._branch))
        branch = other if blocker_of(self._git, usual) else usual
        self._send(tip, branch)
        return branch

    def _send(self, commit: str, branch: str) -> None:
        hooks, settings = self._git.folder / ".git/hooks", {}
        with suppress(OSError):
            if b"git lfs pre-push" in (hooks / "pre-push").read_bytes():  # it uploads what the commits point to
                settings["core.hooksPath"] = str(hooks)
        _retry(partial(self._git, "push", "--quiet", "origin", f"{commit}:refs/heads/{branch}", settings=settings))
        self._git.log.info(f"pushed branch {branch}")

    def _is_new(self, commit: str) -> bool:
        return self._git.has_commits(commit, *self._screen.published, *self._handled)

    def _conflict_markers(self, commit: str) -> str | None:
        files = self._screen.conflicted_files(commit)
        return f"conflict markers in {', '.join(map(quoted, files[:10]))}" if files else None

    def name_unsaved(self, work: Work) -> None:
        tips = filter(None, [work.branch, work.head, *work.others])
        listing = ("log", "--ignore-missing", "-z", "--format=", "--name-only", "--no-renames")
        if files := set(self._git.records(*listing, *tips, *self._screen.published, *self._handled, "--")) - {""}:
            self._notes.add("not saved", files)


def _retry(command: Callable[[], object]) -> None:
    for pause in _RETRY_SECONDS:
        try:
            command()
            return
        except GitError as error:
            if error.permanent or "[rejected]" in error.message:  # the branch has moved
                raise
        time.sleep(pause)
    command()
