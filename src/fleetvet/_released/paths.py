"""The three files that the live cases were released in, which JUnit's class names and pytest's arguments still name."""

import os
import re

from fleetvet.engine import catalog

FILES = {"wire": "test_wire", "host": "test_machine", "drill": "test_drills"}  # by kind of invariant
_FOLDERS = {"test_wire": "wire", "test_machine": "host", "test_drills": "drills"}


def current(argument: str) -> str:
    """`tests_live/test_wire.py::test_listening[a]` is now in `tests_live/wire/test_listening.py`."""
    found = re.fullmatch(rf"(.*tests_live/({'|'.join(_FOLDERS)})\.py)(::(\w+).*)?", argument)
    if not found or os.path.exists(found[1]):
        return argument
    folder = catalog.FOLDER / _FOLDERS[found[2]]
    return f"{folder}/{found[4]}.py{found[3]}" if found[3] else str(folder)
