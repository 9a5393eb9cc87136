"""An approval request in full: nothing is cut, and nothing invisible stays so."""

from collections.abc import Iterator
from typing import Any

from kubefirm.cli.apiserver import Json
from kubefirm.cli.figures import clock, state, until
from kubefirm.cli.output import Styled, folded, inert, say


def subject(approval: Json) -> str:
    return f"{approval['kind'].lower()}/{approval['name']}"


def _yaml(value: Any) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        def represent_text(self, text: str) -> yaml.Node:
            style = '"' if inert(text, strict=True) != text else "|" if "\n" in text else None
            return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)

    Dumper.add_representer(str, Dumper.represent_text)
    return yaml.dump(value, Dumper=Dumper, allow_unicode=True, sort_keys=False, width=2**30).removesuffix("\n")


def _lines(value: Any) -> list[str]:
    text = "(unset)" if value is None else _yaml(value) if isinstance(value, dict | list) else str(value)
    return inert(text, strict=True).split("\n")


def _line(mark: str, line: str, style: str = "") -> None:
    """A long line is folded here: the terminal's own wrapping would let it pass for two."""
    for n, part in enumerate(folded(line, 4)):
        say(Styled(("  ↪ " if n else mark) + part, style))


def _diff(change: Json) -> Iterator[Styled]:
    from difflib import SequenceMatcher

    yield Styled(change["field"], "bold")
    old, new = _lines(change["from"]), _lines(change["to"])
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(a=old, b=new).get_opcodes():
        for line in old[old_start:old_end]:
            yield Styled(f"  {line}") if tag == "equal" else Styled(f"- {line}", "red")
        for line in new[new_start:new_end] if tag != "equal" else ():
            yield Styled(f"+ {line}", "green")


def lines(approval: Json) -> Iterator[Styled]:
    rest = approval["payload"] | {key: approval[key] for key in ("note", "outcome") if approval[key]}
    for change in rest.pop("changes", ()):
        yield from _diff(change)
    yield from map(Styled, _lines(rest) if rest else ())


def show(approval: Json) -> None:
    say(Styled(subject(approval), "bold"), f"  {approval['action']}  ", state(approval["status"]))
    say(f"Request {approval['request']}, from {approval['requestedBy']} at {clock(approval['createdAt'])}")
    if approval["decidedBy"]:
        say(f"Decided by {approval['decidedBy']} at {clock(approval['resolvedAt'])}")
    elif approval["status"] == "pending":
        expiry = approval["expiresAt"]
        say(f"Expires in {until(expiry)}" if expiry else "It awaits its turn, behind an earlier request")
    say()
    for text, style in lines(approval):
        _line("  ", text, style)
    say()
