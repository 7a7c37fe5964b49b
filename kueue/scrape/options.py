"""The scraper's options: the user's own, with Kueue's defaults for the rest."""

from collections.abc import Mapping
from typing import Any

from datadog_checks.base import is_affirmative
from datadog_checks.base.utils.tagging import GENERIC_TAGS

RENAMES = {
    # Datadog gives these keys a meaning of its own. MultiKueue's `cluster` is one.
    **{label: f'kueue_{label}' for label in (*GENERIC_TAGS, 'device', 'source')},
    'cluster_queue': 'kueue_cluster_queue',
    'flavor': 'kueue_resource_flavor',
    'version': 'go_version',
}


def with_defaults(config: Mapping[str, Any], model: object) -> dict[str, Any]:
    """Returns the options for the base class.

    `model` is the validated instance. It turns a quoted "false" into False, which the base class would take for true.
    """
    # A connection that is kept saves the handshake, and behind the Service it stays with the leader.
    options: dict[str, Any] = {'persist_connections': config['openmetrics_endpoint'].startswith('https')}
    for name, value in config.items():
        validated = getattr(model, name, None)
        if value is not None:
            options[name] = validated if isinstance(value, str) and isinstance(validated, bool) else value
    options['target_info'] = is_affirmative(options.get('target_info', False))  # The model lacks this option.
    options['rename_labels'] = RENAMES | options.get('rename_labels', {})
    if any(
        is_affirmative(options.get(f'{name}_as_distributions')) for name in ('histogram_buckets', 'collect_histograms')
    ):
        options['collect_counters_with_distributions'] = True  # Without this, .sum and .count are lost.
    return options
