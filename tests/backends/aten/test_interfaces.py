"""The comparison with torchgen overlooks only what other files cannot see."""

import pytest

from tests.support.interfaces import interface

TEMPLATE = "template <typename rule_t, rule_t rule> Tensor plumbing(const Tensor & self, rule_t other) {}"


def test_the_names_of_template_parameters_are_overlooked():
    assert interface("a.h", TEMPLATE.replace("rule", "batch_rule")) == interface("a.h", TEMPLATE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("rule_t rule>", "int rule>"),
        ("rule_t rule>", "typename rule>"),
        (", rule_t rule>", ">"),
        ("rule_t other", "rule other"),
        ("self", "input"),
        ("plumbing", "piping"),
    ],
)
def test_any_other_change_to_a_template_is_seen(old, new):
    assert interface("a.h", TEMPLATE.replace(old, new)) != interface("a.h", TEMPLATE)


def test_a_namespace_alias_counts_only_in_a_header():
    alias = "namespace brief = some::lengthy;\n"
    assert interface("a.cpp", alias + "void f() {}") == {("", "void f ( )")}
    assert interface("a.h", alias + "void f();") != interface("a.h", "void f();")
