"""A run's labels in the format asked for."""

from pathlib import Path

from d2cnn_core.files import atomic_write
from d2cnn_core.jobs.export.destination import check_export
from d2cnn_core.jobs.export.folders import sort_into_folders
from d2cnn_core.jobs.export.label_studio import studio_predictions
from d2cnn_core.jobs.export.summary import summary_html
from d2cnn_core.jobs.export.tables import confident_rows, table_bytes
from d2cnn_core.jobs.results.labels import RunLabels
from d2cnn_core.progress import OnProgress, silent


def export_bytes(results: RunLabels, kind: str, min_confidence: float = 0) -> bytes:
    if kind == "html":
        return summary_html(results).encode()
    table = confident_rows(results, min_confidence)
    return studio_predictions(results, table) if kind == "label-studio" else table_bytes(table, kind)


def export(
    results: RunLabels,
    destination: Path,
    chosen: str | None = None,
    min_confidence: float = 0,
    report: OnProgress = silent,
) -> None:
    kind = check_export(results.version, destination, chosen)
    if kind == "folders":
        sort_into_folders(
            results.version, confident_rows(results, min_confidence), destination.expanduser().resolve(), report
        )
        return
    content = export_bytes(results, kind, min_confidence)
    with atomic_write(destination.expanduser()) as file:
        file.write(content)
