"""Evicts pods from overloaded nodes: load, then a pure plan, then evictions. The check never imports it."""
