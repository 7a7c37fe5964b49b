"""The `kueue-check` command. The check never imports it."""
