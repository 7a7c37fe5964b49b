"""Where the pure core meets the feeds on one side and the Agent on the other."""
