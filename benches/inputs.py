"""Inputs of three sizes: a library of five operators, PyTorch's file, and ten times that."""

import re
from pathlib import Path

import schemac
from harness import executorch, peer, trees

SMALL = """
library: small
operators:
  - func: swiglu(Tensor gate, Tensor up) -> Tensor
    elementwise: gate * sigmoid(gate) * up
  - func: blend(Tensor a, Tensor b, *, Scalar weight=0.5) -> Tensor
    ufunc_inner_loop: blend (Floating, Half)
    autogen: blend_, blend.out
  - func: moments.out(Tensor x, *, Tensor(a!) mean, Tensor(b!) var) -> (Tensor(a!) mean, Tensor(b!) var)
    structured: True
    dispatch: {CPU: moments}
    autogen: moments
  - func: rms_norm(Tensor x, Tensor weight, float eps=1e-6) -> Tensor
    dispatch: {CPU: rms_norm}
  - func: store(Tensor! cache, Tensor rows, int start) -> ()
    dispatch: {CPU: store}
"""
_TYPES = ["Tensor", "Scalar", "int", "float", "int[]", "Tensor[]", "str"]
_NAMES = re.compile(r"^(- func:|  structured_delegate:|  autogen:|    [A-Z][\w, ]*:)(.*?)(?=[(#]|$)", re.M)


def _written(path, text):
    path.write_text(text)
    return path


def _entries(text):
    return re.split(r"^(?=- (?:func|op):)", text, flags=re.M)[1:]


def small(folder):
    return _written(folder / "small.yaml", SMALL)


def overloads(folder, count):
    """Writes a library with `count` overloads of one name, and returns its path."""
    kinds = [[_TYPES[number // 7**place % 7] for place in range(3)] for number in range(count)]
    entries = [f"- func: f.v{index}({a} a, {b} b, {c} c) -> Tensor\n" for index, (a, b, c) in enumerate(kinds)]
    return _written(folder / f"overloads{count}.yaml", "library: many\noperators:\n" + "".join(entries))


def _renamed(entry, prefix):
    """Returns an entry with `prefix` before the names of its operator, variants and kernels."""
    return _NAMES.sub(lambda match: match[1] + re.sub(r"(^|,) +(?=\w)", rf"\1 {prefix}", match[2]), entry)


def tenfold(folder):
    """Writes an operator file ten times the size of PyTorch's, and returns its path.

    It has PyTorch's entries, and renamed copies of those that still compile under another name.
    """
    entries = _entries(peer.ATEN_YAML.read_text())
    path = trees.make_tree(folder, "") / "native/native_functions.yaml"
    (folder / "tools").mkdir()
    (folder / "tools/autograd").symlink_to(peer.AUTOGRAD)
    copied = [entry for entry in entries if not re.match(r"- func: __", entry)]
    while True:
        path.write_text("".join(entries + [_renamed(entry, "z") for entry in copied]))
        found = schemac.check(path, "cpp,registration,functionalization,python")
        lines = [diagnostic.location for diagnostic in found if diagnostic.severity == "error"]
        if not lines:
            break
        text = path.read_text().splitlines()
        heads = {
            next(line for line in text[location.line - 1 :: -1] if line.startswith("- func")) for location in lines
        }
        stems = "|".join(re.match(r"- func: z?(\w+?)(_copy|_functional|_)?[.(]", head)[1] for head in heads)
        copied = [entry for entry in copied if not re.match(rf"- func: ({stems})(_copy|_functional|_)?[.(]", entry)]
    count = round(9 * len(entries) / len(copied))
    return _written(path, "".join(entries + [_renamed(entry, f"z{n}") for n in range(count) for entry in copied]))


def kernel_file(folder, count):
    """Returns the path of an ExecuTorch file with `count` custom operators, or of its portable kernels for None."""
    if count is None:
        return Path(executorch.PORTABLE)
    entry = "- func: my::f{0}.out(Tensor x, int n, *, Tensor(a!) out) -> Tensor(a!)\n"
    entry += "  kernels:\n    - arg_meta: null\n      kernel_name: my::f{0}\n"
    return _written(folder / f"kernels{count}.yaml", "".join(map(entry.format, range(count))))
