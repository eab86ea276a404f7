"""What an output folder holds."""


def on_disk(folder):
    """Returns the text of each file in a folder by its relative path, without schemac's own record."""
    paths = [path for path in folder.rglob("*") if path.is_file() and path.parent.name != ".schemac"]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}
