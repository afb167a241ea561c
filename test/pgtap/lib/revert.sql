CREATE FUNCTION rows_of(relation regclass, OUT rows text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT coalesce(string_agg(x::text, '' '' ORDER BY x::text), '''') FROM %s AS x', relation)
    INTO rows;
END
$$;
CREATE FUNCTION conflicts(txid bigint) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(DISTINCT regexp_replace(conflict, '[0-9]+', 'N'), '; ') FROM audit.revert(txid));
CREATE FUNCTION undo(txid bigint DEFAULT (test.last()).txid) RETURNS bigint LANGUAGE sql
RETURN (SELECT count(*) FROM audit.revert(txid, dry_run => false));
\set remember 'SELECT (test.last()).txid AS txid \\gset'
