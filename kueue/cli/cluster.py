"""How commands find the cluster."""

import argparse
import os
from pathlib import Path

from ..kube import credentials
from ..kube.credentials import Credentials


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--kubeconfig', metavar='FILE', help='default: KUBECONFIG, ~/.kube/config, or in-cluster')
    parser.add_argument('--context', metavar='NAME', help="default: the kubeconfig's current one")


def cluster_credentials(args: argparse.Namespace) -> Credentials:
    """In kubectl's order."""
    chosen, default = args.kubeconfig or os.environ.get('KUBECONFIG'), Path('~/.kube/config').expanduser()
    if not (chosen or args.context or default.exists()) and 'KUBERNETES_SERVICE_HOST' in os.environ:
        return credentials.in_cluster()
    return credentials.from_file(chosen or str(default), args.context)
