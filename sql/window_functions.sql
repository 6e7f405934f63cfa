-- Window functions.
\pset format unaligned
\pset tuples_only on
CREATE TABLE ranked AS SELECT id, k, b, i2, i8, f4, f8, n, wide, d, ts, tz, u, s, v, c, span FROM lefts WHERE id <= 700;
UPDATE ranked SET wide = 1e37 WHERE wide BETWEEN 1e99 AND 1e700;
ALTER TABLE ranked ADD PRIMARY KEY (id);
ANALYZE ranked;

SELECT plan('SELECT * FROM (SELECT id, k - lag(k) OVER (PARTITION BY b ORDER BY id) AS step FROM ranked) r WHERE step > 800');
SELECT piped('SELECT * FROM (SELECT id, k - lag(k) OVER (PARTITION BY b ORDER BY id) AS step FROM ranked) r WHERE step > 800');

SELECT piped('SELECT count(*) FROM (SELECT k - lag(k) OVER (PARTITION BY b ORDER BY i2, id) AS step FROM ranked) r WHERE step > 800');

-- Ranks, by keys of each type.
SELECT key, piped(format('SELECT id, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w, count(*) OVER (PARTITION BY %1$s)
                          FROM ranked WINDOW w AS (PARTITION BY b ORDER BY %1$s DESC)', key))
FROM unnest('{k % 7, i8, f4, f8, n, wide, d, tz, u, s, c, span, s COLLATE \"und-x-icu\"}'::text[]) key;
SELECT piped('SELECT id, row_number() OVER w, ntile(7) OVER w, ntile(500) OVER w, ntile(NULL) OVER w FROM ranked WINDOW w AS (PARTITION BY k % 5 ORDER BY i2, id)');

-- Other rows' values.
SELECT value, piped(format('SELECT id, lag(%1$s) OVER w, lead(%1$s, 3) OVER w, lag(%1$s, i2 %% 4, %1$s) OVER w, first_value(%1$s) OVER w, nth_value(%1$s, 1 + k %% 9) OVER w
                            FROM ranked WINDOW w AS (PARTITION BY b ORDER BY id)', value))
FROM unnest('{i2, i8, f4, f8, wide, n / 3, d, u, s, v, c, b}'::text[]) value;

-- Every kind of frame, with every exclusion.
CREATE TEMP TABLE frames AS
SELECT mode, format('%s BETWEEN %s AND %s %s', mode, bounds[a], bounds[z], exclusion) AS frame
FROM unnest('{ROWS, RANGE, GROUPS}'::text[]) mode, generate_series(1, 6) a, generate_series(greatest(a - 1 + a % 2, 2), 7) z,
     one_of(a * 8 + z, length(mode) + ascii(right(mode, 2)), '', 'EXCLUDE CURRENT ROW', 'EXCLUDE GROUP', 'EXCLUDE TIES') exclusion,
     coalesce(ARRAY['UNBOUNDED PRECEDING', '40 PRECEDING', '2 PRECEDING', 'CURRENT ROW', '0 FOLLOWING', '35 FOLLOWING', 'UNBOUNDED FOLLOWING']) bounds
WHERE z >= a OR a IN (3, 6);
SELECT mode, count(*), array_agg(DISTINCT piped(format(
    'SELECT id, count(*) OVER w, count(s) OVER w, sum(k) OVER w, avg(n) OVER w, min(s) OVER w, max(i8) FILTER (WHERE b) OVER w, bit_and(k) OVER w%s
     FROM ranked WINDOW w AS (PARTITION BY b ORDER BY i2 / 4 %s%s %s)',
    CASE mode WHEN 'ROWS' THEN concat(CASE WHEN frame !~ 'FOLLOWING AND.*EXCLUDE TIES' THEN ', first_value(k) OVER w, nth_value(k, 3) OVER w' END,
                                      CASE WHEN frame !~ 'PRECEDING EXCLUDE TIES' THEN ', last_value(k) OVER w' END) END,
    one_of(length(frame), 1, '', 'DESC', 'NULLS FIRST', 'DESC NULLS LAST'), CASE mode WHEN 'ROWS' THEN ', id' END, frame)))
FROM frames GROUP BY mode ORDER BY mode;

-- Where a frame's edge is among ties and the current row is outside it, PostgreSQL's answer is its own.
SELECT call, bounds, regexp_replace(piped(format('SELECT id, %s OVER (ORDER BY i2 / 4 ROWS BETWEEN %s EXCLUDE TIES) FROM ranked', call, bounds)), '[,:].*', '')
FROM unnest('{first_value(id), "nth_value(id, 2)", last_value(id)}'::text[]) call,
     unnest('{9 PRECEDING AND 1 PRECEDING, 2 PRECEDING AND 2 FOLLOWING, 1 FOLLOWING AND 9 FOLLOWING}'::text[]) bounds;

-- Ranges of each type.  A month back from the last days of March is not in their order.
SELECT key, piped(format('SELECT id, count(*) OVER (ORDER BY %1$s RANGE BETWEEN %2$s PRECEDING AND %2$s FOLLOWING), sum(id) OVER (ORDER BY %1$s DESC RANGE %2$s PRECEDING)
                          FROM ranked WHERE isfinite(d) AND abs(f8) < 99 AND abs(f4) < 99', key, step))
FROM (VALUES ('i2', '30000::int2'), ('k', '5000000000'), ('n', '2.505'), ('n / 7', '0.5'), ('f4', '0.3'), ('f8', '1.25'), ('d', $$'1 month'$$),
             ('tz', $$'90 minutes'$$), ($$ts + interval '89 days'$$, $$'1 month'$$), ('i8', '5')) v (key, step);

-- Aggregates.
SELECT call, piped(format('SELECT id, %1$s OVER (PARTITION BY b ORDER BY id), %1$s OVER (ORDER BY id ROWS 3 PRECEDING), %1$s OVER () FROM ranked', call))
FROM unnest(ARRAY['sum(i8)', 'avg(i8)', 'sum(n)', 'sum(n / 7)', 'sum(wide) FILTER (WHERE wide <> 1e37)', 'stddev(k)', 'var_pop(n)', 'max(f8)', 'min(wide)',
                  'max(d)', 'max(s COLLATE "und-x-icu")', 'bool_and(b)', 'bool_or(b)', 'bit_or(i8)', 'bit_and(i2)', 'count(span)']) call;
SELECT call, as_exact(format('SELECT id, @%1$s OVER (PARTITION BY b ORDER BY id), @%1$s OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW) FROM ranked', call))
FROM unnest(ARRAY['sum(f8 / 3) FILTER (WHERE abs(f8) > 1e-9)', 'sum(-0.0::float8 * k)', 'avg(f4)', 'sum(1e40::float8 / i2) FILTER (WHERE i2 <> 0)', 'stddev_samp(f4)',
                  'var_pop(k / 7::float8)', 'corr(k, i2 / 3::float8)', 'regr_intercept(k, i2)']) call;

-- Windows over other operators, and under them.  These two share one sort.
SELECT piped('SELECT id, rank() OVER (PARTITION BY b ORDER BY k), sum(k) OVER (PARTITION BY b) FROM ranked');
SELECT piped('SELECT b, k % 3, sum(n) * 100 / sum(sum(n)) OVER (PARTITION BY b), rank() OVER (ORDER BY avg(n)) FROM ranked GROUP BY 1, 2');
SELECT piped('SELECT r.id, l.k FROM (SELECT id, rank() OVER (PARTITION BY b ORDER BY k) FROM ranked) r JOIN lefts l ON l.id = r.rank');
SELECT piped('SELECT id, count(*) OVER () FROM ranked WHERE b ORDER BY k, id LIMIT 5 OFFSET 3');
SELECT piped('SELECT id, sum(k) OVER (ORDER BY id) FROM ranked WHERE k < 0');

-- Run conditions.
SELECT piped(format('SELECT * FROM (SELECT id, %s AS place, count(*) OVER (PARTITION BY i2 %% 2 ORDER BY id) AS total FROM ranked) r WHERE %s', call, condition))
FROM (VALUES ('row_number() OVER (PARTITION BY b ORDER BY k, id)', 'place <= 3'), ('dense_rank() OVER (ORDER BY k)', 'place = 4 AND total < 300'),
             ('count(*) OVER (PARTITION BY b ORDER BY k)', 'place < 9')) v (call, condition);

-- Only PostgreSQL knows its order of peers.  Keys with many values may turn out to have none.
SELECT piped('SELECT id, lag(id) OVER (ORDER BY u, ts, k) FROM ranked');
SELECT piped('SELECT id, lag(id) OVER (ORDER BY k, b) FROM ranked');
SELECT piped('SELECT id, lag(id) OVER (ORDER BY b) FROM ranked');
SELECT piped('SELECT id, row_number() OVER () FROM ranked');

-- An infinite offset from an infinite key reaches every row, so PostgreSQL takes over.
SELECT type, bound, piped(format($$SELECT id, count(*) OVER (ORDER BY (CASE id %% 9 WHEN 0 THEN 'Infinity' WHEN 1 THEN '-Infinity' WHEN 2 THEN 'NaN' ELSE id::%s END)
                                                      RANGE BETWEEN 'Infinity' %2$s AND 'Infinity' %2$s) FROM ranked$$, type, bound))
FROM unnest('{float4, float8, numeric}'::text[]) type, unnest('{PRECEDING, FOLLOWING}'::text[]) bound;

-- Errors are PostgreSQL's, and none is added.
SELECT piped(format('SELECT %s FROM ranked', call)) FROM unnest(ARRAY[
    'sum(k) OVER (ORDER BY id ROWS -1 PRECEDING)', 'count(k) OVER (ORDER BY id GROUPS NULL PRECEDING)', 'sum(k) OVER (ORDER BY id RANGE -1 PRECEDING)',
    $$count(*) OVER (ORDER BY ts RANGE interval '-1 day' PRECEDING)$$, $$count(*) OVER (ORDER BY n RANGE 'NaN' PRECEDING)$$, 'ntile(0) OVER (ORDER BY id)',
    'nth_value(k, i2) OVER (ORDER BY id)', 'sum(1 / (id - 5)) OVER (ORDER BY id)', 'lag(1 / (id - 700)) OVER (ORDER BY id)']) call;
-- A frame that no function reads overflows in PostgreSQL 15.  Later releases drop the frame, but keep its offsets in the plan.
SELECT piped(format('SELECT id, rank() OVER (ORDER BY %s), lag(id) OVER (ORDER BY id) FROM ranked', frame)) ~
       CASE current_setting('server_version_num')::int / 10000 WHEN 15 THEN in_15 ELSE '^GpuWindow, GpuSort, GpuWindow.*: 700 rows' END
FROM (VALUES ($$ts RANGE interval '1000000 years' PRECEDING$$, ': error 22008'), ('n RANGE BETWEEN 0.5 FOLLOWING AND 2 FOLLOWING', '^Gpu.*: 700 rows'),
             ('k GROUPS -1 PRECEDING', ': error 22013')) frames(frame, in_15);
SELECT piped($$SELECT id, count(*) OVER (ORDER BY ts RANGE $$ || CASE WHEN current_setting('server_version_num')::int < 170000
             THEN 'UNBOUNDED' ELSE $$interval 'infinity'$$ END || ' PRECEDING) FROM ranked') ~ '^GpuWindow.*: 700 rows';
CREATE TABLE lagged (step int);
SELECT ran('INSERT INTO lagged SELECT lag(1 / (id - 700)) OVER (ORDER BY id) FROM ranked');
SET plan_cache_mode = force_generic_plan;
PREPARE moving(int8, int) AS SELECT sum(k) OVER (ORDER BY id ROWS $1 PRECEDING), count(*) OVER (ORDER BY id RANGE $2 PRECEDING), ntile($2) OVER (ORDER BY id) FROM ranked;
SELECT piped(format('EXECUTE moving(%s)', args)) FROM unnest(ARRAY['2, 3', '9223372036854775807, 1', '-1, 1', '1, NULL']) args;
RESET plan_cache_mode;

-- With little memory, a few partitions are taken at a time.
SET gpuext.test_room = '64kB';
SELECT piped(query), (SELECT (n->>'Partitions')::int > 1 FROM nodes(query) n WHERE n->>'Custom Plan Provider' = 'GpuWindow')
FROM coalesce('SELECT id, sum(n) OVER w, lag(s) OVER w FROM ranked WINDOW w AS (PARTITION BY least(k / 10, 40) ORDER BY id)') query;
RESET gpuext.test_room;

CREATE ROLE regress_ranker;
GRANT SELECT ON ranked TO regress_ranker;
BEGIN;
REVOKE EXECUTE ON FUNCTION rank() FROM PUBLIC;
SET LOCAL ROLE regress_ranker;
SELECT rank() OVER (ORDER BY k) FROM ranked;
ROLLBACK;
DROP TABLE ranked, lagged;
DROP ROLE regress_ranker;
