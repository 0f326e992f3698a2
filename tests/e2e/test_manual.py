"""The manual's links lead on, and its commands are accepted as written, at their full size.

tests/lab/test_manual.py runs them.
"""

import os
import re

import pytest

from harness import lockstep
from harness.manual import PAGES, commands_in, furnish

FAMILIES = ("disk", "files", "meta", "net", "mem", "cpu", "os", "gpu", "survey", "integrity")
ALLOCATION = {"SLURM_JOB_ID": 1, "SLURM_JOB_NODELIST": "node[01-16]"}


@pytest.fixture
def dry_run(tmp_path, keys):
    furnish(tmp_path, keys, "node[01-16]")
    # Even a dry run asks for the nodes, and must not ask the developer's own cluster.
    kubectl = tmp_path / "kubectl"
    kubectl.write_text("#!/bin/sh\necho 'row|node01|True|'\n")
    kubectl.chmod(0o755)
    env = ALLOCATION | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    return lambda words: lockstep(*words[1:], "--dry-run", save=False, cwd=tmp_path, env=env)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_is_accepted_as_written(page, dry_run):
    text = page.read_text()
    for link, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", text):
        linked = page.parent / link if link else page
        assert linked.exists(), f"{page.name} links to {link}"
        assert not anchor or anchor in anchors_of(linked), f"{page.name} links to {link}#{anchor}"
    for words in commands_in(text):
        if words[1] in (*FAMILIES, "run") and "--server" not in words:
            dry_run(words)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_examples_in_help_are_accepted(family, dry_run):
    examples = commands_in(lockstep(family, "--help", save=False).stdout)
    assert examples
    for words in examples:
        dry_run(words)
