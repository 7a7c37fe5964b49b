"""Frozen records and enums that describe a cluster. They use the standard library only."""
