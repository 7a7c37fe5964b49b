"""Creates the dashboards, monitors and log pipeline in a Datadog organization, from DD_API_KEY and DD_APP_KEY.

Datadog validates the monitors before anything is written. What an earlier run made is left as it is, unless --update
is given. Datadog's own Kueue assets are never touched.
"""

import argparse
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

import requests
import yaml

Json = dict[str, Any]

ASSETS = Path(__file__).resolve().parent.parent / 'assets'
TIMEOUT_SECONDS = 30
MAX_ATTEMPTS = 6
DEFAULT_WAIT_SECONDS = 5
MAX_WAIT_SECONDS = 120

# A monitor carries its file's name in this tag, so that it is still found after either side has renamed it.
ASSET_TAG = 'kueue_check_asset'
# The description of each of this project's dashboards ends like this.
DASHBOARD_MARK = 'From the independent Kueue check.'
# The names that version 0.1.0 gave, by file.
FORMER_NAMES = {
    'kueue_overview': 'Kueue Overview',
    'gpus_idle': 'GPUs of ClusterQueue {{kueue_cluster_queue.name}} are idle while work waits in '
    '{{kube_cluster_name.name}}',
}
_MENTION = re.compile(r'(?<![\w@])@[\w@.+#/-]*\w')
_PIPELINE_KEYS = {'enabled': 'is_enabled', 'replaceMissing': 'is_replace_missing'}


class Endpoint(NamedTuple):
    """Where the API keeps one kind of asset, the query that lists the candidates, and the key of an item's name."""

    path: str
    query: Json
    name_key: str


ENDPOINTS = {
    'dashboards': Endpoint('dashboard', {'count': 10_000}, 'title'),
    'monitors': Endpoint('monitor', {'monitor_tags': 'integration:kueue'}, 'name'),
    'logs': Endpoint('logs/config/pipelines', {}, 'name'),
}


class Asset(NamedTuple):
    """One file of assets/, in the form that the API takes."""

    kind: str
    stem: str
    payload: Json

    @property
    def name(self) -> str:
        return str(self.payload[ENDPOINTS[self.kind].name_key])


class Datadog:
    """Calls Datadog's API, waits out its rate limit, and ends the script with a message on any other failure."""

    def __init__(self, session: requests.Session, api_url: str) -> None:
        self._session, self._api_url = session, api_url.rstrip('/')

    def call(self, method: str, path: str, about: str = '', **arguments: Any) -> Any:
        url = f'{self._api_url}/api/v1/{path}'
        for attempt in range(1, MAX_ATTEMPTS + 1):
            # A redirect would carry the keys to another host.
            reply = self._session.request(method, url, timeout=TIMEOUT_SECONDS, allow_redirects=False, **arguments)
            if reply.status_code != HTTPStatus.TOO_MANY_REQUESTS or attempt == MAX_ATTEMPTS:
                break
            seconds = _seconds_to_wait(reply)
            print(f'Datadog asks to slow down: waiting {seconds} s.', file=sys.stderr)
            time.sleep(seconds)
        if reply.status_code == HTTPStatus.OK:
            return reply.json()
        hint = ''
        if reply.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            hint = ' Check the keys, their permissions, and that --api-url is their site.'
        sys.exit(f'{about}{method} {url}: {reply.status_code} {reply.text[:500]}{hint}')


def _seconds_to_wait(reply: requests.Response) -> int:
    asked = reply.headers.get('X-RateLimit-Reset') or reply.headers.get('Retry-After') or ''
    return min(int(asked) if asked.isdecimal() else DEFAULT_WAIT_SECONDS, MAX_WAIT_SECONDS)


def read_assets(kind: str) -> Iterator[Asset]:
    for path in sorted((ASSETS / kind).glob('*.yaml' if kind == 'logs' else '*.json')):
        if kind == 'logs':
            payload = _with_api_keys(yaml.safe_load(path.read_bytes())['pipeline'])
            del payload['type']
        elif kind == 'monitors':
            payload = json.loads(path.read_bytes())['definition']
            payload['tags'].append(f'{ASSET_TAG}:{path.stem}')
        else:
            payload = json.loads(path.read_bytes())
        yield Asset(kind, path.stem, payload)


def _with_api_keys(node: Any) -> Any:
    """An integration's pipeline file and the API spell the same fields differently."""
    if isinstance(node, dict):
        return {
            _PIPELINE_KEYS.get(key) or re.sub('([A-Z])', r'_\1', key).lower(): _with_api_keys(value)
            for key, value in node.items()
        }
    return [_with_api_keys(item) for item in node] if isinstance(node, list) else node


def find_earlier(asset: Asset, items: list[Json]) -> Json | None:
    """Returns the item that an earlier run made from this asset. A copy keeps the tag, so the name is tried first."""
    names = (asset.name, FORMER_NAMES.get(asset.stem))
    if asset.kind == 'dashboards':
        # Datadog's own dashboard has this project's former name.
        items = [
            item for item in items if item['title'] == asset.name or DASHBOARD_MARK in (item.get('description') or '')
        ]
    by_name = [item for item in items if item[ENDPOINTS[asset.kind].name_key] in names]
    by_tag = [item for item in items if f'{ASSET_TAG}:{asset.stem}' in (item.get('tags') or ())]
    return next(iter(by_name or by_tag), None)


def payload_for(asset: Asset, earlier: Json | None, notify: str | None) -> Json:
    """An updated monitor keeps the tags that were added to it, and its recipients unless `notify` names others."""
    if asset.kind != 'monitors':
        return asset.payload
    earlier = earlier or {}
    if notify is None:
        notify = ' '.join(dict.fromkeys(_MENTION.findall(earlier.get('message') or '')))
    tags = list(dict.fromkeys([*asset.payload['tags'], *(earlier.get('tags') or ())]))
    return asset.payload | {'message': f'{asset.payload["message"]}\n{notify}'.rstrip(), 'tags': tags}


def import_assets(datadog: Datadog, kinds: list[str], notify: str | None, update: bool) -> None:
    writes = []
    for kind in kinds:
        endpoint = ENDPOINTS[kind]
        listed = datadog.call('GET', endpoint.path, params=endpoint.query)
        for asset in read_assets(kind):
            earlier = find_earlier(asset, listed[kind] if isinstance(listed, dict) else listed)
            if earlier and not update:
                print('exists ', earlier[endpoint.name_key])
            else:
                writes.append((asset, earlier, payload_for(asset, earlier, notify)))
    for asset, _, payload in writes:
        if asset.kind == 'monitors':
            datadog.call('POST', 'monitor/validate', f'Nothing was written: {asset.stem}.json failed. ', json=payload)
    for asset, earlier, payload in writes:
        path = ENDPOINTS[asset.kind].path
        if earlier:
            datadog.call('PUT', f'{path}/{earlier["id"]}', json=payload)
        else:
            datadog.call('POST', path, json=payload)
        print('updated' if earlier else 'created', asset.name)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--api-url', required=True, help='that of your site, such as https://api.datadoghq.com')
    parser.add_argument('--notify', help='whom the monitors notify, such as @slack-ml-platform')
    parser.add_argument('--only', choices=ENDPOINTS, action='append', help='one kind of asset; may be repeated')
    parser.add_argument('--update', action='store_true', help='replace what an earlier run made, and any edits to it')
    args = parser.parse_args(argv)
    with requests.Session() as session:
        for header, variable in (('DD-API-KEY', 'DD_API_KEY'), ('DD-APPLICATION-KEY', 'DD_APP_KEY')):
            session.headers[header] = os.environ.get(variable, '').strip() or sys.exit(f'Set {variable}.')
        kinds = list(dict.fromkeys(args.only or ENDPOINTS))
        try:
            import_assets(Datadog(session, args.api_url), kinds, args.notify, args.update)
        except (requests.RequestException, UnicodeError) as error:
            # The error's own text can quote a header, and so a key.
            sys.exit(f'No usable reply from {args.api_url} ({type(error).__name__}). Check --api-url and the keys.')


if __name__ == '__main__':
    main(sys.argv[1:])
