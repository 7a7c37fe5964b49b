"""The entry point of `kueue-check`: it picks a command, runs it, and turns a failure into one line and a status.

A command is a module in `commands/` with `add_arguments(parser)` and `main(args)`, which returns the exit status.
"""

import argparse
import gc
import importlib
import sys

from ..__about__ import __version__
from ..problem import Problem
from .render.output import OutputClosedError, flush_output, print_error

COMMANDS = {
    'queues': 'show the cohort tree, with the quota and the waiting jobs of each queue',
    'jobs': 'list every unfinished job, the stuck ones first',
    'why': 'explain why a job waits, and until about when',
    'fits': 'say whether the jobs in a file would start now, after preempting, later or never',
    'topology': 'show the free and the held GPUs of each rack and node',
    'rebalance': 'plan evictions from overloaded nodes',
    'doctor': 'test each link of the set-up and print the fix',
    'run': 'run the check without an Agent',
    'demo': 'show the check and the commands at work on a recorded cluster',
}
FAILED = 1
INTERRUPTED = 130  # A shell reports the same for a program that Ctrl-C has ended.
# A page of a list is tens of thousands of objects that are freed without the collector's help. At Python's usual
# threshold of under a thousand, collecting takes as long as all the rest of reading a large cluster.
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main(argv: list[str] | None = None) -> int:
    """Run the command that `argv` names, and return its exit status."""
    usual_thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        try:
            args = _parse(sys.argv[1:] if argv is None else argv)
            status: int = args.main(args)
            return status
        finally:
            gc.set_threshold(*usual_thresholds)
            flush_output()
    except Problem as problem:
        print_error(str(problem))
        return FAILED
    except OutputClosedError:
        return 0
    except KeyboardInterrupt:
        return INTERRUPTED


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog='kueue-check', description='An independent Datadog Agent check for Kueue.')
    parser.add_argument('--version', action='version', version=__version__)
    commands = parser.add_subparsers(required=True, metavar='COMMAND')
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f'{summary[0].upper()}{summary[1:]}.')
        # Imports are most of a command's time on a small cluster, so only the chosen command is imported.
        if argv[:1] == [name]:
            module = importlib.import_module(f'.commands.{name}', __package__)
            module.add_arguments(command)
            command.add_argument('--json', action='store_true', help='print JSON in place of tables')
            command.set_defaults(main=module.main)
    return parser.parse_args(argv)
