# SPDX-License-Identifier: BSD-3-Clause
"""The API reference, on a made-up header. The linter makes it from the real ones."""
import shutil

import pytest

from support import SOURCE, only_once, run

pytestmark = [only_once, pytest.mark.skipif(shutil.which("doxygen") is None,
                                            reason="doxygen is not installed")]

HEADER = """\
/* SPDX-License-Identifier: BSD-3-Clause */
/* Goes with <made/up.h>. */
/* Two numbers. */
struct pair {
\tint left, right; /* in cycles */
\tint obvious;
};
/* Adds them up. */
int sum(struct pair pair);
"""


def make_reference(folder, text, status):
    (folder / "include").mkdir()
    (folder / "include/pair.h").write_text(text)
    return run("env", f"API_OUTPUT={folder}/api", SOURCE / "scripts/api-docs", folder / "include",
               status=status).stderr


def test_plain_comments_reach_the_pages(tmp_path):
    assert make_reference(tmp_path, HEADER, 0) == ""
    page = (tmp_path / "api/html/pair_8h.html").read_text()
    assert "Goes with &lt;made/up.h&gt;" in page and "Adds them up" in page
    assert (tmp_path / "api/html/structpair.html").read_text().count("in cycles") == 2


def test_whatever_lacks_a_comment_is_refused(tmp_path):
    bare = ["int bare_call(void);", "static inline int bare_inline(void) { /* Why. */ return 0; }",
            "#define BARE_MACRO 1", "enum bare_enum { ONE };", "struct bare_struct { int a; };"]
    messages = make_reference(tmp_path, HEADER + "\n".join(bare) + "\n", 1)
    for line, name in enumerate(["bare_call", "bare_inline", "BARE_MACRO", "bare_enum",
                                 "bare_struct"], HEADER.count("\n") + 1):
        assert any(f"pair.h:{line}: " in message and name in message
                   for message in messages.splitlines()), messages
