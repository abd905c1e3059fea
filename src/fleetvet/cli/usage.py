"""What a command says about an argument that it does not know."""

import difflib
import re


def with_nearest(complaint: str, usage: str) -> str:
    """Adds, for the first unknown option in the complaint, the most similar one that `usage` names."""
    known = re.findall(r"--[a-z][\w-]+", usage)
    for given in re.findall(r"(?<!\S)--?[a-zA-Z][\w-]+", complaint.partition("unrecognized arguments:")[2]):
        longer = [each for each in known if each.startswith(given)]
        if close := longer or difflib.get_close_matches(given.lower(), known, n=1, cutoff=0.7):
            return f"{complaint}; did you mean {close[0]}?"
    return complaint
