-- Hashed grouping in tables that are dense, that must grow, that hold distinct values, or that share out the aggregates.
\pset format unaligned
\pset tuples_only on
SELECT layered('rights');

-- Like piped(), with the algorithm of each grouping from the top down.
CREATE FUNCTION pg_temp.grouped(query text) RETURNS text LANGUAGE sql AS $$
    SELECT concat(string_agg(n->>'Algorithm' || CASE WHEN n ? 'Partitions' THEN ' in partitions' ELSE '' END, ', '),
                  regexp_replace(piped(query), '^(Gpu\w+( Inner| Left| Right| Full)?(, )?)+', ''))
    FROM nodes(query) n WHERE n->>'Custom Plan Provider' = 'GpuAgg'
$$;

-- The planner takes these keys to have 10 values.  "run" has few possible values, and "far" too many for a dense table.
CREATE TABLE lines AS SELECT i / 2 - 1000 AS run, pick(i, 1, 500000) * 1000003::bigint AS far, pick(i, 2, 5000) * 0.01 AS price FROM generate_series(1, 800000) i;
ALTER TABLE lines ALTER run SET (n_distinct = 10), ALTER far SET (n_distinct = 10);
VACUUM ANALYZE lines;
SELECT key, pg_temp.grouped(format('SELECT %1$s, count(*), sum(price) FROM lines GROUP BY %1$s HAVING sum(price) > 98', key))
FROM unnest('{run,far}'::text[]) key;
SELECT pg_temp.grouped($$SELECT count(DISTINCT far), count(DISTINCT run), sum(price) FROM lines$$);

-- Threads reach a table in any order, and its size depends on the estimate.  The order of the groups depends on neither.
CREATE FUNCTION pg_temp.digest() RETURNS text LANGUAGE sql
    AS 'SELECT md5(string_agg(far::text, '','')) FROM (SELECT far FROM lines GROUP BY far OFFSET 0) g';
SELECT pg_temp.digest() AS first \gset
SELECT pg_temp.digest() = :'first';
ALTER TABLE lines ALTER far SET (n_distinct = 250000);
ANALYZE lines;
SET enable_sort = off;
SELECT pg_temp.digest() = :'first', ran('SELECT far FROM lines GROUP BY far');
RESET enable_sort;

-- Without room for the table, the rows are sorted.
SET gpuext.test_room = '8MB';
SELECT pg_temp.grouped($$SELECT run, sum(price) FROM lines GROUP BY run HAVING sum(price) > 98$$);
RESET gpuext.test_room;
DROP TABLE lines;

-- Dense keys: with nulls, below zero, computed, at the ends of their type, and several together.
CREATE TABLE edges AS
SELECT 9223372036854775807 - i % 9 AS top, -9223372036854775807 - 1 + i % 9 AS bottom, NULL::int AS nothing, i FROM generate_series(1, 500) i;
VACUUM ANALYZE edges;
SELECT key, pg_temp.grouped(format('SELECT %1$s, count(*), min(id) FROM rights GROUP BY %1$s', key))
FROM unnest(ARRAY['i2', 'b, i2 % 7, k / 100', 'i2 / 7 - id % 3', 'coalesce(k, -5)', 'CASE WHEN b THEN id % 10 WHEN k > 500 THEN -3 END', 'i2::int8 + 1', 'd']) key;
SELECT key, pg_temp.grouped(format('SELECT %1$s, sum(i) FROM edges GROUP BY %1$s', key))
FROM unnest(ARRAY['top', 'bottom', 'nothing, top, bottom', 'bottom % 4', 'top / 2', 'CASE WHEN i > 7 THEN top ELSE bottom END']) key;
SELECT pg_temp.grouped($$SELECT e.i % 5, count(*) FROM lefts l LEFT JOIN edges e ON e.i = l.k GROUP BY 1$$);
DROP TABLE edges;

-- A dense table has its groups in ascending order, with nulls last.  Any other order takes a sort.
SET enable_hashagg = off;
SELECT direction, pg_temp.grouped(format('SELECT b, i2, count(*) FROM rights GROUP BY 1, 2 ORDER BY 1, 2 %s', direction))
FROM unnest(ARRAY['ASC', 'DESC', 'NULLS FIRST', 'DESC NULLS LAST']) direction;
RESET enable_hashagg;

-- Distinct values of each type.  Those that are equal but look different count once.
SELECT keys, pg_temp.grouped(format('SELECT %s FROM rights %s', calls, keys))
FROM unnest(ARRAY['count(DISTINCT k)', 'count(DISTINCT n), count(DISTINCT f8), count(DISTINCT f4), count(DISTINCT i8)',
                  'sum(n), count(DISTINCT s), avg(k), count(DISTINCT c) FILTER (WHERE b), count(*), count(DISTINCT u)']) calls,
     unnest(ARRAY['', 'GROUP BY b', 'GROUP BY v, d', 'WHERE id < 0', 'WHERE id < 0 GROUP BY v']) keys;
SELECT compiled(query) FROM unnest(ARRAY[
    $$SELECT l.v, count(DISTINCT r.n) FROM lefts l LEFT JOIN rights r ON r.id = l.k WHERE l.id > 5 GROUP BY 1$$,
    $$SELECT b, count(DISTINCT f8), max(id) FROM rights GROUP BY 1$$]) query;
SELECT piped($$SELECT count(DISTINCT 1 / (id - 700)), count(*) FROM rights$$);

-- Aggregates that are too many for one kernel.  Each variance of floats takes 12 cells, and some of them more.
SELECT keys, pg_temp.grouped(format('SELECT %s FROM rights %s', calls, keys))
FROM (SELECT string_agg(format('round(var_pop(k * %s::float8)::numeric / %1$s / %1$s, 3)', factor), ', ') AS calls
      FROM unnest('{1,2,3,4,5,6e20,7e-20,8}'::text[]) factor) c,
     unnest(ARRAY['', 'GROUP BY b', 'GROUP BY v']) keys;

-- 200 aggregates, by dense and by hashed keys, and beside a count of distinct values.
SELECT keys, pg_temp.grouped(format('SELECT %s FROM rights l JOIN lefts r USING (id) %s', calls, keys)) ~ '^hash: [(0-9]'
FROM (SELECT string_agg(format(one_of(i, 1, 'sum(l.n * %s)', 'avg(r.k + %s)', 'max(l.i2 - %s)', 'count(*) FILTER (WHERE r.k > %s)'), i), ', ') AS calls
      FROM generate_series(1, 200) i) c,
     unnest(ARRAY['', 'GROUP BY l.k', 'GROUP BY r.v, l.b HAVING count(DISTINCT l.s) > 1']) keys;

-- A grouping that starts again takes the groups below it as they are, and so does one that has to sort.
SELECT pg_temp.grouped(format('SELECT %s, count(*) FROM (SELECT id, sum(n) AS total, max(id * 1e30::float8) AS far FROM lefts GROUP BY id) g GROUP BY %s', call, key))
FROM (VALUES ('sum(far * 0 + 1267650600228229401496703205376::float8)', 'id % 3'), ('max(id)', 'total')) v (call, key);

-- A sum keeps its argument's scale, so it can be a hashed key.
SELECT pg_temp.grouped($$SELECT total, count(*) FROM (SELECT sum(i2 * 0.5) AS total FROM lefts GROUP BY k) g GROUP BY 1$$);
