"""A comparison's ranking as rows, and as CSV, Markdown and LaTeX."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gen_da.data.tables import write_lines, write_table

COLUMNS = ("rank", "translator", "score", "spread", "label_free", "survival", "fid", "kid")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 1 or not value else f"{value:.4f}"
    return "" if value is None else str(value)


def rows(report: Mapping[str, Any]) -> tuple[list[str], list[list[Any]]]:
    """The header and the rows: the translators, then the arms without one. Empty columns are left out."""
    listed = [*report["ranking"], *({"translator": name} | arm for name, arm in report["arms"].items())]
    if report["fid"] and "source_only" in report["arms"]:
        plain = next(row for row in listed if row["translator"] == "source_only")
        plain |= {"fid": report["fid"]["source"], "kid": report["fid"]["kid"]["source"]}
    header = [key for key in (*COLUMNS, "error") if any(row.get(key) is not None for row in listed)]
    return header, [[row.get(key) for key in header] for row in listed]


def write(out: Path, report: Mapping[str, Any]) -> None:
    header, body = rows(report)
    write_table(out / "ranking.csv", header, (["" if value is None else value for value in row] for row in body))
    text = [[" ".join(cell(value).split()) for value in row] for row in (header, *body)]
    marked = [[re.sub(r"([\\`*|<>\[\]&]|\b_|_\b)", r"\\\1", value) for value in row] for row in text]
    write_lines(
        out / "ranking.md", (f"| {' | '.join(row)} |" for row in (marked[0], ["---"] * len(header), *marked[1:]))
    )
    typeset = [
        " & ".join(re.sub(r"[\\~^&%$#_{}]", lambda sign: _LATEX.get(sign[0], f"\\{sign[0]}"), value) for value in row)
        + r" \\"
        for row in text
    ]
    columns = "".join("l" if key in ("translator", "error") else "r" for key in header)
    write_lines(
        out / "ranking.tex", (rf"\begin{{tabular}}{{{columns}}}", typeset[0], r"\hline", *typeset[1:], r"\end{tabular}")
    )
