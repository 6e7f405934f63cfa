-- Correlated subqueries become joins and groups.
\pset format unaligned
\pset tuples_only on
CREATE TABLE shops AS SELECT i AS id, nullif(pick(i, 1, 40), 0) AS town, nullif(pick(i, 2, 12), 0) AS size FROM generate_series(1, 300) i;
CREATE TABLE sales AS
SELECT i AS id, nullif(pick(i, 3, 260), 0) AS shop, nullif(pick(i, 4, 12), 1) AS size, (pick(i, 5, 5000) / 100.0)::numeric(6,2) AS price
FROM generate_series(1, 2000) i;
ALTER TABLE shops ADD PRIMARY KEY (id);
CREATE INDEX ON sales (shop);
VACUUM ANALYZE shops, sales;

-- Says too whether PostgreSQL has run a subquery.
CREATE FUNCTION pg_temp.unnested(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text := piped(query);
    plan json;
BEGIN
    IF outcome ~ 'error|DIFFERS' THEN
        RETURN outcome;
    END IF;
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN CASE WHEN plan::text ~ '"SubPlan"|Nested Loop' THEN 'kept' WHEN outcome ~ 'FELL BACK' THEN 'fell back' ELSE 'unnested' END || substring(outcome FROM ': .*');
END $$;

-- A row without a group has a count of 0, and null for the other aggregates.
SELECT pg_temp.unnested(format('SELECT id, (%s) FROM shops s', subquery)) FROM unnest(ARRAY[
    'SELECT count(*) FROM sales WHERE shop = s.id',
    'SELECT count(size) + 1 FROM sales WHERE shop = s.id',
    'SELECT sum(price) FROM sales WHERE shop = s.id AND size = s.size',
    'SELECT coalesce(max(price), -1) FROM sales WHERE shop = s.town',
    'SELECT avg(price) FROM sales WHERE shop = s.id HAVING count(*) <> 7',
    'SELECT count(*) FROM sales WHERE shop = s.id HAVING count(*) = 0',
    'SELECT count(DISTINCT size) * s.size FROM sales WHERE shop = s.id',
    'SELECT count(*) FROM sales WHERE shop = s.id AND size > s.size',
    'SELECT sum(size * s.size) FROM sales WHERE size < s.size',
    'SELECT town FROM shops WHERE id = s.town',
    'EXISTS (SELECT FROM sales WHERE shop = s.id AND price > 45)']) subquery;

-- Conditions, with nulls on both sides.
SELECT pg_temp.unnested('SELECT id FROM shops s WHERE ' || condition) FROM unnest(ARRAY[
    'size > (SELECT avg(size) FROM sales WHERE shop = s.id)',
    'size < 0.5 * (SELECT avg(size) FROM sales WHERE shop = s.id) + 1',
    '(SELECT count(*) FROM sales WHERE shop = s.id) = 0',
    'size = (SELECT min(x.size) FROM sales x JOIN shops y ON y.id = x.shop WHERE y.town = s.town)',
    'size IN (SELECT size FROM sales WHERE shop = s.id)',
    'size NOT IN (SELECT size FROM sales WHERE shop = s.id)',
    '(size, town) NOT IN (SELECT size, id % 40 FROM sales WHERE shop = s.id)',
    'size >= ALL (SELECT size FROM sales WHERE shop = s.id)',
    'NOT size > ANY (SELECT size FROM sales WHERE shop = s.id)',
    'town = 3 OR EXISTS (SELECT FROM sales WHERE shop = s.id AND price > 49)',
    'town = 3 OR NOT EXISTS (SELECT FROM sales WHERE shop = s.id AND size = s.size)',
    'town = 3 OR id IN (SELECT shop FROM sales WHERE price > 49)']) condition;
SELECT pg_temp.unnested('SELECT s.id, n, total FROM shops s, LATERAL (SELECT count(*) n, sum(price) total FROM sales WHERE shop = s.id) t');

-- The rows may be those of a common table expression, or of a subquery.
SELECT pg_temp.unnested($$WITH totals AS (SELECT shop, size, sum(price) AS total FROM sales GROUP BY 1, 2)
                          SELECT shop, size FROM totals a WHERE total > (SELECT avg(total) * 1.2 FROM totals b WHERE b.size = a.size)$$);
SELECT pg_temp.unnested('SELECT shop FROM (SELECT shop, count(*) AS n FROM sales GROUP BY 1 OFFSET 0) t WHERE n > (SELECT max(size) FROM shops WHERE town = t.shop)');

-- A second row is an error only where the stock plan gets to it.
SELECT pg_temp.unnested('SELECT id, (SELECT price FROM sales WHERE id = s.id * 3) FROM shops s');
SELECT pg_temp.unnested('SELECT id, (SELECT price FROM sales WHERE shop = s.id) FROM shops s');
SELECT agrees('SELECT count(CASE WHEN id > 280 THEN (SELECT price FROM sales WHERE shop = s.id) END), count(*) FROM shops s');

-- So is an error in a group that no row asks for.
SELECT agrees('SELECT sum((SELECT sum(100 / (shop - 7)) FROM sales WHERE shop = s.id)) FROM shops s WHERE id <> 7');
SELECT agrees('SELECT sum((SELECT sum(100 / (shop - 7)) FROM sales WHERE shop = s.id)) FROM shops s');

-- A subquery's own subquery tests a column of the outermost row.
SELECT agrees(format('SELECT id FROM shops s WHERE size %s (SELECT size FROM sales x WHERE shop = s.id AND (price < 9 OR s.town IN (%s)))', test, towns))
FROM unnest('{> ALL,NOT IN}'::text[]) test, unnest('{SELECT town FROM shops WHERE id = x.size,SELECT town FROM shops WHERE id < 9}'::text[]) towns;

-- A null is unlike all of no values.
SELECT agrees($$SELECT sum((SELECT count(*) FROM sales WHERE shop = s.id AND s.size <> ALL (array_remove(ARRAY[id % 2], 0)))) FROM shops s$$);

-- Partitions with a subquery in their conditions, in a statement of several levels.
CREATE TABLE split (id int, shop int) PARTITION BY HASH (id);
CREATE TABLE split_0 PARTITION OF split FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE split_1 PARTITION OF split FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO split SELECT id, shop FROM sales;
CREATE INDEX ON split (id);
ANALYZE split;
SELECT agrees('SELECT size FROM shops UNION SELECT shop FROM split p WHERE id < 30 AND shop IS NOT NULL AND id NOT IN (SELECT size FROM sales WHERE shop = p.shop) ORDER BY 1');

-- A condition on groups has a quotient that no device computes.
SELECT agrees('SELECT shop FROM sales GROUP BY 1 HAVING var_samp(price) < var_samp(size)');

-- These stay as they are.
SELECT pg_temp.unnested(format('SELECT id, (%s) FROM shops s', subquery)) FROM unnest(ARRAY[
    'SELECT price FROM sales WHERE shop = s.id ORDER BY id LIMIT 1',
    'SELECT bit_xor(size) FROM sales WHERE shop = s.id',
    'SELECT count(*) FROM sales WHERE size IS NOT DISTINCT FROM s.size']) subquery;

-- An average has more digits than a device's numerics, also where it is next to one of those.
SELECT pg_temp.unnested(format('SELECT count(*) FROM sales WHERE price %s %s', operator, bound))
FROM unnest('{<,<=,>,>=}'::text[]) operator,
     unnest(ARRAY['(SELECT avg(price) FROM sales)', '25.0000000000000000000000001', '24.9999999999999999999999999', '-0.000000000000000000000001']) bound
ORDER BY operator COLLATE "C", bound COLLATE "C";
SELECT sum((n->>'Rows Left to Core')::int) FROM nodes('SELECT count(*) FROM sales WHERE price > 25.0000000000000000000000001') n;

-- Seeded subqueries of all those kinds.
SELECT split_part(outcome, ':', 1) AS kind, count(*) > 100
FROM generate_series(1, 150) seed, pg_temp.unnested(format(
    one_of(seed, 1, 'SELECT id, %s FROM shops s', 'SELECT id FROM shops s WHERE %s', 'SELECT id FROM shops s WHERE NOT %s', 'SELECT id FROM shops s WHERE town < 5 OR %s',
           'SELECT town, count(*) FROM shops s WHERE size > 3 AND %s GROUP BY 1'),
    format(one_of(seed, 2, '(size < (SELECT max(x.size) FROM sales x WHERE %s))', '((SELECT count(*) FROM sales x WHERE %s) < 2)', 'EXISTS (SELECT FROM sales x WHERE %s OFFSET 0)',
                  '(s.size * 3 > (SELECT avg(price) FROM sales x WHERE %s))'),
           one_of(seed, 3, 'x.shop = s.id', 'x.shop = s.town', 'x.shop + 1 = s.id', 'x.id = s.id') ||
           one_of(seed, 4, '', ' AND x.size = s.size', ' AND x.size <> s.size', ' AND price > 30', ' AND x.size IS NULL', ' AND x.size + s.town > 20')))) outcome
WHERE outcome !~ '^kept'
GROUP BY 1;

DROP TABLE shops, sales, split;
