"""Builds checks from the Agent's own conf.yaml, or from an endpoint, for the commands that run one."""

import argparse
import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from datadog_checks.base import ConfigurationError

from ..check import KueueCheck
from ..config_models import InstanceConfig
from ..kube.client import Client
from ..problem import Problem
from .cluster import add_cluster_arguments, cluster_credentials

MAX_BYTES = 1 << 20


def add_config_arguments(parser: argparse.ArgumentParser, required: bool = True) -> None:
    source = parser.add_mutually_exclusive_group(required=required)
    source.add_argument('--config', metavar='FILE', type=Path, help="the Agent's conf.yaml for this check")
    source.add_argument('--endpoint', metavar='URL', help="Kueue's metrics, such as https://localhost:8443/metrics")
    parser.add_argument('--token-file', metavar='FILE', help='send this bearer token to the metrics endpoint')
    trust = parser.add_mutually_exclusive_group()
    trust.add_argument('--ca-cert', metavar='FILE', help="verify the metrics endpoint's certificate with this CA")
    trust.add_argument('--insecure', action='store_true', help="do not verify the metrics endpoint's certificate")
    add_cluster_arguments(parser)


def load_checks(args: argparse.Namespace) -> list[KueueCheck]:
    """One per instance, initialized, and with a client. Nothing has been contacted yet."""
    init_config, instances = _read(args.config) if args.config else ({}, [{'openmetrics_endpoint': args.endpoint}])
    flags: dict[str, Any] = {}
    if args.token_file:
        flags |= {'bearer_token_auth': True, 'bearer_token_path': args.token_file, 'auth_token': None}
    if args.ca_cert:
        flags |= {'tls_verify': True, 'tls_ca_cert': args.ca_cert}
    if args.insecure:
        flags |= {'tls_verify': False, 'tls_ignore_warning': True, 'tls_ca_cert': None}
    checks = []
    for number, instance in enumerate(instances, 1):
        try:
            check = KueueCheck('kueue', init_config, [instance | flags])
            check.check_id = f'kueue:{number}:command'
            if args.kubeconfig or args.context or not instance.get('kube_config_dict'):
                check.client = Client(cluster_credentials(args))
            check.run_check_initializations()
        except (ConfigurationError, TypeError, ValueError, re.error) as error:
            where = f'Instance {number} of {args.config}' if args.config else 'The command line'
            detail = ' '.join(str(error).split())
            raise Problem(f'{where} is not valid: {detail}', 'conf.yaml.example describes each option.') from None
        checks.append(check)
    return checks


def misspellings(check: KueueCheck) -> Iterator[Problem]:
    """Only near misses: the Agent has options of its own that the model does not list."""
    known = InstanceConfig.model_fields
    for option in sorted(check.instance.keys() - known.keys()):
        for meant in difflib.get_close_matches(option, known, 1, 0.85):
            yield Problem(f'There is no option {option}, so it is ignored', f'Write {meant}, if that is meant.')


def _read(path: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    try:
        with path.open('rb') as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise Problem(f'{path} is larger than {MAX_BYTES >> 20} MiB', "Give the check's conf.yaml to --config.")
        config = yaml.safe_load(content)
    except OSError as error:
        raise Problem(f'Cannot read {path}: {error.strerror}', 'Check the path given to --config.') from None
    except yaml.MarkedYAMLError as error:  # its own text quotes the line, which may hold a token
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Problem(f'{path} is not valid YAML at line {line}: {error.problem}', 'Correct that line.') from None
    except yaml.YAMLError:
        raise Problem(f'{path} is not text that YAML allows', 'Save it as UTF-8.') from None
    except ValueError:
        raise Problem(f'{path} has a value that looks like a date and is none', 'Put it in quotes.') from None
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
    # As the Cluster Agent does when it hands a check to a runner.
    dispatched = {'empty_default_hostname': True} if config.get('cluster_check') in (True, 'true') else {}
    return init_config, [instance | dispatched for instance in instances]
