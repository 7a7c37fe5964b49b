"""Where the API server is and who we are. `kubernetes` is imported late: it costs about 60 MiB."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from typing import Any

from ..problem import Problem

# Returns a fresh kubernetes.client.Configuration, with any token file read anew.
Credentials = Callable[[], Any]

_INSECURE = 'insecure-skip-tls-verify'


def _loaded(load: Callable[[Any, Any], None], what: str, remedy: str) -> Any:
    from kubernetes import client, config

    configuration = client.Configuration()
    try:
        load(config, configuration)
    except Exception as error:
        # Other errors, YAML's for one, may quote a line that holds a token.
        detail = str(error) if isinstance(error, config.ConfigException | OSError) else 'it is not a valid kubeconfig'
        if mark := getattr(error, 'problem_mark', None):
            detail = f'it is not valid YAML at line {mark.line + 1}'
        raise Problem(f'Cannot load {what}: {detail}', remedy) from None
    return configuration


def in_cluster() -> Credentials:
    return lambda: _loaded(
        lambda config, into: config.load_incluster_config(client_configuration=into),
        "the pod's service account",
        'Outside a cluster set kube_config_dict, or set collect_workload_events: false.',
    )


def _unquote_insecure(clusters: Iterable[Any]) -> None:
    """`kubernetes` takes any text for true, so that a quoted "false" would turn verification off."""
    for entry in clusters:
        if (cluster := entry.get('cluster')) and _INSECURE in cluster:
            cluster[_INSECURE] = str(cluster[_INSECURE]).lower() == 'true'


def from_dict(kubeconfig: Mapping[str, Any]) -> Credentials:
    def load(config: Any, into: Any) -> None:
        copy = deepcopy(kubeconfig)
        _unquote_insecure(copy.get('clusters') or ())
        config.load_kube_config_from_dict(copy, client_configuration=into, persist_config=False)

    return lambda: _loaded(
        load,
        'kube_config_dict',
        'It needs clusters, users, contexts and current-context, as in a kubeconfig file.',
    )


def from_file(path: str, context: str | None = None) -> Credentials:
    """`path` may list several files, as KUBECONFIG does."""

    def load(config: Any, into: Any) -> None:
        files = config.kube_config.KubeConfigMerger(path)
        if files.config is None:
            raise config.ConfigException('there is no such file')
        _unquote_insecure(node.value for node in files.config.value['clusters'])
        # kubectl goes by the first file that names a context, `kubernetes` by the last.
        current = next(filter(None, (file.get('current-context') for file in files.config_files.values())), None)
        config.kube_config.KubeConfigLoader(files.config, context or current, config_base_path=None).load_and_set(into)

    return lambda: _loaded(
        load,
        f'the kubeconfig {path}',
        'Choose a file with --kubeconfig or KUBECONFIG, and a context in it with --context.',
    )
