import os

import pytest
import yaml
from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.problem import Problem


def kubeconfig(name='a', **cluster):
    return {
        'current-context': name,
        'contexts': [{'name': name, 'context': {'cluster': name, 'user': name}}],
        'clusters': [{'name': name, 'cluster': {'server': f'https://127.0.0.1:1/{name}', **cluster}}],
        'users': [{'name': name, 'user': {'token': f'token-{name}'}}],
    }


def saved(path, config, **options):
    path.write_text(yaml.safe_dump(config), **options)
    return str(path)


@pytest.mark.parametrize(
    ('value', 'verifies'),
    [(False, True), ('false', True), ('False', True), ('no', True), (None, True), (True, False), ('true', False)],
)
def test_only_true_turns_verification_off(tmp_path, value, verifies):
    config = kubeconfig(**{'insecure-skip-tls-verify': value})
    for load in (credentials.from_dict(config), credentials.from_file(saved(tmp_path / 'config', config))):
        configuration = load()
        configuration.auth_settings()  # which applies the cluster's settings again
        assert configuration.verify_ssl is verifies


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(tmp_path):
    path = saved(tmp_path / 'config', kubeconfig(), encoding='utf-8-sig', newline='\r\n')
    configuration = credentials.from_file(path)()
    assert configuration.host == 'https://127.0.0.1:1/a'
    assert [auth['value'] for auth in configuration.auth_settings().values()] == ['Bearer token-a']


def test_the_first_file_that_names_a_context_wins_as_in_kubectl(tmp_path):
    configs = {'none': kubeconfig('none') | {'current-context': ''}, 'a': kubeconfig('a'), 'b': kubeconfig('b')}
    paths = os.pathsep.join(saved(tmp_path / name, config) for name, config in configs.items())
    assert credentials.from_file(paths)().host.endswith('/a')
    assert credentials.from_file(paths, 'b')().host.endswith('/b')


def test_a_certificate_path_is_relative_to_its_file(tmp_path):
    (tmp_path / 'ca.crt').touch()
    path = saved(tmp_path / 'config', kubeconfig(**{'certificate-authority': 'ca.crt'}))
    assert credentials.from_file(path)().ssl_ca_cert == str(tmp_path / 'ca.crt')


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(Problem, match='absent: there is no such file'):
        credentials.from_file(str(tmp_path / 'absent'))()


def test_broken_yaml_is_located_but_not_quoted(tmp_path):
    (tmp_path / 'config').write_text('users:\n\t- token: secret\n')
    with pytest.raises(Problem, match='not valid YAML at line 2') as raised:
        credentials.from_file(str(tmp_path / 'config'))()
    assert 'secret' not in str(raised.value)
