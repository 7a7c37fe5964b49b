"""Tests of each link from the Agent to Kueue, for `kueue-check doctor` and `agent diagnose`. None changes anything."""
