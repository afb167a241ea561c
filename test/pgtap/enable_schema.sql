\ir lib/start.sql
CALL test.need_roles('app');

CREATE SCHEMA shop AUTHORIZATION app;
CREATE TABLE shop.users (id int PRIMARY KEY, "Password_Hash" text, cached text, email text);
CREATE TABLE shop.migrations (id int);
CREATE TABLE shop.by_hand (id int);
ALTER TABLE shop.users OWNER TO app;
SELECT audit.enable('shop.by_hand') \gset
SELECT audit.enable_schema('shop', mask_like => '{%password%}', exclude_like => '{cached}',
                           except_tables => '{migrations}') \gset
PREPARE audited AS SELECT table_name COLLATE "default" FROM audit.tables WHERE schema_name = 'shop';
SELECT set_eq('audited', ARRAY['users', 'by_hand'], 'every table but the excepted');
SELECT audit.enable('shop.users', mask => '{email}') \gset
SELECT results_eq($$SELECT mask, exclude FROM audit.tables WHERE table_name = 'users'$$,
                  $$VALUES ('{Password_Hash,email}'::text[], '{cached}'::text[])$$,
                  'explicit settings add to the patterns');

SELECT test.news() \gset
SET ROLE app;
BEGIN;
CREATE TABLE shop.later (id int PRIMARY KEY, password text);
INSERT INTO shop.later VALUES (1, 'secret-1');
ALTER TABLE shop.later ADD old_password text;
ALTER TABLE shop.later RENAME password TO pw;
UPDATE shop.later SET pw = 'secret-2', old_password = 'secret-3';
COMMIT;
SELECT is(test.news(), 'enabled, insert 1, altered, altered, update 1',
          'later tables and columns, in the DDL''s own transaction');
CREATE TABLE shop.copied AS SELECT 1 AS id;
SELECT 1 AS id INTO shop.selected;
CREATE TABLE public.moved (id int);
ALTER TABLE public.moved SET SCHEMA shop;
SELECT is(test.news(), 'enabled, enabled, enabled', 'tables that arrive with rows');
CREATE TABLE shop.tokens (password_token text PRIMARY KEY);
INSERT INTO shop.tokens VALUES ('secret-4');
SELECT is((test.last()).key, NULL, 'a key that a pattern hides is no key');
EXPLAIN ANALYZE CREATE TABLE shop.explained AS SELECT 1 AS id \g /dev/null
RESET ROLE;
SELECT results_eq('SELECT action, detail FROM audit.maintain()', $$VALUES ('followed', 'shop.explained')$$,
                  'maintenance finds what no event trigger saw');

SELECT audit.disable('shop.copied') \gset
ALTER TABLE shop.copied ADD v int;
SELECT is_empty('SELECT * FROM audit.maintain()', 'a disabled table is not enrolled again');
SELECT is(except_tables, '{migrations,copied}', 'because it is excepted now') FROM audit.schemas;

ALTER SCHEMA shop RENAME TO store;
CREATE TABLE store.renamed (password text);
INSERT INTO store.renamed VALUES ('secret-5');
SELECT is((test.last()).masked, '{password}', 'the rule follows its schema');
ALTER SCHEMA store RENAME TO shop;
SELECT audit.enable_schema('SHOP', mask_like => '{}') \gset
INSERT INTO shop.renamed VALUES ('secret-6');
SELECT ok(NOT test.leaks('secret'), 'nothing leaks, also when a pattern is withdrawn');

SELECT audit.disable_schema('shop') \gset
CREATE TABLE shop.last ();
SELECT set_eq('audited', ARRAY['by_hand'], 'disable_schema leaves what was enabled by hand');
SELECT throws_ok($$SELECT audit.enable_schema('nowhere')$$, '3F000', 'schema "nowhere" does not exist');
SELECT throws_ok($$SELECT audit.enable_schema('audit')$$, '22023');
SELECT throws_ok($$SELECT audit.enable_schema('shop', mask_like => ARRAY['a\'])$$, '22025');

\ir lib/finish.sql
