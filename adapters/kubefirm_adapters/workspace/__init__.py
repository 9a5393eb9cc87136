"""A Git clone in the working folder, with one branch per Issue."""

from __future__ import annotations

import json
import os
from typing import Any

from kubefirm_adapters import process, wire
from kubefirm_adapters.heartbeat import Heartbeat
from kubefirm_adapters.results import RunFailure
from kubefirm_adapters.workspace import push_hook
from kubefirm_adapters.workspace.branches import branch_of, unmerged_saved_branches
from kubefirm_adapters.workspace.clone import Clone
from kubefirm_adapters.workspace.folder import Folder
from kubefirm_adapters.workspace.notes import Notes
from kubefirm_adapters.workspace.push import Pusher, check_access
from kubefirm_adapters.workspace.screening import Screen
from kubefirm_adapters.workspace.secrets import pod_secrets
from kubefirm_adapters.workspace.work import collect


class GitWorkspace:
    def __init__(self, heartbeat: Heartbeat, spec: dict[str, Any]) -> None:
        """Clones, checks that a push can work, and continues the Issue's branch or starts it."""
        process.require("git", "install it there, or remove spec.workspace")
        self._heartbeat, self._read_only = heartbeat, bool(spec.get("readOnly"))
        self._sources: wire.PodSources = {"secretVariables": [], "secretPaths": [], "mounts": []}
        self._sources.update(json.loads(os.environ.get(wire.SOURCES_VARIABLE, "{}")))
        self._secrets = pod_secrets(heartbeat, self._sources)
        self.notes = Notes(heartbeat.log, self._mask)
        heartbeat.env["GIT_TERMINAL_PROMPT"] = "0"
        heartbeat.branch = branch_of(heartbeat.brief["issue"]["name"])

        try:
            folder = Folder(heartbeat.paths.workspace, self._sources["mounts"], heartbeat.paths.scratch, heartbeat.log)
        except OSError as error:  # such as a volume that is full or read-only
            raise RunFailure("CloneFailed", f"the working folder cannot be used: {error}") from None
        heartbeat.paths = heartbeat.paths._replace(workspace=folder.path)
        try:
            self._clone = Clone(heartbeat, spec, folder, heartbeat.branch)
            self._prepare(has_credential="secretRef" in spec)
        except BaseException:
            folder.finish(saved=True)  # there is no work yet
            raise

    def save(self) -> None:
        """Commits what the agent left, and pushes whatever the remote lacks. Can be repeated."""
        clone, brief, saved = self._clone, self._heartbeat.brief, False
        try:
            self._secrets.update(pod_secrets(self._heartbeat, self._sources))  # a mounted one may have been rotated
            clone.repair(self.notes)
            screen = Screen(clone.git, self._secrets, clone.start, clone.known)
            message = f"{brief['issue']['title']}\n\nKubefirm-Run: {brief['run']['id']}"
            work = collect(clone, screen, message, self.notes)
            pusher, failure = Pusher(clone, screen, self.notes), None
            if self._read_only:
                pusher.name_unsaved(work)
            else:
                failure = pusher.push(work)
            saved = True
        finally:
            clone.folder.finish(saved=saved)
        if failure:
            raise failure

    def _prepare(self, *, has_credential: bool) -> None:
        clone, log = self._clone, self._heartbeat.log
        clone.create()
        can_push = not self._read_only and check_access(clone, has_credential=has_credential)
        clone.check_out(self.notes)
        push_hook.install(self._heartbeat, self._secrets, clone.start, clone.known)
        log.info(f"working on branch {clone.branch}")

        warnings = []
        if not can_push:
            self._heartbeat.branch = None  # or the prompt would promise that its work is pushed
            cause = "is readOnly" if self._read_only else "has no secretRef"
            warnings.append(f"this run can only read the repository, because workspace.git {cause}")
        for branch in unmerged_saved_branches(clone.git, clone.branch, clone.start):
            warnings.append(f"an earlier run left work on origin/{branch}, which is not merged into {clone.branch}")
        for warning in warnings:
            log.info(warning)
        if warnings := [*self.notes.lines, *warnings]:
            self._heartbeat.brief["run"]["workspaceNotes"] = warnings

    def _mask(self, text: str) -> str:
        for value in self._secrets:
            text = text.replace(value.decode(errors="replace"), "***")
        return text
