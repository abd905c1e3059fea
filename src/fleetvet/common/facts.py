"""The names of the facts that make up a run's inventory. Saved runs hold them, so they must stay as they are."""

RECORDED = "recorded "  # followed by the name that `record` gives
