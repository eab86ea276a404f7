"""What changed between two libraries, and which of it breaks callers."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from attrs import asdict, frozen

from schemac import ir
from schemac.ir.operator import COMPOSITE_KEYS
from schemac.passes.registrations.aten import kernel_keys


class Detail(NamedTuple):
    text: str
    is_breaking: bool = False


@frozen
class Change:
    operator: str  # its qualified name
    kind: Literal["added", "removed", "changed"]
    old: str | None  # the schemas
    new: str | None
    details: tuple[Detail, ...] = ()

    @property
    def is_breaking(self) -> bool:
        return self.kind == "removed" or any(each.is_breaking for each in self.details)

    def as_json(self) -> dict[str, object]:
        details = [each._asdict() for each in self.details]
        return asdict(self, recurse=False) | {"details": details, "is_breaking": self.is_breaking}

    def __str__(self) -> str:
        head = f"{self.kind} {self.operator if self.kind == 'changed' else self.new or self.old}"
        lines = [head + " [breaking]" * (self.kind == "removed")]
        if self.kind == "changed" and self.old != self.new:
            lines += [f"- {self.old}", f"+ {self.new}"]
        return "\n    ".join([*lines, *[each.text + " [breaking]" * each.is_breaking for each in self.details]])


def compare(old: ir.Library, new: ir.Library) -> tuple[Change, ...]:
    """By name. A change breaks callers if a call by position or by keyword that worked may fail, or do otherwise."""
    before, after = (
        {each.qualified_name: each for each in library.operators if not each.is_backward} for library in (old, new)
    )
    old_dtypes, new_dtypes = _ufunc_dtypes(old), _ufunc_dtypes(new)
    changes = []
    for name in sorted(before.keys() | after.keys()):
        was, now = before.get(name), after.get(name)
        schemas = was.qualified_schema if was else None, now.qualified_schema if now else None
        if not (was and now):
            changes.append(Change(name, "removed" if was else "added", *schemas))
        elif details := (
            *_schema(was.schema, now.schema),
            *_entry(was, now),
            *_kernels(was, old, now, new),
            *_dtypes(old_dtypes.get(name), new_dtypes.get(name)),
        ):
            changes.append(Change(name, "changed", *schemas, details))
    return tuple(changes)


def _schema(old: ir.Schema, new: ir.Schema) -> Iterator[Detail]:
    if str(old) == str(new):
        return
    known, kept = ({each.name: each for each in schema.arguments} for schema in (old, new))
    yield from (Detail(f"`{name}` is gone", True) for name in known if name not in kept)
    for name, argument in kept.items():
        if name in known:
            yield from _argument(known[name], argument)
            yield from _place(name, old, new)
        else:
            yield Detail(f"`{name}` is new{'' if argument.default else ', and has no default'}", not argument.default)
    yield from _returns(old, new)
    if (old.is_vararg, old.is_varret) != (new.is_vararg, new.is_varret):
        yield Detail("`...` has come or gone", old.is_vararg > new.is_vararg or old.is_varret != new.is_varret)


def _argument(old: ir.Argument, new: ir.Argument) -> Iterator[Detail]:
    if old.type != new.type:
        yield Detail(f"`{new.name}` was `{old.type}`, and is `{new.type}`", not _takes(new.type, old.type))
    if _aliasing(old) != _aliasing(new):
        yield Detail(f"`{new.name}` was {_aliasing(old)}, and is {_aliasing(new)}", True)
    elif old.alias != new.alias:
        yield Detail(f"the alias set of `{new.name}` has another name")
    if old.default != new.default:
        was, now = (f"`{each.default.text}`" if each.default else "missing" for each in (old, new))
        is_same = old.default is None or (new.default is not None and _values(old) == _values(new))
        yield Detail(f"the default of `{new.name}` was {was}, and is {now}", not is_same)


def _values(argument: ir.Argument) -> object:
    """`int[2] stride=1` is `[1, 1]`. A Scalar's 1 is not its 1.0."""
    value = argument.default.value if argument.default else None
    if isinstance(argument.type, ir.ListType) and not isinstance(value, tuple):
        return (value,) * (argument.type.size or 1)
    return repr(value) if argument.leaf == "Scalar" else value


def _aliasing(argument: ir.Argument) -> str:
    return "mutable" if argument.is_mutable else "aliased" if argument.alias else "plain"


def _takes(new: ir.Type, old: ir.Type) -> bool:
    """Whether every value of the old type is one of the new."""
    if isinstance(new, ir.OptionalType):
        return _takes(new.element, old.element if isinstance(old, ir.OptionalType) else old)
    if isinstance(new, ir.ListType) and isinstance(old, ir.ListType):  # a sized list also takes a lone value
        return old.size in (None, new.size) and _takes(new.element, old.element)
    return new == old or (old.text, new.text) in (
        ("int", "SymInt"),
        ("bool", "SymBool"),
        ("float", "Scalar"),
        ("int", "Scalar"),
    )


def _place(name: str, old: ir.Schema, new: ir.Schema) -> Iterator[Detail]:
    was, now = ([each.name for each in schema.positional] for schema in (old, new))
    if name in was and name not in now:
        yield Detail(f"`{name}` is keyword-only now", True)
    elif name in now and name not in was:
        yield Detail(f"`{name}` can be passed by position now")
    elif name in was and was.index(name) != now.index(name):
        yield Detail(f"`{name}` has moved from position {was.index(name)} to {now.index(name)}", True)
    elif name not in was and _keyword_rank(name, old, new) != _keyword_rank(name, new, old):
        yield Detail(f"`{name}` has moved among the keywords, which C++ passes by position", True)


def _keyword_rank(name: str, schema: ir.Schema, other: ir.Schema) -> int:
    shared = {each.name for each in other.keyword_only}
    return [each.name for each in schema.keyword_only if each.name in shared].index(name)


def _returns(old: ir.Schema, new: ir.Schema) -> Iterator[Detail]:
    if old.returns == new.returns:
        return
    is_kept = len(old.returns) == len(new.returns) and old.field_names in ([], new.field_names)
    is_kept = is_kept and all(map(_is_same_result, old.returns, new.returns))
    was, now = (", ".join(map(str, schema.returns)) for schema in (old, new))
    yield Detail(f"it returned `({was})`, and returns `({now})`", not is_kept)


def _is_same_result(old: ir.Argument, new: ir.Argument) -> bool:
    """Outside a trace, a SymInt is an int."""
    types = [each.type.text.replace("SymInt", "int").replace("SymBool", "bool") for each in (old, new)]
    return _aliasing(old) == _aliasing(new) and types[0] == types[1]


def _entry(old: ir.Operator, new: ir.Operator) -> Iterator[Detail]:
    yield from (Detail(f"it is no {each} any more", True) for each in sorted(old.variants - new.variants))
    yield from (Detail(f"it is a {each} now") for each in sorted(new.variants - old.variants))
    if old.python_module != new.python_module:
        was, now = (f"`{each.python_module}`" if each.python_module else "the main one" for each in (old, new))
        yield Detail(f"its Python module was {was}, and is {now}", True)
    if old.formula and new.formula and _program(old.formula) != _program(new.formula):
        yield Detail(f"its formula was `{old.elementwise}`, and is `{new.elementwise}`", True)
    # PyTorch's own derivatives stand in another file.
    if (old.formula or (old.is_implicit and old.namespace != "aten")) and not (
        new.formula or new.is_implicit or "Autograd" in new.keys
    ):
        yield Detail("its gradient is no longer generated", True)
    yield from _sets("tags", old.tags, new.tags, False)


def _program(formula: ir.Formula) -> object:
    return formula.steps, formula.results


def _ufunc_dtypes(library: ir.Library) -> dict[str, frozenset[str]]:
    return {
        operator.qualified_name: frozenset(loops.dtype for loops in ufunc.loops)
        for ufunc in library.ufuncs
        for operator in ufunc.group.operators
    }


def _dtypes(old: frozenset[str] | None, new: frozenset[str] | None) -> Iterator[Detail]:
    yield from _sets("dtypes", old, new, True) if old and new else ()


def _kernels(old: ir.Operator, old_library: ir.Library, new: ir.Operator, new_library: ir.Library) -> Iterator[Detail]:
    was, now = kernel_keys(old, old_library.group_of(old)), kernel_keys(new, new_library.group_of(new))
    # A composite kernel serves the backends that lose their own, unless it only calls their out variant.
    is_served = not new.keys.isdisjoint(COMPOSITE_KEYS) or new.manual_kernel_registration
    is_lost = any(key not in COMPOSITE_KEYS or key in old.keys for key in was - now)
    yield from _sets("kernels", was, now, is_lost and not is_served)


def _sets(what: str, old: frozenset[str], new: frozenset[str], is_loss_breaking: bool) -> Iterator[Detail]:
    if old - new:
        yield Detail(f"{what} removed: {', '.join(sorted(old - new))}", is_loss_breaking)
    if new - old:
        yield Detail(f"{what} added: {', '.join(sorted(new - old))}")
