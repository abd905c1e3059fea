"""What a module in `fleetvet/invariants/` imports, under the names that it was released with.

The package `fleetvet` searches this folder last, so `fleetvet.catalog` is `catalog.py` here.
"""
