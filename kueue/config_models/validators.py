import re

_NAMESPACE = re.compile(r'[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?')
_SUFFIX = re.compile(r'[A-Za-z0-9][\w./-]*', re.ASCII)


def check_instance(model):
    for name in model.workload_events_namespaces or ():
        if not _NAMESPACE.fullmatch(name):
            raise ValueError(f'workload_events_namespaces: {name!r} is not a namespace name. Give one name per item.')
    for resource, suffix in (model.resource_name_map or {}).items():
        if not _SUFFIX.fullmatch(suffix):
            raise ValueError(
                f'resource_name_map: {suffix!r}, for {resource}, cannot end a metric name. Use letters, digits and _.'
            )
    return model
