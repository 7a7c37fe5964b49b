"""Kueue's /metrics page, from the request to the submitted series."""
