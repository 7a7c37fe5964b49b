"""Decides which pods leave which nodes. It is pure: the same snapshot, policy and progress give the same plan."""
