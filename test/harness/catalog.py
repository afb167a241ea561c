"""All that defines some schemas, free of oids, so that two databases can be compared."""

import difflib

from harness.database import Database

_DEFINITIONS = """
WITH spaces AS (
    SELECT tableoid, * FROM pg_namespace WHERE nspname ~ %(schemas)s
), relations AS (
    SELECT tableoid, * FROM pg_class
    WHERE relnamespace IN (SELECT oid FROM spaces) AND relname !~ %(except_names)s
), objects (class, id, owner, privileges, definition) AS (
    SELECT tableoid, oid, nspowner, nspacl, '' FROM spaces
    UNION ALL
    SELECT tableoid, oid, proowner, proacl,
           CASE prokind WHEN 'a' THEN (SELECT a::text FROM pg_aggregate AS a WHERE aggfnoid = p.oid)
                        ELSE pg_get_functiondef(oid) END
    FROM pg_proc AS p
    WHERE pronamespace IN (SELECT oid FROM spaces) AND proname !~ %(except_names)s
    UNION ALL
    SELECT tableoid, oid, relowner, relacl, concat_ws(E'\\n',
        (relkind, relpersistence, relreplident, relrowsecurity, relforcerowsecurity, reloptions),
        pg_get_viewdef(oid), pg_get_indexdef(oid), pg_get_partkeydef(oid),
        pg_get_expr(relpartbound, oid),
        (SELECT to_jsonb(s) - 'seqrelid' FROM pg_sequence AS s WHERE seqrelid = c.oid),
        (SELECT string_agg(
                    (attname, format_type(atttypid, atttypmod), attcollation::regcollation,
                     attnotnull, pg_get_expr(adbin, adrelid), attidentity, attgenerated, attstorage,
                     attcompression, attstattarget, attacl,
                     -- Some servers note in pg_attver when a column was made.
                     ARRAY(SELECT o FROM unnest(attoptions) AS o WHERE o !~ '^pg_attver='),
                     col_description(attrelid, attnum))::text, E'\\n' ORDER BY attnum)
         FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
         WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
        (SELECT 'dumped ' || extcondition[array_position(extconfig, c.oid)]
         FROM pg_extension WHERE c.oid = ANY (extconfig)))
    FROM relations AS c
    UNION ALL
    SELECT tableoid, oid, typowner, typacl,
           (typtype, typbasetype::regtype, typnotnull, typdefault,
            ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid
                  ORDER BY enumsortorder))::text
    FROM pg_type AS t WHERE typnamespace IN (SELECT oid FROM spaces) AND typcategory <> 'A'
        AND (typrelid = 0 OR typrelid IN (SELECT oid FROM relations))
    UNION ALL
    SELECT tableoid, oid, NULL, NULL, pg_get_constraintdef(oid) FROM pg_constraint
    WHERE connamespace IN (SELECT oid FROM spaces)
        AND (conrelid = 0 OR conrelid IN (SELECT oid FROM relations))
    UNION ALL
    SELECT tableoid, oid, NULL, NULL, (pg_get_triggerdef(oid), tgenabled)::text FROM pg_trigger
    WHERE tgrelid IN (SELECT oid FROM relations) AND NOT tgisinternal
    UNION ALL
    SELECT tableoid, oid, NULL, NULL,
           (polcmd, polpermissive, polroles::regrole[], pg_get_expr(polqual, polrelid),
            pg_get_expr(polwithcheck, polrelid))::text
    FROM pg_policy WHERE polrelid IN (SELECT oid FROM relations)
    UNION ALL
    SELECT tableoid, oid, evtowner, NULL, (evtevent, evtfoid::regproc, evtenabled, evttags)::text
    FROM pg_event_trigger
    UNION ALL
    SELECT tableoid, oid, extowner, NULL, extversion FROM pg_extension
    UNION ALL
    SELECT classid, objid, NULL, NULL, 'member of ' || extname
    FROM pg_depend JOIN pg_extension AS e ON (e.tableoid, e.oid) = (refclassid, refobjid)
    WHERE deptype = 'e'
)
SELECT pg_describe_object(class, id, 0), concat_ws(E'\\n', definition,
    'owner ' || owner::regrole,
    'comment ' || obj_description(id, class::regclass::name),
    'grants ' || (SELECT string_agg(p::text, ' ' ORDER BY p::text) FROM unnest(privileges) AS p),
    (SELECT 'grants that dumps leave out ' || string_agg(p::text, ' ' ORDER BY p::text)
     FROM pg_init_privs, unnest(initprivs) AS p WHERE (classoid, objoid) = (class, id)))
FROM objects
"""


def catalog(database: Database, schemas: str, except_names: str = "^$") -> list[str]:
    """Lines that each name their object. Both arguments are regular expressions."""
    patterns = {"schemas": schemas, "except_names": except_names}
    objects = database.rows(_DEFINITIONS, patterns, options="-c search_path=pg_catalog -c jit=off")
    return [f"{name}: {line}" for name, text in sorted(objects) for line in text.splitlines()]


def assert_same(actual: list[str], expected: list[str]) -> None:
    lines = difflib.unified_diff(actual, expected, "actual", "expected", n=0, lineterm="")
    if difference := "\n".join(line for line in lines if not line.startswith("@@")):
        raise AssertionError(f"the catalogs differ:\n{difference}")
