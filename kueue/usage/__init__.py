"""Resource-seconds: how much was held and waited for, over time."""
