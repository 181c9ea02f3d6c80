"""The offline HTML report, made from the stores alone."""

from wattlens.report._page import household_page, operator_page

__all__ = ["household_page", "operator_page"]
