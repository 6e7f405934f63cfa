-- Seeded random runs of filters and joins, and random groupings.  Answers must be stock's, however the work is shared among kernels.
\pset format unaligned
SELECT layered('mixed'), layered('rights');
CREATE TABLE parts AS SELECT id, nullif(pick(id, 1, 40), 0) AS kind, small, word FROM names WHERE id <= 600;
VACUUM ANALYZE parts;
SELECT gpuext_prewarm('parts') > 0 AS is_cached;

CREATE FUNCTION pg_temp.random_join(seed bigint, number int) RETURNS text LANGUAGE sql
    RETURN format('%s JOIN %s p%s ON p%3$s.%s = %s AND %s', one_of(seed, 1, 'INNER', 'INNER', 'LEFT'),
                  one_of(seed, 2, 'parts', 'parts', '(SELECT * FROM parts WHERE small > 2)', '(SELECT * FROM parts WHERE -id > 0)'), number,
                  one_of(seed, 3, 'id', 'id', 'id', 'id', 'kind'), one_of(seed, 4, 'p0.id', format('p%s.id', number - 1), format('p%s.id', number - 1)),
                  format(one_of(seed, 5, 'true', 'true', 'p%s.small <> p0.small', 'p%s.word < p0.word'), number));
CREATE FUNCTION pg_temp.random_run(seed bigint) RETURNS text LANGUAGE sql
    RETURN format('SELECT p0.id, p1.word FROM mixed p0 %s WHERE p0.id < 3000 AND %s AND %s',
                  (SELECT string_agg(pg_temp.random_join(seed * 10 + i, i), ' ' ORDER BY i) FROM generate_series(1, 1 + pick(seed, 6, 3)) i),
                  one_of(seed, 7, 'true', 'p0.flag', 'p0.price > 30'),
                  one_of(seed, 8, 'true', 'EXISTS (SELECT FROM rights r WHERE r.k = p0.id)', 'NOT EXISTS (SELECT FROM parts q WHERE q.kind = p0.id)'));

-- The kernel also gives the rows in the operators' order.
CREATE FUNCTION pg_temp.unfused(query text) RETURNS text[] LANGUAGE sql SET gpuext.compile = off RETURN answer(query, 'always');
SET gpuext.compile = wait;
CREATE TEMP TABLE runs AS
SELECT query, piped(query) AS outcome, pg_temp.unfused(query) = answer(query, 'always') AS has_order, EXISTS (SELECT FROM nodes(query) n WHERE n ? 'Fused') AS was_fused
FROM generate_series(1, 40) seed, pg_temp.random_run(seed) query;
RESET gpuext.compile;
SELECT * FROM runs WHERE outcome ~ 'DIFFERS|FELL BACK|core' OR NOT has_order;
SELECT count(*) FILTER (WHERE was_fused) > 25 AS many_were_fused FROM runs;

CREATE FUNCTION pg_temp.random_key(seed bigint) RETURNS text LANGUAGE sql
    RETURN one_of(seed, 1, 'l.id', 'l.i2', 'l.b', 'l.k % 11', 'l.i2 / 50', 'l.id - l.k', 'r.k', 'r.i2 % 5', 'coalesce(r.id, l.i2)', 'l.i8', 'l.v', 'l.ts');
CREATE FUNCTION pg_temp.random_call(seed bigint) RETURNS text LANGUAGE sql
    RETURN format(one_of(seed, 2, 'count(DISTINCT %2$s)', 'count(DISTINCT %s) FILTER (WHERE l.b)', 'sum(%s)', 'max(%s)', 'count(%2$s)',
                         'round(var_pop(%s * 0.5::float8)::numeric, 1) IS NULL'),
                  one_of(seed, 3, 'l.k', 'l.i2', 'r.id', 'l.id % 4'), one_of(seed, 4, 'l.n', 'r.s', 'l.k', 'r.u', 'r.d'));
CREATE FUNCTION pg_temp.random_grouping(seed bigint) RETURNS text LANGUAGE sql
    RETURN format('SELECT %1$s, %2$s FROM lefts l %3$s JOIN rights r ON r.%4$s = l.id GROUP BY %1$s',
                  (SELECT string_agg(pg_temp.random_key(seed * 100 + i), ', ' ORDER BY i) FROM generate_series(1, 1 + pick(seed, 5, 3)) i),
                  (SELECT string_agg(pg_temp.random_call(seed * 100 + i), ', ' ORDER BY i) FROM generate_series(1, 1 + pick(seed, 6, 6)) i),
                  one_of(seed, 7, 'INNER', 'LEFT', 'FULL'), one_of(seed, 8, 'id', 'k'));
CREATE TEMP TABLE groupings AS
SELECT query, set_config('gpuext.compile', one_of(seed, 9, 'auto', 'auto', 'off'), true) AS mode,
       set_config('gpuext.cpu_help', one_of(seed, 10, 'off', 'forced'), true) AS help,
       piped(query) AS outcome, (SELECT n->>'Algorithm' FROM nodes(query) n LIMIT 1) AS algorithm
FROM generate_series(1, 150) seed, pg_temp.random_grouping(seed) query;
SELECT * FROM groupings WHERE outcome NOT LIKE 'GpuAgg, Gpu%' OR outcome ~ 'FELL BACK' OR algorithm <> 'hash';

-- So many aggregates need several tables.
SELECT outcome, algorithm, count(*)
FROM generate_series(1, 8) seed,
     format('SELECT %s FROM lefts l LEFT JOIN rights r ON r.id = l.id GROUP BY %s',
            (SELECT string_agg(format(one_of(seed * 1000 + i, 1, 'sum(l.n + %s)', 'min(r.k * %s)', 'avg(l.i2 %% %s)', 'count(DISTINCT r.id %% 7) + %s'), i), ', ' ORDER BY i)
             FROM generate_series(1, 60 + pick(seed, 2, 200)) i), pg_temp.random_key(seed)) query,
     split_part(piped(query), ',', 1) outcome, LATERAL (SELECT n->>'Algorithm' FROM nodes(query) n LIMIT 1) a (algorithm)
GROUP BY 1, 2;

DROP TABLE parts;
