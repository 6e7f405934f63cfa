-- GpuHashJoin against stock PostgreSQL.
\pset format unaligned
\pset tuples_only on
SELECT layered('rights');

SELECT plan($$SELECT l.id, r.s FROM lefts l LEFT JOIN rights r ON l.k = r.k AND l.id < r.id AND r.s ~ l.v WHERE l.b$$);

-- Every kind of join, with and without conditions that the device or core evaluates, by each algorithm.
SELECT algorithm, piped(format('SELECT l.id, r.id FROM lefts l %s JOIN rights r ON l.k = r.k %s', kind, extra))
FROM unnest('{hash,partitioned}'::text[]) algorithm,
     LATERAL (SELECT set_config('gpuext.join_algorithm', algorithm, true), kind FROM unnest('{INNER,LEFT,RIGHT,FULL}'::text[]) kind) k,
     unnest(ARRAY['', 'AND l.n < r.n AND l.b', $$AND l.s || r.v LIKE '%a_'$$]) extra;
SELECT piped(format('SELECT id FROM lefts l WHERE %s (SELECT FROM rights r WHERE l.k = r.k %s)', kind, extra))
FROM unnest('{EXISTS,NOT EXISTS}'::text[]) kind, unnest(ARRAY['', 'AND l.d + 30 > r.d', 'AND r.b', 'AND l.span < r.span']) extra;
SELECT piped($$SELECT l.id FROM lefts l LEFT JOIN rights r USING (k) WHERE r.n IS NULL OR r.n > l.n$$);

-- Each type as the key, and as a result.
SELECT key, piped(format('SELECT l.id, l.%1$s, r.id, r.%1$s FROM lefts l FULL JOIN rights r ON l.%1$s = r.%1$s AND (l.id + r.id) %% 7 = 0', key))
FROM unnest('{i2,i8,f4,f8,n,wide,d,t,ts,tz,u,s,v,c,y,long,dom,span}'::text[]) key;
SELECT keys, piped('SELECT l.id, r.id FROM lefts l JOIN rights r ON ' || keys)
FROM unnest(ARRAY['l.i2 = r.i8', 'l.k = r.i2', 'l.f4 = r.f8', 'l.n = r.wide', 'l.k = r.n', 'l.k = r.f8', 'l.dom = r.k',
                  'l.c = r.v AND l.k = r.id', 'l.s = r.c', 'lower(l.s) = r.v || r.c', 'l.k + 1 = r.k * 2',
                  'l.b = r.b AND l.u = r.u AND l.y = r.y AND l.n = r.n', 'md5(l.s) = md5(r.s) AND l.k = r.id', 'format(l.s) = format(r.s) AND l.k = r.id']) keys;

-- Any type rides along, and so do more columns than a device takes.
SELECT piped($$SELECT l.*, r.* FROM lefts l FULL JOIN rights r ON l.id = r.k$$);
SELECT piped($$SELECT l, r.ctid, r.tableoid::regclass FROM lefts l JOIN rights r ON l.id = r.k$$);

-- Chains, and inputs that core executes.
SELECT piped($$SELECT a.id, b.id, c.u, d.word FROM lefts a JOIN rights b ON a.id = b.k LEFT JOIN lefts c ON c.id = b.i2 JOIN names d ON d.id = a.k$$);
SELECT piped($$SELECT a.id, h.s FROM lefts a JOIN lefts b USING (id) JOIN rights c USING (id) JOIN lefts d USING (id) JOIN rights e USING (id)
               JOIN lefts f USING (id) JOIN rights g USING (id) JOIN lefts h USING (id) ORDER BY 2, 1$$);
SELECT piped($$SELECT l.id, g.* FROM lefts l JOIN (SELECT k, max(span) AS span, avg(n) AS n FROM rights GROUP BY k) g USING (k)$$);
SELECT piped($$SELECT l.id, i FROM lefts l FULL JOIN generate_series(1, 3000, 3) i ON l.k = i$$);
SELECT piped($$SELECT min(levenshtein(l.s, r.s)), count(*) FROM lefts l FULL JOIN rights r ON false$$);
SELECT piped($$WITH RECURSIVE t(i) AS (VALUES (1) UNION SELECT k FROM t JOIN lefts ON id = i) SELECT * FROM t$$);
SELECT piped($$SELECT l.id, n.id FROM lefts l JOIN names n ON l.k = n.id WHERE levenshtein(n.word, 'abc') <= 2$$);

-- What is computed below an outer join stays null in the rows that it makes up.
SELECT piped($$SELECT l.id, r.* FROM lefts l LEFT JOIN (SELECT k, 1 AS one, coalesce(s, '-') AS s FROM rights) r USING (k)$$);
SELECT piped($$SELECT l.id, x.id FROM lefts l LEFT JOIN rights r ON l.id = r.k JOIN lefts x ON x.v = coalesce(r.v, 'ab ab') AND x.id < 50$$)
       ~ '^GpuHashJoin Inner, (Gpu[^,:]*, ){3}GpuScan: 1623 rows';

-- ANY and ALL of an empty array are not null there, unless they are computed below the join.
SELECT piped(format('SELECT l.id, r.id FROM lefts l LEFT JOIN rights r ON l.id = r.k WHERE %s', test))
FROM unnest(ARRAY[$$r.k <> ALL ('{}')$$, $$r.span <> ALL ('{}')$$, $$NOT r.s ~ ANY ('{}')$$, $$(r.s LIKE ALL ('{}')) = l.b$$]) test;
SELECT piped(format('SELECT l.id, r.* FROM lefts l LEFT JOIN (SELECT k, %s FROM rights OFFSET 0) r USING (k)', target))
FROM unnest(ARRAY[$$k <> ALL ('{}')$$, $$s ~ ANY ('{}')$$]) target;

-- Empty sides, and sides of nulls.
SELECT piped(format('SELECT count(*) FROM (SELECT * FROM lefts WHERE %s) l %s JOIN (SELECT * FROM rights WHERE %s) r USING (k)', l, kind, r))
FROM (VALUES ('id < 0', 'true'), ('true', 'id < 0'), ('k IS NULL', 'k IS NULL')) sides (l, r), unnest('{INNER,FULL}'::text[]) kind;

-- Skew: 20,000 rows with two keys make 200 million pairs, of which few are needed.
CREATE TABLE skewed AS SELECT i AS id, i % 2 AS k FROM generate_series(1, 20000) i;
VACUUM ANALYZE skewed;
SET statement_timeout = '20s';
SELECT piped($$SELECT count(*) FROM (SELECT a.id, b.id FROM skewed a JOIN skewed b USING (k) LIMIT 10) s$$);
SELECT piped($$SELECT count(*) FROM skewed a WHERE EXISTS (SELECT FROM skewed b WHERE a.k = b.k AND a.id <> b.id)$$);
SELECT piped($$SELECT count(*), sum(a.id) FROM skewed a JOIN skewed b ON a.k = b.k AND b.id <= 30$$);
SELECT n->>'Actual Rows' FROM nodes($$SELECT FROM skewed a JOIN skewed b USING (k) LIMIT 10$$) n LIMIT 1;
RESET statement_timeout;

-- Nor do rows that have nothing to be joined to.
SELECT piped(format('SELECT %s FROM lefts l JOIN rights r ON %s WHERE r.id < 99 AND r.k < r.i2 AND r.k > r.i2', what, how))
FROM unnest('{count(*),l.id}'::text[]) what, unnest(ARRAY['l.k = r.id AND 100 / (l.id - 700) < 999', '100 / (l.id - 700) = r.id']) how;

-- Rows beyond a LIMIT raise no error, and an endless input is not read to its end.
SELECT piped($$SELECT count(*) FROM (SELECT FROM lefts l JOIN rights r ON l.id = r.id AND 1 / (l.id + r.id - 1000) < 5 LIMIT 1) s$$);
SELECT piped($$SELECT EXISTS (SELECT FROM lefts l JOIN rights r USING (id) WHERE 1 / (l.id - 500) < 5)$$);
SELECT piped($$WITH RECURSIVE t(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM t)
               SELECT count(*) FROM (SELECT FROM t LEFT JOIN (VALUES (1), (2)) v (i) USING (i) LIMIT 3000) s$$);

-- Errors arise for the rows that core would raise them for.
SELECT piped($$SELECT l.id FROM lefts l JOIN rights r ON l.k = r.k AND l.id / (r.i2 - 50) > 1$$);
SELECT piped($$SELECT l.id FROM lefts l JOIN rights r ON l.k = r.k AND l.i8 + r.k > 0$$);
SELECT piped($$SELECT l.id FROM lefts l JOIN rights r ON l.k = r.k + 5000 AND l.id / (r.id - r.id) > 1$$);
SELECT piped($$SELECT l.id FROM lefts l JOIN rights r ON l.k = r.k + 5000 AND l.id + r.id > (SELECT 1 / min(id - 1) FROM lefts)$$);
SELECT piped($$SELECT l.id FROM lefts l JOIN rights r ON l.k = r.k AND l.wide * r.wide > l.n AND l.d + r.k > r.d$$);

-- An initplan that the device cannot run is computed once core needs it, and the device decides the other rows.
SELECT piped($$SELECT l.id FROM lefts l JOIN rights r ON l.k = r.k AND l.id + r.id > (SELECT bit_xor(id) + 47 FROM lefts)$$);
SELECT n->>'Rows Left to Core' FROM nodes($$SELECT FROM lefts l JOIN rights r ON l.k = r.k AND l.id + r.id > (SELECT bit_xor(id) + 47 FROM lefts)$$) n LIMIT 1;

-- Parameters and rescans.
SELECT piped($$SELECT p, (SELECT sum(r.id) FROM lefts l JOIN rights r USING (k) WHERE l.i2 = p) FROM generate_series(-5, 5) p$$);
SELECT piped($$SELECT p, s.* FROM generate_series(1, 5) p,
               LATERAL (SELECT sum(l.id) FROM lefts l JOIN generate_series(p, 900, p) i ON l.k = i AND l.id > p * 100) s$$);
SET plan_cache_mode = force_generic_plan;
PREPARE joined(int, numeric) AS SELECT count(*) FROM lefts l JOIN rights r USING (k) WHERE l.id < $1 AND r.n > $2;
SELECT piped(format('EXECUTE joined(%L, %L)', id, n)) FROM (VALUES (100, 0), (1500, -1e25), (NULL, 0), (900, 'NaN')) v (id, n);
RESET plan_cache_mode;

-- Volatile functions are called as often as by the stock plan.
CREATE SEQUENCE calls;
SELECT ran($$SELECT count(nextval('calls')) FROM lefts l JOIN rights r USING (k)$$);
SELECT ran($$SELECT count(*) FROM (SELECT nextval('calls'), k FROM lefts OFFSET 0) l JOIN rights r USING (k)$$);
SELECT ran($$SELECT count(*) FROM lefts l JOIN rights r ON l.k = r.k AND nextval('calls') + l.id + r.id > 0$$);
SELECT currval('calls') = 2000 + 2 * count(*) FROM lefts l JOIN rights r USING (k);

-- Partitions, inheritance, views, and a parallel plan below.
CREATE TABLE parts (LIKE rights) PARTITION BY HASH (k);
CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE part1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parts SELECT * FROM rights;
CREATE TABLE parent AS SELECT id, k FROM lefts;
CREATE TABLE child (note text, k int, id int);
ALTER TABLE child INHERIT parent;
INSERT INTO child SELECT 'x', k, id FROM rights;
CREATE VIEW matched AS SELECT l.id, r.id AS other, r.c FROM lefts l JOIN rights r USING (k);
VACUUM ANALYZE parts, parent, child;
SELECT piped($$SELECT l.id, p.* FROM lefts l JOIN parts p USING (k)$$);
SELECT piped($$SELECT * FROM parent p RIGHT JOIN lefts l USING (k)$$);
SELECT piped($$SELECT * FROM matched WHERE other < 100$$);
SET enable_partitionwise_join = on;
SELECT piped($$SELECT a.id, b.id FROM parts a JOIN parts b USING (k)$$);
RESET enable_partitionwise_join;
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT piped($$SELECT count(*), sum(l.n) FROM lefts l JOIN parts p USING (k)$$);
RESET ALL;

-- A table's hash table is built once, and a write costs it only a second, small one.
CREATE TABLE keyed AS SELECT i AS id, i % 1000 AS k FROM generate_series(1, 20000) i;
VACUUM ANALYZE keyed;
CREATE FUNCTION hash_table() RETURNS text LANGUAGE sql AS $f$
    SELECT concat_ws(', ', (SELECT n->>'Hash Table' FROM nodes(q) n WHERE n ? 'Hash Table'), piped(q))
    FROM (VALUES ('SELECT count(*), sum(k) FROM generate_series(1, 20000, 50) i JOIN keyed ON id = i')) v (q)
$f$;
SELECT hash_table();
SELECT hash_table();
UPDATE keyed SET k = -1 WHERE id IN (51, 10001);
DELETE FROM keyed WHERE id = 101;
SELECT hash_table();
SELECT hash_table();
VACUUM keyed;
SELECT hash_table();
SELECT gpuext_evict('keyed') > 0;
SELECT hash_table();

-- The rows of a join can be stored.
SELECT ran($$CREATE TABLE stored AS SELECT l.id, r.s, r.wide FROM lefts l JOIN rights r USING (k)$$);
SELECT ran($$INSERT INTO stored SELECT a.id, b.s, b.wide FROM stored a JOIN stored b USING (id)$$);
SELECT count(*) = (SELECT sum(c + c * c) FROM (SELECT count(*) AS c FROM matched GROUP BY id) g) FROM stored;

DROP VIEW matched;
DROP TABLE skewed, parts, parent, child, keyed, stored;
DROP SEQUENCE calls;
DROP FUNCTION hash_table;
