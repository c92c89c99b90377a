"""Runs a page's Python in a real notebook."""

import pytest


def run_notebook(cells, folder):
    """The text that each cell printed or showed. An error or a warning of ours fails the test."""
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    resources = {"metadata": {"path": folder}}
    nbclient.NotebookClient(notebook, kernel_name="python3", resources=resources).execute()
    assert "MiltoolWarning" not in str([cell.outputs for cell in notebook.cells])
    return [
        "".join(
            one.get("text") or one["data"]["text/plain"]
            for one in cell.outputs
            if one.get("name") != "stderr"
        )
        for cell in notebook.cells
    ]
