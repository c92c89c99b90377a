"""Turns results into tables, plots and the HTML report.

Most modules build a list of *blocks* (`blocks.py`): headings, paragraphs, notes and tables in plain
text. `formats.py`, `latex.py` and `page.py` then render those as text, Markdown, LaTeX or HTML.
"""
