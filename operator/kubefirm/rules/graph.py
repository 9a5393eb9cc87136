"""Walks over graphs: cycles in the org chart and among Issues, and the depth of JSON."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any


def cycle_through(start: str, edges: Callable[[str], Iterable[str]]) -> list[str] | None:
    """The shortest way from `start` back to itself, with `start` at both ends."""
    came_from: dict[str, str] = {}
    frontier = deque([start])
    while frontier and start not in came_from:
        node = frontier.popleft()
        for following in edges(node):
            if following not in came_from:
                came_from[following] = node
                frontier.append(following)
    if start not in came_from:
        return None
    path = [start, came_from[start]]
    while path[-1] != start:
        path.append(came_from[path[-1]])
    return path[::-1]


def leading_to_cycles(edges: Mapping[str, Iterable[str]]) -> set[str]:
    """The nodes that are on a cycle, or from which one can be reached."""
    sorter, left = TopologicalSorter(edges), set(edges)
    with suppress(CycleError):  # it still hands out all the others
        sorter.prepare()
    while free := sorter.get_ready():
        sorter.done(*free)
        left.difference_update(free)
    return left


def drawn(cycle: list[str]) -> str:
    return " → ".join(cycle if len(cycle) <= 8 else [*cycle[:6], "…", cycle[-1]])


def nests_deeper(value: Any, depth: int) -> bool:
    """For JSON. It uses no recursion, so no value can overflow the stack."""
    level = [value] if isinstance(value, dict | list) else []
    while level and depth:
        holders = (item.values() if isinstance(item, dict) else item for item in level)
        level, depth = [inner for holder in holders for inner in holder if isinstance(inner, dict | list)], depth - 1
    return bool(level)
