"""How few rows a database would have only if it were replaced or emptied, for `fleetvet init` and `audit`."""

from __future__ import annotations

import re
from contextlib import suppress

from ..facts import CannotRead, Database
from . import databases

# Ordinary use empties these, or else a new database gets the same rows at once.
_PASSING = re.compile(
    r"queue|job|session|cache|lock|lease|pending|(in|out)box|te?mp(_|$)|nonce|token|migration|version|schema"
    r"|_(data|idx|docsize|config|content|segments|segdir|stat)$",
    re.I,
)
_MOST = 100


def least_rows(found: Database, deleted_from: set[str]) -> dict[str, int]:
    """Half the rows, up to a hundred, of each table that has only ever grown. Failing that, one row of the largest.

    `deleted_from` names the tables from which the code deletes, in lower case.
    """
    kept = {
        table: rows
        for table, rows in found.rows.items()
        if rows and table.lower() not in deleted_from and not _PASSING.search(table)
    }
    pins = {}
    for table, rows in kept.items():
        with suppress(CannotRead):
            count, *highest_id = databases.growth(found.path, table, "")
            if highest_id == [count]:
                pins[table] = max(1, min(rows // 2, _MOST))
    return pins or dict.fromkeys(sorted(kept, key=kept.__getitem__)[-1:], 1)
