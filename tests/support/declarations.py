"""Reduces a C++ header to its interface: each declaration with its scope, without bodies or comments."""

import re
from collections import Counter

_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|^[ \t]*#(?:\\\n|[^\n])*|"(?:\\.|[^"\\])*"|\w+|\S', re.S | re.M)


def _tokens(text):
    return [token for token in _TOKEN.findall(text) if not token.startswith(("//", "/*"))]


def includes(text):
    return set(re.findall(r"^#include <(.*)>", text, re.M))


def declarations(text):
    found = Counter()
    scopes, current, parentheses = [], [], 0
    tokens = iter(_tokens(text))
    for token in tokens:
        if token.lstrip().startswith("#"):
            if "#include" not in token:
                found["", " ".join(token.split())] += 1
        elif parentheses or token not in "{};":
            parentheses += (token == "(") - (token == ")")
            current.append(token)
        elif token == "{" and {"namespace", "struct", "class", "enum"} & set(current) and current[-1] != ")":
            scopes.append(" ".join(current).removeprefix("namespace ").replace(" : : ", "::"))
            current = []
        else:
            if current:
                found["::".join(scopes), " ".join(current)] += 1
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
