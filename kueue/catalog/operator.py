"""Metrics about Kueue's installation."""

from .metric import Metric

OPERATOR: tuple[Metric, ...] = (
    Metric('leader_election.changes', 'count', 'event', 'Times that another Kueue process took the lead.'),
    Metric('process.restarts', 'count', 'event', 'Kueue processes that started anew, in the same pod or a new one.'),
    Metric('operator.ready_replicas', 'gauge', 'item', "Ready replicas of Kueue, according to Red Hat's operator."),
    Metric(
        'namespace.unmanaged',
        'gauge',
        '',
        '1 if a namespace with LocalQueues or unfinished Workloads lacks the label kueue.openshift.io/managed=true, '
        "else 0. Only with Red Hat's operator.",
        tags=('kube_namespace',),
    ),
    Metric(
        'namespace.default_queue',
        'gauge',
        '',
        "1 if one of a namespace's LocalQueues is named default, else 0. Only with Red Hat's operator.",
        tags=('kube_namespace',),
    ),
)
