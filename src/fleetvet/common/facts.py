"""The names of the facts that make up a run's inventory. Saved runs hold them, so they must stay as they are."""

CARD_NAME, CARD_VERSION = "card name", "card version"
RUNS_AS = "runs as"
RECORDED = "recorded "  # followed by the name that `record` gives

# A claim is about several targets, so each of these is followed by OF and the id of one.
CODE_PATH, IMAGE, DATABASE = "live code path", "image", "database"
OF = " of "
