"""The target of an overlay that is compiled as the source: an out-of-tree backend for an installed PyTorch."""

from schemac.context.aten import OverlayOptions
from schemac.loader.aten import load_overlay
from schemac.targets import target_named

_TREE = target_named("aten")

TARGET = _TREE._replace(
    description="an overlay that is the source",
    options=OverlayOptions,
    load=load_overlay,
    lints=(),  # nearly every operator is PyTorch's, which this user cannot change
    backends={**_TREE.backends, "registration": "aten.overlay"},
)
