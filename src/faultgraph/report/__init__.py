"""Results to figures to HTML; computes nothing."""

from faultgraph.report.diagnosis import write_diagnosis_report
from faultgraph.report.evaluation import write_evaluation_report
from faultgraph.report.page import render_page, write_page
from faultgraph.report.theme import new_figure, plain, state_colours

__all__ = [
    "new_figure",
    "plain",
    "render_page",
    "state_colours",
    "write_diagnosis_report",
    "write_evaluation_report",
    "write_page",
]
