"""The C function behind one Python function or method, and its row in the method table."""

from typing import NamedTuple

from schemac import ir
from schemac.backends.aten.python.calls import Calls
from schemac.base.templates import indented
from schemac.context.aten import AtenContext
from schemac.lowering.cpp_literals import cpp_string

_ANY_ARGUMENTS = "METH_VARARGS | METH_KEYWORDS"
_SELF = "const at::Tensor& arg_self = THPVariable_Unpack(self_);\n"


class Binding(NamedTuple):
    root: str
    head: str
    body: str
    row: str


class Bindings:
    def __init__(self, context: AtenContext) -> None:
        self._profile = context.profile
        self._calls = Calls(context)
        self._signatures = context.parser_signatures

    def of_function(self, function: ir.PythonFunction) -> Binding:
        first = function.overloads[0]
        name, c_name = first.operator.name, f"THPVariable_{function.name}"
        pointer = f"TypeError_to_NotImplemented_<{c_name}>" if name.is_dunder else c_name
        if len(function.overloads) == 1 and not first.inputs and not first.outs:
            head, body = f"static PyObject* {c_name}(PyObject* self_, PyObject*)", self._without_parser(function)
            flags = "METH_NOARGS" if function.is_method else _ANY_ARGUMENTS
        else:
            head = f"static PyObject* {c_name}(PyObject* self_, PyObject* args, PyObject* kwargs)"
            body, pointer, flags = (
                self._with_parser(function),
                f"castPyCFunctionWithKeywords({pointer})",
                _ANY_ARGUMENTS,
            )
        if not function.is_method and not function.module:  # the main module is really a class
            flags += " | METH_STATIC"
        body = f"{head} {{\n  HANDLE_TH_ERRORS\n{indented(body)}\n  END_HANDLE_TH_ERRORS\n}}"
        return Binding(name.root, head, body, f'{{"{function.name}", {pointer}, {flags}, nullptr}},')

    def _without_parser(self, function: ir.PythonFunction) -> str:
        call = self._calls.of_overload(function.overloads[0])
        if not function.is_method:
            return call
        override = f'if (has_torch_function(self_)) {{\n  return handle_torch_function(self_, "{function.name}");\n}}'
        return f"{override}\n{_SELF}{call}"

    def _with_parser(self, function: ir.PythonFunction) -> str:
        overloads = function.overloads
        signatures = "".join([f"  {cpp_string(self._signatures.spell(each))},\n" for each in overloads])
        is_traceable = all(self._is_traceable(op) for each in overloads for op in (each.operator, each.out) if op)
        slots = max([len(each.inputs) + (each.out is not None) for each in overloads])
        receiver = "self_" if function.is_method else "nullptr"
        owner, owner_name = self._profile.python_objects["Tensor" if function.is_method else function.module]
        *others, last = map(self._calls.of_overload, overloads)
        cases = "".join([f"if (given.idx == {index}) {{\n{indented(call)}\n}}\n" for index, call in enumerate(others)])
        return (
            f"static PythonArgParser parser({{\n{signatures}}}, /*traceable=*/{'true' if is_traceable else 'false'});\n"
            f"ParsedArgs<{slots}> slots;\n"
            f"auto given = parser.parse({receiver}, args, kwargs, slots);\n"
            "if (given.has_torch_function()) {\n"
            f'  return handle_torch_function(given, {receiver}, args, kwargs, {owner}, "{owner_name}");\n'
            f"}}\n{_SELF * function.is_method}{cases}{last}"
        )

    def _is_traceable(self, operator: ir.Operator) -> bool:
        """torch.jit.trace follows tensors, and cannot record a Storage."""
        schema = operator.schema
        if schema.takes("Storage") or operator.name.root in self._profile.python_untraced:
            return False
        return "Tensor" in [each.leaf for each in schema.returns]
