import re
from urllib.parse import unquote, urlsplit

import pytest
from support.docs import PAGES, tokens


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    return [token.attrs.get("href") or token.attrs["src"] for token in inline if token.type in ("link_open", "image")]


def anchors(page):
    """As GitHub makes them from headings."""
    stream = tokens(page)
    headings = (stream[index + 1].content for index, token in enumerate(stream) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    return target.exists() and (not url.fragment or url.fragment in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    assert [link for link in links(page) if not resolves(link, page)] == []


def test_the_readme_lists_every_page():
    readme, *manual = PAGES
    assert {f"docs/{page.name}" for page in manual} <= {urlsplit(link).path for link in links(readme)}
