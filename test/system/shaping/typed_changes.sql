INSERT INTO typed VALUES
    (1, 'eu', -3, 9007199254740993, 1234.50, 12345678901234567890123456789.0123456789, 1.5, 0.1, true,
     E'é "q"\n', 'ab', '\x00ff10', '2026-12-25', '10:00:00.123456', '10:00:00.123', '10:00:00.5+02',
     '2026-12-25 10:00:00.123456', '2026-12-25 10:00:00.123', '2026-12-25 10:00:00.12+02',
     '1 year 2 months 3 days 04:05:06.789', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"b":  1}',
     '{"b": [1, 2.50], "a": "x, y: z"}', 'calm', '10.0.0.1', '{1,NULL,3}', '{a,"b c"}',
     '{1970-01-02,NULL}', '[1,5)', 12.34, B'1010', '(1,2)'),
    (2, 'eu', 0, -1, -1.28, -0.001, 'NaN', 'Infinity', false, '', '', '', '1969-12-31', '00:00',
     '23:59:59', '00:00-05:30', '1969-12-31 23:59:59.999999', '1900-01-01', '2026-01-01 00:00Z',
     '-1 day 00:00:01', NULL, 'null', 'null', NULL, NULL, '{}', '{}', '{}', 'empty', -1, NULL, NULL);
INSERT INTO typed (id, region) VALUES (3, 'us');
INSERT INTO typed (id, region, exact, free, day, stamp, zoned, doc)
VALUES (4, 'us', 0, 128, 'infinity', '-infinity', 'infinity', '"text"'),
       (5, 'us', 'NaN', 'NaN', '0044-03-15 BC', '0044-03-15 12:00 BC', '0044-03-15 12:00Z BC', '7');
INSERT INTO typed (id, region, owed, one, wide_bits, some_bits, sums, docs, moments, stamps, page,
                   object, free, wide, single, clock, span)
VALUES (6, 'us', 1.5, B'1', B'000010000001', B'101', '{1.5,NULL}', '{"{\"a\":1}"}',
        '{2026-12-25 10:00Z}', '{2026-12-25 10:00}', '<a/>', 7, 1200.500, '-0', 1e20, '24:00',
        '-1 year -2 months -00:00:00.5');
INSERT INTO typed (id, region, free, wide_bits, day, stamp, stamp3, zoned, grid)
VALUES (7, 'us', 1000, B'100000000000', '-infinity', 'infinity', 'infinity', '-infinity', NULL),
       (8, 'us', 0.00, B'000000000000', '12345-01-02', '12345-01-02', '1969-12-31 23:59:59.999',
        '12345-01-02 00:00Z', NULL);
UPDATE typed SET name = 'changed', exact = 1.28 WHERE id = 1;
UPDATE typed SET id = 30 WHERE id = 3;
DELETE FROM typed WHERE id = 2;
INSERT INTO keyless VALUES (1, 'a');
UPDATE keyless SET v = 'b';
DELETE FROM keyless;
TRUNCATE typed;
INSERT INTO typed (id, region) VALUES (99, 'end');
INSERT INTO keyless VALUES (99, 'end');
