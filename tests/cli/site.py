"""A cluster for `fits`, `topology` and the cohort tree to look at."""

import pytest
import yaml

from ..builders import GPU, Life, local_queue
from ..sources.manifests.samples import job, pod_template, queue_manifest
from .queue_scene import Commands

HOSTNAME = 'kubernetes.io/hostname'


class Site(Commands):
    """Each ClusterQueue has a namespace of its own name, with the LocalQueue `gpu`. The one flavor is `h100`."""

    def __init__(self, api, folder, capsys):
        super().__init__(api, folder / 'kubeconfig', capsys)
        self.folder = folder
        api.add({'metadata': {'name': 'h100'}}, plural='resourceflavors')
        api.add({'metadata': {'name': 'high'}, 'value': 100}, plural='workloadpriorityclasses')

    def queue(self, name, gpus, **spec):
        self.api.add(queue_manifest(name, gpus, **spec), plural='clusterqueues')
        self.api.add(local_queue(name, 'gpu', name), plural='localqueues')

    def cohort(self, name, gpus=0, **spec):
        self.api.add(queue_manifest(name, gpus, kind='Cohort', **spec), plural='cohorts')

    def running(self, team, name, gpus, node=None, **options):
        raw = Life(name, self.now - 600, gpus, namespace=team, **options).admit(self.now - 600, cluster_queue=team)
        if node:
            placement = {'levels': [HOSTNAME], 'domains': [{'values': [node], 'count': 1}]}
            raw['status']['admission']['podSetAssignments'][0]['topologyAssignment'] = placement
        self.api.add(raw)

    def waiting(self, team, name, gpus, age=300, message=None, **options):
        """Kueue has refused it."""
        life = Life(name, self.now - age, gpus, namespace=team, **options)
        self.api.add(life.wait(self.now - age, *filter(None, [message])))

    def unevaluated(self, team, name, gpus, age=300, **options):
        self.api.add(Life(name, self.now - age, gpus, namespace=team, **options).created)

    def racks(self, racks, nodes_per_rack):
        """Gives the flavor a topology. The nodes are called r0-n0 and so on, and have eight GPUs each."""
        levels = [{'nodeLabel': 'example.com/rack'}, {'nodeLabel': HOSTNAME}]
        self.api.add({'metadata': {'name': 'racks'}, 'spec': {'levels': levels}}, plural='topologies')
        flavor = {'topologyName': 'racks', 'nodeLabels': {'accelerator': 'h100'}}
        self.api.add({'metadata': {'name': 'h100'}, 'spec': flavor}, plural='resourceflavors')
        for rack in range(racks):
            for node in range(nodes_per_rack):
                self.node(f'r{rack}-n{node}')

    def node(self, name, ready=True, **spec):
        labels = {'accelerator': 'h100', 'example.com/rack': name.partition('-')[0], HOSTNAME: name}
        status = {'allocatable': {GPU: '8', 'pods': '110'}, 'conditions': [{'type': 'Ready', 'status': str(ready)}]}
        self.api.add({'metadata': {'name': name, 'labels': labels}, 'spec': spec, 'status': status}, plural='nodes')

    def outside_pod(self, name, node, gpus):
        spec = pod_template(gpus, nodeName=node)['spec']
        self.api.add({'metadata': {'name': name, 'namespace': 'lab'}, 'spec': spec}, plural='pods')

    def file(self, *documents):
        path = self.folder / 'file.yaml'
        path.write_text(yaml.safe_dump_all(documents))
        return str(path)

    def verdict(self, *documents):
        [only] = self.json('fits', '-f', self.file(*documents))['jobs']
        return only


def new_job(queue, gpus, pods=1, name='new', urgent=False, placement=None, **metadata):
    labels = {'priority-class': 'high'} if urgent else {}
    return job(name, pod_template(gpus, placement), {'parallelism': pods}, namespace=queue, labels=labels, **metadata)


def rows(text):
    return [line.split() for line in text.splitlines()]


@pytest.fixture(name='site')
def site_fixture(api, tmp_path, capsys):
    return Site(api, tmp_path, capsys)
