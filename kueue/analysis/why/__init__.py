"""The answer to "why is this job waiting?", as pure functions of what a command has read."""
