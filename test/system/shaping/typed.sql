-- A column of each kind that Debezium writes in a way of its own.
CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE DOMAIN amount AS numeric(8, 3);
CREATE TABLE typed (
    id int, region text, small smallint, big bigint, exact numeric(12, 2), free numeric,
    single real, wide double precision, flag boolean, name varchar(20), padded char(4), blob bytea,
    day date, clock time, clock3 time(3), zoned_clock timetz, stamp timestamp, stamp3 timestamp(3),
    zoned timestamptz, span interval, token uuid, raw json, doc jsonb, feeling mood, address inet,
    numbers int[], words text[], days date[], during int4range, price money, bits bit(4), spot point,
    owed amount, one bit, wide_bits bit(12), some_bits varbit, sums numeric(6, 1)[], docs jsonb[],
    moments timestamptz[], stamps timestamp[], page xml, object oid, grid int[][],
    PRIMARY KEY (region, id)
);
CREATE TABLE keyless (n int, v text);
ALTER TABLE typed REPLICA IDENTITY FULL;
ALTER TABLE keyless REPLICA IDENTITY FULL;
SELECT audit.enable('typed', full_row => true), audit.enable('keyless');
