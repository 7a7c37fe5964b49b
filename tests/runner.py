"""Runs the real check as an Agent would, on a clock that the test moves."""

import threading
import time
from collections import Counter

from datadog_checks.base.stubs import datadog_agent
from datadog_checks.kueue import KueueCheck
from datadog_checks.kueue.testing.replay import catch_up
from datadog_checks.kueue.testing.submissions import run_once, tag

START = 1_800_000_000


class Clock:
    """Moves the wall clock and the monotonic one together. Sleeps and waits stay real."""

    def __init__(self, monkeypatch):
        self.now, monotonic = START, time.monotonic
        monkeypatch.setattr(time, 'time', lambda: self.now)
        monkeypatch.setattr(time, 'monotonic', lambda: monotonic() + self.now - START)

    def tick(self, seconds=15):
        self.now += seconds
        return self.now


class Agent:
    """One instance, with a persistent cache of its own. `last` is the last run; the lists cover all runs."""

    def __init__(self, api, replica='0', **options):
        self.api, self.cache = api, {}
        self.instance = {
            'openmetrics_endpoint': f'{api.url}/{replica}/metrics',
            'kube_config_dict': api.kubeconfig(),
            'skip_proxy': True,
            **options,
        }
        self.runs, self.starts = [], 0
        self.start()

    def start(self):
        self.starts += 1
        self.check = KueueCheck(name='kueue', init_config={}, instances=(dict(self.instance),))
        self.check.check_id = f'kueue:hash{self.starts}'
        self.check.read_persistent_cache = self._with_cache(self.check.read_persistent_cache)
        self.check.write_persistent_cache = self._with_cache(self.check.write_persistent_cache)

    def _with_cache(self, method):
        def call(*args):
            datadog_agent._cache = self.cache
            return method(*args)

        return call

    def kill(self):
        """As if cancel() had never been called, but with no thread left behind."""
        self.check.write_persistent_cache = lambda *_: None
        if self.check.client:
            self.check.client.close()
        self.check.cancel()

    def unschedule(self):
        """Cancels the check as the Agent does, and waits until it has given up the Lease."""
        self.check.cancel()
        for thread in threading.enumerate():
            if thread.name == 'kueue-release':
                thread.join(10)

    def restart(self):
        self.kill()
        self.start()

    def run(self, settle=True):
        if settle:
            catch_up(self.check, self.api)
        self.last = run_once([self.check])
        self.runs.append(self.last)
        if settle:
            catch_up(self.check, self.api)
        return self

    @property
    def events(self):
        return [event for run in self.runs for event in run.events]

    @property
    def warnings(self):
        """Each different warning of all runs. A lasting one is on the status page of every run."""
        return list(dict.fromkeys(warning for run in self.runs for warning in run.warnings))

    @property
    def story(self):
        return [(tag(event, 'kueue_owner_name'), tag(event, 'kueue_transition')) for event in self.events]

    def health(self, name='kueue.api.health'):
        return next(((c['status'], c['message']) for c in self.last.service_checks if c['name'] == name), (None, ''))

    def gauge(self, name, **tags):
        """The sum in the last run, or None if there is no such series."""
        values = _values([self.last], name, tags)
        return sum(values) if values else None

    def count(self, name, **tags):
        return sum(_values(self.runs, name, tags))

    def overwritten(self):
        series = Counter((m['name'], frozenset(m['tags'])) for m in self.last.metrics if m['type'] == 'gauge')
        return [key for key, times in series.items() if times > 1]


def _values(runs, name, tags):
    return [
        metric['value']
        for run in runs
        for metric in run.metrics
        if metric['name'] == f'kueue.{name}' and all(tag(metric, key) == value for key, value in tags.items())
    ]


def play(clock, *agents, runs=1):
    """Runs each Agent so many times, an interval apart."""
    for _ in range(runs):
        clock.tick()
        for agent in agents:
            agent.run()


def warm_up(clock, *agents):
    """Runs new Agents an interval ago and now, after which they write their checkpoint. Returns the first."""
    clock.tick(-30)
    play(clock, *agents, runs=2)
    return agents[0]


def eventually(condition, seconds=10):
    deadline = time.perf_counter() + seconds
    while not condition():
        assert time.perf_counter() < deadline, 'the condition never held'
        time.sleep(0.005)
