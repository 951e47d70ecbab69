"""Adapts the pages, which are written to be read in the repository too, for MkDocs."""

import re
from pathlib import Path

_TEST_MARKS = re.compile(r'^( *```\w+)(?: (?:ros|not-run="[^"]*"|over="[^"]*"|from="[^"]*"))+$', re.MULTILINE)
_LINK = re.compile(r"\[([^\]]+)\]\((\.\./[^)#]*)[^)]*\)")


def on_page_markdown(markdown, *, page, config, **_):
    """Drops the marks that tell the tests how to run a block, and links to files that the site does not hold."""
    folder = Path(page.file.abs_src_path).parent

    def unlinked(link):
        return link[0] if (folder / link[2]).resolve().is_relative_to(config.docs_dir) else link[1]

    return _LINK.sub(unlinked, _TEST_MARKS.sub(r"\1", markdown))
