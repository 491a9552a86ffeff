"""The command line: arguments to settings, settings to one stage, failures to an exit status."""

import errno
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from gen_da import heap, plugins
from gen_da.arguments import parse, swept
from gen_da.clock import Clock, now
from gen_da.commands import COMMANDS, SETTINGS
from gen_da.errors import TOO_LARGE, InputError, RunError, unknown

MULTIRUN = ("-m", "--multirun")


def usage() -> str:
    rows = "\n".join(f"  {name:<10} {command.does}" for name, command in COMMANDS.items())
    return (
        "gen-da restyles labelled images to look like another domain, trains on them, and says if it helped.\n\n"
        f"Usage: gen-da COMMAND KEY=VALUE ...\n\n{rows}\n\n"
        "Start with `gen-da demo`. `gen-da COMMAND --help` lists a command's settings.\n"
        "-m sweeps values such as seed=0,1,2 into numbered folders under out."
    )


def command_help(name: str) -> str:
    command = COMMANDS[name]
    choices = {
        "translator": sorted(plugins.installed("translator")),
        "task": sorted(plugins.installed("task")),
        "align": sorted(plugins.installed("align")),
        "experiment": plugins.configs("experiment"),
    }
    required = "PATH" if command.bare else " ".join(f"{key}=..." for key in command.required.split())
    lines = [
        f"gen-da {name}: {command.does}.",
        "",
        f"Usage:   gen-da {name} {required} [KEY=VALUE ...]".replace("  [", " ["),
    ]
    lines += [f"Example: gen-da {name} {command.example}", ""]
    for key in command.settings:
        lines.append(f"  {key:<17} {SETTINGS[key]}")
        if key in choices:
            lines.append(f"  {'':<17}   {', '.join(choices[key])}")
    return "\n".join(lines)


def _execute(arguments: Sequence[str]) -> None:
    start = now()
    name, *rest = sorted(arguments or ["--help"], key=lambda argument: argument in MULTIRUN)
    if name in ("-h", "--help", "help"):
        print(usage())
    elif name == "--version":
        print(version("gen-da"))
    elif name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    elif {"-h", "--help"} & set(rest):
        print(command_help(name))
    else:
        plain = [argument for argument in rest if argument not in MULTIRUN]
        jobs = [parse(name, job) for job in (swept(name, plain) if len(plain) < len(rest) else [plain])]
        stage = getattr(import_module(f"gen_da.stages.{name}"), name)
        with import_module("gen_da.ranks").joined(), heap.kept():  # not imported above, since that takes torch
            for settings in jobs:
                if len(jobs) > 1:
                    print(settings.command, file=sys.stderr)
                stage(settings, Clock(settings.budget_seconds, start))
                start = now()


def _out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or "out of memory" in str(error) or "can't allocate memory" in str(error)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        _execute(sys.argv[1:] if arguments is None else arguments)
    except (InputError, RunError, OSError) as error:
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        print(f"gen-da: {error}" + ". Make room, and the same command continues." * full, file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except (MemoryError, RuntimeError) as error:
        if not _out_of_memory(error):
            raise
        print(f"gen-da: memory ran out. {TOO_LARGE}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("gen-da: stopped. The same command continues from the last checkpoint.", file=sys.stderr)
        return 1
    return 0
