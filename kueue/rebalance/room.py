"""Whether another node can take a pod, counting the pods that the plan has already sent there."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, tee

from .constraints import NodeRules
from .neighbours import Neighbours
from .policy import Load, Policy
from .records import Node, Pod, Volume

OPTIONS = 10  # nodes kept in mind for each pod; the victims of one node seldom fill them all
_ROUNDING = 1e-9


class Host:
    """A node under the threshold, and what is left of it."""

    __slots__ = ('cpu', 'free', 'memory', 'node', 'ports')

    def __init__(self, node: Node, load: Load, threshold: Load, pods: Sequence[Pod]) -> None:
        self.node = node
        self.cpu, self.memory = (
            (limit - used - _ROUNDING) * whole / 100
            for limit, used, whole in zip(threshold, load, node.capacity, strict=True)
        )
        self.free = {'pods': 1 << 62, **node.allocatable}
        self.ports: set[tuple[str, int]] = set()
        for pod in pods:
            self.reserve(pod, 1)

    def reserve(self, pod: Pod, count: int) -> None:
        free = self.free
        free['pods'] -= 1000 * count
        for resource, amount in pod.requests.items():
            free[resource] = free.get(resource, 0) - amount * count
        if pod.host_ports:
            (self.ports.update if count > 0 else self.ports.difference_update)(pod.host_ports)

    def burden(self, usage: Load, count: int) -> None:
        self.cpu -= usage.cpu * count
        self.memory -= usage.memory * count

    def has_room(self, pod: Pod) -> bool:
        free = self.free
        for resource, amount in pod.requests.items():
            if amount and amount > free.get(resource, 0):
                return False
        return free['pods'] >= 1000 and self.ports.isdisjoint(pod.host_ports)


class Room:
    def __init__(
        self,
        nodes: Mapping[str, Node],
        pods_by_node: Mapping[str, Sequence[Pod]],
        volumes: Iterable[Volume],
        loads: Mapping[str, Load],
        policy: Policy,
    ) -> None:
        hosts = (
            Host(node, loads[name], policy.threshold, pods_by_node.get(name, ()))
            for name, node in nodes.items()
            if name in loads and node.ready and node.schedulable and not policy.is_hot(loads[name])
        )
        self.hosts = {host.node.name: host for host in sorted(hosts, key=lambda host: max(loads[host.node.name]))}
        self._pods_by_node, self._volumes = pods_by_node, {volume.claim: volume for volume in volumes}
        self._neighbours = Neighbours(nodes, [pod for pods in pods_by_node.values() for pod in pods])
        # Room only shrinks from one call of `options` to the next, so what was ruled out stays ruled out.
        self._filtered: dict[Hashable, Iterator[Host]] = {}
        self._too_heavy: dict[Hashable, list[Load]] = {}

    def options(self, pod: Pod, usage: Load) -> list[Host] | str:
        """Some nodes that can take the pod, the coolest first, or why there is none."""
        if not self.hosts:
            return 'no other node is schedulable and known to be under the threshold'
        if self._shares_a_volume(pod):
            return 'no other node can attach a volume that it shares with a pod here'
        rules = self._rules(pod)
        shape = (rules, tuple(pod.requests.items()), pod.host_ports)

        def allowed() -> Iterator[Host]:
            return self._filter(rules, self.hosts.values(), lambda h: rules.allow(h.node.labels, h.node.taints))

        def roomy() -> Iterator[Host]:
            return self._filter(shape, allowed(), lambda host: host.has_room(pod))

        def cool() -> Iterator[Host]:
            cpu, memory = usage
            return (host for host in roomy() if cpu < host.cpu and memory < host.memory and host.has_room(pod))

        if not any(allowed()):
            return 'no node under the threshold matches its selector, affinity, volumes and tolerations'
        if not any(host.has_room(pod) for host in roomy()):
            return 'no other node has room for its requests' + ' and host ports' * bool(pod.host_ports)
        too_heavy = self._too_heavy.setdefault(shape, [])
        if not any(usage.cpu >= cpu and usage.memory >= memory for cpu, memory in too_heavy):
            tests = self._neighbours.welcome(pod)
            if found := list(islice((h for h in cool() if all(test(h.node.name) for test in tests)), OPTIONS)):
                return found
            if tests and any(cool()):
                return 'no other node suits the pod affinity, anti-affinity and topology spread'
            too_heavy.append(usage)
        return 'its load would take any other node to the threshold'

    def place(self, pod: Pod, usage: Load, options: Iterable[Host]) -> Host | None:
        tests = self._neighbours.welcome(pod)
        for host in options:
            fits = usage.cpu < host.cpu and usage.memory < host.memory and host.has_room(pod)
            if fits and all(test(host.node.name) for test in tests):
                self.book(pod, usage, host)
                return host
        return None

    def book(self, pod: Pod, usage: Load, host: Host, count: int = 1) -> None:
        """A count of -1 takes the booking back."""
        host.reserve(pod, count)
        host.burden(usage, count)
        self._neighbours.move(pod, host.node.name if count > 0 else pod.node)

    def _filter(self, key: Hashable, hosts: Iterable[Host], keep: Callable[[Host], bool]) -> Iterator[Host]:
        """Each host is tested once for each key, and only when a caller reads that far."""
        self._filtered[key], found = tee(self._filtered.get(key) or filter(keep, hosts))
        return found

    def _volumes_of(self, pod: Pod) -> list[Volume]:
        return [volume for name in pod.claims if (volume := self._volumes.get((pod.namespace, name)))]

    def _rules(self, pod: Pod) -> NodeRules:
        required, tolerations = pod.constraints.nodes
        return NodeRules(required + tuple(volume.nodes for volume in self._volumes_of(pod)), tolerations)

    def _shares_a_volume(self, pod: Pod) -> bool:
        if not pod.claims:
            return False
        users = Counter((p.namespace, name) for p in self._pods_by_node[pod.node] for name in set(p.claims))
        return any(volume.one_node_at_a_time and users[volume.claim] > 1 for volume in self._volumes_of(pod))
