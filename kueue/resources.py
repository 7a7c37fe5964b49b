"""Which metric suffix a Kubernetes resource gets. Only whole devices are `gpu`."""

from collections.abc import Mapping

# As in Datadog's check, `resource_name_map` cannot move these three resources.
FIXED = {'cpu': 'cpu', 'memory': 'memory', 'nvidia.com/gpu': 'gpu'}
OTHER_GPUS = dict.fromkeys(('amd.com/gpu', 'gpu.intel.com/i915', 'gpu.intel.com/xe', 'gpu'), 'gpu')


class Suffixes:
    """Gives a resource its suffix, by the built-in names and the option `resource_name_map`."""

    def __init__(self, name_map: Mapping[str, str] | None = None) -> None:
        chosen = {name: suffix.replace('/', '.').replace('-', '_') for name, suffix in (name_map or {}).items()}
        self._by_resource = OTHER_GPUS | chosen | FIXED

    def __call__(self, resource: str) -> str:
        return self._by_resource.get(resource, 'other')
