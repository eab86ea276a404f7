"""`schemac check`, `explain`, `diff` and `json-schema`. Each imports its tool only when it runs."""

import argparse
import json
from collections import Counter
from pathlib import Path

from schemac.base.diagnostics import Diagnostic, Location
from schemac.base.tree import installed_torch_yaml
from schemac.cli.source_flags import add_plugins, add_reading, add_source, options_of, source_of

Diagnostics = tuple[Diagnostic, ...]


def configure_check(parser: argparse.ArgumentParser) -> None:
    parser.description = "Report errors, and warn of likely mistakes. Nothing is written."
    add_source(parser)
    add_plugins(parser, "those that find mistakes")
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    parser.set_defaults(run=_check)


def _check(flags: argparse.Namespace) -> Diagnostics:
    from schemac.tools.check import check

    return check(source_of(flags), flags.backends, passes=flags.passes, **options_of(flags))


def configure_explain(parser: argparse.ArgumentParser) -> None:
    parser.description = "Show an operator's variants, kernels, signatures, Python overloads and files."
    add_source(parser)
    parser.add_argument("operator", metavar="OPERATOR", help="such as add.Tensor")
    add_plugins(parser, "all that serve this kind of file")
    parser.set_defaults(run=_explain)


def _explain(flags: argparse.Namespace) -> Diagnostics:
    from schemac.tools.explain import explain

    print(explain(source_of(flags), flags.operator, flags.backends, passes=flags.passes, **options_of(flags)))
    return ()


def configure_diff(parser: argparse.ArgumentParser) -> None:
    parser.description = "List the operators that were added, removed or changed, and mark what breaks callers."
    sides = "a YAML or JSON file; PyTorch's checkout, site-packages or wheel; or `torch` for the installed one"
    parser.add_argument("old", metavar="OLD", help=sides)
    parser.add_argument("new", metavar="NEW", help="the same")
    parser.add_argument("--fail-on-breaking", action="store_true", help="exit with 1 if a change breaks callers")
    add_reading(parser)
    parser.set_defaults(run=_diff)


def _diff(flags: argparse.Namespace) -> Diagnostics:
    from schemac.tools.releases import diff

    old, new = (installed_torch_yaml() if side == "torch" else Path(side) for side in (flags.old, flags.new))
    changes = diff(old, new, **options_of(flags))
    breaking = sum(change.is_breaking for change in changes)
    counts = Counter(change.kind for change in changes)
    if flags.json:
        print(json.dumps([change.as_json() for change in changes], indent=2))
    else:
        summary = ", ".join(f"{counts[kind]} {kind}" for kind in ("added", "removed", "changed"))
        print(*changes, f"{summary}; {breaking} breaking", sep="\n")
    failure = Diagnostic("breaking-change", f"{breaking} of the changes break callers", Location(str(new)))
    return (failure,) if breaking and flags.fail_on_breaking else ()


def configure_json_schema(parser: argparse.ArgumentParser) -> None:
    parser.description = "Print the JSON Schema of operator files, for editors, or of what the `json` backend writes."
    parser.add_argument("format", choices=("yaml", "ir"))
    parser.set_defaults(run=_json_schema)


def _json_schema(flags: argparse.Namespace) -> Diagnostics:
    from schemac.tools.json_schemas import ir_schema, yaml_schema

    print(json.dumps(ir_schema() if flags.format == "ir" else yaml_schema(), indent=2))
    return ()
