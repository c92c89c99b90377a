"""The `miltool` command, with a module for each subcommand.

A subcommand parses its options, calls one function of `miltool.api`, and prints. The function is
imported only when the subcommand runs, so that `--help` and usage errors are quick. This module
finds the subcommands, and turns their warnings and expected errors into plain messages.

Each name in `COMMANDS` is a module of this package, which has a click command of the same name.
"""

import errno
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any

import click

from miltool.core import errors

_EXPERIMENT_COMMANDS = ("run", "compare", "rank", "report")
_MODEL_COMMANDS = ("fit", "predict", "explain", "evaluate", "importance")
_DATA_COMMANDS = ("select", "info", "convert", "datasets")
COMMANDS = (*_EXPERIMENT_COMMANDS, *_MODEL_COMMANDS, *_DATA_COMMANDS, "methods")
# The errors of writing to a full disk or a closed pipe; Windows reports the latter as EINVAL.
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EPIPE, errno.EINVAL)


class _LazyGroup(click.Group):
    """A group of commands that imports a command's module only when that command is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{name}"), name) if name in COMMANDS else None

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Run a command. Output is UTF-8, except that a terminal keeps its own encoding."""
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                encoding = stream.encoding if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
        return super().main(*args, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _errors_as_messages():  # --help and --version print from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the subcommand, and print each distinct warning or log record once on stderr."""
        shown: set[str] = set()

        def show_once(message: Warning | str, *_: Any, **__: Any) -> None:
            if str(message) not in shown:
                shown.add(str(message))
                prefix = "" if isinstance(message, errors.Notice) else "Warning: "
                click.echo(f"{prefix}{message}", file=sys.stderr)

        token = errors.IN_SHELL.set(True)  # messages then spell an option as --flag
        ctx.call_on_close(partial(errors.IN_SHELL.reset, token))
        logger, handler = logging.getLogger("miltool"), _NoticeHandler()
        ctx.call_on_close(partial(logger.setLevel, logger.level))
        ctx.call_on_close(partial(logger.removeHandler, handler))
        logger.setLevel(logging.INFO)  # the level of the messages on how data was read
        logger.addHandler(handler)
        with warnings.catch_warnings(), _errors_as_messages():
            warnings.simplefilter("always", errors.MiltoolWarning)
            warnings.showwarning = show_once
            return super().invoke(ctx)


class _NoticeHandler(logging.Handler):
    """A handler that issues each record as a `Notice`, the warning that prints as a plain line."""

    def emit(self, record: logging.LogRecord) -> None:
        errors.notify(record.getMessage())


@contextmanager
def _errors_as_messages() -> Iterator[None]:
    """Raise the errors that are not bugs as `ClickException`, which prints without a traceback."""
    try:
        yield
    except errors.MiltoolError as error:
        is_garbled = sys.getfilesystemencoding() == "ascii" and not "".join(sys.argv).isascii()
        hint = " This locale garbles accented arguments; set PYTHONUTF8=1." if is_garbled else ""
        raise click.ClickException(f"{error}{hint}") from error
    except MemoryError as error:
        raise click.ClickException("there is not enough memory for this data.") from error
    except RuntimeError as error:
        if not (message := errors.gpu_memory_hint(error)):  # empty unless a GPU ran out of memory
            raise
        raise click.ClickException(message) from error
    except OSError as error:
        if error.filename is None and error.errno not in _WRITE_ERRORS:
            raise
        try:
            sys.stdout.flush()
        except OSError:  # close stdout, or Python would flush it again at exit and complain
            with suppress(OSError):
                sys.stdout.close()
        subject = os.fsdecode(error.filename) if error.filename else "cannot write the output"
        raise click.ClickException(f"{subject}: {error.strerror}.") from error


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="miltool")
def main() -> None:
    """Multiple-instance learning: compare methods, train one, and explain its predictions.

    DATA is a file or a name from `miltool datasets`. SPEC is a name from `miltool methods`, or
    YAML such as '{type: miccllr, estimator: c45}'.
    """
