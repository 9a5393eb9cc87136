"""Shell completion. kubectl calls `kubectl_complete-firm WORD…`, and so do the scripts of the verb `completion`."""

import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from contextlib import suppress

from kubefirm.cli import VERBS
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.parsers import connect, top_parser, verb_parser

_FILES, _NO_FILES = ":0", ":4"  # Cobra's directives
_KINDS = {"AGENT": "Agent", "ISSUE": "Issue", "RUN": "Issue"}


def _values(action: Action, cluster: Cluster) -> Iterable[str] | None:
    """None stands for file names."""

    def names(path: str) -> list[str]:
        return [found["metadata"]["name"] for found in cluster.objects(path)]

    if action.choices:
        return action.choices
    if action.dest == "namespace":
        return names("/api/v1/namespaces")
    if action.metavar in _KINDS:
        return names(cluster.path(_KINDS[str(action.metavar)]))
    if action.metavar == "KIND/NAME":
        return [
            f"{kind.lower()}/{name}" for kind in ("Company", "Agent", "Issue") for name in names(cluster.path(kind))
        ]
    return None if action.metavar in ("FILE", "DIR", "PATH") else ()


def _split(parser: ArgumentParser, words: Sequence[str]) -> tuple[list[str], Namespace, Action | None]:
    """Of a line that may not parse yet: its positional words, its flags, and the flag that awaits a value."""
    flags = {flag: action for action in parser._actions for flag in action.option_strings if action.nargs != 0}
    plain, options, awaiting = [], Namespace(**{action.dest: None for action in flags.values()}), None
    for word in (part for each in words for part in (each.split("=", 1) if each.startswith("--") else [each])):
        if awaiting:
            setattr(options, awaiting.dest, word if awaiting.dest == "namespace" else [word])
            awaiting = None
        elif word.startswith("-"):
            awaiting = flags.get(word)
        else:
            plain.append(word)
    return plain, options, awaiting


def candidates(words: Sequence[str]) -> list[str] | None:
    *before, begun = words or [""]
    parser = top_parser()
    if verb := next((word for word in _split(parser, before)[0][:1] if word in VERBS), None):
        parser = verb_parser(verb)[1]
    plain, options, action = _split(parser, before)
    found: Iterable[str] | None
    if not action and begun.startswith("-"):
        found = [flag for action in parser._actions for flag in action.option_strings]
    elif not action and not verb:
        found = [f"{name}\t{summary}" for name, (_, summary) in VERBS.items()]
    else:
        positional = [action for action in parser._actions if not action.option_strings]
        action = action or next(iter(positional[len(plain) - 1 :] or [a for a in positional if a.nargs == "+"]), None)
        found = _values(action, connect(options)) if action else ()
    return None if found is None else [candidate for candidate in found if candidate.startswith(begun)]


def main() -> None:
    found: list[str] | None = []
    with suppress(Exception, KeyboardInterrupt):  # a message would land in the line that is being typed
        found = candidates(sys.argv[1:])
    print(*found or (), _FILES if found is None else _NO_FILES, sep="\n")
