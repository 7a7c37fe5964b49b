"""Creates the dashboards, monitors and log pipeline in a Datadog organization, from DD_API_KEY and DD_APP_KEY.

Whatever already exists under the same name is left as it is.
"""

import argparse
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requests
import yaml

ASSETS = Path(__file__).resolve().parent.parent / 'assets'
# Kind: the API's path, the query that lists ours, and the key of an item's name.
KINDS = {
    'dashboards': ('dashboard', {'count': 10_000}, 'title'),
    'monitors': ('monitor', {'monitor_tags': 'integration:kueue'}, 'name'),
    'logs': ('logs/config/pipelines', {}, 'name'),
}
_API_KEYS = {'enabled': 'is_enabled', 'replaceMissing': 'is_replace_missing'}


def for_api(node: Any) -> Any:
    """An integration's pipeline file and the API spell the same fields differently."""
    if isinstance(node, dict):
        return {_API_KEYS.get(k) or re.sub('([A-Z])', r'_\1', k).lower(): for_api(v) for k, v in node.items()}
    return [for_api(item) for item in node] if isinstance(node, list) else node


def payloads(kind: str, notify: str = '') -> Iterator[dict[str, Any]]:
    for path in sorted((ASSETS / kind).iterdir()):
        if kind == 'logs':
            pipeline = for_api(yaml.safe_load(path.read_text())['pipeline'])
            del pipeline['type']
            yield pipeline
        elif kind == 'monitors':
            monitor = json.loads(path.read_text())['definition']
            yield monitor | {'message': f'{monitor["message"]}\n{notify}'.rstrip()}
        else:
            yield json.loads(path.read_text())


def call(session: requests.Session, method: str, url: str, **arguments: Any) -> Any:
    # A redirect would carry the keys to another host.
    reply = session.request(method, url, timeout=30, allow_redirects=False, **arguments)
    if reply.status_code != 200:
        hint = ' Check the keys, their permissions, and that --api-url is their site.'
        sys.exit(f'{method} {url}: {reply.status_code} {reply.text[:500]}{hint * (reply.status_code in (401, 403))}')
    return reply.json()


def create(session: requests.Session, api_url: str, kind: str, notify: str) -> None:
    path, query, key = KINDS[kind]
    url = f'{api_url.rstrip("/")}/api/v1/{path}'
    listed = call(session, 'GET', url, params=query)
    names = {item[key] for item in (listed[kind] if isinstance(listed, dict) else listed)}
    for payload in payloads(kind, notify):
        if payload[key] not in names:
            call(session, 'POST', url, json=payload)
        print('exists ' if payload[key] in names else 'created', payload[key])


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--api-url', required=True, help='that of your site, such as https://api.datadoghq.com')
    parser.add_argument('--notify', default='', help='whom the monitors notify, such as @slack-ml-platform')
    parser.add_argument('--only', choices=KINDS, action='append', help='one kind of asset; may be repeated')
    args = parser.parse_args(argv)
    with requests.Session() as session:
        for header, variable in (('DD-API-KEY', 'DD_API_KEY'), ('DD-APPLICATION-KEY', 'DD_APP_KEY')):
            session.headers[header] = os.environ.get(variable, '').strip() or sys.exit(f'Set {variable}.')
        try:
            for kind in args.only or KINDS:
                create(session, args.api_url, kind, args.notify)
        except requests.RequestException as error:  # its text can quote a header
            sys.exit(f'No usable reply from {args.api_url} ({type(error).__name__}). Check --api-url and the keys.')


if __name__ == '__main__':
    main(sys.argv[1:])
