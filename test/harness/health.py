"""Watches the pipeline's health through the metrics of `serve`, which need no database."""

import re

from harness.server import Server

# The least that leaves room for a heartbeat's way through the chain.
QUICK_HEALTH = {"health": {"max_lag": "5s"}}


def verdict(server: Server) -> str:
    """The stage of the first problem, or else "healthy" or "not checked"."""
    page = server.get("/metrics")[1]
    if blamed := re.search(r'^tupletrail_first_problem\{.*stage="(\w+)"', page, re.MULTILINE):
        return blamed[1]
    return "healthy" if re.search(r"^tupletrail_healthy 1$", page, re.MULTILINE) else "not checked"


def wait_for_verdict(server: Server, expected: str, timeout: float = 90) -> None:
    try:
        server.wait_until(lambda: verdict(server) == expected, f"health to say {expected}", timeout)
    except TimeoutError as error:
        error.add_note(server.command("status", check=False).stdout)
        raise
