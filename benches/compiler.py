"""Cold, whole-process time and peak memory of the compiler, beside its peer. `python -m benches.compiler [WORD]`"""

import sys
from pathlib import Path

from benches.timing import compile_bytecode, medians
from tests.support import executorch, peer

EXAMPLE = Path(__file__).parent.parent / "examples/fused/ops.yaml"
ATEN = str(peer.ATEN_YAML)
ATEN_BACKENDS = ["cpp", "vmap", "registration", "functionalization", "cpu", "cuda", "aoti", "declarations"]


def python(code):
    return lambda out: [sys.executable, "-c", code.replace("OUT", repr(out))]


def library(backends, options="", source=ATEN):
    return python(f"import schemac; schemac.compile({str(source)!r}, {backends!r}, OUT, {options})")


def command(*arguments):
    return lambda out: [sys.executable, "-m", "schemac", "compile", *arguments, "-o", out]


def headers(*flags):
    return lambda out: peer.generate_command(out, "--generate", "headers", *flags)


def aten(*flags):
    return lambda out: [sys.executable, "-m", "schemac", "aten", *peer.flags_for(out), *flags]


def kernels(path):
    flags = ["--functions-yaml-path", path]
    return lambda out: [sys.executable, "-m", "schemac", "executorch", *executorch.flags_for(out), *flags]


def peer_kernels(path):
    def command(out):
        return executorch.peer_command(out, executorch.write_templates(Path(out).parent), "--functions-yaml-path", path)

    return command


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
        "aten, per operator",
        5,
        lambda out: peer.generate_command(out, "--per-operator-headers"),
        {"library": library(ATEN_BACKENDS), "command": aten("--per-operator-headers")},
    ),
    ("aten, aggregated", 5, peer.generate_command, {"command": aten()}),
    (
        "aten, sources",
        5,
        lambda out: peer.generate_command(out, "--per-operator-headers", "--generate", "sources"),
        {"command": aten("--per-operator-headers", "--generate", "sources")},
    ),
    (
        "aten, dry run",
        5,
        lambda out: peer.generate_command(out, "--per-operator-headers", "--dry-run"),
        {"command": aten("--per-operator-headers", "--dry-run")},
    ),
    *[
        (
            f"executorch, {path.parent.name}",
            9,
            peer_kernels(path),
            {"library": library(["executorch"], source=path), "command": kernels(path)},
        )
        for path in (executorch.PORTABLE, executorch.ROOT / "kernels/quantized/quantized.yaml")
    ],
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
    print("| job | interface | schemac | peer | ratio |\n|---|---|---|---|---|")
    for job, rounds, peers, ours in JOBS:
        if word in job:
            figures = medians([*ours.values(), *filter(None, [peers])], rounds)
            for interface, mine in zip(ours, figures, strict=False):
                beside = f"{figures[-1]} | {figures[-1].seconds / mine.seconds:.1f}x" if peers else " | "
                print(f"| {job} | {interface} | {mine} | {beside} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
