"""Checks of the options that the generated models cannot express."""

import re

_NAMESPACE = re.compile(r'[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?')
_LEASE = re.compile(rf'{_NAMESPACE.pattern}/[a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?')
_SUFFIX = re.compile(r'[A-Za-z0-9][\w./-]*', re.ASCII)
_LABEL = re.compile(r'([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?', re.ASCII)
_TAG_NAME = re.compile(r'[A-Za-z][-\w./]{0,99}', re.ASCII)
# A second value under one of these names would put a job into two groups of a query, or move it to another host.
_TAKEN_TAG_NAME = re.compile(r'kueue_.*|job_scheduler.*|kube_namespace|cohort|resource|host|device|source', re.I)


def check_instance(model):
    for name in model.workload_events_namespaces or ():
        if not _NAMESPACE.fullmatch(name):
            raise ValueError(f'workload_events_namespaces: {name!r} is not a namespace name. Give one name per item.')
    for resource, suffix in (model.resource_name_map or {}).items():
        if not _SUFFIX.fullmatch(suffix):
            raise ValueError(
                f'resource_name_map: {suffix!r}, for {resource}, cannot end a metric name. Use letters, digits and _.'
            )
    if model.lease and not _LEASE.fullmatch(model.lease):
        raise ValueError(f"lease: {model.lease!r} is not NAMESPACE/NAME. Give both, or '' to turn the Lease off.")
    for label, name in (model.workload_labels_as_tags or {}).items():
        _check_label_tag(label, name)
    return model


def _check_label_tag(label, name):
    if not _LABEL.fullmatch(label):
        raise ValueError(f'workload_labels_as_tags: {label!r} is not a label key. Give each key in full, with no *.')
    if not _TAG_NAME.fullmatch(name):
        raise ValueError(
            f'workload_labels_as_tags: {name!r}, for {label}, cannot name a tag. '
            'Start with a letter, and use letters, digits and _.'
        )
    if _TAKEN_TAG_NAME.fullmatch(name):
        raise ValueError(f'workload_labels_as_tags: the tag {name} already has a meaning. Choose another for {label}.')
