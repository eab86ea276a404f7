"""Each pass, run alone on a library that has only been loaded."""

import itertools

import pytest
from attrs import evolve

from schemac import ir
from schemac.driver import pipeline
from schemac.passes.overloads import GroupOverloads
from schemac.passes.pairing import PairVariants
from schemac.passes.sorting import SortOverloads
from schemac.passes.tensor_options import SynthesizeTensorOptions
from schemac.passes.ufuncs import ResolveUfuncs
from schemac.passes.validation import Validate
from schemac.passes.variants import SynthesizeVariants
from schemac.passes.views import GroupViews

OPTIONS = "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None"


def load(path, **options):
    """Returns the library and the context of a file on which no pass has run."""
    return pipeline.load(*pipeline.read_source(path, options, ()), options, (), only_reads=True)[1:]


@pytest.fixture
def loaded(library_file):
    def load_entries(*entries, **options):
        return load(library_file("\n".join(f"- func: {entry}" for entry in entries)), **options)

    return load_entries


def names(*things):
    return [thing and str(thing.name) for thing in things]


def test_tensor_options(tree_file):
    entries = [
        f"make(int n, *, Generator? g=None, {OPTIONS}, MemoryFormat? memory_format=None) -> Tensor",
        f"new_thing(Tensor self, *, {OPTIONS}) -> Tensor",
        f"thing_like(Tensor self, *, {OPTIONS}) -> Tensor",
        f"marked(Tensor self, *, {OPTIONS}) -> Tensor\n  category_override: factory",
        f"cast(Tensor self, *, {OPTIONS}) -> Tensor",
        f"positional(int n, {OPTIONS}) -> Tensor",
        "partial(int n, *, ScalarType? dtype=None, Device? device=None) -> Tensor",
    ]
    library = SynthesizeTensorOptions(has_python_keywords=True).run(
        *load(tree_file("\n".join(f"- func: {entry}" for entry in entries)))
    )
    assert [operator.is_factory for operator in library.operators] == [True, False, False, True, False, False, False]
    four = ["dtype", "layout", "device", "pin_memory"]
    assert [names(*operator.tensor_options) for operator in library.operators] == [four] * 5 + [[]] * 2
    assert [names(*operator.option_keywords) for operator in library.operators] == [[*four, "requires_grad"]] * 4 + [
        four,
        [],
        [],
    ]
    assert names(*library.operators[0].keywords) == ["g", "memory_format"]


def test_validation_reports_and_changes_nothing(loaded):
    library, context = loaded("f(int a=1.5, int a) -> ()")
    assert Validate().run(library, context) is library
    codes = {diagnostic.code for diagnostic in context.diagnostics}
    assert codes == {"bad-default", "duplicate-argument", "default-order"}


@pytest.mark.parametrize(
    ("entry", "autogen", "schemas"),
    [
        (
            "f.x(Tensor a, *, int k=1) -> Tensor",
            "f_.x, f.x_out",
            [
                "f.x_out(Tensor a, *, int k=1, Tensor(a!) out) -> Tensor(a!)",
                "f_.x(Tensor(a!) a, *, int k=1) -> Tensor(a!)",
            ],
        ),
        (
            "f_(Tensor(a!) self) -> Tensor(a!)",
            "f, f.out",
            ["f.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)", "f(Tensor self) -> Tensor"],
        ),
        (
            "f(Tensor x, Tensor(a!) state) -> (Tensor, Tensor)",
            "f_functional, f.out",
            [
                "f.out(Tensor x, Tensor(a!) state, *, Tensor(b!) out0, Tensor(c!) out1) -> (Tensor(b!), Tensor(c!))",
                "f_functional(Tensor x, Tensor state) -> (Tensor, Tensor, Tensor state_out)",
            ],
        ),
        ("f(Tensor x) -> Tensor[]", "f.out", ["f.out(Tensor x, *, Tensor(a!)[] out) -> ()"]),
        ("f.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)\n  structured: True", "f", ["f(Tensor x) -> Tensor"]),
    ],
)
def test_variants(loaded, entry, autogen, schemas):
    library, context = loaded(f"{entry}\n  autogen: {autogen}")
    result = SynthesizeVariants(skips_implicit=False, makes_inplace=True, keeps_module=True).run(library, context)
    assert [str(operator.schema) for operator in result.operators[1:]] == schemas
    assert all(operator.is_generated and "generated" in operator.tags for operator in result.operators[1:])
    assert (
        SynthesizeVariants(skips_implicit=False, makes_inplace=True, keeps_module=True).run(result, context) == result
    )
    assert context.diagnostics == []


def test_variants_of_a_ufunc_delegate_to_it(loaded):
    library = SynthesizeVariants(skips_implicit=False, makes_inplace=True, keeps_module=True).run(
        *loaded("f(Tensor x) -> Tensor\n  ufunc_inner_loop: f (Float)\n  autogen: f_, f.out")
    )
    assert [(operator.structured_delegate, operator.kernels) for operator in library.operators[1:]] == [
        (ir.OperatorName("f"), ())
    ] * 2


def test_pairing(loaded):
    library = PairVariants(needs_out=False).run(
        *loaded(
            "f.grad(Tensor self, int n, *, Tensor(a!) grad) -> Tensor(a!)",
            "f_(Tensor(a!) self, int n) -> Tensor(a!)",
            "f.other(Tensor self, int n=1) -> Tensor",
            "f(Tensor self, int n) -> Tensor",
            "g(Tensor x, Tensor(a!) s) -> Tensor",
            "g_functional(Tensor x, Tensor s) -> (Tensor, Tensor)",
            "g.out(Tensor x, Tensor(a!) s, *, Tensor(b!) out) -> Tensor(b!)",
        )
    )
    assert [names(g.functional, g.out, g.inplace, g.mutable) for g in library.groups] == [
        ["f", "f.grad", "f_", None],
        ["g_functional", "g.out", None, "g"],
    ]
    assert library.group_of(library.find("f_")) is library.groups[0]
    assert library.group_of(library.find("f.other")) is None


def test_views(loaded):
    library = GroupViews().run(
        *loaded(
            "v_copy(Tensor self) -> Tensor",
            "v(Tensor(a) self) -> Tensor(a)",
            "v_(Tensor(a!) self) -> Tensor(a!)\n  tags: inplace_view",
            "parts(Tensor(a -> *) self) -> Tensor(a)[]",
            "lone_copy(Tensor self) -> Tensor",
        )
    )
    assert [names(g.view, g.copy, g.inplace) for g in library.view_groups] == [
        ["v", "v_copy", "v_"],
        ["parts", None, None],
    ]


def test_ufuncs(loaded):
    loops = "{Generic: 'g (Floating)', ScalarOnly: s (Bool), CPUVector: v (Double), CUDAFunctor: F (Half)}"
    library, context = loaded(f"f(Tensor x) -> Tensor\n  ufunc_inner_loop: {loops}")
    (ufunc,) = ResolveUfuncs().run(evolve(library, groups=(ir.Group(*library.operators),)), context).ufuncs
    assert ufunc.loops == (
        ir.DtypeLoops("Float", "g", "g", "g", ()),
        ir.DtypeLoops("Double", "g", "v", "g", ()),
        ir.DtypeLoops("Bool", "s", None, "s", ()),
        ir.DtypeLoops("Half", None, None, None, (("CUDAFunctor", "F"),)),
    )


def test_overloads(loaded):
    library = GroupOverloads().run(
        *loaded(
            "f.a_out(Tensor x, *, Tensor(a!) lo, Tensor(b!) hi) -> (Tensor(a!), Tensor(b!))",
            "f.a(Tensor x) -> (Tensor, Tensor)",
            "f.b(int x) -> Tensor",
            "f.c(float x, *, Tensor! result) -> ()",
            "f.d(str x) -> Tensor\n  python_module: text",
        )
    )
    main, text = library.python_functions
    assert [names(overload.operator, overload.out, *overload.outs) for overload in main.overloads] == [
        ["f.a", "f.a_out", "lo", "hi"],
        ["f.b", None],
        ["f.c", None, "result"],
    ]
    assert (text.name, text.module, len(text.overloads)) == ("f", "text", 1)


def as_one_function(library, operators):
    overloads = tuple(map(ir.Overload, operators))
    return evolve(library, python_functions=(ir.PythonFunction("f", "", False, overloads),))


def test_sorting_puts_narrow_types_first_whatever_the_file_says(loaded):
    types = ["Tensor a, Tensor b", "Scalar a, Tensor b", "Tensor a, Scalar b", "Scalar a, Scalar b"]
    library, context = loaded(*(f"f.n{index}({type_}) -> ()" for index, type_ in enumerate(types)))
    for operators in itertools.permutations(library.operators):
        (function,) = SortOverloads().run(as_one_function(library, operators), context).python_functions
        assert [overload.operator for overload in function.overloads] == list(library.operators)


def test_a_cycle_is_an_error(loaded, tmp_path):
    (tmp_path / "cycle.toml").write_text('python_precedence = [["Scalar", "Tensor"]]')
    library, context = loaded("f.t(Tensor a) -> ()", "f.s(Scalar a) -> ()", profile=tmp_path / "cycle.toml")
    SortOverloads().run(as_one_function(library, library.operators), context)
    (error,) = context.diagnostics
    assert (error.code, error.location.line, error.related.line) == ("overload-cycle", 4, 3)
