\ir lib/start.sql
CALL test.need_roles('app', 'reader');
SELECT audit.allow('reader', 'read') \gset

CREATE FUNCTION options_of(relid regclass) RETURNS text LANGUAGE sql SECURITY DEFINER
RETURN (SELECT concat_ws(' ', mask, hash, mask_json) FROM audit.tables WHERE relation = relid);
CREATE FUNCTION ops(relation text, key text) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(op, ' ') FROM audit.history(relation, key));

-- hash
SELECT is(audit.hash('a'), NULL, 'there is no secret until a column is hashed');
CREATE TABLE sessions (key text PRIMARY KEY, email text, n int);
SELECT audit.enable('sessions', hash => '{key,email}', tags => '{email}', statement => true) \gset
SELECT is((test.last()).new_values -> 'hash', '["key", "email"]', 'the definition');
INSERT INTO sessions VALUES ('secret-1', 'secret-mail', 1), ('secret-2', NULL, 1);
SELECT is((test.last()).new_values, jsonb_build_object('key', audit.hash('secret-2'), 'email', NULL, 'n', 1),
          'NULL stays null');
UPDATE sessions SET n = 2 WHERE key = 'secret-1';
SELECT is((SELECT (key, tags, hashed)::text FROM test.last()),
          (jsonb_build_object('key', audit.hash('secret-1')), jsonb_build_object('email', audit.hash('secret-mail')),
           '{key,email}'::text[])::text, 'keys and tags are hashed, and named');
UPDATE sessions SET key = 'secret-3' WHERE key = 'secret-1';
CALL audit.snapshot('sessions', 1);
SELECT is((SELECT count(last_key) FROM audit_internal.snapshot_runs), 0::bigint, 'a snapshot keeps no key');
SELECT throws_like('SELECT audit.as_of(NULL::sessions, now())', '%its key is hashed');
SELECT is((SELECT conflict FROM audit.revert((SELECT max(txid) FROM audit.changes WHERE op = 'update'))),
          'its key was hashed', 'no row can be found to revert');
TRUNCATE sessions;
SET ROLE reader;
SELECT is(ops('sessions', 'secret-3'), 'insert update update snapshot truncate', 'history takes the clear key');
SELECT is(ops('sessions', audit.hash('secret-2')), 'insert snapshot truncate', 'or its hash');
SELECT is((SELECT count(*) FROM audit.tagged('{"email": "secret-mail"}')), 4::bigint, 'tagged takes the clear value');
SELECT throws_ok('TABLE audit_internal.hash_secret', '42501');
SET ROLE app;
SELECT throws_ok($$SELECT audit.hash('a')$$, '42501');
RESET ROLE;
SELECT is(audit.hash(42), audit.hash('42'), 'a value is hashed by its text');

-- RFC 2104, spelled out.
CREATE FUNCTION padded(key bytea, pad int) RETURNS bytea LANGUAGE sql
RETURN (SELECT decode(string_agg(lpad(to_hex(CASE WHEN i < 32 THEN get_byte(key, i) ELSE 0 END # pad), 2, '0'), ''
                                 ORDER BY i), 'hex') FROM generate_series(0, 63) AS i);
SELECT is(audit.hash('abc'), encode(sha256(padded(secret, 92) || sha256(padded(secret, 54) || 'abc'::bytea)), 'hex'),
          'it is HMAC-SHA-256') FROM audit_internal.hash_secret;

CREATE TABLE pairs (a int, u uuid, v text, PRIMARY KEY (a, u));
SELECT audit.enable('pairs') \gset
INSERT INTO pairs VALUES (1, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11');
SELECT audit.enable('pairs', hash => '{u}') \gset
UPDATE pairs SET v = 'a';
\set pair '{"a": 1, "u": "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"}'
SELECT is(ops('pairs', :'pair'), 'insert update', 'history goes back to when the key was clear');
SELECT audit.enable('pairs', hash => '{}') \gset
DELETE FROM pairs;
SELECT is(ops('pairs', :'pair'), 'insert update delete', 'and to when it was hashed');

-- mask_json
CREATE DOMAIN document AS json;
CREATE TABLE people (id int PRIMARY KEY, b jsonb, j document, pin text, n int);
SELECT audit.enable('people', hash => '{pin}', tags => '{pin}', mask_json => jsonb_build_object('b', p, 'j', p))
FROM (VALUES ('["/ssn", "/cards/*/pan", "/a~1b/~0", "/list/1", "/é😀", "/"]'::jsonb)) AS v (p) \gset
CREATE FUNCTION recorded(document text) RETURNS jsonb LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO people (id, b, j) SELECT coalesce(max(id), 0) + 1, document::jsonb, document::json FROM people;
    SELECT (test.last()).new_values;
END;
SELECT is(ARRAY[r -> 'b', to_jsonb(r ->> 'j')], ARRAY[shown::jsonb, to_jsonb(shown)], given)
FROM (VALUES
    ('{"ssn": "secret-4", "name": "Ann"}', '{"ssn": "***", "name": "Ann"}'),
    ('{ "ssn" : {"a": ["}", "\"secret-5"]} , "ssn":null}', '{ "ssn" : "***" , "ssn":"***"}'),
    ('{"\u0073s\u006E": "secret-6", "ssn2": 1, "ss": 2}', '{"\u0073s\u006E": "***", "ssn2": 1, "ss": 2}'),
    ('{"\u00e9\ud83d\ude00": "secret-7", "": 1}', '{"\u00e9\ud83d\ude00": "***", "": "***"}'),
    ('{"cards": [{"pan": 1}, 2, {"x": 3, "pan": []}]}', '{"cards": [{"pan": "***"}, 2, {"x": 3, "pan": "***"}]}'),
    ('{"cards": {"visa": {"pan": true}}, "x": {"ssn": 1}}', '{"cards": {"visa": {"pan": "***"}}, "x": {"ssn": 1}}'),
    ('{"a\/b": {"~": 1}, "list": [ 0, 1 ,2]}', '{"a\/b": {"~": "***"}, "list": [ 0, "***" ,2]}'),
    ('"ssn"', '"ssn"'), ('[]', '[]')) AS c (given, shown), LATERAL (SELECT recorded(given) OFFSET 0) AS x (r);
SELECT is((SELECT (masked_json, as_text)::text FROM test.last()), '("{b,j}",{j})', 'the event names them');
SELECT is((recorded('null') - 'id'), '{"b": "null", "j": "null", "n": null, "pin": null}', 'the JSON null');
SELECT alike(recorded(format('{"ssn": "secret-8", "deep": %s1%s}', repeat('[', 2000), repeat(']', 2000))) ->> 'b',
             '{"ssn": "***", "deep": [[[%', 'a deep document goes as text, masked');
SELECT is(length(recorded(jsonb_build_object('ssn', repeat('secret-9', 200000), 'v', repeat('x', 3000000))::text)
                 #>> '{b,v}'), 3000000, 'a large one');
DELETE FROM people WHERE id > 1;

SELECT throws_ok(format($$SELECT audit.enable('people', mask_json => %L)$$, given), code, NULL, left(given, 40))
FROM (VALUES ('[]', '22023'), ('{"b": "/a"}', '22023'), ('{"b": ["a"]}', '22023'), ('{"b": [""]}', '22023'),
             ('{"b": [null]}', '22023'), ('{"b": ["/a~2"]}', '22023'), ('{"x": ["/a"]}', '42703'),
             ('{"n": ["/a"]}', '42804'), (format('{"b": ["%s"]}', repeat('/a', 33)), '54000'),
             (format('{"b": [%s"/b"]}', repeat('"/a",', 64)), '54000')) AS c (given, code);
SELECT throws_like($$SELECT audit.enable('people', key => '{b}')$$, 'key column "b"%');
SELECT throws_like($$SELECT audit.enable('people', hash => '{}', mask => '{pin}')$$, '%both hidden and the tag%');

-- Looking back
UPDATE people SET pin = 'secret-10', n = 1;
SELECT now() AS before \gset
UPDATE people SET n = 2;
SELECT is((SELECT conflict IS NULL FROM audit.revert((test.last()).txid)), true, 'a hashed tag hinders no revert');
UPDATE people SET pin = 'secret-11';
SELECT is((SELECT conflict FROM audit.revert((test.last()).txid)), 'column "pin" is masked', 'a hashed value does');
UPDATE people SET b = '{"ssn": "secret-12"}';
SELECT is((SELECT conflict FROM audit.revert((test.last()).txid)), 'column "b" is masked', 'as does a masked part');
SELECT is((SELECT p::text FROM audit.as_of(NULL::people, :'before') AS p), '(1,,,,1)', 'as_of shows them as NULL');
DELETE FROM people;
SELECT is((SELECT p::text FROM audit.as_of(NULL::people, :'before', 1) AS p), '(1,,,,1)', 'in a deleted row too');
SELECT is((SELECT conflict FROM audit.revert((test.last()).txid)), 'column "b" is masked', 'which cannot be put back');

-- Migrations
CREATE TABLE t (id int PRIMARY KEY, token text, doc jsonb);
SELECT audit.enable('t', hash => '{token}', mask_json => '{"doc": ["/s"]}') \gset
ALTER TABLE t RENAME token TO tok;
ALTER TABLE t RENAME doc TO body;
SELECT is(options_of('t'), '{} {tok} {"body": ["/s"]}', 'options follow a rename');
ALTER TABLE t ADD token text, ADD doc json;
SELECT is(options_of('t'), '{} {tok,token} {"doc": ["/s"], "body": ["/s"]}', 'and the old names stay hidden');
ALTER TABLE t DROP token, DROP doc, ADD tok_new text, ADD body_v2 jsonb, ADD body_tmp text;
SELECT is(options_of('t'), '{body_tmp} {tok,tok_new} {"body": ["/s"], "body_v2": ["/s"]}', 'shadow columns');
ALTER TABLE t ADD s text GENERATED ALWAYS AS (body ->> 's') STORED, ADD head text GENERATED ALWAYS AS (left(tok, 9)) STORED;
ALTER TABLE t ALTER body_v2 TYPE text;
SELECT is(options_of('t'), '{body_v2,body_tmp,s,head} {tok,tok_new} {"body": ["/s"]}',
          'what is computed from them, or stops being JSON, is masked');
INSERT INTO t VALUES (1, 'secret-13', '{"s": "secret-14"}', 'secret-15', 'secret-16', 'secret-17');

SELECT audit.enable_schema('public', hash_like => '{%token%}') \gset
CREATE TABLE other (LIKE t);
SELECT is(options_of('other'), options_of('t'), 'a copy hides the same');
CREATE TABLE heir () INHERITS (t);
SELECT is(options_of('heir'), options_of('t'), 'so does a child');
CREATE TABLE keys (api_token text PRIMARY KEY);
INSERT INTO keys VALUES ('secret-18');
SELECT is(ops('keys', 'secret-18'), 'insert', 'hash_like takes keys too');
CREATE TABLE whole (id int, a text, b jsonb) PARTITION BY LIST (id);
CREATE TABLE piece (b jsonb, a text, id int);
SELECT audit.enable('piece', hash => '{a}', mask_json => '{"b": ["/*"]}') \gset
ALTER TABLE whole ATTACH PARTITION piece DEFAULT;
INSERT INTO whole VALUES (1, 'secret-19', '["secret-20"]');
ALTER TABLE whole DETACH PARTITION piece;
INSERT INTO piece VALUES ('["secret-21"]', 'secret-22');
SELECT is(options_of('whole'), '{} {a} {"b": ["/*"]}', 'a table hides what its new partition did');
CREATE TABLE paused (id int PRIMARY KEY, a text, b jsonb);
SELECT audit.enable('paused', hash => '{a}', mask_json => '{"b": ["/*"]}'), audit.disable('paused') \gset
ALTER TABLE paused ADD a_new text, ADD b_new jsonb;
SELECT audit.enable('paused', mask => '{}', exclude => '{}') \gset
INSERT INTO paused (id, a_new, b_new) VALUES (1, 'secret-25', '["secret-26"]');
SELECT is(options_of('paused'), '{} {a,a_new} {"b": ["/*"], "b_new": ["/*"]}',
          'shadow columns are followed that came while auditing was off');

SET session_replication_role = replica;
SELECT format('ALTER EVENT TRIGGER %I DISABLE', evtname) FROM pg_event_trigger \gexec
ALTER TABLE piece RENAME a TO unseen;
SELECT throws_like($$INSERT INTO piece VALUES (NULL, 'secret-23')$$, 'column "a" in the audit setting "hash"%');
ALTER TABLE piece RENAME unseen TO a;
ALTER TABLE piece ALTER b TYPE text;
INSERT INTO piece VALUES ('secret-24');
SELECT format('ALTER EVENT TRIGGER %I ENABLE ALWAYS', evtname) FROM pg_event_trigger \gexec
RESET session_replication_role;
SELECT is(test.leaks('secret-'), false, 'no clear value is anywhere');

-- advise
CREATE SCHEMA web;
CREATE TABLE web.users (id int PRIMARY KEY, password text, "apiKey" text, password_changed_at date, token_id int,
                        has_password boolean, shipping text, company text, ssn text, note text);
CREATE TABLE web.django_session (session_key text PRIMARY KEY, session_data text);
SELECT audit.enable_schema('web', mask_like => '{ssn,note}') \gset
SET ROLE reader;
SELECT is((SELECT string_agg(column_name, ' ') FROM audit.advise() WHERE relation::text LIKE 'web.%'),
          'session_key session_data password apiKey', 'columns that look like secrets');
RESET ROLE;
SELECT advice FROM audit.advise() \gexec
SELECT is_empty('SELECT audit.advise()', 'following the advice hides them all');
SELECT is(options_of('web.users') || options_of('web.django_session'),
          '{password,apiKey,ssn,note} {} {}{session_data} {session_key} {}', 'and keeps what was hidden');

\ir lib/finish.sql
