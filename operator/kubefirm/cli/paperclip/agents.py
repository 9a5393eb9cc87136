"""The Agents of a package, their reporting lines and their skills."""

import json
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath
from typing import Any

from kubefirm.api.adapters import ADAPTER_TYPES
from kubefirm.api.fields import MAX_PROSE
from kubefirm.api.pod import Pod
from kubefirm.cli.paperclip import adapters, formats
from kubefirm.cli.paperclip.folder import PackageError
from kubefirm.cli.paperclip.package import Definition, NameAllocator, Package

Agent = Definition[formats.AgentFields]
MAX_MOUNTS = Pod.model_json_schema()["properties"]["volumeMounts"]["maxItems"]
MAX_INLINE_LENGTH = 4000  # characters; a prompt is paid for on every call, a file only when it is read
MAX_SKILL_FILES = 100
MAX_SKILL_BYTES = 240_000  # `kubectl apply` keeps a copy in an annotation, of 256 KiB at most
_KEY_FILES = (".pem", ".key", ".env", ".p12", ".pfx")
_NO_SETTINGS = formats.AgentSettings()


@dataclass(frozen=True)
class Skill:
    """A short skill goes in its agent's prompt. A long one, or one with files, is mounted as a ConfigMap."""

    name: str
    volume_name: str
    summary: str
    body: str
    files: dict[str, str]  # by path in its folder; none for a skill that only goes in prompts

    @property
    def mount_path(self) -> str:
        return f"/skills/{self.name}"

    def full_text(self) -> str:
        return f"### {self.name}\n\n{self.body}"

    def pointer_text(self) -> str:
        return f"### {self.name}\n\n{self.summary}\n\nBefore you use it, read {self.mount_path}/SKILL.md."

    def config_map(self) -> dict[str, Any]:
        data = {key: self.files[path] for key, path in self._keys().items()}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": self.volume_name}, "data": data}

    def volume(self) -> dict[str, Any]:
        items = [{"key": key, "path": path} for key, path in self._keys().items()]
        mode = 0o555 if any(text.startswith("#!") for text in self.files.values()) else None
        return {"name": self.volume_name, "configMap": {"name": self.volume_name, "defaultMode": mode, "items": items}}

    def _keys(self) -> dict[str, str]:
        keys = NameAllocator("file")
        return {keys.allocate(path, identity=path): path for path in self.files}


class AgentConverter:
    def __init__(self, package: Package, *, image: str) -> None:
        self._package, self._image = package, image
        self._settings = package.settings_of(package.agents, package.settings.agents)
        self._skills = _read_skills(package)
        self._used_skills: set[Definition[formats.SkillFields]] = set()
        self.mounted: dict[str, Skill] = {}
        managers = self._managers()
        self.specs = {agent: self._spec(agent, managers[agent]) for agent in _top_down(managers)}
        for skill in package.skills:
            if skill not in self._used_skills:
                package.warn(skill.path, "A skill that no agent lists was left out")

    def _managers(self) -> dict[Agent, Agent | None]:
        package = self._package
        by_team: dict[Agent, Agent] = {}
        for team in package.teams:
            package.warn(team.path, "Teams have no counterpart; their members keep their own reporting lines")
            if lead := package.agents.find(team.fields.manager or "", beside=team.path):
                for reference in team.fields.includes:
                    if (member := package.agents.find(reference, beside=team.path)) and member is not lead:
                        by_team.setdefault(member, lead)
        managers: dict[Agent, Agent | None] = {}
        for agent in package.agents:
            named = agent.fields.reports_to or self._settings.get(agent, _NO_SETTINGS).reports_to
            if named:
                managers[agent] = package.agents.find(named, beside=agent.path)
                if managers[agent] is None:
                    package.warn(agent.path, f"reportsTo names {named}, which is not an agent of the package")
            else:
                managers[agent] = None if "reports_to" in agent.fields.model_fields_set else by_team.get(agent)
        return managers

    def _spec(self, agent: Agent, manager: Agent | None) -> dict[str, Any]:
        settings = self._settings.get(agent, _NO_SETTINGS)
        adapter = adapters.adapter(self._package, agent.path, settings.adapter)
        prompt, mounted = self._with_skills(agent, self._instructions(agent, settings), adapter["type"])
        timeout = settings.adapter.config.timeout_sec
        return {
            "displayName": agent.fields.name,
            "role": agent.fields.title or settings.role or agent.fields.role or agent.label,
            "reportsTo": manager and manager.name,
            "state": settings.status if settings.status in ("paused", "terminated") else None,
            "adapter": adapter,
            "monthlyBudgetUSD": float(settings.budget_monthly_cents / 100) or None,
            "maxConcurrentRuns": settings.runtime.heartbeat.max_concurrent_runs,
            "timeout": f"{timeout}s" if timeout else None,
            "pod": {
                "image": self._image if ADAPTER_TYPES[adapter["type"]].image_target else None,
                "env": adapters.environment(self._package, agent.path, settings),
                "volumes": [skill.volume() for skill in mounted],
                "volumeMounts": [{"name": skill.volume_name, "mountPath": skill.mount_path} for skill in mounted],
            },
            "systemPrompt": prompt + "\n" if prompt else None,
        }

    def _instructions(self, agent: Agent, settings: formats.AgentSettings) -> str:
        folder = self._package.folder
        parts = [agent.fields.description, settings.capabilities, agent.body]
        if (template := settings.adapter.config.prompt_template) != agent.body:
            parts.append(template)
        agent_folder = PurePosixPath(agent.path).parent
        docs = [path for path in folder.files_beside(agent.path) if PurePosixPath(path).parent == agent_folder]
        for reference in agent.fields.docs:
            if path := folder.find(reference, beside=agent.path):
                docs.append(path)
            else:
                self._package.warn(agent.path, f"The document {reference} is not a file of the package")
        for path in dict.fromkeys(docs):
            if path.lower().endswith(".md"):
                _, text = folder.markdown(path)
                parts.append(f"## {PurePosixPath(path).stem.upper()}.md\n\n{text}")
        prompt = "\n\n".join(filter(None, parts))
        if len(prompt) >= MAX_PROSE:
            raise PackageError(agent.path, f"its instructions have {len(prompt):,} characters, and {MAX_PROSE:,} fit")
        return prompt

    def _with_skills(self, agent: Agent, prompt: str, adapter: str) -> tuple[str, list[Skill]]:
        package, heading = self._package, "## Your skills\n\n"
        listed: dict[Definition[formats.SkillFields], None] = {}
        for reference in agent.fields.skills:
            short = reference.replace("\\", "/").rpartition("/")[2]  # exports say owner/repository/name
            find = package.skills.find
            if definition := find(reference, beside=agent.path) or find(short, beside=agent.path):
                listed[definition] = None
            else:
                package.warn(agent.path, f"The skill {reference} is not in the package")
        self._used_skills.update(listed)
        mounted: list[Skill] = []
        for skill in (self._skills[definition] for definition in listed):
            mount = skill.files and ADAPTER_TYPES[adapter].has_workspace and len(mounted) < MAX_MOUNTS
            longer = f"{prompt}\n\n{heading}{skill.pointer_text() if mount else skill.full_text()}".lstrip()
            if len(longer) >= MAX_PROSE:
                package.warn(agent.path, f"The skill {skill.name} does not fit in the prompt")
                continue
            prompt, heading = longer, ""
            if mount:
                mounted.append(self.mounted.setdefault(skill.name, skill))
            elif len(skill.files) > 1:
                package.warn(agent.path, f"The skill {skill.name} is in the prompt, without its other files")
        return prompt, mounted


def _top_down(managers: dict[Agent, Agent | None]) -> list[Agent]:
    """Managers first, so that no Agent waits for its manager while the manifests are applied."""
    order = TopologicalSorter({agent: [manager] if manager else [] for agent, manager in managers.items()})
    try:
        return list(order.static_order())
    except CycleError as error:
        cycle: list[Agent] = error.args[1][::-1]
        names = " → ".join(agent.name for agent in cycle)
        raise PackageError(cycle[0].path, f"reportsTo forms a cycle: {names}") from None


def _read_skills(package: Package) -> dict[Definition[formats.SkillFields], Skill]:
    volumes = NameAllocator("skill")
    names = {each: volumes.allocate(f"skill-{each.name}", identity=each.path) for each in package.skills}
    return {definition: _skill(package, definition, name) for definition, name in names.items()}


def _skill(package: Package, definition: Definition[formats.SkillFields], volume_name: str) -> Skill:
    summary = definition.fields.description or ""
    parts = [summary if summary not in definition.body else "", definition.body]
    for source in definition.fields.metadata.sources:
        origin = source.url or "/".join(filter(None, (source.repo, source.path)))
        credit = (origin, source.commit and f"commit {source.commit}", source.attribution, source.license)
        parts.append(f"Source: {', '.join(filter(None, credit))}")
        if source.usage == "referenced":
            package.warn(definition.path, "Only part of a skill was imported: its full text is in another repository")
    if definition.fields.license:
        parts.append(f"License: {definition.fields.license}")
    body = "\n\n".join(filter(None, parts))

    files = {"SKILL.md": body + "\n"}
    for path in package.folder.files_beside(definition.path):
        if path.lower().endswith(_KEY_FILES):
            continue  # reported with the other files that nothing read
        try:
            text = package.folder.text(path)
        except PackageError as error:
            package.warn(path, f"A skill's file was left out: {error.cause}")
            continue
        inner = "/".join(PurePosixPath(path).parts[len(PurePosixPath(definition.path).parts) - 1 :])
        if len(files) == MAX_SKILL_FILES or _size(files | {inner: text}) > MAX_SKILL_BYTES:
            package.warn(path, f"A skill's file was left out: a skill has room for {MAX_SKILL_FILES} files and 240 kB")
            continue
        files[inner] = text
        if text.startswith("#!") or inner.lower().startswith("scripts/"):
            package.warn(path, "A skill brings a script that its agents can run; read it first")
    mounted = (len(files) > 1 or len(body) > MAX_INLINE_LENGTH) and _size(files) <= MAX_SKILL_BYTES
    return Skill(definition.name, volume_name, summary, body, files if mounted else {})


def _size(files: dict[str, str]) -> int:
    written = json.dumps(files, ensure_ascii=False, separators=(",", ":")).encode()
    return len(written) + 5 * sum(map(written.count, (b"<", b">", b"&")))  # Go writes each of these as \u00XX
