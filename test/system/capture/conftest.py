from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Database, Postgres


@pytest.fixture
def audited(database: Database) -> Database:
    """Has an empty, audited table t. Each audit.maintain() after a write opens a segment."""
    database.execute(
        """CREATE TABLE t (id int PRIMARY KEY, v text);
           SELECT audit.enable('t');
           SELECT audit.configure(segment_size => '8kB')"""
    )
    return database


@pytest.fixture
def empty(postgres: Postgres) -> Iterator[Database]:
    """A second database, without the extension."""
    created = postgres.create_database(extension=False)
    yield created
    postgres.drop_database(created)


@pytest.fixture
def background() -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(8)
    yield pool
    pool.shutdown(wait=False)
