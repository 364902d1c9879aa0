"""Waits, threads and encryption. They are in the lowest package, so that all four can use them."""
