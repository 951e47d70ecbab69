import re
from urllib.parse import unquote, urlsplit

import pytest
from support.docs import PAGES, README, tokens
from support.shared_data import REPOSITORY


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


def test_every_page_is_in_the_manual_s_menu():
    menu = set(re.findall(r"[\w/-]+\.md", (REPOSITORY / "mkdocs.yml").read_text()))
    assert {str(page.relative_to(REPOSITORY / "docs")) for page in PAGES if page != README} == menu
