"""Who holds what a waiting job needs."""

from ...model.amounts import MILLI
from ...model.workload import Workload
from ..admission.model import AdmissionModel
from ..admission.obstacles import NoRoom, Obstacle, QuotaInUse
from ..job_reports import identity_of, seconds_since
from ..topology.capacity import flavor_capacities
from .report import HolderReport, HoldersReport

_HOLDERS_SHOWN = 5


def holders_of(obstacle: Obstacle, cluster_queue: str, model: AdmissionModel) -> HoldersReport | None:
    """List the visible jobs whose end would bring this job closer to starting. Other obstacles have none."""
    if isinstance(obstacle, QuotaInUse):
        jobs, domain = _holding_quota(obstacle, cluster_queue, model), None
    elif isinstance(obstacle, NoRoom) and not obstacle.even_if_empty:
        jobs, domain = _holding_nodes(obstacle, model), '/'.join(obstacle.domain) or None
    else:
        return None
    wanted = obstacle.resource, obstacle.flavor
    held = [(milli, job) for job in jobs for resource, flavor, milli in job.amounts if (resource, flavor) == wanted]
    held.sort(key=lambda each: (-each[0], each[1].reserved_at, each[1].uid))
    shown = [
        HolderReport(
            **vars(identity_of(job)),
            cluster_queue=job.cluster_queue,
            amount=milli / MILLI,
            held_seconds=seconds_since(job.reserved_at, model.view.now),
        )
        for milli, job in held[:_HOLDERS_SHOWN]
    ]
    return HoldersReport(obstacle.resource, obstacle.flavor, domain, len(held), shown) if held else None


def _holding_quota(obstacle: QuotaInUse, cluster_queue: str, model: AdmissionModel) -> list[Workload]:
    """Those are the queue's own jobs and the borrowers'. At a borrowing limit, only jobs under that limit matter."""
    names, limit, tree = {cluster_queue}, obstacle.borrowing_limit, model.quota.tree_of(cluster_queue)
    if tree and limit and limit.is_cohort:
        cohorts = (member for member in tree.root.subtree() if member.is_cohort and member.name == limit.owner)
        names |= {member.name for cohort in cohorts for member in cohort.subtree() if not member.is_cohort}
    elif tree and not limit:
        key = obstacle.resource, obstacle.flavor
        figures = {name: model.quota.of_queue(name).get(key) for name in tree.cluster_queues}
        names |= {name for name, of_queue in figures.items() if of_queue and of_queue.borrowed}
    return [job for name in names for job in model.view.holding(name)]


def _holding_nodes(obstacle: NoRoom, model: AdmissionModel) -> list[Workload]:
    domains = [each.root for each in flavor_capacities(model.placement) if each.flavor == obstacle.flavor]
    for name in obstacle.domain:
        domains = [child for domain in domains for child in domain.children if child.name == name]
    placed = (job for domain in domains for each in domain.subtree() for job in each.workloads)
    return list({job.uid: job for job in placed}.values())
