"""Checks the options that name devices and dispatch keys against the profile."""

from schemac.base.diagnostics import did_you_mean
from schemac.context.aten import AtenContext
from schemac.loader.options import report_option


def check_options(context: AtenContext) -> None:
    _check_devices(context)
    _check_keys(context)


def _check_devices(context: AtenContext) -> None:
    known = context.profile.device_keys
    for device in [name for name in context.options.devices if name not in known]:
        report_option(f"`{device}` is not a device that needs asking for", did_you_mean(device, known), context)


def _check_keys(context: AtenContext) -> None:
    """Warns of likely misspellings in the `keys` option, and reports `static_dispatch` keys that are not built."""
    known = context.profile.dispatch_keys
    for key in context.options.keys:
        # PyTorch's mobile builds also name backends that have no generated code, such as Vulkan.
        if key not in known and (hint := did_you_mean(key, known)):
            report_option(f"`{key}` is not a dispatch key with kernels", hint, context, "warning")
    for key in context.options.static_dispatch:
        if key not in context.built_keys:
            why_not_built = "its device is not asked for, or the list of backends leaves it out"
            hint = why_not_built if key in known else did_you_mean(key, known)
            report_option(f"static dispatch cannot call `{key}`", hint, context)
