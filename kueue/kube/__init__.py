"""The Kubernetes API: credentials, requests, discovery, lists and watches. Knows nothing of Kueue's objects."""
