"""Topology-aware scheduling: the domains of each flavor, what is free in them, and where pods would go."""
