"""Snapshots of a sandbox's home, which a turn is undone from. docs/undo.md describes them."""
