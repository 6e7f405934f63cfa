-- UNION, INTERSECT, EXCEPT and DISTINCT ON.  The plans differ between releases, so only the top node is named.
\pset format unaligned
\pset tuples_only on
SELECT layered('rights');

CREATE FUNCTION pg_temp.top(query text) RETURNS text LANGUAGE sql
    RETURN regexp_replace(piped(query), '(, Gpu[A-Za-z]+( [A-Z][a-z]+)?)+', '');

CREATE TEMP TABLE operations AS SELECT unnest('{INTERSECT, EXCEPT, INTERSECT ALL, EXCEPT ALL}'::text[]) AS operation;
SELECT operation, array_agg(DISTINCT split_part(pg_temp.top(format('SELECT %1$s FROM lefts WHERE id %% 3 > 0 %2$s SELECT %1$s FROM rights WHERE b', columns, operation)), ':', 1))
FROM operations, unnest(ARRAY['k', 'b, i2 % 9', 's, d', 'c', 'u, i8', 'abs(f8), v', 'round(n, 1)', 's COLLATE "und-x-icu"']) columns
GROUP BY operation ORDER BY operation COLLATE "C";

-- Sorted ones, whose order may be relied on.
SET enable_hashagg = off;
SELECT pg_temp.top(format('SELECT k %% 50, b FROM lefts WHERE id < 300 %s SELECT k %% 50, b FROM rights WHERE id < 200 ORDER BY 1, 2', operation)) FROM operations;
RESET enable_hashagg;

-- Their order shows in a window's numbers.
CREATE TEMP VIEW numbered AS
SELECT count(*) AS queries, count(*) FILTER (WHERE piped(format(query, operation)) ~ 'DIFFERS|error') AS wrong
FROM operations, unnest(ARRAY['SELECT *, row_number() OVER () FROM (SELECT s COLLATE "und-x-icu", k FROM lefts %s SELECT s, k FROM rights WHERE b) s',
                              'SELECT k, lag(k) OVER () FROM (SELECT k FROM lefts %s SELECT k FROM rights WHERE b) s']) query;
TABLE numbered;
SET enable_hashagg = off;
TABLE numbered;
RESET enable_hashagg;

-- Nested, of other types, with an empty side, and with one that PostgreSQL runs.
SELECT pg_temp.top(query) FROM unnest(ARRAY[
    'SELECT count(*) FROM (SELECT k FROM lefts INTERSECT SELECT k FROM rights EXCEPT ALL SELECT i2 FROM rights INTERSECT SELECT id FROM lefts) s',
    'SELECT count(*) FROM (SELECT i2 FROM lefts EXCEPT SELECT i8 FROM rights) s',
    'SELECT count(*) FROM (SELECT k FROM lefts EXCEPT ALL SELECT k FROM rights WHERE k < 0) s',
    'SELECT count(*) FROM (SELECT k FROM lefts WHERE k < 0 INTERSECT SELECT k FROM rights) s',
    'SELECT count(*) FROM (SELECT k FROM lefts INTERSECT ALL SELECT generate_series(1, 50)) s',
    'SELECT count(*) FROM (SELECT k, b FROM lefts UNION SELECT k, b FROM rights) s',
    'SELECT count(*) FROM (SELECT k FROM lefts UNION ALL SELECT k FROM rights) s',
    'SELECT sum(id) FROM (SELECT DISTINCT ON (k) id FROM lefts ORDER BY k, i2 DESC, id) s']) query;

-- A union of partitions' groups is stored without the key that nothing reads.
CREATE TABLE shares (id int, k int, part int) PARTITION BY HASH (part);
CREATE TABLE shares_0 PARTITION OF shares FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE shares_1 PARTITION OF shares FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO shares SELECT i, i % 7, i % 10 FROM generate_series(1, 2000) i;
CREATE INDEX ON shares (id);
ANALYZE shares;
SET enable_partitionwise_aggregate = on; SET enable_seqscan = off;
SET max_parallel_workers_per_gather = 2; SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
SELECT piped('WITH g AS MATERIALIZED (SELECT k, count(*) FROM shares WHERE id < 900 GROUP BY part, k) SELECT sum(k * count) FROM g');
RESET ALL;
DROP TABLE shares;
