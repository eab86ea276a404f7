"""Calls of functions, of methods and of other formulas."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, reduce
from typing import Any, Literal, NamedTuple

from schemac import ir
from schemac.formulas.functions import FUNCTIONS
from schemac.formulas.reading import columns, dtypes, updates
from schemac.formulas.reading.mistakes import Refusal
from schemac.formulas.reading.signatures import Builtin, Signature, bind, builtin, unknown_function
from schemac.formulas.reading.trace import Trace
from schemac.formulas.reading.values import UNKNOWN, Keyword, Value
from schemac.grammar import ParseError
from schemac.grammar.formula import Term, parse_formula


class Scope(NamedTuple):
    """Whose text is being read. Only the mistakes of the formula's `own` text have places of their own."""

    kind: Literal["own", "derivative", "composite", "called"]
    is_elementwise: bool = False  # it has the operators of an elementwise formula
    has_result: bool = True


Run = Callable[[Term, dict[str, Any], Scope], Any]  # reads a body with these names, and returns its result
Find = Callable[[str], ir.Operator | None]  # returns the library's formula of a name


@lru_cache(maxsize=256)
def parsed(text: str, is_elementwise: bool, names: tuple[str, ...] = ()) -> Term:
    return parse_formula(text, is_elementwise, names)


@cache
def _parsed_composite(text: str) -> Term:
    return parse_formula(text, is_elementwise=False)


class Calls:
    """Resolves and applies the calls of one formula, whose operator is called `name`."""

    def __init__(self, trace: Trace, run: Run, find: Find, name: str) -> None:
        self._trace, self._run, self._find = trace, run, find
        self._active = [name]  # the formulas that are being read

    def call(self, owner: str, name: str, arguments: Sequence[Any], scope: Scope) -> Any:
        """Applies a function. `owner` is the path of its module, `Tensor` for a method, or empty."""
        function, is_known = FUNCTIONS.get(name), UNKNOWN not in arguments
        if function and not owner and (function.is_public or scope.kind == "derivative"):
            if _is_plain(name, arguments):
                return self._trace.function(name, *arguments)
        elif not owner and scope.kind != "composite" and (operator := self._formula(name)):
            return self._inline(operator, arguments) if is_known else UNKNOWN
        is_update = name.endswith("_") and not builtin(owner, name)
        row = builtin(owner, name[:-1] if is_update else name)
        is_private = name[0] == "_" and scope.kind != "composite"
        if row is None or is_private or (is_update and "dim" in row.signature.defaults):
            raise unknown_function(owner, name)
        if not is_known:
            return UNKNOWN
        if name in ("max", "min"):
            self._check_is_not_reduction(owner, name, arguments)
        if owner == "math":
            for argument in arguments:
                self._trace.uniform(argument)
        return self._apply(row, arguments, is_update)

    def _formula(self, name: str) -> ir.Operator | None:
        """Returns the formula that a name calls. A formula's own name means PyTorch's function, if any."""
        return None if name == self._active[-1] and builtin("", name) else self._find(name)

    def _check_is_not_reduction(self, owner: str, name: str, arguments: Sequence[Any]) -> None:
        has_dim = any(isinstance(argument, Keyword) and argument.name != "other" for argument in arguments)
        others = [argument.value if isinstance(argument, Keyword) else argument for argument in arguments[1:]]
        if has_dim or not others or (owner and not all(map(self._trace.is_tensor, others))):
            hint = f"write `x.a{name}(-1)` for each row's extreme, without its index; for a bound, use `clamp`"
            raise Refusal(f"`{name}` takes two values in a formula, and no dimension", hint)

    def _apply(self, row: Builtin, arguments: Sequence[Any], is_update: bool) -> Any:
        trace, name = self._trace, row.signature.name
        values = bind(row.signature, arguments, self._default)
        if "dim" in values:
            columns.check_dim(trace, values.pop("dim"))
        in_place = values.pop("inplace", False)
        if not isinstance(in_place, bool):
            raise Refusal("`inplace` must be `True` or `False`", about=in_place)
        operands = list(values.values())
        if name == "softplus" and len(arguments) == 1:
            result = trace.function(name, operands[0])
        elif isinstance(row.body, str):
            result = self._run(_parsed_composite(row.body), values, Scope("composite"))
        else:
            result = row.body(trace, *operands)
        if is_update and (not isinstance(result, Value) or result.is_view or name == "to"):
            raise unknown_function("", f"{name}_")
        if is_update or in_place:
            return updates.update(trace, operands[0], result)
        return result

    def _default(self, text: str) -> Any:
        return self._run(_parsed_composite(text), {}, Scope("composite"))

    def _inline(self, operator: ir.Operator, arguments: Sequence[Any]) -> Any:
        """Reads the body of another formula in place of its call."""
        trace, schema, name = self._trace, operator.schema, operator.name.name
        is_elementwise, was_elementwise = operator.formula_key == "elementwise", trace.is_elementwise
        if name in self._active:
            raise Refusal(f"`{name}` calls itself", "a formula cannot be recursive", code="formula-name")
        if not is_elementwise:
            trace.need_general(f"call `{name}`, which is not elementwise")
        if schema.takes_tensor_lists:
            raise Refusal(f"a formula cannot call `{name}`, which takes lists")
        defaults = {own.name: own.default.text if own.default else None for own in schema.inputs}
        values = bind(Signature(name, defaults, len(schema.positional)), arguments, self._default)
        values = {own.name: self._passed(own, values[own.name]) for own in schema.inputs}
        like = self._promote(values) if is_elementwise else None
        self._active.append(name)
        trace.is_elementwise = is_elementwise
        try:
            body = parsed(operator.formula_source or "", is_elementwise, tuple(defaults))
            result = self._run(body, values, Scope("called", is_elementwise, bool(schema.returns)))
            trace.is_elementwise = was_elementwise
            return self._results(result, like, len(schema.returns))
        except (Refusal, ParseError) as error:
            where = f"in `{name}`: " if len(self._active) == 2 else ""
            raise Refusal(where + error.message, error.hint, getattr(error, "about", error), error.code) from None
        finally:
            trace.is_elementwise = was_elementwise
            self._active.pop()

    def _passed(self, parameter: ir.Argument, value: Any) -> Any:
        """Checks an argument against the type of its parameter, and returns it as that type."""
        trace = self._trace
        may_be_none = value is None or (isinstance(value, Value) and value.given is not None)
        if may_be_none and isinstance(parameter.type, ir.OptionalType):
            return value
        (trace.tensor if parameter.leaf == "Tensor" else trace.uniform)(value)
        return dtypes.to_python(trace, value, "Double") if parameter.leaf == "float" else value

    def _promote(self, values: dict[str, Any]) -> Value | None:
        """Makes `values` the arguments of an elementwise formula. Returns a tensor that is like its results."""
        trace, like = self._trace, None
        tensors = [value for value in values.values() if trace.is_tensor(value)]
        if tensors and not trace.graph.is_elementwise:
            total = reduce(lambda left, right: trace.function("add", left, right), tensors)
            like = trace.function("div", total, trace.constant(1))
        for name, value in values.items():
            step, own = trace.number(value), value if isinstance(value, Value) else Value(0)
            if like and trace.is_tensor(value):
                step = trace.apply("cast_like", step, like.step)
            values[name] = Value(step, own.has_dim, own.sources, argument=name)
        return like

    def _results(self, result: Any, like: Value | None, count: int) -> Any:
        """Returns the results of a called formula, which are new tensors."""
        trace = self._trace
        items = result if isinstance(result, tuple) else () if result is None else (result,)
        if len(items) != count:
            raise Refusal(f"it has {len(items)} results, and its schema has {count}")
        new = [
            updates.filled(trace, like, item) if like else trace.broadcast(trace.read(item), [item]) for item in items
        ]
        return new[0] if count == 1 else tuple(new) or None


def _is_plain(name: str, arguments: Sequence[Any]) -> bool:
    """Whether a call gives a function of single elements just its operands, so that it needs no row of a table."""
    if len(arguments) != len(FUNCTIONS[name].derivatives) or name == "detach":
        return False
    if name == "clamp":
        return all(isinstance(bound, Value) and bound.given is None for bound in arguments)
    return not any(argument is UNKNOWN or isinstance(argument, Keyword) for argument in arguments)
