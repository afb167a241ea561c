"""Builds of tupletrail outside the checkout."""

import shutil
from pathlib import Path

from harness import REPOSITORY, run, scratch_folder


def clone(commit: str = "HEAD") -> Path:
    folder = scratch_folder("clone")
    wanted = run(["git", "-C", REPOSITORY, "rev-parse", "--verify", commit]).stdout.strip()
    run(["git", "clone", "--quiet", "--no-checkout", REPOSITORY.as_uri(), folder])
    run(["git", "-C", folder, "checkout", "--quiet", wanted])
    return folder


def install_from(source: Path) -> Path:
    """Returns the DESTDIR. The source is gone before anything runs."""
    root = scratch_folder("root")
    own = {"MAKEFLAGS": "", "BUILD": "build", "CCACHE_BASEDIR": str(source)}
    run(["make", "-C", source], env=own, timeout=1800)
    run(["make", "-C", source, "install", f"DESTDIR={root}", "PREFIX=/usr"], env=own)
    shutil.rmtree(source)
    return root


def program_in(root: Path) -> Path:
    return root / "usr" / "bin" / "tupletrail"
