"""Markdown tables."""

from collections.abc import Sequence


def table(rows: Sequence[dict[str, str]]) -> str:
    widths = {title: max(len(title), *(len(row[title]) for row in rows)) for title in rows[0]}
    heading = [{title: title for title in widths}, {t: "-" * width for t, width in widths.items()}]
    return "\n".join(
        f"| {' | '.join(row[title].ljust(width) for title, width in widths.items())} |"
        for row in [*heading, *rows]
    )


def verdict(met: bool, goal: str) -> str:
    return f"{goal} {'met' if met else 'MISSED'}"
