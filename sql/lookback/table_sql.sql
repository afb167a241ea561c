-- Pieces of SQL for reading an audited table. They name every operator with its schema, so they
-- mean the same under any search_path. A row is given as an alias or in parentheses.

CREATE FUNCTION audit_internal.from_sql(relid oid) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- Inheritance children are audited as tables of their own.
    RETURN (SELECT CASE relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || oid::regclass
            FROM pg_class WHERE oid = relid);
END
$$;
COMMENT ON FUNCTION audit_internal.from_sql(oid) IS 'A table for a FROM clause. Needs: read.';

CREATE FUNCTION audit_internal.columns_sql(row_sql text, names text[]) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN (SELECT string_agg(row_sql || '.' || quote_ident(name), ', ') FROM unnest(names) AS name);
COMMENT ON FUNCTION audit_internal.columns_sql(text, text[]) IS 'A list of columns. Needs: read.';

-- Text by which to join rows: any type has it, and NULL equals NULL.
CREATE FUNCTION audit_internal.identity_sql(row_sql text, names text[]) RETURNS text
LANGUAGE sql STABLE
RETURN format('(ROW(%s)::pg_catalog.text COLLATE pg_catalog."C")',
              audit_internal.columns_sql(row_sql, names));
COMMENT ON FUNCTION audit_internal.identity_sql(text, text[]) IS 'Columns as one text. Needs: read.';

-- The columns, in order, of a unique index on exactly these columns, none of which may be NULL.
CREATE FUNCTION audit_internal.unique_index_on(relid oid, names text[])
RETURNS TABLE (name text, operator_schema text, operand_type text, "position" bigint)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    numbers smallint[] := ARRAY(SELECT attnum FROM pg_attribute
                                WHERE attrelid = relid AND attname = ANY (names) AND attnotnull);
BEGIN
    RETURN QUERY
    SELECT a.attname::text COLLATE "default", o.oprnamespace::regnamespace::text,
           -- A cast to the operator's own type leaves no room for an overload to be chosen.
           (SELECT '::' || format_type(t.oid, -1) FROM pg_type AS t
            WHERE t.oid = c.opcintype AND t.typtype <> 'p'), k.position
    FROM (SELECT i.* FROM pg_index AS i JOIN pg_class AS r ON r.oid = i.indexrelid
          WHERE i.indrelid = relid AND i.indisunique AND i.indimmediate AND i.indisvalid
              AND i.indpred IS NULL AND r.relam = (SELECT oid FROM pg_am WHERE amname = 'btree')
              AND i.indnkeyatts = cardinality(names) AND i.indnkeyatts = cardinality(numbers)
              AND (i.indkey::smallint[])[0:i.indnkeyatts - 1] @> numbers
          ORDER BY i.indisprimary DESC LIMIT 1) AS i
    CROSS JOIN unnest(i.indkey::smallint[], i.indclass::oid[])
        WITH ORDINALITY AS k (number, class, position)
    JOIN pg_attribute AS a ON a.attrelid = relid AND a.attnum = k.number
    JOIN pg_opclass AS c ON c.oid = k.class
    JOIN pg_amop AS m ON m.amopfamily = c.opcfamily AND m.amopstrategy = 3
        AND m.amoplefttype = c.opcintype AND m.amoprighttype = c.opcintype
    JOIN pg_operator AS o ON o.oid = m.amopopr
    ORDER BY k.position;
END
$$;
COMMENT ON FUNCTION audit_internal.unique_index_on(oid, text[]) IS
    'How to search a table by its key. Needs: read.';

CREATE FUNCTION audit_internal.comparison_sql(name text, operator_schema text, operand_type text,
    one_row text, operator text, other_row text) RETURNS text
LANGUAGE sql STABLE
RETURN format('%4$s.%1$I%3$s OPERATOR(%2$s.%5$s) %6$s.%1$I%3$s',
              name, operator_schema, operand_type, one_row, operator, other_row);
COMMENT ON FUNCTION audit_internal.comparison_sql(text, text, text, text, text, text) IS
    'One column of two rows, compared. Needs: read.';

-- Whether two rows have the same key, by the key's index if it has one.
CREATE FUNCTION audit_internal.same_key_sql(relid oid, names text[], one_row text, other_row text)
RETURNS text LANGUAGE sql STABLE
RETURN coalesce(
    (SELECT string_agg(audit_internal.comparison_sql(k.name, k.operator_schema, k.operand_type,
                                                     one_row, '=', other_row), ' AND ')
     FROM audit_internal.unique_index_on(relid, names) AS k),
    audit_internal.identity_sql(one_row, names) || ' OPERATOR(pg_catalog.=) '
        || audit_internal.identity_sql(other_row, names));
COMMENT ON FUNCTION audit_internal.same_key_sql(oid, text[], text, text) IS
    'A join by key. Needs: read.';

CREATE FUNCTION audit_internal.table_of_type(row_type regtype) RETURNS oid
LANGUAGE sql STABLE RETURN (SELECT nullif(typrelid, 0) FROM pg_type WHERE oid = row_type);
COMMENT ON FUNCTION audit_internal.table_of_type(regtype) IS 'The table of a row type. Needs: read.';

-- The functions in a table's policies and indexes may rely on the caller's search_path.
CREATE FUNCTION audit_internal.rows_by_key(keys anyarray, names text[], locks boolean, caller_path text)
RETURNS SETOF anyelement
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_nestloop = on AS $$
DECLARE
    relid oid := audit_internal.table_of_type(pg_typeof(keys[1]));
    query text := format(
        'SELECT t.* FROM %s AS t WHERE EXISTS (SELECT FROM pg_catalog.unnest($1) AS k WHERE %s) %s',
        audit_internal.from_sql(relid), audit_internal.same_key_sql(relid, names, 't', 'k'),
        CASE WHEN locks AND has_any_column_privilege(relid, 'UPDATE') THEN 'FOR UPDATE' END);
BEGIN
    PERFORM set_config('search_path', caller_path, true);
    RETURN QUERY EXECUTE query USING keys;
END
$$;
COMMENT ON FUNCTION audit_internal.rows_by_key(anyarray, text[], boolean, text) IS
    'The rows that have these keys. Needs: read.';

CREATE FUNCTION audit_internal.note_children(relid oid) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_inherits AS i JOIN pg_class AS c ON c.oid = i.inhrelid
               WHERE i.inhparent = relid AND NOT c.relispartition) THEN
        RAISE NOTICE 'the tables that inherit from % are left out', relid::regclass
            USING HINT = 'Each is audited as a table of its own.';
    END IF;
END
$$;
COMMENT ON FUNCTION audit_internal.note_children(oid) IS
    'Tells the caller of inheritance children. Needs: read, manage.';
