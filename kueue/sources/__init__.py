"""Reads Kueue's objects from the API and hands them on as records."""
