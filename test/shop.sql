-- Grows the demo's two tables into a wholesale shop for coffee and tea.
SELECT audit.configure(retention => '7 days', segment_span => '1 day');

CREATE TABLE products (sku text PRIMARY KEY, name text, price numeric(8, 2), stock int);
CREATE TABLE order_lines (order_id int REFERENCES orders, sku text REFERENCES products,
                          quantity int, price numeric(8, 2), PRIMARY KEY (order_id, sku));
ALTER TABLE customers ADD email text;
UPDATE customers SET email = 'corner-bakery@example.com';
ALTER TABLE orders ADD note text;
CREATE SEQUENCE order_numbers START 1001;

SELECT audit.enable('products', statement => true);
SELECT audit.enable('order_lines');
SELECT audit.enable('orders', statement => true);

INSERT INTO products VALUES
    ('ESP-1K', 'Espresso blend, 1 kg', 21.50, 4000),
    ('FIL-1K', 'Filter roast, 1 kg', 23.00, 3000),
    ('DEC-500', 'Decaf, 500 g', 12.90, 1500),
    ('TEA-250', 'Breakfast tea, 250 g', 7.40, 2500),
    ('COC-2K', 'Drinking chocolate, 2 kg', 26.80, 900),
    ('OAT-6', 'Oat milk, 6 cartons', 9.60, 6000),
    ('CUP-500', 'Paper cups, 500', 34.00, 1200);

CREATE ROLE storefront LOGIN;
CREATE ROLE back_office LOGIN;
CREATE ROLE warehouse LOGIN;
GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public
    TO storefront, back_office, warehouse;
GRANT USAGE ON order_numbers TO storefront;
