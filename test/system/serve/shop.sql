CREATE TABLE orders (id bigint PRIMARY KEY, status text, total numeric, card text, note text, seen int);
CREATE TABLE lines (order_id int, sku text, quantity int, PRIMARY KEY (sku, order_id));
CREATE TABLE codes (code text PRIMARY KEY, label text, uses int);
CREATE TABLE devices (id uuid PRIMARY KEY);
CREATE TABLE keyless (word text);
CREATE TABLE "Odd.""Name" (id int PRIMARY KEY);
CREATE TABLE carts (id int PRIMARY KEY, n int);
CREATE SCHEMA hr;
CREATE TABLE hr.salaries (id int PRIMARY KEY, wage int, remark text);
CREATE TABLE hr.orders (id int PRIMARY KEY, remark text);
SELECT audit.enable('orders', mask => '{card}', exclude => '{seen}');
SELECT audit.enable('codes', full_row => true);
SELECT audit.enable(t) FROM unnest('{lines,devices,keyless,carts,hr.salaries,hr.orders}'::regclass[]) AS t;
SELECT audit.enable('"Odd.""Name"');

BEGIN;
SELECT audit.set_context('clerk', '{"ticket": "T-7"}');
INSERT INTO orders VALUES (1, 'new', 12345678901234567890.123456789012345678, '4111', 'Gift wrap');
INSERT INTO orders VALUES (9007199254740993, 'new', 1.50, NULL, E'"100%"\n<b>Zoë</b>');
INSERT INTO lines VALUES (1, 'a,b', 2), (1, '7', 1);
INSERT INTO hr.salaries VALUES (1, 5000, 'confidential');
COMMIT;

SET audit.actor = '=cmd|'' /c calc''!A0';
UPDATE orders SET status = 'paid', card = '5500' WHERE id = 1;
SET audit.actor = 'support';
INSERT INTO codes VALUES ('007', 'agent', 0), ('7', 'seven', 0);
UPDATE codes SET uses = 1 WHERE code = '007';
INSERT INTO devices VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11');
INSERT INTO keyless VALUES ('gift');
INSERT INTO "Odd.""Name" VALUES (1);
SET audit.actor = 'payroll';
INSERT INTO hr.orders VALUES (1, 'confidential');
UPDATE hr.salaries SET wage = 6000;
SET audit.actor = 'support';

-- One row goes through a new key, a new name for its key and its table, and a truncate.
INSERT INTO carts VALUES (1, 0);
UPDATE carts SET id = 2;
INSERT INTO carts VALUES (1, 10);
ALTER TABLE carts RENAME id TO cart_id;
ALTER TABLE carts RENAME TO baskets;
UPDATE baskets SET n = 1 WHERE cart_id = 2;
TRUNCATE baskets;
TRUNCATE baskets;

DELETE FROM lines WHERE sku = '7';
SELECT audit.disable('lines');
SELECT audit.enable('lines');
SELECT audit.disable('devices');
