-- Percentiles, modes, concatenations, sums of distinct values, bits, and aggregates of two floats.
\pset format unaligned
\pset tuples_only on
SELECT layered('rights');

-- PostgreSQL 16 may sort the rows beforehand.
CREATE FUNCTION pg_temp.grouped(calls text) RETURNS text[] LANGUAGE sql AS $$
    SELECT array_agg(DISTINCT replace(split_part(piped(format('SELECT %s FROM rights %s', calls, clause)), ':', 1), 'GpuSort, ', ''))
    FROM unnest(ARRAY['WHERE id < 200', 'WHERE id < 600 GROUP BY b', 'GROUP BY k', 'WHERE k < 0']) clause
$$;

SELECT key, pg_temp.grouped(format('percentile_disc(0.3) WITHIN GROUP (ORDER BY %1$s), percentile_disc(ARRAY[1, 0, 0.5]) WITHIN GROUP (ORDER BY %1$s DESC),
                                    mode() WITHIN GROUP (ORDER BY %1$s), mode() WITHIN GROUP (ORDER BY %1$s DESC) FILTER (WHERE b)', key))
FROM unnest('{i2, i8, abs(f8), k / 7.0, d, tz, u, s, b}'::text[]) key;
SELECT pg_temp.grouped(calls) FROM unnest(ARRAY[
    'percentile_disc(0.7) WITHIN GROUP (ORDER BY s COLLATE "und-x-icu"), percentile_disc(NULL::float8) WITHIN GROUP (ORDER BY k)',
    'percentile_disc(0.1) WITHIN GROUP (ORDER BY c), mode() WITHIN GROUP (ORDER BY c)',
    'percentile_cont(0.5) WITHIN GROUP (ORDER BY k), percentile_cont(ARRAY[0, 0.123, 1]) WITHIN GROUP (ORDER BY abs(f8) DESC NULLS FIRST)',
    'percentile_cont(0.9) WITHIN GROUP (ORDER BY n / 3) FILTER (WHERE b), count(*), sum(k)',
    'sum(DISTINCT i2), avg(DISTINCT i2), sum(i2), sum(DISTINCT i8), avg(DISTINCT round(n, 1)), max(DISTINCT k), sum(DISTINCT abs(f4)::float8) FILTER (WHERE b)',
    'bit_and(i2), bit_or(i2), bit_and(k | 5), bit_or(i8)',
    $$string_agg(v, ', ' ORDER BY id), string_agg(id::text, v ORDER BY b DESC, v, id) FILTER (WHERE k > 300), string_agg(s, NULL ORDER BY id)$$,
    $$string_agg(DISTINCT s, '|'), string_agg(DISTINCT s, '' ORDER BY s DESC)$$,
    $$string_agg(s, '' ORDER BY s COLLATE "und-x-icu")$$,
    $$array_agg(k ORDER BY id), array_agg(DISTINCT i2), array_agg(n ORDER BY u, id) FILTER (WHERE b), array_agg(u ORDER BY u)$$,
    $$array_agg(translate(s, 'aA_', '"\,') ORDER BY id), array_agg(DISTINCT v), array_agg(CASE WHEN b THEN 'NULL' END ORDER BY id)$$]) calls;

-- A HAVING keeps the other groups' strings on the device.
SELECT piped($$SELECT k, string_agg(id::text, ',' ORDER BY id) FROM rights GROUP BY k HAVING count(*) > 4$$);
SELECT reason FROM gpuext_why($$SELECT string_agg(long, ',' ORDER BY id) FROM rights$$) WHERE NOT offloaded;
SET array_nulls = off;
SELECT piped('SELECT array_agg(s ORDER BY id) FROM rights GROUP BY k');
RESET array_nulls;

-- PostgreSQL's sort decides whether 1.0 or 1.00 is summed.
SELECT piped('SELECT sum(DISTINCT n) FROM rights');

SELECT piped(format('SELECT percentile_%s WITHIN GROUP (ORDER BY k) FROM rights WHERE %s', call, condition))
FROM (VALUES ('cont(1.5)', 'true'), ('disc(-0.1)', 'k < 0'), ($$cont(ARRAY[0.5, 'NaN'::float8])$$, 'true')) v (call, condition);

-- The aggregates of two floats have the bits of the exact ones, and those are near PostgreSQL's.
CREATE TEMP TABLE of_two AS SELECT unnest('{corr, covar_pop, covar_samp, regr_avgx, regr_avgy, regr_intercept, regr_r2, regr_slope, regr_sxx, regr_sxy, regr_syy}'::text[]) AS name;
SELECT pair, as_exact(format('SELECT %s, regr_count(%s) FROM rights GROUP BY k %% 500', string_agg(format('@%s(%s)', name, pair), ', '), pair))
FROM of_two, unnest(ARRAY['i2 / 7::float8, id / 3::float8 + 1e9', 'k, id % 2', 'f8, f4']) pair GROUP BY pair ORDER BY pair COLLATE "C";
SELECT answer(format('SELECT bool_and(near) FROM (SELECT (%s AS near FROM rights GROUP BY k %% 300) g',
                     string_agg(format('coalesce(abs(gpuext_%1$s(f4, id) - %1$s(f4, id)) < 1e-7, false) OR gpuext_%1$s(f4, id) IS NOT DISTINCT FROM %1$s(f4, id)', name), ') AND (')
                         || ')'), 'off') FROM of_two;
