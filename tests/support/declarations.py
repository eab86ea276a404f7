"""Reduces a C++ header to its interface: each declaration with its scope, without bodies or comments."""

import re
from collections import Counter
from itertools import zip_longest

_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|^[ \t]*#(?:\\\n|[^\n])*|"(?:\\.|[^"\\])*"|\w+|\S', re.S | re.M)


def _tokens(text):
    return [token for token in _TOKEN.findall(text) if not token.startswith(("//", "/*"))]


def includes(text):
    return set(includes_in_order(text))


def includes_in_order(text):
    return list(dict.fromkeys(re.findall(r"^#include <(.*)>", text, re.M)))


def first_difference(found, expected):
    return next((pair for pair in zip_longest(found, expected) if pair[0] != pair[1]), None)


def declarations(text):
    return Counter(declarations_in_order(text))


def declarations_in_order(text):
    found = []
    scopes, current, parentheses = [], [], 0
    tokens = iter(_tokens(text))
    for token in tokens:
        if token.lstrip().startswith("#"):
            if "#include" not in token:
                found.append(("", " ".join(token.split())))
        elif parentheses or token not in "{};":
            parentheses += (token == "(") - (token == ")")
            current.append(token)
        elif token == "{" and {"namespace", "struct", "class", "enum"} & set(current) and current[-1] != ")":
            scopes.append(" ".join(current).removeprefix("namespace ").replace(" : : ", "::"))
            current = []
        else:
            if current:
                found.append(("::".join(scopes), " ".join(current)))
            current = []
            if token == "{":
                _skip_body(tokens)
            elif token == "}":
                scopes.pop()
    return found


def _skip_body(tokens):
    depth = 1
    while depth:
        token = next(tokens)
        depth += (token == "{") - (token == "}")
