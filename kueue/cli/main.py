"""Picks the command. Each is a module with `add_arguments(parser)` and `main(args) -> exit status`."""

import argparse
import importlib
import os
import sys

from ..__about__ import __version__
from ..problem import Problem
from ..text import printable

COMMANDS = {
    'demo': 'replay a recorded cluster through the check and show what Datadog would get',
    'run': 'run the check without an Agent',
    'doctor': 'test each link of the set-up and print the fix',
    'queues': 'show quota and waiting jobs per queue',
    'why': 'explain why a job waits, and until about when',
    'rebalance': 'plan evictions from overloaded nodes',
}


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog='kueue-check', description='An independent Datadog Agent check for Kueue.')
    parser.add_argument('--version', action='version', version=__version__)
    commands = parser.add_subparsers(required=True, metavar='COMMAND')
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f'{summary[0].upper()}{summary[1:]}.')
        if argv[:1] == [name]:  # only the chosen command is imported
            module = importlib.import_module(f'.commands.{name}', __package__)
            module.add_arguments(command)
            command.add_argument('--json', action='store_true', help='print JSON in place of tables')
            command.set_defaults(main=module.main)
    return parser.parse_args(argv)


def main(argv: list[str] | None = None) -> int:
    try:
        args = _parse(sys.argv[1:] if argv is None else argv)
        status: int = args.main(args)
        sys.stdout.flush()
        return status
    except ModuleNotFoundError as error:
        if not (error.name or '').startswith('rich'):
            raise
        print('error: The commands need the rich package. Install this project with its cli extra.', file=sys.stderr)
    except Problem as problem:
        print(f'error: {printable(str(problem))}', file=sys.stderr)
    except BrokenPipeError:  # a pager or `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    return 1
