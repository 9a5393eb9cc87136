"""The command line: finds the verb, and parses its arguments."""

import sys
from argparse import REMAINDER, SUPPRESS, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from kubefirm.cli import VERBS
from kubefirm.cli.kubectl.process import FLAGS, Kubectl, flags_from
from kubefirm.cli.kubectl.transport import KubectlTransport
from kubefirm.cli.terminal import output


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        output.notice(f"error: {message}\nSee `{self.prog} --help`.")
        sys.exit(2)


def _parser(verb: str, description: str, epilog: str, formats: Sequence[str] | None) -> Parser:
    program = "kubefirm" if sys.argv[0].endswith("kubefirm") else "kubectl firm"
    parser = Parser(
        prog=f"{program} {verb}".strip(),
        usage=None if verb else "%(prog)s VERB [options]",
        description=description,
        epilog=epilog,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    shared = parser.add_argument_group("as in kubectl")
    shared.add_argument("-n", "--namespace", metavar="NAME", help="the company's namespace")
    for flag, help_text in FLAGS.items():
        shared.add_argument(flag, action="append", metavar="FILE" if "config" in flag else "NAME", help=help_text)
    if formats != ():
        shared.add_argument("-o", "--output", choices=formats, help="the format, for programs")
    return parser


def top_parser() -> Parser:
    verbs = "\n".join(f"  {name:<15}{summary}" for name, (_, summary) in VERBS.items())
    description = f"See and steer a company of agents.\n\nverbs:\n{verbs}"
    parser = _parser("", description, "Each verb's --help has examples.", None)
    parser.add_argument("--version", action="store_true", help="print the plugin's version")
    parser.add_argument("words", nargs=REMAINDER, help=SUPPRESS)
    return parser


def verb_parser(verb: str) -> tuple[ModuleType, Parser]:
    module = import_module(f"kubefirm.cli.{VERBS[verb][0]}")
    description, heading, examples = (module.__doc__ or "").partition("Examples:")
    parser = _parser(verb, description, heading.lower() + examples, getattr(module, "FORMATS", ("json", "yaml")))
    if hasattr(module, "arguments"):
        module.arguments(parser)
    return module, parser


def parse(words: list[str]) -> tuple[ModuleType, Namespace]:
    """The verb's module and its options. It exits after printing help, the version or a usage error."""
    top = top_parser()
    shared = vars(top.parse_args(words))
    if shared.pop("version"):
        from importlib.metadata import version

        output.echo(version("kubefirm"))
        top.exit()
    verb, *words = shared.pop("words") or ["help"]
    if verb == "help":
        (verb_parser(words[0])[1] if words and words[0] in VERBS else top).print_help()
        top.exit()
    if verb not in VERBS:
        from difflib import get_close_matches

        suggestion = "".join(f" Try {match}." for match in get_close_matches(verb, VERBS, 1))
        top.error(f"there is no verb {verb}.{suggestion}")
    if output_format := shared["output"]:  # only the verb knows its formats
        words = [f"--output={output_format}", *words]
    module, parser = verb_parser(verb)
    parse_words = parser.parse_args if "--" in words else parser.parse_intermixed_args
    return module, parse_words(words, Namespace(**shared, verb=verb))


def transport_for(options: Namespace, started: Kubectl | None = None) -> KubectlTransport:
    """A kubectl that was started early is used only if it has exactly the flags that were parsed."""
    flags = flags_from(vars(options))
    return KubectlTransport(started if started and started.flags == flags else Kubectl(flags))
