"""A ViewMeta class for each view, which takes it again (`forward`) or writes it back to its base (`reverse`)."""

from collections.abc import Iterable, Iterator

from schemac import ir
from schemac.backends.aten.includes import include_lines, operator_headers
from schemac.base.output import File
from schemac.context.aten import AtenContext
from schemac.emit.cpp_code import function, ops_struct
from schemac.ir.operator import IMPLICIT
from schemac.lowering.conventions import Conventions, Parameter
from schemac.lowering.cpp_types import ELEMENTS

_BASE, _VIEW = Parameter("base", "const at::Tensor &"), Parameter("mutated_view", "const at::Tensor &")
_IS_SYMBOLIC, _INDEX = Parameter("has_symbolic_inputs", "bool"), Parameter("out_index", "int64_t")
_REAPPLIES = Parameter("reapply_views", "bool")
_MODE = Parameter("inverse_return_mode", "at::functionalization::InverseReturnMode")


def class_name(operator: ir.Operator) -> str:
    return f"{operator.name.identifier}_ViewMeta"


def has_several_results(operator: ir.Operator) -> bool:
    return isinstance(operator.schema.returns[0].type, ir.ListType)


def view_class_files(library: ir.Library, context: AtenContext) -> Iterator[File]:
    conventions = context.conventions
    groups = [each for each in library.view_groups if IMPLICIT not in each.view.keys]
    inverses = [f"static at::Tensor {_inverse(each.view, conventions, 'definition')};" for each in groups]
    yield context.render("view_inverses", body="\n".join(inverses))
    classes = [
        _ViewClass(operator, group.view, group.copy, conventions, context)
        for group in groups
        if group.copy and library.selection.has_all
        for operator in filter(None, (group.view, group.inplace))
    ]
    yield context.render("view_classes", body="\n\n".join([each.declaration() for each in classes]))
    roots = [member.name.root for each in groups for member in (each.view, each.copy) if member]
    pieces = [each.piece for each in classes if each.piece]
    roots += [name.partition(".")[0] for each in pieces for name in (each.view, each.copy)]
    yield context.render(
        "view_source",
        includes=include_lines([*operator_headers("operator", roots, context), *["numeric"] * bool(pieces)], context),
        body="\n\n".join([text for each in classes for text in each.definitions()]),
    )


def _inverse(view: ir.Operator, conventions: Conventions, part: str) -> str:
    """PyTorch defines it by hand. `part` picks the declaration's parameters, or a call's arguments."""
    others = conventions.dispatcher.signature(view).parameters[1:]
    parameters = [_BASE, _VIEW, _MODE, *[_INDEX] * has_several_results(view), *others]
    return f"{view.name.identifier}_inverse({_listed(parameters, part)})"


def _listed(parameters: Iterable[Parameter], part: str = "name") -> str:
    return ", ".join([_lent(each) if part == "lent" else getattr(each, part) for each in parameters])


class _ViewClass:
    def __init__(
        self,
        operator: ir.Operator,
        view: ir.Operator,
        copy: ir.Operator,
        conventions: Conventions,
        context: AtenContext,
    ) -> None:
        self._name, self._view, self._copy, self._conventions = class_name(operator), view, copy, conventions
        self._is_indexed = has_several_results(operator)
        self.piece = context.profile.view_pieces.get(operator.name.text)
        self._is_strided = context.profile.matches("strided_view", operator.name.text)
        self._inherited = [_IS_SYMBOLIC, *[_INDEX] * self._is_indexed]
        self._arguments = conventions.dispatcher.signature(operator).parameters[1:]
        pairs = zip(self._arguments, operator.schema.arguments[1:], strict=True)
        self._members = [
            _REAPPLIES,
            _MODE,
            *[Parameter(each.name, ELEMENTS.spell(typed.type)) for each, typed in pairs],
        ]

    def declaration(self) -> str:
        name, state = self._name, self._inherited + self._members
        taken = [*self._inherited, _REAPPLIES, _MODE, *self._arguments]
        unpacked = ", ".join([_lent(each, f"std::get<{index}>(tpl)") for index, each in enumerate(taken)])
        lines = [
            f"FUNCTIONALIZATION_VIEWMETA_NAME({name})",
            f"FUNCTIONALIZATION_VIEWMETA_SERIALIZABLE_TUPLE({_listed(state, 'type')});",
            "",
            f"{name}(const SerializableTuple& tpl) : {name}({unpacked}) {{}}",
            self._constructor(),
            "",
            "Tensor forward(const Tensor& base) override;",
            "Tensor reverse(const Tensor& base, const Tensor& mutated_view) override;",
            *["std::shared_ptr<ViewMeta> to_out_index(int64_t out_idx) override;"] * self._is_indexed,
            function("SerializableTuple to_serializable_tuple()", [f"return {{{_listed(state)}}};"]),
            "",
            *[f"{each.definition};" for each in self._members],
        ]
        return function(f"struct TORCH_API {name} : public ViewMeta", lines) + ";"

    def _constructor(self) -> str:
        own = [_REAPPLIES, _MODE, *self._arguments]
        flags = f"/*is_multi_output=*/{self._is_indexed}, /*is_as_strided=*/{self._is_strided}".lower()
        base = f"ViewMeta(has_symbolic_inputs, {flags}{', out_index' * self._is_indexed})"
        initializers = ", ".join([base, *[f"{each.name}({_kept(each)})" for each in own]])
        return f"{self._name}({_listed(self._inherited + own, 'definition')})\n    : {initializers} {{}}"

    def _forward(self) -> list[str]:
        if piece := self.piece:  # taking all results for each of them would be quadratic
            calls = [
                f"_ops::{each.replace('.', '_')}::call(base, {piece.arguments})" for each in (piece.view, piece.copy)
            ]
            return [f"const auto start = {piece.start};", f"return reapply_views ? {' : '.join(calls)};"]
        arguments, index = _listed([_BASE, *self._arguments], "lent"), "[out_index]" * self._is_indexed
        view, copy = (f"{ops_struct(each)}::call({arguments}){index}" for each in (self._view, self._copy))
        return [f"return reapply_views ? {view} : {copy};"]

    def definitions(self) -> Iterator[str]:
        yield function(f"at::Tensor {self._name}::forward({_BASE.definition})", self._forward())
        yield function(
            f"at::Tensor {self._name}::reverse({_listed([_BASE, _VIEW], 'definition')})",
            [f"return FunctionalInverses::{_inverse(self._view, self._conventions, 'lent')};"],
        )
        if self._is_indexed:
            state = _listed([*self._inherited, _REAPPLIES, _MODE, *self._arguments], "lent")
            yield function(
                f"std::shared_ptr<ViewMeta> {self._name}::to_out_index(int64_t out_index)",
                [f"return std::make_shared<{self._name}>({state});"],
            )


def _kept(parameter: Parameter) -> str:
    """The member owns what the argument only borrows."""
    name = parameter.name
    if _is_optional_list(parameter):
        return f"{name} ? std::optional({name}->vec()) : std::nullopt"
    return f"{name}.vec()" if parameter.argument and _is_borrowed_list(parameter.argument.type) else name


def _lent(parameter: Parameter, owner: str = "") -> str:
    """The argument, from what owns it."""
    owner = owner or parameter.name
    return f"{owner} ? {parameter.type}(*{owner}) : std::nullopt" if _is_optional_list(parameter) else owner


def _is_optional_list(parameter: Parameter) -> bool:
    type_ = parameter.argument and parameter.argument.type
    return isinstance(type_, ir.OptionalType) and _is_borrowed_list(type_.element)


def _is_borrowed_list(type_: ir.Type) -> bool:
    """Whether C++ passes the type as an ArrayRef. Lists of bools and of optional tensors own their elements."""
    return isinstance(type_, ir.ListType) and type_.element.text not in ("bool", "Tensor?")
