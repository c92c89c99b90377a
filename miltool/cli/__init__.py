"""The `miltool` command. Each subcommand imports its heavy libraries only when it runs."""

import errno
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any

import click

from miltool.core.errors import IN_SHELL, MiltoolError, MiltoolWarning, Notice, gpu_shortage

# Each is a module of this package, with a click command of the same name.
COMMANDS = (
    "run",
    "compare",
    "rank",
    "report",
    "fit",
    "predict",
    "explain",
    "evaluate",
    "importance",
    "select",
    "info",
    "convert",
    "datasets",
    "methods",
)
# Windows reports a closed pipe as EINVAL.
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EPIPE, errno.EINVAL)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{name}"), name) if name in COMMANDS else None

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """A file or a pipe gets UTF-8 whatever the locale, and a terminal what it can show."""
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                encoding = stream.encoding if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
        return super().main(*args, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _as_messages():  # --help and --version print from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        shown: set[str] = set()

        def show_once(message: Warning | str, *_: Any, **__: Any) -> None:
            if str(message) not in shown:
                shown.add(str(message))
                prefix = "" if isinstance(message, Notice) else "Warning: "
                click.echo(f"{prefix}{message}", file=sys.stderr)

        ctx.call_on_close(partial(IN_SHELL.reset, IN_SHELL.set(True)))
        with warnings.catch_warnings(), _as_messages():
            warnings.simplefilter("always", MiltoolWarning)
            warnings.showwarning = show_once
            return super().invoke(ctx)


@contextmanager
def _as_messages() -> Iterator[None]:
    """Turn what is no fault of the program into a message."""
    try:
        yield
    except MiltoolError as error:
        is_garbled = sys.getfilesystemencoding() == "ascii" and not "".join(sys.argv).isascii()
        hint = " This locale garbles accented arguments; set PYTHONUTF8=1." if is_garbled else ""
        raise click.ClickException(f"{error}{hint}") from error
    except MemoryError as error:
        raise click.ClickException("there is not enough memory for this data.") from error
    except RuntimeError as error:
        if not (shortage := gpu_shortage(error)):
            raise
        raise click.ClickException(shortage) from error
    except OSError as error:
        if error.filename is None and error.errno not in _WRITE_ERRORS:
            raise
        try:
            sys.stdout.flush()
        except OSError:  # unless it is closed, Python tries again on its way out, and complains
            with suppress(OSError):
                sys.stdout.close()
        place = os.fsdecode(error.filename) if error.filename else "cannot write the output"
        raise click.ClickException(f"{place}: {error.strerror}.") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="miltool")
def main() -> None:
    """Multiple-instance learning: compare methods, train one, and explain its predictions.

    DATA is a file or a name from `miltool datasets`. SPEC is a name from `miltool methods`, or
    YAML such as '{type: miccllr, estimator: c45}'.
    """
