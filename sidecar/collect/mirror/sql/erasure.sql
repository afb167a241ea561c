-- Erases from a mirror's two tables, and expires its audit rows. Both go by the rows and not by the events,
-- which the tables outlive.

-- The audit table's columns, with every name that each has had at the source.
CREATE OR REPLACE FUNCTION trail.audit_columns_of(m trail.mirrors)
RETURNS TABLE (name text, source_name text, type text, masked boolean)
LANGUAGE sql STABLE BEGIN ATOMIC
    SELECT DISTINCT m.audit_columns ->> c.audit_id, c.name, c.audit_type, c.masked
    FROM (SELECT layout FROM trail.mirror_table_events WHERE mirror = m.id UNION SELECT m.layout) AS l,
        trail.columns_in(l.layout) AS c
    WHERE m.audit_columns ? c.audit_id;
END;

-- Whether a column of the row `a` has a scope's value. As its own type if possible, which an index serves.
CREATE OR REPLACE FUNCTION trail.has_value_sql(name text, type text, value text, salt text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF salt IS NULL THEN
        BEGIN
            EXECUTE format('SELECT %1$L::%2$s = %1$L::%2$s', value, type);
            RETURN format('a.%I = %L::%s', name, value, type);
        EXCEPTION WHEN data_exception OR undefined_function THEN
            NULL;
        END;
    END IF;
    RETURN format('trail.in_scope_form(to_jsonb(a.%I) #>> ''{}'', %L) = %L', name, salt, value);
END
$$;

CREATE OR REPLACE FUNCTION trail.has_any_value_sql(m trail.mirrors, source_names text[], any_of text[], salt text)
RETURNS text LANGUAGE sql
RETURN (SELECT '(' || coalesce(string_agg(DISTINCT trail.has_value_sql(c.name, c.type, value, salt), ' OR '), 'false') || ')'
        FROM trail.audit_columns_of(m) AS c, unnest(any_of) AS value WHERE c.source_name = ANY (source_names));

CREATE OR REPLACE FUNCTION trail.is_within_sql(m trail.mirrors, span jsonb) RETURNS text
LANGUAGE sql STABLE
RETURN format('a.%1$I >= %2$L AND a.%1$I < %3$L', m.prefix || 'at',
              coalesce(span ->> 'since', '-infinity'), coalesce(span ->> 'until', 'infinity'));

-- Whether a scope covers the audit table's row `a`. Null if the table is outside of it.
CREATE OR REPLACE FUNCTION trail.in_scope_sql(m trail.mirrors, scope jsonb, followed jsonb) RETURNS text
LANGUAGE sql
RETURN (
    SELECT concat_ws(' AND ', trail.is_within_sql(m, scope),
        (SELECT string_agg(trail.has_any_value_sql(m, ARRAY(
                    SELECT d.definition -> 'tags' ->> tag.key FROM trail.definitions AS d
                    WHERE (d.source, d.table_id) = (m.source, m.table_id)), trail.texts(tag.value), scope ->> 'salt'), ' AND ')
         FROM jsonb_each(scope -> 'tags') AS tag),
        CASE WHEN entry ? 'rows' THEN coalesce((
            SELECT '(' || string_agg(trail.is_within_sql(m, r) || (
                SELECT string_agg(' AND ' || trail.has_any_value_sql(m, ARRAY[k.name], ARRAY[k.value], scope ->> 'salt'), '')
                FROM unnest(trail.texts(names), trail.texts(r -> 'values')) AS k (name, value)), ' OR ') || ')'
            FROM jsonb_array_elements(entry -> 'rows') AS r,
                jsonb_array_elements(coalesce(nullif(r -> 'names', '[]'), jsonb_build_array(m.key))) AS names), 'false') END)
    FROM trail.table_scope(scope, followed, m.table_id, m.schema_name, m.table_name) AS entry WHERE entry IS NOT NULL);

-- A hold whose scope cannot be read holds everything, as in the store.
CREATE OR REPLACE FUNCTION trail.hold_sql(m trail.mirrors, scope jsonb) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    condition text;
BEGIN
    condition := '(' || trail.in_scope_sql(m, scope, '{}') || ')';
    EXECUTE format('SELECT FROM %s AS a WHERE %s LIMIT 0', m.audit_table, coalesce(condition, 'true'));
    RETURN condition;
EXCEPTION WHEN data_exception OR syntax_error THEN
    RETURN 'true';
END
$$;

-- Null if no hold is about the table.
CREATE OR REPLACE FUNCTION trail.is_held_sql(m trail.mirrors) RETURNS text
LANGUAGE sql
RETURN (SELECT '((' || string_agg(trail.hold_sql(m, h.scope), ' OR ') || ') IS TRUE)'
        FROM trail.holds AS h WHERE h.source = m.source AND h.released_at IS NULL);

CREATE OR REPLACE FUNCTION trail.erased_columns(m trail.mirrors, entry jsonb) RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT name FROM trail.audit_columns_of(m) WHERE NOT masked GROUP BY name
    HAVING CASE WHEN entry ? 'columns' THEN bool_or(entry -> 'columns' ? source_name)
                ELSE name <> ALL (m.key) AND bool_or(entry -> 'keep' ? source_name) IS NOT TRUE END);

-- Later rows have inherited the values that later events left alone. So has the copy, unless it is held.
CREATE OR REPLACE FUNCTION trail.erase_inherited(m trail.mirrors, columns text[], held text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    in_copy CONSTANT text[] := ARRAY(SELECT name FROM unnest(columns) AS name WHERE name = ANY (trail.names_in(m.layout)));
    same_row CONSTANT text := CASE WHEN m.key <> '{}' THEN trail.same_key_sql(m, 'a', 's') ELSE format(
        'ROW(%s)::text = ROW(%s)::text', trail.list_sql(trail.names_in(m.layout), 'a.%I'),
        trail.list_sql(trail.names_in(m.layout), 's.%I')) END;
    is_inherited CONSTANT text := format(
        'EXISTS (SELECT FROM pg_temp.erased_rows AS s WHERE %s AND s.%%1$I::text = a.%%1$I::text',
        replace(same_row, '%', '%%'));
    blank CONSTANT text := '%1$I = CASE WHEN NOT ' || is_inherited;
    is_later CONSTANT text := format(' AND s.%1$I < a.%1$I)', m.prefix || 'seq');
    of_rows CONSTANT text := format('EXISTS (SELECT FROM pg_temp.erased_rows AS s WHERE %s', same_row);
    copy_rows CONSTANT text := format(
        '%s) AND NOT EXISTS (SELECT FROM jsonb_populate_record(NULL::%s, to_jsonb(a.*) || jsonb_build_object(%L, now())) AS a
                             WHERE %s)', of_rows, m.audit_table, m.prefix || 'at', held);
BEGIN
    IF m.key && columns THEN
        EXECUTE format('DELETE FROM %s AS a WHERE %s', m.copy_table, copy_rows);
    ELSIF in_copy <> '{}' THEN
        EXECUTE format('UPDATE %s AS a SET %s WHERE %s', m.copy_table,
                       trail.list_sql(in_copy, blank || ') THEN a.%1$I END'), copy_rows);
    END IF;
    IF m.key <> '{}' THEN
        EXECUTE format('UPDATE %s AS a SET %s WHERE %s%s AND NOT %s AND a.ctid NOT IN (SELECT "erased place" FROM pg_temp.erased_rows)',
                       m.audit_table, trail.list_sql(columns, blank || replace(is_later, '%', '%%') || ' THEN a.%1$I END'),
                       of_rows, is_later, held);
    END IF;
END
$$;

-- Returns whether a hold keeps any values from it.
CREATE OR REPLACE FUNCTION trail.erase_mirror(m trail.mirrors, e trail.erasures) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    scope CONSTANT jsonb := trail.scope_of(e);
    columns CONSTANT text[] := trail.erased_columns(m, trail.table_scope(scope, '{}', m.table_id, m.schema_name, m.table_name));
    held CONSTANT text := coalesce(trail.is_held_sql(m), 'false');
    chosen text;
    is_held boolean;
BEGIN
    IF columns = '{}' THEN
        RETURN false;
    END IF;
    chosen := trail.in_scope_sql(m, scope, e.followed);
    -- A row that retention has left stands for its earlier ones too.
    IF m.expired_seq IS NOT NULL THEN
        chosen := format('%s OR a.%I <= %s AND %s', chosen, m.prefix || 'seq', m.expired_seq,
                         trail.in_scope_sql(m, scope - 'until', e.followed));
    END IF;
    chosen := format('(%s OR a.%I = ANY (%L)) AND NOT ROW(%s) IS NULL', chosen, m.prefix || 'seq',
                     ARRAY(SELECT seq FROM trail.erased_events WHERE (erasure, source, table_id) = (e.id, e.source, m.table_id)),
                     trail.list_sql(columns, 'a.%I'));
    EXECUTE format('SELECT EXISTS (SELECT FROM %s AS a WHERE %s AND %s)', m.audit_table, held, chosen) INTO is_held;
    EXECUTE format('CREATE TEMPORARY TABLE erased_rows AS SELECT a.ctid AS "erased place", a.* FROM %s AS a WHERE %s AND NOT %s',
                   m.audit_table, chosen, held);
    IF m.key <> '{}' THEN
        EXECUTE format('CREATE INDEX ON pg_temp.erased_rows (%s)', trail.list_sql(m.key, '%I'));
    END IF;
    ANALYZE pg_temp.erased_rows;
    PERFORM trail.erase_inherited(m, columns, held);
    EXECUTE format('UPDATE %s AS a SET %s FROM pg_temp.erased_rows AS s WHERE a.ctid = s."erased place"',
                   m.audit_table, trail.list_sql(columns, '%I = NULL'));
    DROP TABLE pg_temp.erased_rows;
    RETURN is_held;
END
$$;

-- Also the tables of a mirror that is switched off.
CREATE OR REPLACE FUNCTION trail.mirror_erase(e trail.erasures, OUT state text, OUT detail text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    scope CONSTANT jsonb := trail.scope_of(e);
    m trail.mirrors;
BEGIN
    state := CASE WHEN EXISTS (SELECT FROM trail.mirrors WHERE source = e.source) THEN 'done' ELSE 'none' END;
    FOR m IN SELECT * FROM trail.mirrors AS s
             WHERE source = e.source AND NOT scope ? 'actor'
                 AND trail.table_scope(scope, '{}', s.table_id, s.schema_name, s.table_name) IS NOT NULL
             ORDER BY id FOR NO KEY UPDATE
    LOOP
        CASE num_nulls(trail.path_of(m.copy_table), trail.path_of(m.audit_table))
        WHEN 0 THEN
            IF trail.erase_mirror(m, e) AND state = 'done' THEN
                SELECT 'held', 'a hold keeps some rows' INTO state, detail;
            END IF;
        WHEN 1 THEN
            SELECT 'pending', format('one of the two tables of %I.%I was dropped; drop the other', m.schema_name, m.table_name)
            INTO state, detail;
        ELSE NULL;
        END CASE;
        -- The server's words on why it was passed over may quote a value.
        UPDATE trail.mirror_queue AS q SET problem = 'it could not be applied, and has been erased since'
        WHERE mirror = m.id AND problem IS NOT NULL
            AND (SELECT strpos(s.event, e.id::text) > 0 FROM trail.event_at(q.at, q.id, m.source) AS s) IS NOT FALSE;
    END LOOP;
END
$$;

-- The rows that give the copy as it was then stay, since winding back starts from them.
CREATE OR REPLACE FUNCTION trail.mirror_expire(mirror_id integer, retention interval) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    m trail.mirrors;
    held text;
    up_to bigint;
BEGIN
    SELECT * INTO m FROM trail.mirrors WHERE id = mirror_id FOR NO KEY UPDATE;
    IF trail.path_of(m.audit_table) IS NULL OR m.layout = '[]' THEN
        RETURN;
    END IF;
    -- Without its later delete, a held row would count as standing. Rows without a key cannot be paired.
    held := trail.is_held_sql(m);
    IF held IS NOT NULL AND m.key = '{}' THEN
        RETURN;
    ELSIF held IS NOT NULL THEN
        held := format('(%1$s OR a.%2$I = ''DELETE'' AND ((%3$s) IN (SELECT %3$s FROM %4$s AS a WHERE %1$s)) IS TRUE)',
                       held, m.prefix || 'action', trail.list_sql(m.key, 'a.%I'), m.audit_table);
    END IF;
    EXECUTE format('SELECT max(%1$I) FROM %2$s WHERE %1$I < coalesce((SELECT min(%1$I) FROM %2$s WHERE %3$I >= $1), $2)',
                   m.prefix || 'seq', m.audit_table, m.prefix || 'at') INTO up_to USING now() - retention, m.applied_seq + 1;
    IF up_to IS NOT NULL THEN
        EXECUTE format('DELETE FROM %s AS a WHERE a.%I <= %s AND NOT %s
                            AND NOT EXISTS (SELECT FROM (%s) AS kept (place) WHERE kept.place = a.ctid)',
                       m.audit_table, m.prefix || 'seq', up_to, coalesce(held, 'false'),
                       trail.standing_rows_sql(m, format('a.%I <= %s', m.prefix || 'seq', up_to)));
        UPDATE trail.mirrors SET expired_seq = greatest(expired_seq, up_to) WHERE id = m.id;
    END IF;
END
$$;
