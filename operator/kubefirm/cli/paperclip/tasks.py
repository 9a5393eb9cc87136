"""The tasks of a package: each is an Issue, or the routine of an Agent."""

import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from pydantic import TypeAdapter

from kubefirm.api.agent import Schedule, cron_pattern
from kubefirm.cli.paperclip import formats
from kubefirm.cli.paperclip.folder import PackageError
from kubefirm.cli.paperclip.package import Definition, Package

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
Task = Definition[formats.TaskFields]
_PRIORITIES = {"critical": 2, "urgent": 2, "high": 1, "medium": 0, "normal": 0, "low": -1}
_MAX_CRON = TypeAdapter(Schedule).json_schema()["maxLength"]
_FINISHED = ("done", "cancelled", "archived")
_PAUSED = ("backlog", "blocked", "paused")


class CronSchedule(NamedTuple):
    cron: str
    timezone: str


class Routine(NamedTuple):
    task: Task
    agent: Definition[formats.AgentFields]
    schedule: CronSchedule
    issue: dict[str, Any]


class TaskConverter:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._projects: set[Definition[formats.ProjectFields]] = set()
        self.issues: dict[Task, dict[str, Any]] = {}
        self.routines: list[Routine] = []
        settings = package.settings_of(package.tasks, package.settings.tasks)
        routines = package.settings_of(package.tasks, package.settings.routines)
        for task in package.tasks:
            self._add(task, settings.get(task, formats.TaskSettings()), routines.get(task))
        for project in package.projects:
            if project not in self._projects:
                package.warn(project.path, "A project without open tasks was left out")

    def _add(self, task: Task, settings: formats.TaskSettings, routine: formats.RoutineSettings | None) -> None:
        package, fields = self._package, task.fields
        recurs = routine or fields.recurring or fields.schedule.recurrence
        routine = routine or formats.RoutineSettings()
        status = settings.status or routine.status
        if status in _FINISHED:
            package.warn(task.path, f"A task that is {status} was left out")
            return
        agent = package.agents.find(fields.assignee or "", beside=task.path)
        if fields.assignee and not agent:
            package.warn(task.path, f"assignee names {fields.assignee}, which is not an agent of the package")
        priority = settings.priority or routine.priority or fields.priority or "medium"
        if priority not in _PRIORITIES:
            package.warn(task.path, f"The priority {priority} is none of critical, high, medium and low")
        issue = {"title": fields.name or fields.title or task.name, "priority": _PRIORITIES.get(priority) or None}
        description = "\n\n".join(filter(None, (fields.description, task.body, self._project(task))))
        text = {"description": description and description + "\n"}

        schedules = _cron_schedules(package, task, routine)
        if schedules and agent and status not in _PAUSED:
            self.routines += [Routine(task, agent, schedule, issue | text) for schedule in schedules]
            return
        if status in _PAUSED:
            cause = f"It is {status}"
        elif recurs:
            cause = "It recurs, but has no assignee or no schedule that cron can express"
        else:
            cause = "An Issue has no start date" if fields.schedule.starts_at else ""
        if cause:
            package.warn(task.path, f"{cause}, so it became an Issue with `suspend: true`")
        self.issues[task] = issue | {"assignee": agent and agent.name, "suspend": bool(cause) or None} | text

    def _project(self, task: Task) -> str | None:
        """The project as text. As a parent Issue it would be work that the package does not ask for."""
        package, named = self._package, task.fields.project
        enclosing = f"{PurePosixPath(task.path).parent}/../../PROJECT.md"
        project = package.projects.find(named or enclosing, beside=task.path)
        if project is None:
            if named:
                package.warn(task.path, f"project names {named}, which is not a project of the package")
            return None
        self._projects.add(project)
        owner = package.agents.find(project.fields.owner or "", beside=project.path)
        summary = project.fields.description if project.fields.description != project.body else None
        heading = f"## Part of the project {project.label}"
        owned_by = f"Its owner is {owner.name}." if owner else None
        return "\n\n".join(filter(None, (heading, owned_by, summary, project.body)))


def _cron_schedules(package: Package, task: Task, routine: formats.RoutineSettings) -> list[CronSchedule]:
    path, given, schedules = task.path, task.fields.schedule, []
    for trigger in routine.triggers:
        if trigger.kind != "schedule":
            package.warn(path, f"Its {trigger.kind} trigger was left out; see the Company's spec.triggers")
        elif not trigger.enabled:
            package.warn(path, "A trigger that is switched off was left out")
        else:
            cron = " ".join((trigger.cron_expression or "").split())
            schedules.append(CronSchedule(cron, _zone(package.settings_path, trigger.timezone).key))
    if given.recurrence and not routine.triggers:
        zone = _zone(path, given.timezone)
        start = given.starts_at
        if line := _cron(given.recurrence, start.astimezone(zone) if start and start.tzinfo else start):
            schedules.append(CronSchedule(line, zone.key))
    valid = [each for each in schedules if len(each.cron) <= _MAX_CRON and re.match(cron_pattern(), each.cron)]
    for schedule in schedules:
        if schedule not in valid:
            package.warn(path, f"The schedule `{schedule.cron}` is not a cron line of five fields")
    return list(dict.fromkeys(valid))


def _zone(path: str, name: str | None) -> ZoneInfo:
    try:
        if name is None or name[0].isupper():
            return ZoneInfo(name or "UTC")
    except (KeyError, ValueError, OSError):
        pass
    raise PackageError(path, f"timezone {name} is not an IANA time zone, such as Europe/Berlin")


def _cron(rule: formats.Recurrence, start: datetime | None) -> str | None:
    """None if cron cannot express it, such as every second week or the first Monday of a month."""
    start = start or datetime.fromisoformat("2024-01-01")  # midnight, a Monday, the first of a year
    hour = start.hour if rule.time.hour is None else rule.time.hour
    minute = start.minute if rule.time.minute is None else rule.time.minute
    hours, days, months, weekdays = [hour], rule.month_days, rule.months, [day[:3] for day in rule.weekdays]
    match rule.frequency, rule.interval:
        case "hourly", step if 24 % step == 0:
            hours = list(range(hour % step, 24, step)) if step > 1 else []
        case "daily", 1:
            pass
        case "weekly", 1:
            weekdays = weekdays or [_DAYS[start.isoweekday() % 7]]
        case "monthly", step if 12 % step == 0:
            every = list(range((start.month - 1) % step + 1, 13, step)) if step > 1 else []
            months = months or every
        case "yearly", 1:
            months = months or [start.month]
        case _:
            return None
    if rule.frequency in ("monthly", "yearly") and not weekdays:
        days = days or [start.day]
    # Given both kinds of day, cron fires on either, but a recurrence only when both match.
    if (days and weekdays) or any("ordinal" in name.lower() for name in rule.model_extra or ()):
        return None
    return " ".join(_cron_field(values) for values in ([minute], hours, days, months, weekdays))


def _cron_field(values: Iterable[object]) -> str:
    return ",".join(map(str, values)) or "*"
