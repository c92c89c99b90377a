"""A Sphinx extension that makes the sidebar from docs/index.md, which so stays plain Markdown."""

import re
from pathlib import Path

REDIRECT = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url={0}.html">
<title>miltool</title>
<a href="{0}.html">The manual of miltool</a>
"""


def add_sidebar(app, docname, source):
    """Give the front page a hidden table of contents for each section that lists pages."""
    if docname != app.config.root_doc:
        return
    for section in source[0].split("\n## ")[1:]:
        title = section.partition("\n")[0]
        links = re.findall(r"^- \[(.+?)\]\((.+?)\)", section, re.MULTILINE)
        entries = "\n".join(f"{text} <{path}>" for text, path in links)
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n\n{entries}\n```\n"


def hide_stored_results(app, docname, source):
    """Keep the stored tables, which other pages link to, out of the sidebar and of searches."""
    if docname.startswith("results/"):
        title = docname.removeprefix("results/reference/")
        source[0] = f"---\norphan: true\nnosearch: true\n---\n# Results: {title}\n\n{source[0]}"


def write_redirect(app, error):
    """Make the site's own index.html lead to the front page."""
    if not error:
        Path(app.outdir, "index.html").write_text(REDIRECT.format(app.config.root_doc))


def setup(app):
    app.connect("source-read", add_sidebar)
    app.connect("source-read", hide_stored_results)
    app.connect("build-finished", write_redirect)
