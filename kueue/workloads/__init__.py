"""What Workloads mean. Pure: no Agent, no HTTP and no clock in here."""
