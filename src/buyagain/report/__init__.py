"""A backtest as one HTML page that opens offline and needs no statistician."""

from buyagain.report.page import ENDINGS, write_report

__all__ = ["ENDINGS", "write_report"]
