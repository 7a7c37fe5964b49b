"""Pure functions of a cluster view, with typed results. The check and the commands only present them."""
