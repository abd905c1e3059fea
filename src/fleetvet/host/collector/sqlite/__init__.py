"""Reading SQLite databases that are in use."""
