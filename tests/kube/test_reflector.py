import pytest
from datadog_checks.kueue.kube import reflector as reflector_module
from datadog_checks.kueue.kube.probe import VersionProbe
from datadog_checks.kueue.kube.reflector import Reflector
from datadog_checks.kueue.kube.updates import Changed, Listed, Mode

from ..runner import START, eventually
from .objects import WORKLOADS, client_of, decode, thing


class Reader:
    """Keeps what a reflector's updates add up to."""

    def __init__(self, client, **options):
        self.lists, self.changes, self.uids = [], [], set()
        self.reflector = Reflector(client, lambda: WORKLOADS, decode, self._listed, **options)
        self.reflector.start()
        eventually(lambda: self.reflector.mode is Mode.WATCH)

    def _listed(self, update):
        self.lists.append(update)
        self.uids = set(update.uids)

    def run(self):
        self.reflector.kick()
        self.reflector.wait(10)
        for update in self.reflector.drain():
            if isinstance(update, Listed):
                self._listed(update)
            elif isinstance(update, Changed):
                self.changes.append(update)
                (self.uids.discard if update.deleted else self.uids.add)(update.uid)
        return self


@pytest.fixture
def readers(api, clock, monkeypatch):
    monkeypatch.setattr(reflector_module, 'BACKOFF_SECONDS', (0.01, 0.01))
    made = []
    with client_of(api) as client:

        def make(**options):
            made.append(Reader(client, **options))
            return made[-1]

        make.client = client
        yield make
        for reader in made:
            reader.reflector.stop()


def test_a_quiet_watch_is_current(readers, clock):
    reader = readers()
    clock.tick()
    assert reader.run().reflector.current_until == clock.now


def test_a_late_watch_is_current_only_up_to_what_it_has_delivered(api, readers, clock):
    reader = readers()
    api.watch_delay = 40
    for name in 'abc':
        clock.tick()
        api.add(thing(name))
        assert reader.run().reflector.current_until == START
    clock.tick()
    eventually(lambda: reader.reflector.current_until == START + 15)
    assert [(change.name, change.at) for change in reader.run().changes] == [('team/a', None)]
    assert len(reader.lists) == 1


def test_a_watch_that_proves_nothing_for_long_is_replaced_by_a_list(api, readers, clock):
    reader = readers()
    api.watch_delay = 10**6
    api.add(thing('a'))
    reader.run()
    clock.tick(reflector_module.DOUBT_SECONDS + 1)
    assert reader.run().uids == {'uid-a'}
    assert reader.reflector.current_until == clock.now


@pytest.mark.parametrize('cut', [False, True])
def test_a_restore_of_etcd_under_a_running_watch_leads_to_a_new_list(api, readers, cut):
    api.add(thing('before'))
    backup, reader = api.resource_version, readers()
    api.add(*(thing(f'ghost{number}') for number in range(5)))
    eventually(lambda: len(reader.run().uids) == 6)
    api.restore(backup)
    if cut:
        api.hang_up()
    api.add(thing('after'))
    eventually(lambda: reader.run().uids == {'uid-before', 'uid-after'})


def test_starting_from_the_past_replays_each_write_since(api, readers):
    api.add(thing('old'))
    then = api.resource_version
    api.add(thing('brief'))
    api.delete(thing('brief'))
    reader = readers(list_at=then)
    eventually(lambda: len(reader.run().changes) == 2)
    assert reader.lists[0].exact
    assert reader.lists[0].changed == [('old', 1)]
    assert [change.added for change in reader.changes] == [True, False]
    assert [change.at for change in reader.changes] == [None, None]


@pytest.mark.parametrize(('lists_expire', 'exact'), [(False, [True, True]), (True, [False])])
def test_starting_from_an_expired_past_gives_what_is_left_of_it(api, readers, lists_expire, exact):
    then = api.resource_version
    api.add(thing('new'))
    api.expire_history(lists=lists_expire)
    reader = readers(list_at=then)
    eventually(lambda: reader.run().uids == {'uid-new'})
    assert [listed.exact for listed in reader.lists] == exact


def test_after_a_restart_of_the_api_server_every_write_since_is_replayed(api, readers):
    reader = readers()
    api.fail_with(503)
    api.hang_up()
    api.write('leases', thing('moves-the-version'))
    api.expire_history(lists=False)
    api.add(thing('brief'))
    api.delete(thing('brief'))
    api.fault = None
    eventually(lambda: len(reader.run().changes) == 2)
    assert reader.lists[-1].exact


def test_one_sample_serves_all_the_reflectors_of_a_probe(api, readers, clock):
    probe = VersionProbe(readers.client)
    both = [readers(probe=probe), readers(probe=probe)]
    clock.tick()
    both[0].run()
    assert both[1].reflector.current_until == clock.now


def test_stopping_ends_the_watch_and_leaves_the_client_open(api, readers):
    reader = readers()
    reader.reflector.stop()
    eventually(lambda: not api.connections)
    assert readers.client.get(WORKLOADS)['items'] == []
