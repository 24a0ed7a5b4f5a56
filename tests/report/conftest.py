import sys

import pytest

from buyagain.report import write_report


@pytest.fixture
def opened(page, tmp_path, monkeypatch):
    """Write an evaluation's report, without the slow map, and return the page that shows it."""
    monkeypatch.setitem(sys.modules, "umap", None)

    def opened(evaluation):
        write_report(evaluation, tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    return opened
