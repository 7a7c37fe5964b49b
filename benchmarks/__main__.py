"""`hatch run bench [NAME...]`: the project's benchmarks, on generated inputs."""

import argparse
import importlib

NAMES = ('scrape', 'workloads', 'commands', 'admission', 'backtest', 'rebalance')

if __name__ == '__main__':
    parser = argparse.ArgumentParser(prog='hatch run bench', description=__doc__)
    parser.add_argument('names', nargs='*', metavar='NAME', help=f'{", ".join(NAMES)}; default: the first two')
    names = parser.parse_args().names or NAMES[:2]
    if unknown := set(names) - set(NAMES):
        parser.error(f'no such benchmark: {", ".join(unknown)}')
    for name in names:
        print(f'== {name}', flush=True)
        importlib.import_module(f'benchmarks.{name}').main()
