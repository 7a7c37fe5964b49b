"""Kueue's objects as the API serves them."""

import copy
import time

GPU = 'nvidia.com/gpu'
BUSY = f"couldn't assign flavors to pod set main: insufficient unused quota for {GPU} in flavor h100, 4 more needed"


def stamp(seconds):
    return time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(seconds))


class Life:
    """One Workload. Each method makes one of Kueue's writes, at time `t`, and returns the object as it then is."""

    def __init__(self, name, t, gpus=1, pods=1, namespace='team', queue='gpu', priority=0, resource=GPU, **metadata):
        self.uid, self.per_pod, self.resource = f'uid-{namespace}-{name}', gpus, resource
        container = {'env': [{'name': 'KEY', 'value': 'hunter2'}], 'resources': {'limits': {resource: str(gpus)}}}
        owner = {'apiVersion': 'batch/v1', 'kind': 'Job', 'name': name, 'uid': f'job-{self.uid}', 'controller': True}
        self.status = {'conditions': []}
        self.spec = {
            'queueName': queue,
            'priority': priority,
            'active': True,
            'podSets': [{'name': 'main', 'count': pods, 'template': {'spec': {'containers': [container]}}}],
        }
        self.metadata = {
            'name': f'job-{name}',
            'namespace': namespace,
            'uid': self.uid,
            'creationTimestamp': stamp(t),
            'ownerReferences': [owner],
            **metadata,
        }
        self.created = self.write(t)

    def write(self, t):
        self.metadata['managedFields'] = [{'time': stamp(t)}]
        self.raw = copy.deepcopy({'metadata': self.metadata, 'spec': self.spec, 'status': self.status})
        return self.raw

    def condition(self, kind):
        return next((c for c in self.status['conditions'] if c['type'] == kind), None)

    def holds(self, kind):
        return (self.condition(kind) or {}).get('status') == 'True'

    def set(self, t, kind, status, reason, message=''):
        condition = self.condition(kind)
        if condition is None:
            self.status['conditions'].append(condition := {'type': kind})
        if condition.get('status') != str(status):
            condition['lastTransitionTime'] = stamp(t)
            if kind == 'Admitted' and status:
                self.admitted_at = t
        condition.update(status=str(status), reason=reason, message=message)
        return self.write(t)

    def wait(self, t, message=BUSY, reason='Pending'):
        return self.set(t, 'QuotaReserved', False, reason, message)

    def reserve(self, t, cluster_queue='research', flavor='h100', pods=None):
        pods = pods or self.spec['podSets'][0]['count']
        usage = {self.resource: str(self.per_pod * pods)}
        part = {'name': 'main', 'count': pods, 'flavors': {self.resource: flavor}, 'resourceUsage': usage}
        self.status['admission'] = {'clusterQueue': cluster_queue, 'podSetAssignments': [part]}
        for kind in ('Evicted', 'Preempted'):
            if self.holds(kind):
                self.set(t, kind, False, 'QuotaReserved', 'Previously: ' + self.condition(kind)['message'])
        return self.set(t, 'QuotaReserved', True, 'QuotaReserved')

    def admit(self, t, **options):
        if not self.holds('QuotaReserved'):
            self.reserve(t, **options)
        return self.set(t, 'Admitted', True, 'Admitted')

    def ready(self, t, ready=True):
        return self.set(t, 'PodsReady', ready, 'Started' if ready else 'WaitForStart')

    def evict(self, t, reason='PodsReadyTimeout', message='Exceeded the PodsReady timeout', counted=True):
        if counted:
            evictions = self.status.setdefault('schedulingStats', {'evictions': []})['evictions']
            if not any(entry['reason'] == reason for entry in evictions):
                evictions.append({'reason': reason, 'count': 0})
            next(entry for entry in evictions if entry['reason'] == reason)['count'] += 1
        if reason.startswith('Deactivated'):
            self.spec['active'] = False
        return self.set(t, 'Evicted', True, reason, message)

    def preempt(self, t, by='uid-team-other', **options):
        message = f'Preempted to accommodate a workload (UID: {by}, JobUID: j) due to reclamation within the cohort'
        self.set(t, 'Preempted', True, 'InCohortReclamation', message)
        return self.evict(t, 'Preempted', message, **options)

    def release(self, t):
        self.status.pop('admission')
        if self.holds('Admitted'):
            past = 'accumulatedPastExecutionTimeSeconds'
            self.status[past] = self.status.get(past, 0) + int(t) - int(self.admitted_at)
            self.set(t, 'Admitted', False, 'NoReservation')
        if self.holds('PodsReady'):
            self.ready(t, False)
        return self.wait(t, self.condition('Evicted')['message'])

    def finish(self, t, reason='Succeeded', message=''):
        return self.set(t, 'Finished', True, reason, message)


def local_queue(namespace='team', name='gpu', cluster_queue='research'):
    metadata = {'namespace': namespace, 'name': name, 'uid': f'lq-{namespace}-{name}'}
    return {'metadata': metadata, 'spec': {'clusterQueue': cluster_queue}}


def cluster_queue(name='research', quotas=None, reserved=None, cohort='', strategy='BestEffortFIFO', **limits):
    """`quotas` and `reserved` are GPUs by flavor."""
    flavors = [
        {'name': flavor, 'resources': [{'name': GPU, 'nominalQuota': str(quota), **limits}]}
        for flavor, quota in (quotas or {'h100': 8}).items()
    ]
    used = [{'name': f, 'resources': [{'name': GPU, 'total': str(n)}]} for f, n in (reserved or {}).items()]
    return {
        'metadata': {'name': name, 'uid': f'cq-{name}'},
        'spec': {'cohortName': cohort, 'queueingStrategy': strategy, 'resourceGroups': [{'flavors': flavors}]},
        'status': {'flavorsReservation': used},
    }


def page(leader=True):
    """The least that is Kueue's metrics."""
    return (
        '# TYPE kueue_pending_workloads gauge\n'
        'kueue_pending_workloads{cluster_queue="research",status="active"} 4\n'
        '# TYPE kueue_cluster_queue_nominal_quota gauge\n'
        f'kueue_cluster_queue_nominal_quota{{cluster_queue="research",flavor="h100",resource="{GPU}"}} 8\n'
        '# TYPE leader_election_master_status gauge\n'
        f'leader_election_master_status{{name="c1f6bfd2.kueue.x-k8s.io"}} {int(leader)}\n'
    )
