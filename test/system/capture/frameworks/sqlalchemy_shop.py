"""Migrates and writes, then prints what autogenerate proposes without and with the recipe."""

import json
import sys

import recipe
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy.orm import Session

engine = sa.create_engine(sys.argv[1])
metadata = sa.MetaData()
t = sa.Table("t", metadata, sa.Column("id", sa.Integer, primary_key=True), sa.Column("v", sa.Text))

with engine.begin() as connection:
    metadata.create_all(connection)
    Operations(MigrationContext.configure(connection)).execute("SELECT audit.enable('t')")

for info in ({"actor": "o'neil"}, {}, {"actor": 42}):
    with Session(engine, info=info) as session:
        for _ in range(2):
            session.execute(t.insert().values(v=str(info.get("actor", ""))))
            session.commit()


def proposals(**options):
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_schemas": True, **options})
        return [change[0] for change in compare_metadata(context, metadata)]


print(json.dumps([proposals(), proposals(include_name=recipe.include_name)]))
