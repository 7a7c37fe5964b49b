"""Workloads, of one namespace or of all."""

from ..kube.client import Client, Json, path_of
from ..kube.discovery import kueue_version
from ..workloads.decode import MALFORMED, decode
from ..workloads.record import Workload


def workloads_path(client: Client, namespace: str = '') -> str:
    return path_of(kueue_version(client), 'workloads', namespace)


def readable(raw: Json) -> Workload | None:
    try:
        return decode(raw)
    except MALFORMED:
        return None
