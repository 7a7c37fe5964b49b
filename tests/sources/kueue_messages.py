"""The pieces from which Kueue's scheduler builds its messages."""

GPU = 'nvidia.com/gpu'
NO_ROOM = 'topology "hall" allows to fit only 2 out of 4 pod(s)'


def no_flavor(*reasons, pod_set='main'):
    return f"couldn't assign flavors to pod set {pod_set}: {', '.join(sorted(reasons))}"


def busy(flavor, short=4):
    return f'insufficient unused quota for {GPU} in flavor {flavor}, {short} more needed'


def too_big(flavor, request=6, capacity=5):
    return (
        f'insufficient quota for {GPU} in flavor {flavor}, previously considered podsets requests (0) '
        f'+ current podset request ({request}) > maximum capacity ({capacity})'
    )


def too_big_before_v0_14(flavor, request=6, capacity=5):
    return f'insufficient quota for {GPU} in flavor {flavor}, request > maximum capacity ({request} > {capacity})'


def tainted(flavor):
    return f'untolerated taint {{spot true NoSchedule <nil>}} in flavor {flavor}'


def other_labels(flavor):
    return f"flavor {flavor} doesn't match node affinity"


MISMATCHES = (
    tainted,
    other_labels,
    'flavor {} not found'.format,
    'flavor {} does not provide resource cpu'.format,
    'skipping flavor {} due to WorkloadAllowedResourceFlavorAnnotation annotation'.format,
    'could not assign {} flavor since the original workload is assigned: old'.format,
    'Flavor "{}" does not support TopologyAwareScheduling'.format,
    'Flavor "{}" supports only TopologyAwareScheduling'.format,
    'Flavor "{}" does not contain the requested level'.format,
    'Flavor "{}" information missing in TAS cache'.format,
)
