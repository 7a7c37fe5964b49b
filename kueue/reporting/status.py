"""The feeds' own health: a service check, warnings and a few metrics."""

from collections import Counter

from datadog_checks.base import AgentCheck

from ..agent.problems import ActiveProblems
from ..problem import Problem
from ..text import printable, shorten
from ..workloads.outbox import BACKLOG
from .stream import News, Stream


class Status:
    def __init__(self, check: AgentCheck, streaks: ActiveProblems, tags: list[str]) -> None:
        self._check, self._streaks, self._tags = check, streaks, tags

    def feeds(self, streams: list[Stream], no_login: Problem | None, news: News, now: float) -> None:
        """`streams` is empty until the credentials have loaded, and `no_login` says why they would not."""
        check, tags = self._check, self._tags
        problems = [problem for stream in streams if (problem := stream.problem)] or ([no_login] if no_login else [])
        if problems:
            count = f' in {len(problems)} of {len(streams)} namespaces' if len(streams) > 1 else ''
            problem = Problem(f'Workloads cannot be read{count}. {problems[0].cause}', problems[0].remedy)
            status = check.WARNING if len(problems) < len(streams) else check.CRITICAL
            check.service_check('api.health', status, tags, message=str(problem))
            self._streaks.report('api', problem)
        elif streams and all(stream.tracker and stream.mode != 'starting' for stream in streams):
            check.service_check('api.health', check.OK, tags)  # and nothing while the first list is on its way
            self._streaks.report('api', None)

        modes = Counter(stream.mode for stream in streams) or {'down' if no_login else 'starting': 1}
        for mode in ('starting', 'watch', 'list', 'down'):
            check.gauge('feed.mode', modes.get(mode, 0), [*tags, f'kueue_feed_mode:{mode}'])
        if followed := [stream.current_until for stream in streams if stream.tracker]:
            check.gauge('feed.lag.seconds', max(now - min(followed), 0), tags)
        check.count('feed.relists', len(news.lists), tags)
        check.count('feed.malformed', len(news.malformed), tags)
        self._streaks.report('malformed', _malformed(news.malformed) if news.malformed else None)

    def backlog(self, waiting: int, dropped: int) -> None:
        self._check.gauge('feed.events.backlog', waiting, self._tags)
        self._check.count('feed.events.dropped', dropped, self._tags)
        self._streaks.report('backlog', _dropped(dropped) if dropped else None)


def _malformed(names: list[str]) -> Problem:
    more = f' and {len(names) - 1} more' if len(names) > 1 else ''
    return Problem(
        f'Workload {shorten(printable(names[0]), 320)}{more} could not be understood, and was left out',
        'Look at it with kubectl get workload -o yaml; if it is valid, report this as a bug in the check.',
    )


def _dropped(count: int) -> Problem:
    return Problem(
        f'{count:,} Workload events were dropped because more than {BACKLOG:,} were waiting to be sent',
        'Raise max_events_per_run, or narrow workload_event_types.',
    )
