"""Properties that hold for every library, tested on those that `schemac.testing` draws."""

import itertools

import attrs
import pytest
from hypothesis import Phase, given, settings

import schemac
from harness import toolchain
from schemac import testing
from schemac.driver.pipeline import generate
from schemac.targets import target_named

some = settings(max_examples=60)


@given(testing.schemas())
def test_a_schema_prints_back(schema):
    assert schemac.parse(str(schema)) == schema


@given(testing.types())
def test_a_type_prints_back(type_):
    assert schemac.parse(f"f({type_} x) -> ()").arguments[0].annotated_type == type_


@some
@given(testing.libraries())
def test_a_library_loads_back_from_json(library):
    assert schemac.from_json(schemac.to_json(library)) == library


@some
@given(text=testing.library_texts())
def test_passes_are_idempotent(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "idempotent.yaml"
    path.write_text(text)
    result = generate(path, [], {})
    library, context = result.library, result.context
    for pass_ in [*target_named("library").passes, *target_named("library").python_passes]:
        once = pass_.run(library, context)
        assert pass_.run(once, context) == once, pass_.name
        library = once
    assert (library, context.has_errors) == (result.library, False)


# A value of the first type also passes for the second.
NARROWER = {("Tensor", "Scalar"), ("Tensor", "int"), ("int", "int[]"), ("int[]", "Tensor[]")}


@given(testing.libraries())
def test_sorting_respects_the_order_and_loses_nothing(library):
    overloads = [overload for function in library.python_functions for overload in function.overloads]
    bound = [operator for overload in overloads for operator in (overload.operator, overload.out)]
    assert sorted(operator.name.text for operator in bound if operator) == sorted(
        operator.name.text for operator in library.operators if not operator.is_backward
    )
    for function in library.python_functions:
        types = [[argument.type.text for argument in overload.inputs] for overload in function.overloads]
        for earlier, later in itertools.combinations(types, 2):
            assert not all(a == b or (a, b) in NARROWER for a, b in zip(later, earlier, strict=True))


@some
@given(testing.libraries())
def test_a_library_differs_from_itself_only_where_it_is_changed(library):
    assert schemac.diff(library, library) == ()
    (change,) = schemac.diff(library, attrs.evolve(library, operators=library.operators[1:]))
    assert (change.operator, change.is_breaking) == (library.operators[0].qualified_name, True)


@pytest.mark.slow
def test_random_libraries_compile(tmp_path):
    """Compiles all libraries as one translation unit, since reading PyTorch's headers is most of the work."""
    texts = []

    @settings(max_examples=40, phases=[Phase.generate])
    @given(testing.library_texts("NAME", max_names=5))
    def draw(text):
        texts.append(text)

    draw()
    sources = []
    for index, text in enumerate(texts):
        (source := tmp_path / f"{index}.yaml").write_text(text.replace("NAME", f"drawn{index}"))
        files = schemac.compile(source, ["cpp", "cpu", "registration", "python", "pyi"], tmp_path).files
        sources += [path for path in files if path.endswith(("/Functions.h", "/Register.cpp")) or "UfuncCPU_" in path]
        for path in [file for file in files if file.endswith((".py", ".pyi"))]:
            compile(files[path], path, "exec")
    (tmp_path / "all.cpp").write_text("".join(f"#include <{path}>\n" for path in sources))
    assert len(sources) > 80
    assert toolchain.run(*toolchain.compiler("-fsyntax-only", f"-I{tmp_path}"), tmp_path / "all.cpp") == ""
