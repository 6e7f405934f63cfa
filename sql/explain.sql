-- EXPLAIN, the choice that gpuext.mode = auto makes, and gpuext_why.
\pset format unaligned

SELECT plan($$SELECT word FROM names ORDER BY levenshtein(word, 'abcde'), id DESC LIMIT 10$$);
SELECT plan($$SELECT id FROM names WHERE levenshtein(lower(word), 'abc') <= 2 AND price / 2 > 3 AND small = 1$$);
SELECT plan($$SELECT id FROM names WHERE levenshtein(word, 'abc') <= 2 OR word ~ format(name)$$);

SELECT key, jsonb_typeof(value) FROM scans($$SELECT id FROM names WHERE levenshtein(word, 'abc') <= 1$$) s, jsonb_each(s)
WHERE key ~ 'Device|Predicted [TE]|Plan$|Cached|Streamed' ORDER BY key COLLATE "C";
SELECT s->>'Device' = (SELECT device FROM gpuext_devices WHERE available
                       AND current_setting('gpuext.device') IN ('auto', split_part(device, ':', 1)) LIMIT 1) AS names_device,
       (s->>'Predicted Time')::float > 0 AND (s->>'Predicted Energy')::float > 0 AS predicts,
       (s->>'Actual Rows')::numeric + (s->>'Rows Removed by Filter')::numeric = 9000 AS counts_rows
FROM scans($$SELECT id FROM names WHERE levenshtein(word, 'abc') <= 1$$) s;

-- The cpu device is there on every machine.
SET gpuext.device = cpu;
SELECT s->>'Device' AS device FROM scans($$SELECT id FROM names WHERE levenshtein(word, 'abc') <= 1$$) s;
RESET gpuext.device;

SET gpuext.mode = auto;
RESET max_parallel_workers_per_gather;
CREATE TABLE big AS SELECT i AS id, md5(i::text) AS word, i % 1000 AS block, 'customer-' || lpad(i::text, 6, '0') AS code
FROM generate_series(1, 100000) i;
CREATE INDEX ON big (id);
CREATE INDEX ON big (block);
CREATE TABLE little AS SELECT id, word FROM names WHERE id <= 500;
VACUUM ANALYZE big, little;

CREATE FUNCTION stock_plan(query text) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
    with_gpuext text;
    without text;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO with_gpuext;
    SET gpuext.mode = off;
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO without;
    SET gpuext.mode = auto;
    RETURN with_gpuext = without;
END $$;

-- What is not offloaded has the stock plan, to the last cost.
SELECT query, stock_plan(query), offloaded, regexp_replace(reason, 'cpu|cuda:0', '*') AS reason FROM (VALUES
    ($$SELECT * FROM big WHERE levenshtein(word, 'c4ca4238a0b923820dcc509a6f75849b') <= 2$$),
    ($$SELECT * FROM big ORDER BY levenshtein(word, 'c4ca4238a0') LIMIT 5$$),
    ($$SELECT * FROM little ORDER BY levenshtein(word, 'abc') LIMIT 5$$),
    ($$SELECT * FROM big WHERE id = 7 AND levenshtein(word, 'abc') <= 2$$),
    ($$SELECT * FROM big WHERE id IN (1, 2, 3, 4, 5, 6) AND levenshtein(word, 'abc') <= 2$$),
    ($$SELECT * FROM big WHERE (block = 1 OR block = 2 OR id = 3) AND levenshtein(word, 'abc') <= 2$$),
    ($$SELECT * FROM big WHERE levenshtein(code, 'customer-000034') <= 4 ORDER BY id LIMIT 10$$),
    ($$SELECT * FROM big WHERE block = 7 ORDER BY levenshtein(word, 'abc') LIMIT 5$$),
    ($$SELECT * FROM big WHERE id < 5000 AND levenshtein(lower(word), 'abc') <= 2$$),
    ($$SELECT levenshtein(word, 'abc') FROM big LIMIT 5$$),
    ($$SELECT levenshtein(word, 'abc') FROM big ORDER BY id LIMIT 5$$),
    ($$SELECT * FROM big WHERE levenshtein(format(word), 'abc') <= 2$$),
    ($$SELECT * FROM big WHERE levenshtein(id::regclass::text, 'abc') <= 2$$),
    ($$SELECT * FROM big TABLESAMPLE SYSTEM (50) WHERE levenshtein(word, 'abc') <= 2$$),
    ($$DELETE FROM big WHERE levenshtein(word, 'abc') <= 2$$),
    ($$SELECT * FROM big a, little b WHERE levenshtein(a.word, b.word) <= 2$$),
    ($$SELECT levenshtein('a', 'b')$$),
    ($$SELECT * FROM big$$)
) AS cases (query), gpuext_why(query);

-- The same for joins, look-ups and sorts.
SELECT query, offloaded, reason FROM (VALUES
    ('SELECT FROM big a JOIN big b USING (id)'),
    ('SELECT FROM big ORDER BY word DESC'),
    ($$SELECT FROM big WHERE word IN ('abc', 'abd')$$),
    ('SELECT FROM little a JOIN little b USING (word) WHERE a.id < 9 AND b.id < 9 ORDER BY word'),
    ($$SELECT FROM big ORDER BY to_jsonb(id)$$),
    ('SELECT FROM big ORDER BY id / 7.0'),
    ('SELECT FROM big ORDER BY random()'),
    ('SELECT FROM big ORDER BY word FOR UPDATE')
) v (query), LATERAL (SELECT offloaded, regexp_replace(reason, 'runs on .*', 'runs') AS reason FROM gpuext_why(query)) why;
SELECT offloaded, reason FROM gpuext_why('SELECT FROM big a JOIN big b ON a.id = b.id AND a.id / b.id > 0 LIMIT 90000') WHERE reason ^@ 'join';

-- Every objective takes a clear gain.
SELECT set_config('gpuext.objective', objective, true), offloaded
FROM unnest(ARRAY['edp', 'time', 'energy']) objective,
     gpuext_why(format($$SELECT %L FROM big WHERE levenshtein(word, 'c4ca4238a0') <= 2$$, set_config('gpuext.objective', objective, true)));

SET gpuext.mode = off;
SELECT * FROM gpuext_why($$SELECT * FROM big WHERE levenshtein(word, 'abc') <= 2$$);
SELECT * FROM gpuext_why('SELECT 1; SELECT 2');
SELECT * FROM gpuext_why('VACUUM big');

DROP TABLE big, little;
DROP FUNCTION stock_plan;
