"""Cold, whole-process time and peak memory of the compiler, beside torchgen. `python -m benches.compiler [WORD]`"""

import sys
from pathlib import Path

from benches.timing import compile_bytecode, medians
from tests.support import peer

EXAMPLE = Path(__file__).parent.parent / "examples/fused/ops.yaml"
ATEN = str(peer.ATEN_YAML)


def python(code):
    return lambda out: [sys.executable, "-c", code.replace("OUT", repr(out))]


def library(backends, options="", source=ATEN):
    return python(f"import schemac; schemac.compile({str(source)!r}, {backends!r}, OUT, {options})")


def command(*arguments):
    return lambda out: [sys.executable, "-m", "schemac", "compile", *arguments, "-o", out]


def headers(*flags):
    return lambda out: peer.generate_command(out, "--generate", "headers", *flags)


def python_bindings(out):
    code = f"from torchgen.packaged.autograd.gen_python_functions import gen; gen(*{peer.python_arguments(out)!r})"
    return [sys.executable, "-c", code]


# (job, rounds, the peer's command, ours by interface)
JOBS = [
    (
        "analyze",
        15,
        python(f"import torchgen.gen as gen; gen.parse_native_yaml({ATEN!r}, {str(peer.TAGS_YAML)!r})"),
        {"library": python(f"import schemac; schemac.analyze({ATEN!r})")},
    ),
    (
        "cpp, per operator",
        5,
        headers("--per-operator-headers"),
        {"library": library(["cpp"]), "command": command("--torch", "-b", "cpp")},
    ),
    (
        "cpp, aggregated",
        5,
        headers(),
        {
            "library": library(["cpp"], "per_operator_headers=False"),
            "command": command("--torch", "-b", "cpp", "--no-per-operator-headers"),
        },
    ),
    (
        "bindings and stubs",
        15,
        python_bindings,
        {
            f"{backend}, {interface}": run
            for backend in ("python", "pyi")
            for interface, run in [("library", library([backend])), ("command", command("--torch", "-b", backend))]
        },
    ),
    ("cpp, cpu, cuda and pyi", 5, None, {"command": command("--torch")}),
    (
        "the example library",
        15,
        None,
        {"library": library(["cpp", "cpu", "cuda", "pyi"], source=EXAMPLE), "command": command(EXAMPLE)},
    ),
]


def main(word=""):
    compile_bytecode()
    print("| job | interface | schemac | torchgen | ratio |\n|---|---|---|---|---|")
    for job, rounds, peers, ours in JOBS:
        if word in job:
            figures = medians([*ours.values(), *filter(None, [peers])], rounds)
            for interface, mine in zip(ours, figures, strict=False):
                beside = f"{figures[-1]} | {figures[-1].seconds / mine.seconds:.1f}x" if peers else " | "
                print(f"| {job} | {interface} | {mine} | {beside} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
