"""The guide's class is checked, compared, tuned, saved and explained."""

import sys

import pytest

from tests.docs.pages import Page, table


@pytest.mark.usefixtures("own_registry", "in_an_empty_folder")
def test_the_guide_compares_and_explains_a_users_class(monkeypatch):
    monkeypatch.syspath_prepend("")
    page = Page("guides/own-method.md")
    del sys.modules["best_instance"]
    page.assert_shows_what_is_printed()
    assert table(page.stdout("explain")).set_index("bag")["item"]["new1"] == 2
