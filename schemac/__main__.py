"""The command as a process of its own."""

import gc
import sys


def run() -> int:
    gc.disable()
    from schemac.cli import main

    status = main()
    gc.freeze()  # or Python would search all objects for cycles on its way out
    return status


if __name__ == "__main__":
    sys.exit(run())
