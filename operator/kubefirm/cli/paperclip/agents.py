"""The Agents of a package, and their reporting lines."""

from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath
from typing import Any

from kubefirm.api.adapters import ADAPTER_TYPES
from kubefirm.api.fields import MAX_PROSE
from kubefirm.api.pod import Pod
from kubefirm.cli.paperclip import adapters, formats, skills, yaml_reader
from kubefirm.cli.paperclip.folder import PackageError
from kubefirm.cli.paperclip.package import Definition, Package

Agent = Definition[formats.AgentFields]
MAX_MOUNTS = Pod.model_json_schema()["properties"]["volumeMounts"]["maxItems"]
_NO_SETTINGS = formats.AgentSettings()


class AgentConverter:
    def __init__(self, package: Package, *, image: str) -> None:
        self._package, self._image = package, image
        self._settings = package.settings_of(package.agents, package.settings.agents)
        self._skills = skills.read(package)
        self._used_skills: set[Definition[formats.SkillFields]] = set()
        self.mounted: dict[str, skills.Skill] = {}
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
                _, text = yaml_reader.markdown(path, folder.text(path))
                parts.append(f"## {PurePosixPath(path).stem.upper()}.md\n\n{text}")
        prompt = "\n\n".join(filter(None, parts))
        if len(prompt) >= MAX_PROSE:
            raise PackageError(agent.path, f"its instructions have {len(prompt):,} characters, and {MAX_PROSE:,} fit")
        return prompt

    def _with_skills(self, agent: Agent, prompt: str, adapter: str) -> tuple[str, list[skills.Skill]]:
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
        mounted: list[skills.Skill] = []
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
