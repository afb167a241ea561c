"""The recipes of docs/actors.md, with the code that the page shows."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import REPOSITORY, run, tools, unique_name
from harness.pgbouncer import PgBouncer
from harness.workspace import LOOPBACK

pytestmark = pytest.mark.debian
PROGRAMS = Path(__file__).with_name("frameworks")


def recipe(heading):
    page = (REPOSITORY / "docs" / "actors.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return "\n".join(re.findall(r"^```\w+\n(.*?)^```$", section, re.MULTILINE | re.DOTALL))


def events_by_actor(database):
    """Checks that each event has the actor that its row names."""
    found = database.rows(
        """SELECT coalesce(actor, ''), coalesce(new_values, old_values) ->> 'v', count(*)
           FROM audit.changes WHERE key IS NOT NULL GROUP BY 1, 2"""
    )
    assert [row for row in found if row[0] != row[1]] == []
    return {actor: count for actor, _, count in found}


@pytest.fixture
def shop(database):
    database.execute(
        """CREATE TABLE t (id serial PRIMARY KEY, v text);
           SELECT audit.enable('t'), audit.configure(actor_from => '{comment/user_id}')"""
    )
    return database


def test_django_behind_pgbouncer(shop, tmp_path):
    (tmp_path / "audit_actor.py").write_text(recipe("Django"))
    with PgBouncer(shop, pool_size=2) as pooler:
        command = [sys.executable, PROGRAMS / "django_shop.py", str(pooler.port), shop.name]
        run(command, env={"PYTHONPATH": str(tmp_path)})
    named = ["ann@example.com", "o'neil */ 100%", "jürgen", "%s", "nightly"]
    assert events_by_actor(shop) == dict.fromkeys(named, 30) | {"": 60}


def test_sqlalchemy_and_alembic(database, tmp_path):
    role = unique_name("migrator")
    database.execute(
        f"""CREATE ROLE {role} LOGIN; GRANT CREATE ON SCHEMA public TO {role};
            SELECT audit.allow('{role}', 'enable')"""
    )
    (tmp_path / "recipe.py").write_text(recipe("SQLAlchemy and Alembic"))
    url = f"postgresql://{role}@{LOOPBACK}:{database.port}/{database.name}"
    command = [sys.executable, PROGRAMS / "sqlalchemy_shop.py", url]
    without, with_recipe = json.loads(run(command, env={"PYTHONPATH": str(tmp_path)}).stdout)
    assert "remove_table" in without
    assert with_recipe == []
    assert events_by_actor(database) == {"o'neil": 2, "": 2, "42": 2}


def test_node_postgres(shop, tmp_path):
    (tmp_path / "recipe.mjs").write_text(recipe("node-postgres"))
    modules = {"NODE_PATH": str(tools.node_postgres())}
    run(
        ["node", shutil.copy(PROGRAMS / "node_shop.mjs", tmp_path)],
        env=shop.environment() | modules,
    )
    assert events_by_actor(shop) == {"ann": 1, "o'neil */ /* 100%": 1, "jürgen": 1, "42": 1, "": 4}
