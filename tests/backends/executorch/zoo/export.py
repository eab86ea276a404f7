"""export.py FOLDER: writes zoo.pte, and portable.pte with its selection and the numbers that PyTorch gives."""

import json
import sys
from pathlib import Path

import torch
from executorch.codegen.tools.gen_oplist import gen_oplist
from executorch.exir import EdgeCompileConfig, to_edge
from torch.nn import functional

import schemac

HERE, OUT = Path(__file__).parent, Path(sys.argv[1])
libraries = {name: torch.library.Library(name, "DEF") for name in ("my", "other", "zoo")}
for operator in schemac.analyze(HERE / "ops.yaml", fallbacks=HERE / "other.yaml").operators:
    if schema := operator.schema.outs and operator.schema:
        library, count, size = libraries[operator.namespace], len(schema.outs), 15 if "every" in str(schema) else 1
        library.define(str(schema))
        library.define(f"{schema.name.name}({', '.join(map(str, schema.inputs))}) -> ({', '.join(['Tensor'] * count)})")

        def results(x, *rest, count=count, size=size):
            made = tuple(x.new_empty(size, dtype=torch.float) for _ in range(count))
            return made if count > 1 else made[0]

        library.impl(schema.name.name, results, "CompositeExplicitAutograd")


class Zoo(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.longs, self.point, self.doubles = torch.tensor([1]), torch.tensor(4.0), torch.ones(1).double()
        self.halves, self.image = torch.ones(1).half(), torch.ones(2, 2, 2, 2).to(memory_format=torch.channels_last)

    def forward(self, x):
        zoo, longs = torch.ops.zoo, self.longs
        keyed = [zoo.keyed(z, None, longs) for z in (x, self.doubles, self.halves)]
        keyed += [zoo.keyed(self.image, x, longs), zoo.keyed(x, x, longs), zoo.keyed(longs, None, x)]
        lists = [3, 4], [0.5, 1.5], [False, True], [x, self.point], [None, x]
        every = zoo.every(x, 2, 2.5, True, "four", 0.25, *lists, None, torch.float64, [9])
        return torch.ops.my.f(x), torch.ops.other.f(x), *keyed, *zoo.pair(self.point, [x, x, x]), every


class Portable(torch.nn.Module):
    def forward(self, x):
        image = functional.avg_pool2d(functional.pad(x.flip(1), (1, 1), value=0.5), 2, ceil_mode=True)
        values, places = image.topk(2)
        parts = torch.cat(image.cumsum(1).split([1, 2], -1)[::-1], -1)
        return (
            values,
            places.float(),
            parts.amax((0, 1)),
            x[:, torch.tensor([1, 0])].clamp(min=9.5),
            x.var(0, correction=0),
        )


def save(name, model, x):
    config = EdgeCompileConfig(_check_ir_validity=False)
    program = to_edge(torch.export.export(model, (x,)), compile_config=config).to_executorch()
    (OUT / f"{name}.pte").write_bytes(program.buffer)
    gen_oplist(output_path=OUT / f"{name}.yaml", model_file_path=OUT / f"{name}.pte")


save("zoo", Zoo(), torch.ones(1))
x = torch.arange(24.0).view(2, 3, 4)
save("portable", Portable(), x)
(OUT / "portable.json").write_text(json.dumps(torch.cat([result.flatten() for result in Portable()(x)]).tolist()))
