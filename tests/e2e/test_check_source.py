# SPDX-License-Identifier: BSD-3-Clause
"""The linter's checks of comments and links, on a made-up tree."""
import pytest

from support import SOURCE, only_once, run

pytestmark = only_once


def check(tree, name, text, status):
    for path in ["lib/util/util.h", name]:
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).touch()
    (tree / name).write_text(f"#include <stdio.h>\n{text}\n")
    return run(SOURCE / "scripts/check_source.py", name, cwd=tree, status=status).stderr


def test_a_comment_may_not_end_in_a_lone_mark(tmp_path):
    check(tmp_path, "lib/util/a.c", "/* One line. */\n/*\n * A block.\n */", 0)
    assert "a.c:2: this comment" in check(tmp_path, "lib/util/a.c", "\t/* Too long.\n\t */", 1)


def check_page(tree, text, status):
    (tree / "docs").mkdir()
    (tree / "docs/other.md").write_text(
        "# When `auto` steers, and why\n## Twice\n## Twice\n## [Linked](a.md)\n```\n# Code\n```\n")
    return check(tree, "docs/a.md", f"# Own heading\n{text}", status)


@pytest.mark.parametrize("text", [
    "[a](other.md) [b](../lib/util/util.h) [c](../lib) [d](#own-heading)",
    "[a](other.md#when-auto-steers-and-why) [b](other.md#twice-1) [c](other.md#linked)",
    "[a](https://example.org/none.md#none)\n\n[b]: other.md",
    "`table[i](none)`\n```c\ntable[i](none);\n```",
])
def test_links_that_resolve_pass(tmp_path, text):
    assert check_page(tmp_path, text, 0) == ""


@pytest.mark.parametrize("text, cause", [
    ("[a](none.md)", "there is no docs/none.md"),
    ("![a](none.svg)", "there is no docs/none.svg"),
    ("[a]: none.md", "there is no docs/none.md"),
    ("[a](other.md) and [`b`](other.md#none)", "docs/other.md has no such heading"),
    ("[a](other.md#code)", "no such heading"),
    ("[a](other.md#twice-2)", "no such heading"),
    ("[a](#twice)", "docs/a.md has no such heading"),
    ("[a](../..)", "out of the source tree"),
])
def test_a_broken_link_is_refused(tmp_path, text, cause):
    message = check_page(tmp_path, f"```\ncode\n```\n{text}", 1)
    assert message.startswith("docs/a.md:6: ") and cause in message
