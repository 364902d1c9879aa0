"""Telling people about changes. All of it commits with the change that it is about."""
