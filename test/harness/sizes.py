"""How big the big cases are: a tenth of their size, or all of it when $FULL_SIZE is set.

`make test-large` sets it, and runs the tests that are marked `large`.
"""

import os

FULL_SIZE = bool(os.environ.get("FULL_SIZE"))


def scaled(full: int) -> int:
    """For a count in a test that is marked `large`, and for a limit that must shrink with it."""
    return full if FULL_SIZE else full // 10
