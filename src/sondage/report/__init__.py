"""One HTML file that says what was found, how far to trust it, and whether more runs would change it."""

from sondage.report.writing import write_report

__all__ = ["write_report"]
