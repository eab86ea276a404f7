"""Time and peak memory of every backend and command, beside the peer. `python -m benches.compiler [WORD]`"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import schemac
from benches import inputs
from benches.timing import compile_bytecode, medians, run_once
from tests.support import executorch, peer

DEFAULT = "cpp,cpu,cuda,pyi"
ATEN = "cpp,vmap,registration,functionalization,cpu,cuda,aoti,declarations"
FOR_ALL = ["cpp", "cpu", "cuda", "pyi", "python", "registration", "json", DEFAULT]
FOR_PYTORCH = ["functionalization", "vmap", "aoti", "declarations"]
SPLIT = "--per-operator-headers"


class Job(NamedTuple):
    """Each of the last three takes an output folder, and returns a command line."""

    name: str
    library: object
    command: object
    peer: object = None


def python(code):
    return lambda out: [sys.executable, "-c", code.replace("OUT", repr(str(out)))]


def call(function, *arguments, **keywords):
    listed = [*map(repr, map(str, arguments)), *(f"{name}={value}" for name, value in keywords.items())]
    return python(f"import schemac; schemac.{function}({', '.join(listed)})")


def command(*words):
    return lambda out: [sys.executable, "-m", "schemac", *(str(word).replace("OUT", str(out)) for word in words)]


def compiling(path, backends, peers=None):
    return Job(
        backends,
        call("compile", path, backends, out="OUT"),
        command("compile", path, "-b", backends, "-o", "OUT"),
        peers,
    )


def general_jobs(path, operator, peers):
    yield Job("analyze", call("analyze", path), None, peers.get("analyze"))
    yield from (compiling(path, each, peers.get(each)) for each in FOR_ALL)
    for name, *others in (["check"], ["explain", operator], ["diff", path]):
        yield Job(name, call(name, path, *others), command(name, path, *others))


def tree_jobs(path):
    tree, tags = path.parent.parent, path.with_name("tags.yaml")

    def torchgen(*flags):
        return lambda out: peer.generate_command(out, *flags, source=tree)

    def bindings(out):
        arguments = (str(out), str(path), *peer.python_arguments(out)[2:])
        return python(f"from torchgen.packaged.autograd.gen_python_functions import gen; gen(*{arguments!r})")(out)

    analyze = python(f"import torchgen.gen as gen; gen.parse_native_yaml({str(path)!r}, {str(tags)!r})")
    yield from general_jobs(
        path, "add.Tensor", {"analyze": analyze, "cpp": torchgen(SPLIT, "--generate", "headers"), "python": bindings}
    )
    shims = schemac.installed_torch_yaml().parents[3] / "aoti/fallback_ops.py"
    for backends in FOR_PYTORCH:
        yield Job(
            backends,
            call("compile", path, backends, out="OUT", shims=repr(str(shims))),
            None if backends == "aoti" else compiling(path, backends).command,
        )
    aten = command("aten", *peer.flags_for("OUT", tree), SPLIT)
    yield Job("aten", call("compile", path, ATEN, out="OUT", shims=repr(str(shims))), aten, torchgen(SPLIT))


def kernel_jobs(path, folder):
    flags, templates = ["--functions-yaml-path", path], executorch.write_templates(folder)
    ours = command("executorch", *executorch.flags_for("OUT"), *flags)
    yield Job(
        "executorch",
        compiling(path, "executorch").library,
        ours,
        lambda out: executorch.peer_command(out, templates, *flags),
    )


def again(job, folder):
    """Into folders that are up to date. The peers do all their work again, so their first time stands."""
    commands = []
    for each in (job.library, job.command):
        out = tempfile.mkdtemp(dir=folder)
        run_once(each, out)
        commands.append(lambda _, each=each, out=out: each(out))
    return Job(f"{job.name}, again", *commands)


def in_another_process(function, *arguments):
    """A child's peak memory is never below its parent's, so this one must stay small."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def cases(folder):
    """(input, rounds, jobs)"""
    for count, label, rounds in [(5, "5 operators", 9), (None, "real", 3), (2090, "tenfold", 1)]:

        def jobs(count=count, label=label):
            (own := folder / label).mkdir()
            if count == 5:
                yield from general_jobs(inputs.small(own), "blend", {})
            else:
                yield from tree_jobs(in_another_process(inputs.tenfold, own) if count else peer.ATEN_YAML)
            yield from kernel_jobs(inputs.kernel_file(own, count), own)

        yield label, rounds, jobs
    for count in (30, 300):
        yield f"{count} overloads", 5, lambda count=count: general_jobs(inputs.overloads(folder, count), "f.v1", {})


def row(label, job, rounds, first_peer=None):
    given = [each for each in job[1:] if each]
    figures = dict(zip(given, medians(given, rounds), strict=True))
    library, shell, theirs = (figures.get(each) for each in job[1:])
    theirs = theirs or first_peer
    ratio = f"{theirs.seconds / max(each.seconds for each in (library, shell) if each):.1f}x" if theirs else ""
    print(f"| {label} | {job.name} | {library} | {shell or ''} | {theirs or ''} | {ratio} |", flush=True)
    return theirs


def main(word=""):
    """WORD picks the inputs whose label has it."""
    compile_bytecode()
    print("| input | job | library | command | peer | ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for label, rounds, jobs in cases(Path(folder)):
            for job in jobs() if word in label else ():
                if label == "tenfold" and job.name not in ("analyze", "executorch"):
                    job = job._replace(peer=None)  # it would take minutes
                theirs = row(label, job, rounds)
                if job.name in ("aten", "executorch", DEFAULT):
                    row(label, again(job, folder), 9, theirs)


if __name__ == "__main__":
    main(*sys.argv[1:])
