"""The store of Workloads, the transitions that it derives, and the read-only view that it hands out."""
