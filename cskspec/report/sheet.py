"""CSV that a spreadsheet shows, and never evaluates."""

import csv
import io
from collections.abc import Iterable


def is_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))


def render_sheet(rows: Iterable[Iterable[object]], delimiter: str = ",") -> str:
    """All text is quoted, so that a spreadsheet which expects another delimiter cannot cut a formula out of it."""
    sheet = io.StringIO()
    writer = csv.writer(sheet, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([f"'{cell}" if is_formula(cell) else cell for cell in row] for row in rows)
    return sheet.getvalue()
