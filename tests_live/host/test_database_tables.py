from fleetvet import Fleet, Verdict, invariant
from fleetvet.host import facts
from fleetvet.registry import Database

from . import _claims, _databases


@invariant(
    over=_claims.claims("databases"),
    reasons=(_databases.MISSING, _databases.UNREADABLE, _databases.TABLE_MISSING, _databases.TOO_FEW_ROWS),
    label="db tables",
    how="a read-only SQLite connection",
    kind="host",
    key="host.databases",
    order=490,
)
async def test_database_tables(declared: Database, fleet: Fleet) -> Verdict:
    """The declared database can be read, and has its declared tables with at least the declared rows."""
    return _databases.judge(
        declared, (await fleet.snapshot(declared)).get(facts.Database, "database", declared.id)
    )
