"""Small real jobs for a live model, each with a checked outcome."""
