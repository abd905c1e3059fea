"""A module that is put here with an `INVARIANT` joins the catalog. New checks follow docs/checks.md instead."""

__path__.append(f"{__path__[0]}/../_released/invariants")
