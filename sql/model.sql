-- What the model counts, what EXPLAIN shows of it, and the causes that gpuext_why gives.
\pset format unaligned
\pset tuples_only on
SET gpuext.mode = auto;
SET gpuext.device = cpu;

CREATE TABLE stock (id int PRIMARY KEY, kind int, word text) WITH (fillfactor = 50);
INSERT INTO stock SELECT i, i % 100, left(md5(i::text), 10) FROM generate_series(1, 60000) i;
CREATE UNLOGGED TABLE loose AS SELECT * FROM stock WHERE id <= 4000;
VACUUM ANALYZE stock, loose;

-- The first Gpu node of a plan that is not run.
CREATE FUNCTION pg_temp.planned(query text, mode text DEFAULT 'always') RETURNS jsonb LANGUAGE plpgsql SET gpuext.mode = off AS $$
DECLARE
    plan jsonb;
BEGIN
    PERFORM set_config('gpuext.mode', mode, true);
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN jsonb_path_query_first(plan, 'strict $.** ? (exists (@."Chosen Plan"))');
END $$;
CREATE FUNCTION pg_temp.figure(query text, plan text DEFAULT 'Chosen', name text DEFAULT 'Time') RETURNS float LANGUAGE sql
    RETURN (pg_temp.planned(query)->(plan || ' Plan')->>name)::float;

\set search 'SELECT id FROM stock WHERE levenshtein(word, ''c4ca4238a0'') <= 1'
\set sums 'SELECT kind, sum(id) FROM stock GROUP BY kind'

-- Loading counts, and so do blocks that are not all-visible, but not once they are.
SELECT pg_temp.figure(:'search') AS cold, pg_temp.planned(:'search') ? 'Predicted Setup' AS had_setup \gset
SELECT gpuext_prewarm('stock');
SELECT pg_temp.figure(:'search') AS warm \gset
SELECT :'had_setup', pg_temp.planned(:'search') ? 'Predicted Setup', :cold > 3 * :warm;
UPDATE stock SET kind = kind WHERE id % 50 = 0;
SELECT gpuext_prewarm('stock');
SELECT pg_temp.figure(:'search') > 1.5 * :warm;
VACUUM stock;
SELECT gpuext_prewarm('stock');
SELECT pg_temp.figure(:'search') < 1.1 * :warm;

-- Each offloaded statement has both plans' figures once, and under auto the chosen one's product is the lower.
SELECT (chosen->>'Product')::float < (stock->>'Product')::float,
       abs((stock->>'Time')::float * (stock->>'Estimated Energy')::float / (stock->>'Product')::float - 1) < 0.01
FROM unnest(ARRAY[:'search', :'search' || ' LIMIT 100', :'sums', 'SELECT id FROM stock ORDER BY kind, id',
                  'SELECT (SELECT max(a.kind + b.kind) FROM stock a JOIN stock b USING (word))']) query,
     pg_temp.planned(query, 'auto') n, LATERAL (SELECT n->'Chosen Plan', n->'Stock Plan') plans (chosen, stock);
SELECT ran(:'search'), ran(:'sums'), answer(:'search', 'auto') = answer(:'search', 'off'),
       in_order(answer(:'sums', 'auto')) = in_order(answer(:'sums', 'off'));
CREATE FUNCTION pg_temp.lines(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY EXECUTE query; END $$;
SELECT regexp_replace(trim(line), '=[-+.e0-9]+', '=N', 'g')
FROM pg_temp.lines(format('EXPLAIN (%s) UNION ALL (%1$s)', :'sums')) line WHERE line ~ 'Plan:';
SELECT count(*) FROM pg_temp.lines('EXPLAIN (COSTS OFF) ' || :'sums') line WHERE line ~ 'Plan:|Predicted';

-- Making rows costs, and a LIMIT spares both plans most of their work.
\set pairs 'SELECT a.id, b.word FROM stock a JOIN stock b USING (kind)'
SELECT pg_temp.figure(:'pairs') > 2 * pg_temp.figure(format('SELECT count(*) FROM (%s) pairs', :'pairs')),
       pg_temp.figure(:'pairs' || ' LIMIT 10') * 20 < pg_temp.figure(:'pairs'),
       pg_temp.figure(:'pairs' || ' LIMIT 10', 'Stock') * 20 < pg_temp.figure(:'pairs', 'Stock');

-- Longer strings take stock longer, and numerics longer than integers.
SELECT pg_temp.figure(replace(:'search', 'a0', repeat('a0', 30)), 'Stock') > 2 * pg_temp.figure(:'search', 'Stock'),
       pg_temp.figure(replace(:'sums', '(id)', '(id * 1.5)'), 'Stock') > 1.5 * pg_temp.figure(:'sums', 'Stock');

-- Workers save time, and add their watts.
SELECT pg_temp.figure(:'sums', 'Stock') AS serial_ms, pg_temp.figure(:'sums', 'Stock', 'Estimated Energy') AS serial_joules \gset
SET max_parallel_workers_per_gather = 1;
SET min_parallel_table_scan_size = 0;
SET parallel_setup_cost = 0;
SELECT pg_temp.figure(:'sums', 'Stock', 'Workers'),
       pg_temp.figure(:'sums', 'Stock', 'Estimated Energy') / pg_temp.figure(:'sums', 'Stock') > 1.005 * :serial_joules / :serial_ms
       OR (SELECT units = 1 FROM gpuext_devices WHERE device = 'cpu');
RESET max_parallel_workers_per_gather;

-- The settings' watts are used, and are called estimates.
SET gpuext.idle_watts = 100000;
SELECT round(pg_temp.figure(:'sums', 'Stock', 'Estimated Energy') / pg_temp.figure(:'sums', 'Stock'));
SELECT * FROM gpuext_rates WHERE name IN ('watts.idle', 'watts.core');
SET gpuext.idle_watts = 0;
SET gpuext.core_watts = 0;
SELECT pg_temp.planned(:'sums', 'auto') IS NOT NULL;
RESET gpuext.idle_watts;
RESET gpuext.core_watts;

-- Each cause, and its remedy.
SELECT query, reason, hint FROM unnest(ARRAY[
    'SELECT * FROM stock WHERE id = 7',
    'SELECT * FROM stock WHERE 7 = id AND levenshtein(word, ''abc'') < 2 ORDER BY word',
    'SELECT id FROM loose WHERE word LIKE ''a%'' AND lower(word) <> upper(word)',
    'SELECT kind, string_agg(word, '','') FROM stock GROUP BY kind',
    'SELECT id FROM stock WHERE word @@ ''abc''',
    'SELECT id FROM stock WHERE kind >= 0 AND format(word) > ''ab''',
    'SELECT id FROM stock ORDER BY ROW(kind, id)']) query, gpuext_why(query);

-- An index stays where a subquery searches it, and where a window function stops early.
SELECT query, EXISTS (SELECT FROM pg_temp.lines('EXPLAIN ' || query) line WHERE line ~ 'Index') FROM unnest(ARRAY[
    'WITH RECURSIVE t (i, depth) AS (SELECT 1, 0 UNION ALL SELECT kind + 1, depth + 1 FROM t JOIN stock ON id = i WHERE depth < 100)
     SELECT kind, count(*) FROM loose WHERE kind < (SELECT count(*) FROM t) GROUP BY kind',
    'SELECT kind, sum(id) FROM loose WHERE id > (SELECT kind FROM stock WHERE id = 7) GROUP BY kind',
    'SELECT * FROM (SELECT id, row_number() OVER (ORDER BY id) AS n FROM stock) ranked WHERE n <= 5']) query;

-- A subquery is run only for the rows that a scan's other conditions keep, also where an index gives those.
CREATE INDEX by_kind ON stock (kind);
SET enable_bitmapscan = off; SET enable_seqscan = off;
\set correlated 'SELECT count(*) FROM stock a WHERE kind < 3 AND id > (SELECT avg(id) FROM stock b WHERE b.kind = a.id)'
\set narrowed :correlated ' AND word < ''01'''
SELECT pg_temp.figure(:'narrowed', 'Stock') * 20 < pg_temp.figure(:'correlated', 'Stock');
RESET enable_bitmapscan; RESET enable_seqscan;
DROP INDEX by_kind;

-- A key spares a query the planner's search only while it is one.
ALTER TABLE loose ADD PRIMARY KEY (id);
SELECT reason FROM gpuext_why('SELECT word FROM loose WHERE id = 7 AND levenshtein(word, ''abc'') < 2');
ALTER TABLE loose DROP CONSTRAINT loose_pkey;
SELECT reason !~ 'the query is too small' FROM gpuext_why('SELECT word FROM loose WHERE id = 7 AND levenshtein(word, ''abc'') < 2') LIMIT 1;

-- Until it is loaded, a table loses to its index.
\set near 'SELECT id FROM stock WHERE id < 3000 AND levenshtein(lower(word), ''abc'') <= 1'
SELECT reason, hint FROM gpuext_why(:'near');
UPDATE stock SET kind = kind WHERE id % 20 = 0;
SELECT reason, hint FROM gpuext_why(:'near');
VACUUM stock;
SELECT gpuext_prewarm('stock', '{id, lower(word)}');
SELECT reason, hint FROM gpuext_why(:'near');
SELECT ran(:'near'), in_order(answer(:'near', 'auto')) = in_order(answer(:'near', 'off'));

DROP TABLE stock, loose;

-- A meter needs a device.
SELECT * FROM gpuext_meter('no such device');
