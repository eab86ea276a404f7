"""What an output folder holds."""


def on_disk(folder):
    """Path -> text, less schemac's record."""
    paths = [path for path in folder.rglob("*") if path.is_file() and path.parent.name != ".schemac"]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}
