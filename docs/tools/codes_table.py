"""Writes the table of codes from `cell_scene.codes`. Run it after a change there: python docs/tools/codes_table.py"""

from pathlib import Path

from cell_scene.codes import CODES_BY_TOPIC

PAGE = Path(__file__).parents[1] / "reference/codes.md"
MARK = "<!-- The rest is written by docs/tools/codes_table.py. -->\n"


def page_text() -> str:
    lines = [PAGE.read_text("utf-8").partition(MARK)[0] + MARK]
    for topic, codes in CODES_BY_TOPIC.items():
        lines += [f"## {topic}", "", "| Code | Effect | Meaning |", "|---|---|---|"]
        lines += [f"| `{code.name}` | {code.effect} | {code.meaning} |" for code in codes]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page_text(), "utf-8")
