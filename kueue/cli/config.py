"""Builds checks from the Agent's own conf.yaml, or from an endpoint, for the commands that run one."""

import argparse
import difflib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from datadog_checks.base import ConfigurationError

from ..check import KueueCheck
from ..config_models import InstanceConfig
from ..problem import Problem
from .cluster import add_cluster_arguments, cluster_client

MAX_BYTES = 1 << 20

_NEAR_MISS = 0.85  # This is difflib's similarity. It allows about one wrong letter in seven.

Options = dict[str, Any]  # They are as the user wrote them. The check validates them.


class CheckConfig(NamedTuple):
    """The two parts of a conf.yaml that reach the check."""

    init_config: Options
    instances: list[Options]


def add_config_arguments(parser: argparse.ArgumentParser, required: bool = True) -> None:
    """Adds the flags that `load_checks` reads."""
    source = parser.add_mutually_exclusive_group(required=required)
    source.add_argument('--config', metavar='FILE', type=Path, help="the Agent's conf.yaml for this check")
    source.add_argument('--endpoint', metavar='URL', help="Kueue's metrics, such as https://localhost:8443/metrics")
    parser.add_argument('--token-file', metavar='FILE', help='send this bearer token to the metrics endpoint')
    trust = parser.add_mutually_exclusive_group()
    trust.add_argument('--ca-cert', metavar='FILE', help="verify the metrics endpoint's certificate with this CA")
    trust.add_argument('--insecure', action='store_true', help="do not verify the metrics endpoint's certificate")
    add_cluster_arguments(parser)


def load_checks(args: argparse.Namespace, overrides: Mapping[str, object] | None = None) -> list[KueueCheck]:
    """Returns an initialized check for each instance. Nothing has been contacted yet.

    The flags win over the file's options, and `overrides` win over both.
    """
    config = _read_config(args.config) if args.config else CheckConfig({}, [{'openmetrics_endpoint': args.endpoint}])
    checks = []
    for number, instance in enumerate(config.instances, 1):
        try:
            check = KueueCheck('kueue', config.init_config, [{**instance, **_flag_options(args), **(overrides or {})}])
            check.check_id = f'kueue:{number}:command'
            if args.kubeconfig or args.context or not instance.get('kube_config_dict'):
                check.client = cluster_client(args)
            check.run_check_initializations()
        except (ConfigurationError, TypeError, ValueError, re.error) as error:
            where = f'Instance {number} of {args.config}' if args.config else 'The command line'
            detail = ' '.join(str(error).split())
            raise Problem(f'{where} is not valid: {detail}', 'conf.yaml.example describes each option.') from None
        checks.append(check)
    return checks


def misspellings(check: KueueCheck) -> Iterator[Problem]:
    """Yields a problem for each unknown option that is close to a known one. The others may be the Agent's own."""
    known = InstanceConfig.model_fields
    for option in sorted(map(str, check.instance.keys() - known.keys())):
        for meant in difflib.get_close_matches(option, known, n=1, cutoff=_NEAR_MISS):
            yield Problem(f'There is no option {option}, so it is ignored', f'Write {meant}, if that is meant.')


def _flag_options(args: argparse.Namespace) -> Options:
    options: Options = {}
    if args.token_file:
        options |= {'bearer_token_auth': True, 'bearer_token_path': args.token_file, 'auth_token': None}
    if args.ca_cert:
        options |= {'tls_verify': True, 'tls_ca_cert': args.ca_cert}
    if args.insecure:
        options |= {'tls_verify': False, 'tls_ignore_warning': True, 'tls_ca_cert': None}
    return options


def _read_config(path: Path) -> CheckConfig:
    config = _read_yaml(path)
    instances = config.get('instances') if isinstance(config, dict) else None
    if not (instances and isinstance(instances, list) and all(isinstance(each, dict) for each in instances)):
        raise Problem(f'{path} has no list of instances', 'Put "- openmetrics_endpoint: URL" under "instances:".')
    init_config = config.get('init_config') or {}
    if not isinstance(init_config, dict):
        raise Problem(f'init_config in {path} is not a mapping', 'Leave it empty, or put options under it.')
    if any('%%' in str(instance.get('openmetrics_endpoint')) for instance in instances):
        raise Problem(
            f'The endpoint in {path} has an Autodiscovery variable, which only an Agent can fill in',
            "Put a pod's address, or a forwarded port, in its place.",
        )
    # The Cluster Agent adds this option when it hands a check to a runner.
    dispatched = {'empty_default_hostname': True} if config.get('cluster_check') in (True, 'true') else {}
    return CheckConfig(init_config, [instance | dispatched for instance in instances])


def _read_yaml(path: Path) -> Any:
    try:
        with path.open('rb') as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise Problem(f'{path} is larger than {MAX_BYTES >> 20} MiB', "Give the check's conf.yaml to --config.")
        return yaml.safe_load(content)
    except OSError as error:
        raise Problem(f'Cannot read {path}: {error.strerror}', 'Check the path given to --config.') from None
    except yaml.MarkedYAMLError as error:  # Its own text is not shown: it quotes the line, which may hold a token.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Problem(f'{path} is not valid YAML at line {line}: {error.problem}', 'Correct that line.') from None
    except yaml.YAMLError:
        raise Problem(f'{path} is not text that YAML allows', 'Save it as UTF-8.') from None
    except ValueError:
        raise Problem(f'{path} has a value that looks like a date and is none', 'Put it in quotes.') from None
    except RecursionError:
        raise Problem(f'{path} is nested too deeply', "Give the check's conf.yaml to --config.") from None
