"""A bot's secrets: storing them, using them, and keeping them out of text."""
