"""Sphinx's settings. ``make docs`` builds the site in build/docs."""

import re
from typing import Any

project = html_title = "pgdefer"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_theme_options = {"light_css_variables": {"code-font-size": "73%"}}  # to fit 100 columns
html_show_copyright = html_copy_source = False

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes_action = "D"  # dashes only: curly quotes would spoil "auto" and W'

default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_mock_imports = ["torch"]
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

# The docstrings write |x|, f* and classes_, which reStructuredText would take for markup.
_CODE_OR_SIGN = re.compile(r"(`+.*?`+)|(\||\*|(?<=\w)_\b)")


def _escape(app: Any, what: str, name: str, obj: Any, options: Any, lines: list[str]) -> None:
    is_literal = False
    for number, line in enumerate(lines):
        is_literal = is_literal and line[:1] in ("", " ")
        if not is_literal:
            lines[number] = _CODE_OR_SIGN.sub(lambda found: found[1] or "\\" + found[2], line)
            is_literal = line.endswith("::")


def setup(app: Any) -> None:
    app.connect("autodoc-process-docstring", _escape, priority=400)  # before napoleon's markup
