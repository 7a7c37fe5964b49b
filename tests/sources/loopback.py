"""A client for a test's own API server."""

from contextlib import closing

from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.kube.client import Client


def client_of(api):
    return closing(Client(credentials.from_dict(api.kubeconfig())))
