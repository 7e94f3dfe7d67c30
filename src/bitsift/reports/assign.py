"""The report of `assign_documents`."""

from bitsift.documents.clustering.results import AssignResult
from bitsift.reports.charts.documents import build_size_chart
from bitsift.reports.document_sections import (
    build_comparison_charts,
    build_document_list,
    format_chart_labels,
)
from bitsift.reports.page import Page


def build_page(result: AssignResult) -> Page:
    """Build the cluster size chart, the comparison charts and the document list."""
    charts = {
        "sizes": build_size_chart(result.clusters, format_chart_labels(result.clusters)),
        **build_comparison_charts(result),
    }
    title = f"{len(result.labels):,} documents from {result.corpus.source}, assigned"
    return Page(title, charts, {"listing": build_document_list(result)})
