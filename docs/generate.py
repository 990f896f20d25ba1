"""Write docs/attributes.md from the families' own descriptions: `make docs`."""

from pathlib import Path

from imgattr_dist.workflows.catalogue import catalogue

PAGE = Path(__file__).with_name("attributes.md")
# These repeat one pattern hundreds of times.
SHORTENED, SHOWN = ("compression", "gist", "grid"), 6
HEAD = """# Attributes

This page is generated from the code by `make docs`; `imgattr attributes` prints the same, in full. How the values
are computed is in [pixel attributes](pixel-attributes.md) and [models](models.md).
"""


def page() -> str:
    families = catalogue()
    lines = [HEAD, "| family | columns | default | holds |", "|---|---|---|---|"]
    for family in families:
        cells = (f"[{family['name']}](#{family['name']})", len(family["columns"]), "yes" * family["default"])
        lines.append(f"| {' | '.join(map(str, cells))} | {family['description']} |")
    for family in families:
        columns = family["columns"][: SHOWN if family["name"] in SHORTENED else None]
        lines += ["", f"## {family['name']}", "", "| column | meaning | unit |", "|---|---|---|"]
        lines += ["| `{name}` | {description} | {unit} |".format(**column) for column in columns]
        if rest := len(family["columns"]) - len(columns):
            lines += ["", f"The other {rest:,} follow the same pattern."]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
