"""Where the API server is and who we are. `kubernetes` is imported late: it costs about 60 MiB."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from ..problem import Problem

# Returns a fresh kubernetes.client.Configuration, with any token file read anew.
Credentials = Callable[[], Any]


def _loaded(load: Callable[[Any, Any], None], what: str, remedy: str) -> Any:
    from kubernetes import client, config

    configuration = client.Configuration()
    try:
        load(config, configuration)
    except Exception as error:
        # Other errors, YAML's for one, may quote a line that holds a token.
        detail = str(error) if isinstance(error, config.ConfigException | OSError) else 'it is not a valid kubeconfig'
        raise Problem(f'Cannot load {what}: {detail}', remedy) from None
    return configuration


def in_cluster() -> Credentials:
    return lambda: _loaded(
        lambda config, into: config.load_incluster_config(client_configuration=into),
        "the pod's service account",
        'Outside a cluster set kube_config_dict, or set collect_workload_events: false.',
    )


def from_dict(kubeconfig: Mapping[str, Any]) -> Credentials:
    return lambda: _loaded(
        lambda config, into: config.load_kube_config_from_dict(
            deepcopy(kubeconfig), client_configuration=into, persist_config=False
        ),
        'kube_config_dict',
        'It needs clusters, users, contexts and current-context, as in a kubeconfig file.',
    )


def from_file(path: str, context: str | None = None) -> Credentials:
    """`path` may list several files, as KUBECONFIG does."""
    return lambda: _loaded(
        lambda config, into: config.load_kube_config(path, context, client_configuration=into, persist_config=False),
        f'the kubeconfig {path}',
        'Choose a file with --kubeconfig or KUBECONFIG, and a context in it with --context.',
    )
