"""What a pod asks for, as the scheduler counts it."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from .quantity import milli


def _requests(holder: Mapping[str, Any]) -> dict[str, int]:
    resources = holder.get('resources') or {}
    asked = (resources.get('limits') or {}) | (resources.get('requests') or {})  # a limit is the default request
    return {name: milli(amount) for name, amount in asked.items()}


def pod_requests(spec: Mapping[str, Any]) -> dict[str, int]:
    """Thousandths of each resource."""
    total: dict[str, int] = {}
    for container in spec.get('containers') or ():
        for name, amount in _requests(container).items():
            total[name] = total.get(name, 0) + amount
    if spec.get('initContainers'):
        sidecars: Counter[str] = Counter()
        startup: Counter[str] = Counter()
        for container in spec['initContainers']:
            if container.get('restartPolicy') == 'Always':
                sidecars.update(_requests(container))
            else:  # runs beside the sidecars that started before it
                startup |= sidecars + Counter(_requests(container))
        total = dict((Counter(total) + sidecars) | startup)
    if pod_level := spec.get('resources'):
        total = _requests(spec) | total | _requests({'resources': {'requests': pod_level.get('requests')}})
    for name, amount in (spec.get('overhead') or {}).items():
        total[name] = total.get(name, 0) + milli(amount)
    return total
