"""Tests of each link of the set-up, for `kueue-check doctor` and `agent diagnose`."""
