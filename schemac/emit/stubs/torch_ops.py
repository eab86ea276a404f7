"""Types for `torch.ops.<namespace>.<name>.<overload>`.

These calls go straight to the dispatcher, so they differ from those of `torch.*`: `self` keeps its name, each out
argument is a required keyword, and lists come back as lists.
"""

import keyword
import re
from collections.abc import Collection, Hashable

from schemac import ir
from schemac.emit.stubs.signatures import CallRules, Parameter, Parameters, join, plain_return
from schemac.emit.stubs.types import DISPATCHER_RETURNS
from schemac.lowering.names import free_name

IMPORTS = "from torch._ops import OpOverload as _Overload, OpOverloadPacket as _Packet, _OpNamespace\n"


def module_name(namespace: str) -> str:
    """Returns the name of the stub-only module that holds the types of a namespace."""
    return f"torch._ops_{namespace}"


def namespace_stub(operators: list[ir.Operator], numbers_as_tensors: Collection[str]) -> str:
    """Returns the classes of a namespace: one for each overload, one for each name, and `Namespace` itself."""
    by_name: dict[str, list[ir.Operator]] = {}
    for operator in operators:
        by_name.setdefault(operator.name.name, []).append(operator)
    calls = _Calls(numbers_as_tensors)
    packets = [_packet(name, members, calls) for name, members in by_name.items()]
    attributes = "".join([f"    {name}: packet_{name}\n" for name in by_name])
    return f"{''.join(packets)}class Namespace(_OpNamespace):\n{attributes}"


def declare_namespaces(host: str, namespaces: list[str]) -> str:
    """Returns `host`, the text of PyTorch's `_ops.py`, with these namespaces declared as attributes of `torch.ops`.

    Namespaces that `host` declares from an earlier run are kept.
    """
    namespaces = sorted({*namespaces, *re.findall(r"(?m)^    (\w+): _\1_namespace$", host)})
    host = re.sub(r"(?m)^(from torch\._ops_\w+ import Namespace .*\n)+\n|^    (\w+): _\2_namespace\n", "", host)
    imports = "".join(f"from {module_name(name)} import Namespace as _{name}_namespace\n" for name in namespaces)
    attributes = "".join(f"    {name}: _{name}_namespace\n" for name in namespaces)
    return re.sub(r"^class _Ops\b.*\n", lambda match: f"{imports}\n{match[0]}{attributes}", host, flags=re.MULTILINE)


class _Calls:
    """Spells the `__call__` methods of operators. They are cached, since most have the same signature as some other."""

    def __init__(self, numbers_as_tensors: Collection[str]) -> None:
        self._parameters = Parameters("self", CallRules())
        self._numbers_as_tensors = numbers_as_tensors
        self._known: dict[Hashable, str] = {}

    def of(self, operator: ir.Operator) -> str:
        """Returns the line that declares the operator's `__call__`."""
        schema = operator.schema
        takes_numbers = schema.name.name in self._numbers_as_tensors
        keywords = tuple([argument.text for argument in schema.keyword_only]) if schema.keyword_only else ()
        flags = (takes_numbers, len(schema.returns), schema.is_vararg, schema.is_varret)
        key = (operator.call_shape, operator.result_shape, keywords, flags)
        return self._known.get(key) or self._known.setdefault(key, self._call(schema, takes_numbers))

    def _call(self, schema: ir.Schema, takes_numbers: bool) -> str:
        positional = self._parameters.lower(schema.positional, takes_numbers)
        if schema.is_vararg:
            positional.append(Parameter("*_more", "object"))
        parameters = join(positional, self._parameters.lower(schema.keyword_only))
        result = "_typing.Any" if schema.is_varret else plain_return(schema.returns, DISPATCHER_RETURNS)
        receiver = free_name("_op", [argument.name for argument in schema.arguments])
        comma = ", " if parameters else ""
        return f"    def __call__({receiver}, /{comma}{parameters}) -> {result}: ...\n"


def _packet(name: str, operators: list[ir.Operator], calls: _Calls) -> str:
    """Returns a class for each overload of a name, and the class of their OpOverloadPacket."""
    # A 0-d tensor passes for a number, so the overloads that are meant for tensors go first.
    operators = sorted(operators, key=_tensors_first) if len(operators) > 1 else operators
    classes, attributes = [], []
    methods: dict[str, None] = {}
    for operator in operators:
        call, overload = calls.of(operator), operator.name.overload or "default"
        classes.append(f"class op_{operator.name.identifier}(_Overload):\n{call}\n")
        methods[call] = None
        if not keyword.iskeyword(overload):
            attributes.append(f"    {overload}: op_{operator.name.identifier}\n")
    decorator = "    @overload\n" if len(methods) > 1 else ""
    # Attributes come last, since an overload called `Tensor` hides the type from what follows it.
    return (
        f"{''.join(classes)}class packet_{name}(_Packet):\n{decorator}{decorator.join(methods)}{''.join(attributes)}\n"
    )


def _tensors_first(operator: ir.Operator) -> int:
    """Returns a sort key that puts the overloads with the most tensor inputs first."""
    return -[argument.leaf for argument in operator.schema.inputs].count("Tensor")
