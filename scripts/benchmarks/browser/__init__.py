"""How much the browser tool makes a model read."""
