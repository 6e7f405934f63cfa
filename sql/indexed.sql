-- Stock plans with indexes, merge joins, loops and workers become device plans.
\pset format unaligned
\pset tuples_only on
CREATE TABLE clients AS SELECT i AS id, i % 25 AS region, 'client ' || i AS name, nullif(i % 7, 0) AS grade FROM generate_series(1, 2000) i;
CREATE TABLE bills AS
SELECT i AS id, nullif(1 + pick(i, 1, 2200), 5) AS client, (pick(i, 2, 100000) / 100.0)::numeric(8,2) AS amount, date '2020-01-01' + pick(i, 3, 900) AS day,
       ARRAY[i % 50] AS tags
FROM generate_series(1, 20000) i;
CREATE TABLE regions AS SELECT i AS id, 'region ' || i AS name FROM generate_series(0, 24) i;
ALTER TABLE clients ADD PRIMARY KEY (id);
ALTER TABLE bills ADD PRIMARY KEY (id);
ALTER TABLE regions ADD PRIMARY KEY (id);
CREATE INDEX ON bills (client, day DESC);
CREATE INDEX ON bills (day) WHERE amount > 500;
CREATE INDEX ON bills USING gin (tags);
CREATE INDEX ON clients (lower(name));
VACUUM ANALYZE clients, bills, regions;

-- Names the stock plan's kinds of node beside the device's.
CREATE FUNCTION pg_temp.instead(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    stock json;
BEGIN
    SET LOCAL gpuext.mode = off;
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO stock;
    SET LOCAL gpuext.mode = always;
    RETURN (SELECT string_agg(DISTINCT kind #>> '{}', ', ') FROM jsonb_path_query(stock::jsonb, 'strict $.**."Node Type"') kind
            WHERE kind #>> '{}' ~ 'Index|Merge|Loop|Memoize|Gather|Incremental|^Group') || ' => ' || piped(query);
END $$;

-- Scans of indexes: plain, partial, of expressions, and without the heap.
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SELECT pg_temp.instead(query) FROM unnest(ARRAY[
    $$SELECT count(*), sum(amount) FROM bills WHERE id BETWEEN 100 AND 9000$$,
    $$SELECT count(*), min(amount) FROM bills WHERE amount > 500 AND day < '2021-01-01'$$,
    $$SELECT count(*) FROM clients WHERE lower(name) = 'client 7'$$,
    $$SELECT client, count(*) FROM bills WHERE client < 900 GROUP BY 1 ORDER BY 1$$,
    $$SELECT client, day FROM bills WHERE client < 40 ORDER BY client DESC, day$$,
    $$SELECT DISTINCT client FROM bills ORDER BY 1$$,
    $$SELECT client, id FROM bills WHERE client < 300 ORDER BY client, id$$]) query;
RESET enable_bitmapscan;

-- An index whose condition no device has supplies its rows.
SET enable_indexscan = off;
SELECT pg_temp.instead(query) FROM unnest(ARRAY[
    $$SELECT sum(amount) FROM bills WHERE id < 50 OR client = 77$$,
    $$SELECT day, sum(amount) FROM bills WHERE tags @> '{3}' GROUP BY 1$$]) query;
RESET ALL;

-- Merge joins of each kind.  Their order is kept where a node above relies on it.
SET enable_hashjoin = off;
SET enable_nestloop = off;
SELECT pg_temp.instead(format('SELECT c.id, b.id FROM clients c %s JOIN bills b ON b.client = c.id AND b.id = c.id + 1', kind))
FROM unnest('{INNER,LEFT,FULL}'::text[]) kind;
SELECT pg_temp.instead(query) FROM unnest(ARRAY[
    $$SELECT c.id FROM clients c WHERE NOT EXISTS (SELECT FROM bills WHERE client = c.id AND amount > 900) ORDER BY 1$$,
    $$SELECT c.id, c.name FROM clients c JOIN bills b ON b.client = c.id ORDER BY c.id$$,
    $$SELECT c.id, sum(amount) FROM clients c JOIN bills b ON b.client = c.id GROUP BY 1 ORDER BY 1$$]) query;
RESET enable_nestloop;

-- Loops with parameters, also in a filter and past another join.
SET enable_mergejoin = off;
SELECT pg_temp.instead(query) FROM unnest(ARRAY[
    $$SELECT count(*), sum(amount) FROM clients c JOIN bills b ON b.client = c.id AND b.id % 25 = c.region$$,
    $$SELECT c.id, count(b.id) FROM clients c LEFT JOIN bills b ON b.client = c.id AND b.amount > c.id GROUP BY 1$$,
    $$SELECT count(*) FROM clients c WHERE EXISTS (SELECT FROM bills b WHERE b.client = c.id AND b.amount < c.region)$$,
    $$SELECT r.name, sum(amount) FROM bills b JOIN clients c ON b.client = c.id JOIN regions r ON r.id = c.region GROUP BY 1$$,
    $$SELECT r.id, count(b.id) FROM regions r LEFT JOIN (clients c JOIN bills b ON b.client = c.id) ON c.id = r.id GROUP BY 1$$]) query;

-- A loop or a subquery searches each branch of a union.  The last has branches that test different things.
CREATE TEMP VIEW entries AS SELECT id, client, amount, 'bill' AS kind FROM bills UNION ALL SELECT region, id, grade::numeric(4,3), 'fee' FROM clients;
SELECT pg_temp.instead(query) FROM unnest(ARRAY[
    $$SELECT kind, count(*), sum(amount) FROM regions r JOIN entries e ON e.client = r.id GROUP BY 1$$,
    $$SELECT r.name, sum(amount) FROM regions r LEFT JOIN entries e ON e.client = r.id AND CASE WHEN e.id > r.id THEN e.amount END > r.id GROUP BY 1$$,
    $$SELECT count(*) FROM regions r WHERE NOT EXISTS (SELECT FROM entries e WHERE e.client = r.id AND e.amount > 900)$$,
    $$SELECT r.id FROM regions r WHERE r.id * 200 < (SELECT sum(amount) FROM entries e WHERE e.client = r.id)$$,
    $$SELECT sum(x) FROM regions r, LATERAL (SELECT id FROM bills WHERE client = r.id UNION ALL SELECT grade FROM clients WHERE r.id = id) u (x)$$,
    $$SELECT sum(x) FROM regions r, LATERAL (SELECT id FROM bills WHERE client = r.id UNION ALL SELECT grade FROM clients WHERE id < r.id) u (x)$$]) query;

-- The loop never computes the value of client 777.
SELECT agrees($$SELECT sum(x) FROM regions r JOIN (SELECT client, id FROM bills UNION ALL SELECT id, 1000 / (id - 777) FROM clients) u (client, x)
                ON u.client = r.id$$);
DROP VIEW entries;

-- An index is searched for a CASE.
SELECT pg_temp.instead('SELECT count(*) FROM clients c JOIN bills b ON b.id = CASE c.grade WHEN 1 THEN c.id WHEN 2 THEN 7 END');

-- A later key of an order may be shown as a column that equals it, or be computed above.
CREATE INDEX ON clients (grade, region);
CREATE INDEX ON clients (region, reverse(name));
SET enable_sort = off;
SET enable_incremental_sort = off;
SELECT piped(query) ~ 'DIFFERS|error' FROM unnest(ARRAY[
    $$SELECT grade, r.id FROM clients c JOIN regions r ON r.id = c.region ORDER BY 1, 2$$,
    $$SELECT grade, b.id FROM clients c JOIN bills b ON b.id = c.region ORDER BY 1, 2$$,
    $$SELECT region, reverse(name) FROM clients c, generate_series(1, c.grade) ORDER BY 1, 2$$]) query;

-- A loop's parameter is no constant, and what a union's first branch has twice may differ in the next.
SET enable_memoize = off;
SET join_collapse_limit = 1;
SELECT piped(query) ~ 'DIFFERS|error' FROM unnest(ARRAY[
    $$SELECT r FROM clients c JOIN (generate_series(30, 1, -1) r JOIN bills b ON b.id = r) ON c.id = b.id WHERE c.id < 40 ORDER BY 1$$,
    $$SELECT sum(a) FROM (SELECT * FROM (SELECT id a, id b FROM bills UNION ALL SELECT -id, id FROM clients) u ORDER BY b LIMIT 600) first$$]) query;
DROP INDEX clients_grade_region_idx, clients_region_reverse_idx;
RESET ALL;

-- Workers, and the two halves of their aggregates.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT pg_temp.instead(query) FROM unnest(ARRAY[
    $$SELECT count(*), avg(amount), stddev(amount) FROM bills$$,
    $$SELECT region, sum(amount) FROM bills JOIN clients c ON client = c.id GROUP BY 1 HAVING count(*) > 700 ORDER BY 1$$,
    $$SELECT id FROM bills ORDER BY amount, id LIMIT 5$$,
    $$SELECT bit_xor(b.id) FROM bills b JOIN clients c ON client = c.id AND grade = 2$$,
    $$SELECT count(*) FROM bills WHERE amount > (SELECT avg(amount) FROM bills)$$]) query;

-- Workers need not know a subquery whose own subquery has a device plan.
ALTER TABLE regions SET (parallel_workers = 0);
SELECT agrees($$SELECT bit_xor(id), (SELECT max(id) FROM bills),
                       (SELECT bit_xor(g) FROM generate_series(1, 9) g WHERE g NOT IN (SELECT count(*) FROM regions GROUP BY name))
                FROM bills$$);
ALTER TABLE regions RESET (parallel_workers);

-- Such a statement may fill a new table.
CREATE TABLE totals AS SELECT b.id, bit_xor(region) FROM bills b JOIN clients c ON client = c.id AND grade = 2 GROUP BY 1;
CREATE MATERIALIZED VIEW viewed AS SELECT b.id, bit_xor(region) FROM bills b JOIN clients c ON client = c.id AND grade = 2 GROUP BY 1;
REFRESH MATERIALIZED VIEW viewed;
SELECT count(*) FROM totals NATURAL JOIN viewed;
DROP TABLE totals;
DROP MATERIALIZED VIEW viewed;
RESET ALL;

-- A worker that runs a whole statement keeps its order.
SET max_parallel_workers_per_gather = 2;
SELECT set_config(name, 'on', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
SELECT piped(query) ~ 'DIFFERS|error' FROM unnest(ARRAY[
    $$SELECT c.id, r.name FROM clients c JOIN regions r ON r.id = c.region ORDER BY 1 DESC$$,
    $$SELECT region, count(*) FROM clients GROUP BY 1 ORDER BY 1 DESC$$]) query;
RESET ALL;

-- A generic plan does not hide that an index could serve some of its parameters.
SET gpuext.mode = auto;
SET gpuext.device = cpu;
SELECT gpuext_prewarm('bills') > 0;
PREPARE below(int) AS SELECT day, sum(amount) FROM bills WHERE client < $1 GROUP BY 1;
DO $$ BEGIN FOR i IN 1..8 LOOP EXECUTE 'EXECUTE below(900)'; END LOOP; END $$;
SELECT ran('EXECUTE below(2)');
RESET ALL;

-- A materialized common table expression is read whole, and is offloaded as such.
SELECT piped($$WITH near AS MATERIALIZED (SELECT a.id FROM clients a JOIN clients b ON levenshtein(a.name, b.name) <= 1 AND a.id < 50) SELECT bit_xor(id) FROM near$$);

-- Joins are ordered for the device, unless the user has fixed their order.
\set star 'SELECT sum(amount) FROM regions r JOIN clients c ON c.region = r.id JOIN bills b ON b.client = c.id'
SELECT string_agg(n->>'Relation Name', ', ') FROM nodes(:'star') n;
SET join_collapse_limit = 1;
SELECT piped(:'star');
RESET ALL;

-- A later join's keys are tested first, if that keeps few rows.
SET join_collapse_limit = 1;
SET enable_nestloop = off;
SET enable_mergejoin = off;
\set filtered 'SELECT count(*), sum(c.grade) FROM bills b JOIN clients c ON b.client = c.id JOIN (SELECT id FROM bills WHERE amount < 20 GROUP BY 1) few ON few.id = b.id'
SELECT piped(:'filtered'), (SELECT count(*) FROM nodes(:'filtered') n WHERE n ? 'Key Filter');

DROP TABLE clients, bills, regions;
