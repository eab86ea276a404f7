"""The objects that stand for tensors, numbers, dtypes and shapes in a traced function, and record what it does.

They write down any function or method that is called, without knowing it. The reader of formulas judges the text.
"""

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import torch

from schemac.build.fuse.places import user_frames
from schemac.build.fuse.trace import Holder, Kind, Step, Trace, Value

INLINED = "_schemac_inlined"  # the attribute of a fused operator that holds the Python to trace in its place

_ARITHMETIC = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**", "matmul": "@",
    "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>",
}  # fmt: skip
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNARY = {"neg": "-{}", "pos": "+{}", "invert": "~{}", "abs": "abs({})"}
_SHORT_PREFIXES = {"torch.nn.functional.": "F.", "torch.functional.": "torch."}
_SIZE_METHODS = ("size", "dim", "numel", "stride", "element_size")
_TENSOR_ATTRIBUTES = ("T", "mT", "data", "grad", "real", "imag", "values", "indices")
_LEAVING_METHODS = ("item", "tolist", "numpy", "data_ptr", "backward", "register_hook")
_ELEMENTS_HINT = "keep it a tensor, or pass it as a number argument; `torch.where` chooses by a tensor's elements"


class NeedsNumber(BaseException):
    """Raised when a function such as `float` or `math.sqrt` asks a proxy for a real number."""

    def __init__(self, namespace: dict[str, Any], refuse: Callable[[], NoReturn]) -> None:
        self.namespace, self.refuse = namespace, refuse  # the globals of the caller, and the way to give up


class Proxy:
    """The base of all proxies, which takes the calls of PyTorch's functions."""

    __array_ufunc__ = None  # NumPy's numbers then leave operators to the proxy

    @classmethod
    def __torch_function__(
        cls, function: Any, types: object, arguments: Sequence[Any] = (), keywords: Mapping[str, Any] | None = None
    ) -> Any:
        keywords = keywords or {}
        if inlined := getattr(function, INLINED, None):
            return inlined(_trace_of([*arguments, *keywords.values()]), arguments, keywords)
        return _call(_public_name(function), arguments, _without_defaults(function, keywords))


class Operand(Proxy, Holder):
    """A proxy that Python's operators work on."""

    def __repr__(self) -> str:
        return self._value.name or self._value.argument or "..."

    def __format__(self, specification: str) -> str:
        return f"{{{self!r}}}"  # in the message of an `assert`, which is constant text


class Tensor(Operand, torch.Tensor):  # type: ignore[misc]
    """Stands for a tensor. It is a real subclass, so that `isinstance` gives the function the right answer."""

    __torch_function__ = vars(Proxy)["__torch_function__"]
    __hash__ = object.__hash__

    @staticmethod
    def of(value: Value) -> "Tensor":
        tensor = torch.Tensor._make_subclass(Tensor, _NO_ELEMENTS)
        object.__setattr__(tensor, "_value", value)
        return tensor

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("_"):
            return object.__getattribute__(self, name)
        if name == "shape":
            return Shape("{}.shape", self._value)
        if name == "dtype":
            return Plain(_record("{}.dtype", self).results[0], torch.dtype)
        kind = Kind.EXPRESSION if name in ("data", "device", "ndim") else Kind.ATTRIBUTE  # these may go unused
        if name in _TENSOR_ATTRIBUTES:
            return Tensor.of(_record(f"{{}}.{name}", self, kind=kind).results[0])
        if not hasattr(torch.Tensor, name):
            raise AttributeError(f"'Tensor' object has no attribute '{name}'")
        if callable(getattr(torch.Tensor, name)):
            return functools.partial(_method, self, name)
        return Plain(_record(f"{{}}.{name}", self, kind=kind).results[0], int if name == "ndim" else object)

    def __setattr__(self, name: str, value: object) -> None:
        self._value.trace.refuse(f"a fused function cannot set `.{name}`", "`copy_` updates a tensor's elements")

    def __getitem__(self, index: object) -> "Tensor":
        text = Text(self._value.trace)
        return Tensor.of(text.record(f"{text.of(self)}[{text.of_index(index)}]").results[0])

    def __setitem__(self, index: object, value: object) -> None:
        text = Text(self._value.trace)
        source, subscript = text.of(value), text.of_index(index)
        text.record(f"{text.of(self)}[{subscript}] = {source}", Kind.STATEMENT, 0, self._value)

    def __iter__(self) -> Iterator["Tensor"]:
        """Unpacks the result of a function such as `split`, into as many values as the assignment has names."""
        trace = self._value.trace
        instruction = trace.place().instruction()
        if instruction.opname != "UNPACK_SEQUENCE":
            trace.refuse("the number of these values is not known", "assign them to names, as in `a, b = ...`")
        return map(Tensor.of, _record("{}", self, kind=Kind.UNPACKING, results=instruction.argval).results)

    def __len__(self) -> NoReturn:
        self._value.trace.refuse("a fused function cannot take `len` of a tensor", "`x.shape[-1]` is a row's length")

    def __bool__(self) -> NoReturn:
        self._value.trace.refuse("a condition cannot depend on a tensor's elements", _ELEMENTS_HINT)

    def __float__(self) -> NoReturn:
        self._value.trace.refuse("a fused function cannot turn a tensor into a number", _ELEMENTS_HINT)

    __int__ = __index__ = __complex__ = __float__


class Plain(Operand):
    """Stands for a Python value that is known only at the call: a number, the result of a comparison, or a dtype."""

    def __init__(self, value: Value, type_: type) -> None:
        self._value, self._type = value, type_

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Answers `isinstance`."""
        return self._type if self._type in (float, int, bool) else Plain

    def __getattr__(self, name: str) -> "Plain":
        if name.startswith("_") or self._type in (float, int, bool):
            raise AttributeError(f"a {self._type.__name__} in a fused function has no attribute '{name}'")
        return Plain(_record(f"{{}}.{name}", self).results[0], object)

    def __bool__(self) -> bool:
        return self._value.trace.decide(self._value)

    def __float__(self) -> NoReturn:
        frames = user_frames()
        raise NeedsNumber(frames[0].f_globals if frames else {}, self._refusal())

    def __index__(self) -> NoReturn:
        self._refusal()()

    __int__ = __floor__ = __ceil__ = __trunc__ = __float__
    __hash__ = __index__

    def __round__(self, digits: object = None) -> "Plain":
        return call_on_numbers("round", [self] if digits is None else [self, digits], float if digits else int)

    def _refusal(self) -> Callable[[], NoReturn]:
        trace = self._value.trace
        hint = "use it in arithmetic, comparisons and the functions of `torch` and `math`, or make it a constant"
        message = "Python needs this value now, but it is known only when the fused function is called"
        return functools.partial(trace.refuse, message, hint, trace.place())


class Phrase(Proxy):
    """Stands for something that a formula spells out wherever it is used. `{}` in the template is the value."""

    def __init__(self, template: str, value: Value) -> None:
        self._template, self._of = template, value

    def __repr__(self) -> str:
        return self._template.format(self._of.name or self._of.argument or "...")


class Limits(Phrase):
    """Stands for the result of `torch.finfo` or `torch.iinfo`."""

    def __getattr__(self, name: str) -> Plain:
        if name.startswith("_"):
            raise AttributeError(name)
        return Plain(_record(f"{{}}.{name}", self).results[0], int if "iinfo" in self._template else float)


class Shape(Phrase):
    """Stands for a tensor's shape or a slice of it, whose length is not known."""

    def __getitem__(self, index: object) -> "Plain | Shape":
        text = Text(self._of.trace)
        subscript = text.of_index(index)
        if isinstance(index, slice) and not text.operands:
            return Shape(f"{self._template}[{subscript}]", self._of)
        return Plain(text.record(f"{text.of(self)}[{subscript}]").results[0], int)

    def __iter__(self) -> Iterator[object]:
        instruction = self._of.trace.place().instruction()
        if instruction.opname in ("LIST_EXTEND", "CALL_FUNCTION_EX"):  # `*x.shape[:-1]`
            return iter([self._starred()])
        if (instruction.opname, instruction.argval) != ("UNPACK_EX", 1 << 8):  # `*leading, last = x.shape`
            hint = "`x.shape[-1]` is the last size, and `*x.shape[:-1]` passes on the others"
            self._of.trace.refuse("a fused function takes tensors with any number of dimensions", hint)
        return iter([Phrase(f"*{self._template}[:-1]", self._of), self[-1]])

    def __add__(self, sizes: Sequence[object]) -> tuple[object, ...]:
        return (self._starred(), *sizes)

    def __eq__(self, other: object) -> Any:
        return Plain(_record("{} == {}", self, other).results[0], bool)

    def __ne__(self, other: object) -> Any:
        return Plain(_record("{} != {}", self, other).results[0], bool)

    def __bool__(self) -> NoReturn:
        self._of.trace.refuse("a shape cannot be a condition", "compare `x.shape[-1]` with a number")

    def _starred(self) -> Phrase:
        return Phrase(f"*{self._template}", self._of)


class Text:
    """Spells the parts of one step, and collects the values that they use."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.operands: list[Value] = []

    def record(self, text: str, kind: Kind = Kind.EXPRESSION, results: int = 1, writes: Value | None = None) -> Step:
        return self._trace.add(kind, text, self.operands, results, writes)

    def of(self, part: Any) -> str:
        """Returns the text of a proxy, a constant, or a tuple or list of these."""
        if isinstance(part, Operand):
            return self._operand(part._value)
        if isinstance(part, Phrase):
            return part._template.format(self._operand(part._of))
        if isinstance(part, (tuple, list)):
            items = "".join(f"{self.of(item)}, " for item in part)
            return f"[{items}]" if isinstance(part, list) else f"({items})"
        return self._constant(part)

    def of_index(self, index: object) -> str:
        if isinstance(index, tuple) and index:
            return ", ".join(map(self.of_index, index))
        if isinstance(index, slice):
            bounds = ["" if bound is None else self.of(bound) for bound in (index.start, index.stop, index.step)]
            return ":".join(bounds)
        return self.of(index)

    def of_arguments(self, arguments: Sequence[object], keywords: Mapping[str, object]) -> str:
        return ", ".join([*map(self.of, arguments), *(f"{name}={self.of(keywords[name])}" for name in keywords)])

    def _operand(self, value: Value) -> str:
        self.operands.append(value)
        return f"_{len(self.operands) - 1}"

    def _constant(self, constant: object) -> str:
        if constant is ...:
            return "..."
        if constant is None or isinstance(constant, (bool, torch.dtype, torch.memory_format)):
            return repr(constant)
        if isinstance(constant, str):
            return ascii(str.__str__(constant))
        if isinstance(constant, numbers.Integral):
            return f"({int(constant)})"
        if isinstance(constant, torch.Tensor):
            hint = "pass it as an argument, or use a Python number"
            self._trace.refuse("this uses a tensor that is not computed from the function's arguments", hint)
        if not isinstance(constant, numbers.Real):
            self._trace.refuse(f"a fused function cannot use a `{type(constant).__name__}` here")
        number = float(constant)
        return f"({number!r})" if math.isfinite(number) else f"float('{number}')"


def call_on_numbers(function: str, arguments: Sequence[object], type_: type) -> Plain:
    """Records a call of a Python function, such as `math.sqrt`, whose result has the given type."""
    text = Text(_trace_of(arguments))
    return Plain(text.record(f"{function}({text.of_arguments(arguments, {})})").results[0], type_)


def _record(template: str, *parts: object, kind: Kind = Kind.EXPRESSION, results: int = 1) -> Step:
    text = Text(_trace_of(parts))
    return text.record(template.format(*map(text.of, parts)), kind, results)


def _proxies_in(parts: Sequence[object]) -> Iterator[Proxy]:
    for part in parts:
        if isinstance(part, Proxy):
            yield part
        elif isinstance(part, (tuple, list)):
            yield from _proxies_in(part)


def _trace_of(parts: Sequence[object]) -> Trace:
    proxy: Any = next(_proxies_in(parts))
    value: Value = proxy._of if isinstance(proxy, Phrase) else proxy._value
    return value.trace


def _method(tensor: Tensor, name: str, /, *arguments: object, **keywords: object) -> object:
    if name in _LEAVING_METHODS:
        tensor._value.trace.refuse(f"a fused function cannot call `.{name}()`", _ELEMENTS_HINT)
    if name == "size" and not arguments and not keywords:
        return Shape("{}.shape", tensor._value)
    return _call(f"torch.Tensor.{name}", [tensor, *arguments], keywords)


def _call(function: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> object:
    """Records a call of one of PyTorch's functions or methods, and returns proxies for its result."""
    text, name = Text(_trace_of([*arguments, *keywords.values()])), function.rpartition(".")[2]
    if function.startswith("torch.Tensor."):
        call = f"{text.of(arguments[0])}.{name}({text.of_arguments(arguments[1:], keywords)})"
    else:
        call = f"{function}({text.of_arguments(arguments, keywords)})"
    if count := _result_count(name, arguments, keywords):
        return tuple(map(Tensor.of, text.record(call, Kind.UNPACKING, count).results))
    if name in _SIZE_METHODS or name.startswith("is_"):
        return Plain(text.record(call).results[0], int if name in _SIZE_METHODS else bool)
    is_in_place = name.endswith("_") or keywords.get("inplace")
    target = text.operands[0] if is_in_place else getattr(keywords.get("out"), "_value", None)
    result = text.record(call, writes=target).results[0]
    result.argument = target.argument if target else ""
    return Tensor.of(result)


def _result_count(name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> int:
    """Returns the length of the tuple that a call gives if its arguments tell that, and otherwise 0."""
    if name in ("var_mean", "std_mean"):
        return 2
    if name not in ("chunk", "split"):
        return 0
    pieces = next(iter([*arguments[1:], *(keywords[key] for key in keywords if key not in ("input", "dim"))]), None)
    if name == "chunk":
        return max(pieces, 0) if type(pieces) is int else 0
    return len(pieces) if isinstance(pieces, (tuple, list)) else 0


def _public_name(function: Any) -> str:
    name: str = torch.overrides.resolve_name(function) or f"torch.{function.__name__}"
    for prefix, short in _SHORT_PREFIXES.items():
        name = name.replace(prefix, short)
    return name


def _without_defaults(function: object, keywords: Mapping[str, Any]) -> Mapping[str, Any]:
    """PyTorch's functions that are written in Python pass on each keyword, even those that the user left out."""
    if not inspect.isfunction(function):
        return keywords
    defaults = {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}
    return {
        name: value
        for name, value in keywords.items()
        if name not in defaults or type(value) is not type(defaults[name]) or value != defaults[name]
    }


def _operation(template: str, *parts: Any, type_: type | None = None) -> Operand:
    """Records an operator. The result is a tensor if a part is one, and otherwise a number of `type_` or theirs."""
    value = _record(template, *parts).results[0]
    if any(isinstance(part, Tensor) for part in parts):
        return Tensor.of(value)
    return Plain(value, type_ or (int if all(isinstance(part, int) for part in parts) else float))


def _update(tensor: Tensor, other: object, symbol: str) -> Tensor:
    text = Text(tensor._value.trace)
    source = text.of(other)
    text.record(f"{text.of(tensor)} {symbol}= {source}", Kind.STATEMENT, 0, tensor._value)
    return tensor


def _define_binary(name: str, symbol: str) -> None:
    template = f"{{}} {symbol} {{}}"
    type_ = bool if name in _COMPARISONS else float if name == "truediv" else None
    setattr(Operand, f"__{name}__", lambda self, other: _operation(template, self, other, type_=type_))
    if name in _ARITHMETIC:
        setattr(Operand, f"__r{name}__", lambda self, other: _operation(template, other, self, type_=type_))
        setattr(Tensor, f"__i{name}__", lambda self, other: _update(self, other, symbol))


def _define_unary(name: str, template: str) -> None:
    setattr(Operand, f"__{name}__", lambda self: _operation(template, self))


Plain.__name__ = "number"  # in the messages of Python and PyTorch
_NO_ELEMENTS = torch.empty(0, device="meta")
for _name, _symbol in (_ARITHMETIC | _COMPARISONS).items():
    _define_binary(_name, _symbol)
for _name, _template in _UNARY.items():
    _define_unary(_name, _template)
