"""Kueue's visibility API, as a fault of the fake API server."""

GROUP = 'visibility.kueue.x-k8s.io'


def visibility(order, versions=('v1beta2', 'v1beta1')):
    """`order` has the (namespace, name) of every waiting Workload, in whichever queue is asked about."""

    def fault(handler, path, query):
        match path.split('/')[2:]:
            case [group] if group == GROUP:
                handler.reply(200, {'versions': [{'groupVersion': f'{GROUP}/{version}'} for version in versions]})
            case [group, version, *scope, _, _, 'pendingworkloads'] if group == GROUP and version in versions:
                items = [
                    {'metadata': {'namespace': namespace, 'name': name}, 'positionInClusterQueue': position}
                    for position, (namespace, name) in enumerate(order)
                    if not scope or scope[1] == namespace
                ]
                handler.reply(200, {'items': items[int(query['offset']) :][: int(query['limit'])]})
            case _:
                return False
        return True

    return fault


def calls(api):
    return [(path, query) for path, query in api.requests if path.endswith('pendingworkloads')]
