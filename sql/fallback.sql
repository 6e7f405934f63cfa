-- A device plan that declines has the stock plan's own nodes take over, and is then avoided.
\pset format unaligned
\pset tuples_only on
CREATE TABLE odd_one AS
SELECT i AS id, i % 20 AS kind, CASE i WHEN 59999 THEN 1e99 ELSE round(i % 999 / 10.0, 1) END AS amount,
       CASE i WHEN 59999 THEN repeat('x', 300000) ELSE left(md5(i::text), 8) END COLLATE "C" AS label
FROM generate_series(1, 60000) i;
ALTER TABLE odd_one ADD PRIMARY KEY (id);
VACUUM ANALYZE odd_one;
SELECT gpuext_prewarm('odd_one') > 0;

-- Why the device gave up, and what ran in its place.
CREATE FUNCTION pg_temp.fallback(query text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce((SELECT (n->>'Fallback') || ': ' || (
        SELECT string_agg(concat_ws(' ', node->>'Node Type', node->>'Sort Method', node->>'Workers Planned'), ', ')
        FROM jsonb_path_query(n->'Plans'->-1, 'strict $.** ? (exists (@."Node Type"))') node) FROM nodes(query) n WHERE n ? 'Fallback'), 'none')
$$;

-- It keeps its index, its LIMIT's bound and its workers.
\set indexed 'SELECT sum(amount) FROM odd_one WHERE id > 55000'
\set top 'SELECT id FROM odd_one ORDER BY label, id LIMIT 10'
\set grouped 'SELECT kind, sum(amount) FROM odd_one GROUP BY 1'
SELECT piped(:'indexed'), pg_temp.fallback(:'indexed');
SELECT piped(:'top'), pg_temp.fallback(:'top');
SELECT pg_temp.fallback('(SELECT label, id FROM odd_one ORDER BY label, id) UNION ALL SELECT NULL, 0 LIMIT 10');
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT piped('SELECT sum(amount) FROM odd_one'), pg_temp.fallback('SELECT sum(amount) FROM odd_one');
SELECT piped(:'top');
RESET ALL;

-- An initplan is run once, whether the device plan or its fallback needs it first.
CREATE SEQUENCE calls;
CREATE FUNCTION pg_temp.counted() RETURNS int LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN nextval('calls') * 0; END $$;
SELECT ran('SELECT sum(amount) FROM odd_one WHERE kind >= (SELECT pg_temp.counted() FROM odd_one WHERE id = 1)'), currval('calls');
SELECT piped('SELECT k, (SELECT sum(amount) FROM odd_one WHERE kind >= (SELECT k + 17) OFFSET 0) FROM generate_series(1, 3) k');

-- The fallback can read a CTE that only a subplan has read so far.
SELECT pg_temp.fallback($$WITH kinds AS MATERIALIZED (SELECT kind FROM odd_one GROUP BY 1)
    SELECT sum(amount) FROM odd_one JOIN kinds USING (kind) LIMIT (SELECT kind + 1 FROM kinds LIMIT 1)$$);

-- Later statements of the same shape, and kept plans, do without the device until the table is rewritten.
SET gpuext.mode = auto;
SET gpuext.device = cpu;
SET gpuext.feedback = on;
PREPARE kept AS :grouped;
SELECT ran('EXECUTE kept');
SELECT pg_temp.fallback('EXECUTE kept');
SELECT ran(:'grouped'), reason FROM gpuext_why(:'grouped') WHERE reason ~ 'avoided';
SET gpuext.feedback = off;
SELECT ran(:'grouped');
SET gpuext.feedback = on;
DELETE FROM odd_one WHERE id = 59999;
VACUUM FULL odd_one;
VACUUM odd_one;
SELECT gpuext_prewarm('odd_one') > 0;
SELECT ran(:'grouped');

DROP TABLE odd_one;
DROP SEQUENCE calls;
