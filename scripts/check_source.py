#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Checks the files named: comments in C and C++, and links in Markdown.

Run it from the top of the source tree.
"""
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from c_source import line_of, without

LONE_COMMENT_END = re.compile(r"/\* .*(?<!\*/)\n[ \t]*\*/")

CODE_BLOCK = re.compile(r"^[ \t]*(```+|~~~+).*?^[ \t]*\1", re.M | re.S)
CODE_SPAN = re.compile(r"(`+)(?:[^\n]|\n(?!\n))+?\1")
HEADING = re.compile(r"^#{1,6} +(.+?)[ #]*$", re.M)
# The target of [text](target), or of a definition such as [name]: target.
LINK = re.compile(r"(?:\]\(|^\[[^\]\n]+\]: +)([^\s)]+)", re.M)


def source_faults(source: Path) -> Iterator[tuple[int, str]]:
    text = source.read_text(encoding="utf-8")
    for match in LONE_COMMENT_END.finditer(text):
        yield line_of(text, match.start()), \
            "this comment ends in a lone */: shorten it, or put /* on a line of its own too"


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub gives to the headings. It numbers those that repeat."""
    found: set[str] = set()
    for heading in HEADING.findall(without(CODE_BLOCK, page.read_text(encoding="utf-8"))):
        words = re.sub(r"\]\(.*?\)|[^\w -]", "", heading.lower()).replace(" ", "-")
        anchor, repeats = words, 0
        while anchor in found:
            repeats += 1
            anchor = f"{words}-{repeats}"
        found.add(anchor)
    return found


def link_fault(page: Path, link: str) -> str | None:
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return None
    target = Path(os.path.relpath(page.parent / unquote(url.path))) if url.path else page
    if target.is_relative_to(".."):
        return f"the link {link} leads out of the source tree"
    if not target.exists():
        return f"the link {link} is broken: there is no {target}"
    if url.fragment and target.suffix == ".md" and unquote(url.fragment) not in anchors(target):
        return f"the link {link} is broken: {target} has no such heading"
    return None


def page_faults(page: Path) -> Iterator[tuple[int, str]]:
    text = without(CODE_SPAN, without(CODE_BLOCK, page.read_text(encoding="utf-8")))
    for match in LINK.finditer(text):
        if fault := link_fault(page, match[1]):
            yield line_of(text, match.start()), fault


def faults(path: Path) -> Iterator[tuple[int, str]]:
    """Each fault, with the number of its line."""
    return page_faults(path) if path.suffix == ".md" else source_faults(path)


def main() -> int:
    messages = [f"{name}:{line}: {fault}" for name in sys.argv[1:]
                for line, fault in faults(Path(os.path.relpath(name)))]
    for message in messages:
        print(message, file=sys.stderr)
    return 1 if messages else 0


if __name__ == "__main__":
    sys.exit(main())
