"""The flags that choose a cluster, and the client with which every command talks to it."""

import argparse
import os
from pathlib import Path

from ..kube import credentials
from ..kube.client import Client
from ..kube.credentials import Credentials


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--kubeconfig` and `--context`."""
    parser.add_argument('--kubeconfig', metavar='FILE', help='default: KUBECONFIG, ~/.kube/config, or in-cluster')
    parser.add_argument('--context', metavar='NAME', help="default: the kubeconfig's current one")


def cluster_client(args: argparse.Namespace) -> Client:
    """Make the client for the cluster that the flags choose. It waits out a 429, and the caller closes it."""
    return Client(cluster_credentials(args), retry_throttled=True)


def cluster_credentials(args: argparse.Namespace) -> Credentials:
    """Find credentials as kubectl does: by the flag, in KUBECONFIG, in ~/.kube/config, and then in the pod."""
    chosen = args.kubeconfig or os.environ.get('KUBECONFIG')
    default = Path('~/.kube/config').expanduser()
    if not (chosen or args.context or default.exists()) and 'KUBERNETES_SERVICE_HOST' in os.environ:
        return credentials.in_cluster()
    return credentials.from_file(chosen or str(default), args.context)
