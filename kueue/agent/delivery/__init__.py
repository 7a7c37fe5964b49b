"""Sending each event and each count once, across restarts, rollouts and failovers."""
