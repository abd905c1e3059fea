"""What a command says about an argument that it does not know, or is given twice."""

import argparse
import difflib
import re
from typing import Any


class Once(argparse.Action):
    """Keeps an option's value. Where argparse would silently drop it for a second one, this refuses."""

    def __call__(
        self, parser: argparse.ArgumentParser, options: argparse.Namespace, value: Any, _: str | None = None
    ) -> None:
        if vars(options).setdefault("given", {}).setdefault(self.dest, value) != value:
            raise argparse.ArgumentError(self, "it takes one value, but was given two")
        setattr(options, self.dest, value)


def with_nearest(complaint: str, usage: str) -> str:
    """Adds, for the first unknown option in the complaint, the most similar one that `usage` names."""
    known = re.findall(r"--[a-z][\w-]+", usage)
    for given in re.findall(r"(?<!\S)--?[a-zA-Z][\w-]+", complaint.partition("unrecognized arguments:")[2]):
        longer = [each for each in known if each.startswith(given)]
        if close := longer or difflib.get_close_matches(given.lower(), known, n=1, cutoff=0.7):
            return f"{complaint}; did you mean {close[0]}?"
    return complaint
