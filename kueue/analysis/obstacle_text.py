"""Says in words what keeps a job from being admitted. `why` and `fits` both print these sentences."""

from collections.abc import Callable, Sequence

from ..model.amounts import MILLI
from ..model.queues import PreemptionPolicy
from ..model.selectors import Requirement
from ..text import quantity
from .admission import obstacles
from .admission.obstacles import FlavorMismatch, Mismatch, TopologyFault

_Format = Callable[[int], str]

_MOST_FLAVORS_NAMED = 4
_WITH_ALL_NODES = ' It would fit if cordoned and failed nodes came back, and pods outside Kueue were gone.'
_RECLAIM = {PreemptionPolicy.NEVER: 'reclaim is off', PreemptionPolicy.ANY: 'it may reclaim from borrowers'}
_RECLAIM_LOWER = 'it may reclaim only from lower priorities'
_TOPOLOGY_FAULTS = {
    TopologyFault.SLICE_ABOVE_LEVEL: 'asks for slices at a wider topology level than its own',
    TopologyFault.SLICE_SIZE: 'has a slice size that is missing, or does not divide the layer above',
    TopologyFault.NO_TOPOLOGY_FLAVOR: 'asks for topology-aware placement, but for no resource of a flavor that has it',
    TopologyFault.SEVERAL_TOPOLOGY_FLAVORS: 'would take resources from more than one flavor with a topology',
}


def describe_obstacle(obstacle: obstacles.Obstacle) -> str:
    """Return one or two whole sentences about the job, which they call "it"."""
    match obstacle:
        case obstacles.QueueNotFound(namespace, local_queue, None):
            return f'Namespace {namespace} has no LocalQueue named {local_queue}.'
        case obstacles.QueueNotFound(_, local_queue, cluster_queue):
            return f'LocalQueue {local_queue} points at ClusterQueue {cluster_queue}, which does not exist.'
        case obstacles.QueueStopped(name, is_local_queue, policy):
            return f'{"Local" if is_local_queue else "Cluster"}Queue {name} is stopped: its stopPolicy is {policy}.'
        case obstacles.QueueInactive(cluster_queue, message):
            return f'ClusterQueue {cluster_queue} is inactive. {message.rstrip(".")}.'
        case obstacles.CohortCycle(cohorts):
            cycle = ' -> '.join([*cohorts, cohorts[0]])
            return f'The cohorts above its queue form a cycle ({cycle}), and Kueue admits nothing under them.'
        case obstacles.NamespaceNotSelected(namespace, cluster_queue):
            return f'The namespaceSelector of ClusterQueue {cluster_queue} does not match namespace {namespace}.'
        case obstacles.RequestAboveLimit(pod_set, resources):
            return f'A container of pod set {pod_set} requests more {" and ".join(resources)} than its own limit.'
        case obstacles.ResourceNotCovered(_, resource):
            return f'It asks for {resource}, for which its ClusterQueue has no quota.'
        case obstacles.InvalidTopologyRequest(pod_set, fault):
            return f'Pod set {pod_set} {_TOPOLOGY_FAULTS[fault]}.'
        case obstacles.NoMatchingFlavor():
            return _no_matching_flavor(obstacle)
        case obstacles.ExceedsQuota():
            return _exceeds_quota(obstacle)
        case obstacles.QuotaInUse():
            return _quota_in_use(obstacle)
        case obstacles.NoRoom():
            return _no_room(obstacle)
    raise TypeError(f'{obstacle!r} is no obstacle')


def _format_of(resource: str) -> _Format:
    return lambda milli: quantity(resource, max(milli, 0) / MILLI)


def _joined(parts: Sequence[str]) -> str:
    return f'{", ".join(parts[:-1])}{"," * (len(parts) > 2)} and {parts[-1]}' if len(parts) > 1 else parts[0]


def _no_matching_flavor(obstacle: obstacles.NoMatchingFlavor) -> str:
    reasons = [f'{each.flavor} {_mismatch(each)}' for each in obstacle.mismatches[:_MOST_FLAVORS_NAMED]]
    if more := len(obstacle.mismatches) - len(reasons):
        reasons.append(f'and so on for {more} more')
    return f'It can use no flavor of {obstacle.resource}' + (f': {"; ".join(reasons)}.' if reasons else '.')


def _mismatch(mismatch: FlavorMismatch) -> str:
    match mismatch:
        case FlavorMismatch(reason=Mismatch.NODE_LABEL, requirement=requirement):
            return f'does not have {_requirement(requirement)}' if requirement else 'has other node labels'
        case FlavorMismatch(reason=Mismatch.TAINT, taint=taint):
            return f'has {f"the taint {taint.key}" if taint else "a taint"} that it does not tolerate'
        case FlavorMismatch(reason=Mismatch.NO_TOPOLOGY):
            return 'has no topology to place it in'
        case FlavorMismatch(reason=Mismatch.TOPOLOGY_ONLY):
            return 'takes only jobs that ask for a topology'
        case FlavorMismatch(reason=Mismatch.NO_SUCH_LEVEL, level=level):
            return f'has no topology level {level}'
    return "is ruled out by Kueue's message"


def _requirement(requirement: Requirement) -> str:
    key, operator, values = requirement
    if operator == 'In' and len(values) == 1:
        return f'{key}={values[0]}'
    return f'labels that satisfy "{key} {operator}{" " * bool(values)}{", ".join(values)}"'


def _exceeds_quota(obstacle: obstacles.ExceedsQuota) -> str:
    amount, limit = _format_of(obstacle.resource), obstacle.borrowing_limit
    needs = f'It needs {amount(obstacle.needed)} {obstacle.resource} in flavor {obstacle.flavor}'
    if obstacle.cohort is None:
        return f"{needs}, and its queue's whole quota is {amount(obstacle.most)}."
    most = f'{needs}, and its queue can never get more than {amount(obstacle.most)}'
    if limit is None:
        return f'{most}: its own {amount(obstacle.nominal)}, and all that cohort {obstacle.cohort} can lend.'
    whose = f'cohort {limit.owner}' if limit.is_cohort else 'it'
    return f'{most}: it owns {amount(obstacle.nominal)}, and {whose} has a borrowing limit of {amount(limit.limit)}.'


def _quota_in_use(obstacle: obstacles.QuotaInUse) -> str:
    amount = _format_of(obstacle.resource)
    available = f'only {amount(obstacle.available)}' if obstacle.available > 0 else 'none'
    needs = f'It needs {amount(obstacle.needed)} {obstacle.resource} in flavor {obstacle.flavor}'
    return f'{needs}, and its queue can get {available} now. {_who_has_it(obstacle, amount)}.'


def _who_has_it(obstacle: obstacles.QuotaInUse, amount: _Format) -> str:
    if limit := obstacle.borrowing_limit:
        owner = f'Cohort {limit.owner}' if limit.is_cohort else 'The queue'
        use = 'is at' if limit.borrowed >= limit.limit else f'has used {amount(limit.borrowed)} of'
        idle = f'{amount(obstacle.idle)} idle in cohort {obstacle.cohort}'
        return f'{owner} {use} its borrowing limit of {amount(limit.limit)}, with {idle}'
    borrowing = [f'{name} borrows {amount(milli)}' for name, milli in obstacle.borrowers]
    if obstacle.lent and obstacle.used + obstacle.needed <= obstacle.nominal:
        lent = f"Of the queue's own {amount(obstacle.nominal)}, it has lent {amount(obstacle.lent)}"
        return _joined([lent, *borrowing, _RECLAIM.get(obstacle.preemption.reclaim_within_cohort, _RECLAIM_LOWER)])
    if obstacle.used:
        own = f"The queue's jobs hold {amount(obstacle.used)} against its quota of {amount(obstacle.nominal)}"
    else:
        own = f'The queue owns {f"only {amount(obstacle.nominal)}" if obstacle.nominal else "none"}'
    if obstacle.cohort is None:
        return own
    keeping = [f'{name} keeps {amount(milli)} idle under its lending limit' for name, milli in obstacle.keepers]
    others = [*borrowing, *keeping]
    return f'{own}, and cohort {obstacle.cohort} has no more to lend' + (f': {_joined(others)}' if others else '')


def _no_room(obstacle: obstacles.NoRoom) -> str:
    amount, flavor = _format_of(obstacle.resource), obstacle.flavor
    if not obstacle.eligible_nodes:
        return f'No node of flavor {flavor} is both usable and allowed by its selectors and tolerations.' + (
            _WITH_ALL_NODES * obstacle.fits_on_all_nodes
        )
    needed = obstacle.pods * obstacle.per_pod
    pods = f' ({obstacle.pods} pods of {amount(obstacle.per_pod)})' if obstacle.pods > 1 else ''
    needs = f'It needs {amount(needed)} {obstacle.resource}{pods}'
    if obstacle.level:
        best = 'the largest' if obstacle.even_if_empty else 'the emptiest'
        named = f', {obstacle.domain[-1]},' if obstacle.domain else ''
        text = f'{needs} in one {level_name(obstacle.level)} of flavor {flavor}, and {best}{named} has'
    else:
        text = f'{needs} on the nodes of flavor {flavor}, which have'
    text += f' {amount(obstacle.free)}{" in all" if obstacle.even_if_empty else " free"}'
    if obstacle.free >= needed:
        fitting = f'only {obstacle.fitting_pods}' if obstacle.fitting_pods else 'none'
        text += f', split so that {fitting} of its pods would fit'
        if obstacle.slice_level:
            text += f' in slices of {obstacle.slice_size} to one {level_name(obstacle.slice_level)}'
    return f'{text}.{_WITH_ALL_NODES * obstacle.fits_on_all_nodes}'


def level_name(label: str) -> str:
    """Turn a topology level's node label into a word, such as "rack"."""
    return 'node' if label == 'kubernetes.io/hostname' else label.rpartition('/')[2]
