"""What the core hands to the edge: series, and a value for each."""

from collections.abc import Iterator


class Series:
    """`metric` is a name in the catalog; with a resource, it gets that resource's suffix. Without a ClusterQueue, a
    LocalQueue's series gets the one that it leads to. The edge keeps what it makes of all this in `sent_*`.
    """

    __slots__ = (
        'cluster_queue',
        'flavor',
        'metric',
        'namespace',
        'queue',
        'resource',
        'sent_epoch',
        'sent_name',
        'sent_tags',
        'tags',
    )

    def __init__(
        self,
        metric: str,
        namespace: str = '',
        queue: str = '',
        cluster_queue: str = '',
        tags: tuple[str, ...] = (),
        resource: str = '',
        flavor: str = '',
    ) -> None:
        self.metric, self.namespace, self.queue, self.cluster_queue = metric, namespace, queue, cluster_queue
        self.tags, self.resource, self.flavor = tags, resource, flavor
        self.sent_epoch, self.sent_name, self.sent_tags = 0, '', tags


class Rows:
    """Two lists, since tens of thousands of pairs on each run would keep the garbage collector busy."""

    __slots__ = ('series', 'values')

    def __init__(self) -> None:
        self.series: list[Series] = []
        self.values: list[float] = []

    def __iter__(self) -> Iterator[tuple[Series, float]]:
        return zip(self.series, self.values, strict=True)

    def add(self, series: Series, value: float) -> None:
        self.series.append(series)
        self.values.append(float(value))

    def scaled(self, share: float) -> 'Rows':
        rows = Rows()
        rows.series, rows.values = self.series, [value * share for value in self.values]
        return rows
