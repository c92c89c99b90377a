import errno
import os
import tempfile

import pytest

from miltool import MiltoolError
from miltool.core.resources import check_writable


def test_checking_a_place_leaves_nothing_behind(tmp_path):
    check_writable(tmp_path / "new" / "table.csv")
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_written_is_tried_once(tmp_path, monkeypatch):
    """On Windows, `tempfile` takes the refusal for a clash of names, and tries again for hours."""

    def refuse(*args, **kwargs):
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        patch.delattr(tempfile, "_mkstemp_inner")
        with pytest.raises(MiltoolError, match=r"cannot write .*Permission denied"):
            check_writable(tmp_path / "table.csv")
