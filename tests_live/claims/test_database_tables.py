from fleetvet import Verdict, invariant
from fleetvet.judges import claims, databases
from fleetvet.registry import Database
from fleetvet.targets import Fleet


@invariant(
    over=claims.claims("databases"),
    reasons=(databases.MISSING, databases.UNREADABLE, databases.TABLE_MISSING, databases.TOO_FEW_ROWS),
    label="db tables",
    how="a read-only SQLite connection",
    kind="host",
    key="host.databases",
    order=490,
)
async def test_database_tables(declared: Database, fleet: Fleet) -> Verdict:
    """The declared database can be read, and has its declared tables with at least the declared rows."""
    return databases.judge(declared, (await fleet.snapshot(declared)).database(declared.id))
