import runpy

from numba.core import caching

from miltool.core.compiling import numba_kernel, numba_subroutine


def double(x):
    return 2 * x


def test_kernels_run_where_no_folder_can_be_written(monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError("read-only")

    assert numba_kernel(double).stats.cache_path is not None
    monkeypatch.setattr(caching.os, "makedirs", refuse)
    compiled = numba_kernel(double)
    assert compiled.stats.cache_path is None
    assert compiled(21) == 42


def test_a_changed_subroutine_outdates_the_cached_kernels_of_other_files(tmp_path):
    caller, callee = tmp_path / "caller.py", tmp_path / "callee.py"
    caller.write_text("@numba_kernel\ndef outer():\n    return inner()\n")
    for answer in (1, 22):
        callee.write_text(f"def inner():\n    return {answer}\n")
        inner = numba_subroutine(runpy.run_path(str(callee))["inner"])
        names = runpy.run_path(
            str(caller), {"numba_kernel": numba_kernel, "inner": inner}, "__main__"
        )
        assert names["outer"]() == answer
