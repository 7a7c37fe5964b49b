"""Whether some cool node has room for a pod, counting the pods that the plan has already moved.

This is the quick test that the search for victims uses. prediction.py then asks which node the scheduler will choose.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice, tee

from ...model.detailed_pods import DetailedPod
from ...model.disruption import Volume
from ...model.load import Load
from ...model.selectors import NodeRules
from .neighbours import Neighbours
from .node_state import NodeState
from .policy import Policy
from .snapshot import Snapshot

_OPTIONS_PER_POD = 10  # The victims of one node seldom fill so many others.


class PodLocations:
    """The schedulable nodes, and where each pod is once the moves so far have been made."""

    def __init__(self, snapshot: Snapshot, policy: Policy) -> None:
        self.pods_by_node: defaultdict[str, list[DetailedPod]] = defaultdict(list)
        for pod in snapshot.pods:
            self.pods_by_node[pod.node].append(pod)
        loads = snapshot.node_loads
        self.nodes = {
            name: NodeState(node, loads.get(name), policy.threshold, self.pods_by_node[name])
            for name, node in snapshot.nodes.items()
            if node.ready and not node.cordoned and not node.terminating
        }
        self.neighbours = Neighbours(snapshot.nodes, snapshot.pods)
        cool = (state for state in self.nodes.values() if state.is_cool)
        self._coolest_first = sorted(cool, key=lambda state: max(loads[state.name]))
        self._volumes = {volume.claim: volume for volume in snapshot.volumes}
        # Cool nodes only fill up from one call of `options` to the next, so what was ruled out stays ruled out.
        self._filtered: dict[Hashable, Iterator[NodeState]] = {}
        self._too_heavy: dict[Hashable, list[Load]] = {}

    def options(self, pod: DetailedPod, usage: Load) -> list[NodeState] | str:
        """Some nodes that can take the pod, the coolest first, or why there is none."""
        if not self._coolest_first:
            return 'no other node is schedulable and known to be under the threshold'
        if self._shares_a_volume(pod):
            return 'no other node can attach a volume that it shares with a pod here'
        rules = self.node_rules(pod)
        shape = (rules, tuple(pod.requests.items()), pod.host_ports)

        def allowed() -> Iterator[NodeState]:
            return self._filter(rules, self._coolest_first, lambda s: rules.allow(s.node.labels, s.node.taints))

        def with_room() -> Iterator[NodeState]:
            return self._filter(shape, allowed(), lambda state: state.fits_requests(pod))

        def staying_cool() -> Iterator[NodeState]:
            cpu, memory = usage  # This is `fits_load`, spelled out because it may run for every node.
            return (s for s in with_room() if cpu < s.spare_cpu and memory < s.spare_memory and s.fits_requests(pod))

        if not any(allowed()):
            return 'no node under the threshold matches its selector, affinity, volumes and tolerations'
        if not any(state.fits_requests(pod) for state in with_room()):
            return 'no other node has room for its requests' + (' and host ports' if pod.host_ports else '')
        too_heavy = self._too_heavy.setdefault(shape, [])
        if not any(usage.cpu >= cpu and usage.memory >= memory for cpu, memory in too_heavy):
            tests = self.neighbours.node_tests(pod)
            suitable = (s for s in staying_cool() if all(test(s.name) for test in tests)) if tests else staying_cool()
            if found := list(islice(suitable, _OPTIONS_PER_POD)):
                return found
            if tests and any(staying_cool()):
                return 'no other node suits the pod affinity, anti-affinity and topology spread'
            too_heavy.append(usage)
        return 'its load would take any other node to the threshold'

    def first_fit(self, pod: DetailedPod, usage: Load, options: Iterable[NodeState]) -> NodeState | None:
        """The first of the options that can still take the pod."""
        tests = self.neighbours.node_tests(pod)
        for state in options:
            if state.fits_load(usage) and state.fits_requests(pod) and all(test(state.name) for test in tests):
                return state
        return None

    def book(self, pod: DetailedPod, usage: Load, destination: NodeState, count: int = 1) -> None:
        """Counts the pod on its destination. A count of -1 takes the booking back."""
        destination.add_requests([pod], count)
        destination.add_load(usage, count)
        self.neighbours.move(pod, destination.name if count > 0 else pod.node)

    def node_rules(self, pod: DetailedPod) -> NodeRules:
        """The pod's own rules, together with those of its volumes."""
        rules = pod.rules.nodes
        if not pod.volume_claims:
            return rules
        return NodeRules(rules.required + tuple(volume.nodes for volume in self._volumes_of(pod)), rules.tolerations)

    def _filter(
        self, key: Hashable, nodes: Iterable[NodeState], keep: Callable[[NodeState], bool]
    ) -> Iterator[NodeState]:
        """Tests each node once for each key, and only when a caller reads that far."""
        self._filtered[key], found = tee(self._filtered.get(key) or filter(keep, nodes))
        return found

    def _volumes_of(self, pod: DetailedPod) -> list[Volume]:
        return [volume for name in pod.volume_claims if (volume := self._volumes.get((pod.namespace, name)))]

    def _shares_a_volume(self, pod: DetailedPod) -> bool:
        if not pod.volume_claims:
            return False
        users = Counter((p.namespace, name) for p in self.pods_by_node[pod.node] for name in set(p.volume_claims))
        return any(volume.one_node_at_a_time and users[volume.claim] > 1 for volume in self._volumes_of(pod))
