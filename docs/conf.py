"""Sphinx's settings for `make site`.

The source folder is the repository's root, so that a page's relative links to the changelog and to
the stored results are the same in the site as in plain Markdown.
"""

import sys
from pathlib import Path

import miltool

sys.path.insert(0, str(Path(__file__).parent / "tools"))

project = "miltool"
release = miltool.__version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_click",
    "sphinx_copybutton",
    "navigation",
    "source_pages",
]

root_doc = "docs/index"
include_patterns = [
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "data/README.md",
    "docs/**",
    "results/reference/**.md",
]
exclude_patterns = [".*", "site"]
myst_heading_anchors = 3
smartquotes = False  # they would turn --option into a dash

default_role = "literal"  # docstrings put code in single backticks, as Markdown does
autodoc_typehints = "none"  # the docstrings give the types in words
autosummary_generate = False
numpydoc_show_class_members = False

html_theme = "furo"
html_title = f"miltool {release}"
html_static_path = ["tools/static"]
html_css_files = ["manual.css"]
html_copy_source = html_show_copyright = html_use_index = False
html_show_search_summary = False  # a site that is opened from disk cannot fetch them

# The button copies a block's commands, without their prompts and their output.
copybutton_prompt_text = r"\$ |>>> |\.\.\. "
copybutton_prompt_is_regexp = True
copybutton_line_continuation_character = "\\"
