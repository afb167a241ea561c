import re
from collections import defaultdict
from graphlib import TopologicalSorter

from harness import REPOSITORY


def test_the_sidecars_folders_include_each_other_one_way():
    included = defaultdict(set)
    for file in (REPOSITORY / "sidecar").glob("*/*.[ch]pp"):
        folders = set(re.findall(r'^#include "(\w+)/', file.read_text(), re.MULTILINE))
        included[file.parent.name] |= folders - {file.parent.name}
    TopologicalSorter(included).prepare()  # Its error names the cycle.
    assert included["event"] == included["process"] == set()
    assert included["cli"]
