"""A whole package as Kubernetes objects, and as YAML."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from kubefirm.api.adapters import ADAPTER_TYPES
from kubefirm.api.fields import Model
from kubefirm.api.kinds import AGENT, COMPANY, ISSUE, Kind
from kubefirm.api.names import API_VERSION, GROUP
from kubefirm.cli.paperclip.agents import Agent, AgentConverter
from kubefirm.cli.paperclip.package import NameAllocator, Package, validate
from kubefirm.cli.paperclip.tasks import Routine, TaskConverter

Manifest = dict[str, Any]
Specs = dict[Agent, dict[str, Any]]
_PACKAGE_DOCS = re.compile(r"(readme|licen[cs]e|changelog|contributing)[^/]*|images/.*", re.IGNORECASE)
# What kubectl and PyYAML read differently (17:00, 1e3, 0o17, y) starts with no letter or is one of these words.
_PLAIN = re.compile(r"(?!(y|n|yes|no|on|off|true|false|null)$)([^\W\d_]|/)", re.IGNORECASE)
_NEEDS_ESCAPES = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def convert(root: Path, *, image: str) -> tuple[list[Manifest], dict[str, list[str]]]:
    """The manifests, and what was dropped or changed in which files."""
    package = Package(root)
    agent_converter, task_converter = AgentConverter(package, image=image), TaskConverter(package)
    zones = Counter(routine.schedule.timezone for routine in task_converter.routines)
    timezone = max(zones, key=zones.__getitem__, default=None)
    agents = _agents(package, agent_converter.specs, task_converter.routines, timezone)
    company = _company(package, agents, timezone)
    config_maps = [skill.config_map() for _, skill in sorted(agent_converter.mounted.items())]
    issues = [_manifest(ISSUE, task.name, spec, task.path) for task, spec in task_converter.issues.items()]
    for path in package.folder.paths:
        if path in package.folder.unread and not _PACKAGE_DOCS.fullmatch(path):
            package.warn(path, "A file with no place in a manifest was left out")
    return [company, *config_maps, *agents, *issues], package.folder.warnings


def _company(package: Package, agents: list[Manifest], timezone: str | None) -> Manifest:
    company, fields = package.company, package.company.fields
    goals = "".join(f"\n- {goal}" for goal in fields.goals)
    strategy = "\n\n".join(filter(None, (fields.description, goals and f"Goals:{goals}", company.body)))
    apis = sorted({api for agent in agents if (api := ADAPTER_TYPES[agent["spec"]["adapter"]["type"]].api)})
    spec = {
        "displayName": fields.name,
        "monthlyBudgetUSD": 0,
        "timezone": timezone,
        "providers": [{"name": api, "api": api, "apiKeySecretRef": {"name": api, "key": "apiKey"}} for api in apis],
        "strategy": strategy and strategy + "\n",
    }
    manifest = _manifest(COMPANY, company.name, spec, company.path)
    credit = {f"{GROUP}/authors": ", ".join(fields.authors), f"{GROUP}/license": fields.license}
    manifest["metadata"] |= _without_empty({"annotations": credit})
    if not fields.license:
        package.warn(company.path, "The package names no license")
    return manifest


def _agents(package: Package, given: Specs, routines: list[Routine], timezone: str | None) -> list[Manifest]:
    """An Agent has one routine, so each further one goes to a copy that reports to it."""
    names = NameAllocator("agent")
    specs = {names.allocate(agent.name, identity=agent.path): (spec, agent.path) for agent, spec in given.items()}
    for task, agent, schedule, issue in routines:
        spec, name = specs[agent.name][0], agent.name
        if "routine" in spec:
            # This text is hashed into long names, so changing it would rename Agents at the next import.
            identity = f"{task.path} Tick(cron={schedule.cron!r}, timezone={schedule.timezone!r})"
            name = names.allocate(f"{agent.name}-{task.name}", identity=identity)
            spec = spec | {"displayName": f"{agent.label} ({task.label})", "reportsTo": agent.name}
            package.warn(task.path, f"An Agent has one routine, so this one went to {name}, a copy of {agent.name}")
        else:
            package.warn(agent.path, "An Agent with a routine starts its other Issues only on schedule, or when woken")
        if schedule.timezone != timezone:
            package.warn(task.path, f"A Company has one time zone, so this runs in {timezone}, not {schedule.timezone}")
        path = agent.path if name == agent.name else task.path
        specs[name] = (spec | {"schedule": schedule.cron, "routine": issue}, path)
    return [_manifest(AGENT, name, spec, path) for name, (spec, path) in specs.items()]


def _manifest(kind: Kind[Model], name: str, spec: dict[str, Any], path: str) -> Manifest:
    spec = _without_empty(spec)
    validate(kind.spec, spec, f"{path}, as {kind.name} {name}")
    return {"apiVersion": API_VERSION, "kind": kind.name, "metadata": {"name": name}, "spec": spec}


def _without_empty(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_empty(item) for item in value]
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _without_empty(item)) not in (None, "", [], {})}
    return value


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def choose_scalar_style(self) -> str:
        # PyYAML gives up a block for one tab or trailing space, and Markdown has both.
        return "|" if getattr(self.event, "style", None) == "|" else str(super().choose_scalar_style())


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    style: str | None
    if _NEEDS_ESCAPES.search(text):
        style = '"'
    elif "\n" in text:
        style = '"' if text[0].isspace() or text.endswith("\n\n") else "|"
    else:
        style = None if _PLAIN.match(text) else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def to_yaml(manifests: list[Manifest]) -> str:
    """Readable YAML, which kubectl and PyYAML parse to the same values."""
    return yaml.dump_all(manifests, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
