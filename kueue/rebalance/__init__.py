"""Evicts pods from nodes whose real load is too high. Only the command imports it, and the check never does.

A run has three steps. read.py takes a snapshot of the cluster, planner/ turns it into a plan without any I/O, and
apply.py carries the plan out.
"""
