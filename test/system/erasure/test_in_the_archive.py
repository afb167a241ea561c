"""Rewriting an archive: after a crash, in a bucket, and where the old files cannot be deleted."""

import gzip
import shutil

import pytest

from harness.erasures import copies, dumped, erase, unpacked, wait_erased
from harness.seals import require_passed


@pytest.fixture
def aged(trail):
    trail.source.execute("INSERT INTO customers VALUES (1, 'GONE'), (2, 'KEPT')")
    trail.source.execute("DELETE FROM customers WHERE id = 1")
    trail.age(100)
    return trail


def test_what_a_crash_leaves_is_cleared_and_a_new_store_remembers(aged, tmp_path):
    aged.start()
    aged.settle()
    before = shutil.copytree(aged.archive / "events", tmp_path / "events")
    erasure = erase(aged.source, "'customers', '1'")
    wait_erased(aged.collector, erasure)

    [old] = (
        file for file in before.glob("*/*.gz") if b"GONE" in gzip.decompress(file.read_bytes())
    )
    folder = aged.archive / "events" / old.parent.name
    for leftovers in (old.parent.glob(f"{old.name}*"), [old]):
        for file in leftovers:
            shutil.copy(file, folder)
        (folder / "9.jsonl.gz.partial").write_text("GONE")
        aged.collector.command("erase", "--retry", erasure)
        wait_erased(aged.collector, erasure)
        assert len(list(folder.iterdir())) == len(list(old.parent.iterdir()))
    assert ("GONE" in unpacked(aged.archive), "KEPT" in unpacked(aged.archive)) == (False, True)
    assert copies(aged.collector, erasure)["archive"]["events"] == 2
    require_passed(aged.verify())

    aged.collector.stop()
    shutil.rmtree(folder)
    shutil.copytree(old.parent, folder)
    aged.store.execute("DROP SCHEMA trail, m CASCADE")
    for since in ("1d", "200d"):
        aged.collector.command("archive restore", "--since", since)
    assert ("GONE" in dumped(aged.store), "KEPT" in dumped(aged.store)) == (False, True)
    assert aged.store.column("SELECT id::text FROM trail.erasure_status") == [erasure]


def test_a_damaged_file_is_named(aged):
    aged.start()
    aged.settle()
    file = min(aged.archive.glob("events/*/*.gz"))
    whole = file.read_bytes()
    file.write_bytes(whole[:-9])
    erasure = erase(aged.source, "'customers', '1'")
    wait_erased(aged.collector, erasure, "impossible")
    assert f"{file.name}: it is truncated" in copies(aged.collector, erasure)["archive"]["detail"]
    assert aged.store.column("SELECT state FROM trail.health() WHERE kind = 'erasure'") == [
        "impossible"
    ]
    file.write_bytes(whole)
    aged.collector.command("erase", "--retry", erasure)
    wait_erased(aged.collector, erasure)
    assert "GONE" not in unpacked(aged.archive)


@pytest.mark.parametrize(("is_versioned", "state"), [(False, "done"), (True, "impossible")])
def test_in_a_bucket(aged, s3, is_versioned, state):
    bucket = s3.create_bucket(versioning=is_versioned)
    del aged.collector.config["archive"]["folder"]
    aged.collector.configure({"archive": {"s3": bucket}})
    aged.start()
    aged.settle()
    erasure = erase(aged.source, "'customers', '1'")
    wait_erased(aged.collector, erasure, state)
    if is_versioned:
        assert "the bucket has versioning" in copies(aged.collector, erasure)["archive"]["detail"]
    else:
        files = aged.store.column("SELECT file FROM trail.archive_files")
        content = gzip.decompress(
            b"".join(s3.file("GET", f"{bucket['bucket']}/{f}") for f in files)
        )
        assert (b"GONE" in content, b"KEPT" in content) == (False, True)
    report = aged.verify()
    require_passed(report)
    assert report["erasures"][0]["events"]["archive"] == 2
