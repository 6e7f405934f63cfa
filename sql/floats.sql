-- Float sums, averages and variances have the same bits in exact arithmetic, in the backend's aggregates and on every path of a device.
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION fraction(seed bigint, salt int) RETURNS float8 LANGUAGE sql IMMUTABLE
    RETURN (hashint8extended(seed, salt) & 9007199254740991)::float8 / 9007199254740992;

-- The groups of "few" have hundreds of rows, and those of "many" about three.  Some rows are cached and some streamed.
CREATE TABLE samples WITH (fillfactor = 90) AS
SELECT family, i AS id, pick(i, 1, 3) AS few, pick(i, 2, 400) AS many, CASE WHEN i % 29 <> 0 THEN x END AS x
FROM generate_series(1, 1200) i, fraction(i, 3) f, pick(i, 4, 1000000) n, LATERAL (SELECT n % 2 * 2 - 1) s (sign),
     LATERAL (VALUES ('prices', n / 100.0::float8),
                     ('products', sign * f * fraction(i, 5) * n),
                     ('stamps', 1.7e15::float8 + n % 20),
                     ('small', sign * f * 1e-40),
                     ('large', f * 9e139),
                     ('outliers', CASE i WHEN 700 THEN 1e-25 WHEN 1199 THEN -1e22 ELSE f END),
                     ('growing', f * 1.3::float8 ^ i),
                     ('ties', sign * 2::float8 ^ (ARRAY[0, 0, 1, 53, 53, 54, -53, -120])[1 + n / 2 % 8]),
                     ('wide', sign * (1 + f) * 2::float8 ^ (n / 2 % 1500 - 1074)),
                     ('subnormals', sign * (1000 + n) * 5e-324::float8),
                     ('subnormal squares', f * 1e-158),
                     ('zeros', CASE WHEN n % 3 = 0 THEN 0 ELSE '-0'::float8 END)) v (family, x);
VACUUM ANALYZE samples;
SELECT gpuext_prewarm('samples');
UPDATE samples SET id = id WHERE id % 500 = 0;
SELECT partly_streamed('SELECT count(x) FROM samples');
CREATE TABLE families AS SELECT DISTINCT family COLLATE "C" FROM samples;

-- The oracle counts in units of 2^-1074, and has the input function of float8 round a result that is written out in full.
CREATE TABLE powers AS
WITH RECURSIVE p (n, two, five) AS (VALUES (0, 1::numeric, 1::numeric) UNION ALL SELECT n + 1, two * 2, five * 5 FROM p WHERE n < 2148) TABLE p;
CREATE INDEX ON powers (n);
CREATE FUNCTION units(x float8) RETURNS numeric LANGUAGE sql STRICT AS $$
    SELECT sign(bits::numeric) * ((bits & 4503599627370495) + sign(biased::numeric) * 4503599627370496) * two
    FROM int8(('x' || encode(float8send(x), 'hex'))::bit(64)) bits, int4(bits >> 52 & 2047) biased, powers WHERE n = greatest(biased - 1, 0)
$$;
CREATE FUNCTION nearest(dividend numeric, divisor numeric, places int) RETURNS float8 LANGUAGE sql STRICT AS $$
    SELECT CASE WHEN 2 * abs(dividend) <= divisor * (SELECT two FROM powers WHERE n = places - 1074) THEN 0
                ELSE format('%s.%se-%s', div(dividend * five, divisor), sign(mod(dividend * five, divisor)), places)::float8 END
    FROM powers WHERE n = places
$$;

SET gpuext.mode = off;
SELECT count(*) AS groups,
       count(*) FILTER (WHERE (total, mean, population, sample) IS DISTINCT FROM
                              (s, s / n, d / n, sqrt(d / nullif(n - 1, 0)))) AS wrong
FROM (SELECT count(x) AS n, nearest(sum(u), 1, 1074) AS s, nearest(count(x) * sum(u * u) - sum(u) * sum(u), count(x), 2148) AS d,
             gpuext_sum(x) AS total, gpuext_avg(x) AS mean, gpuext_var_pop(x) AS population, gpuext_stddev_samp(x) AS sample
      FROM samples, units(x) u WHERE id <= 600 GROUP BY family, GROUPING SETS (few, many / 4) OFFSET 0) g;

-- The backend's aggregates give stock's answer where that is exact, and raise no error that stock escapes in some order.
CREATE FUNCTION outcome(call text, list text) RETURNS text LANGUAGE sql
    RETURN btrim((answer(format('SELECT %s(x) FROM unnest(%L::float8[]) x', call, list), 'off'))[1], '()');
SELECT list, string_agg(concat(exact, CASE WHEN exact <> stock THEN format(' (stock: %s)', stock) END), ', ' ORDER BY place)
FROM unnest(ARRAY['{}', '{NULL}', '{NULL,2}', '{-0}', '{-0,-0}', '{-0,0}', '{1,-1}', '{-5e-324,0,0}', '{NaN}', '{1,NaN}', '{Infinity,1}',
                  '{-Infinity,-Infinity}', '{Infinity,-Infinity}', '{1e100,1,-1e100}', '{1e308,1e308}', '{1e308,1e308,-1e308}', '{1e200,-1e200}',
                  '{1.7976931348623157e308,9e291,9e291}', '{1.1e300,1.1e300,1.1000000000000002e300}']) WITH ORDINALITY l (list, n),
     unnest('{sum,avg,var_pop,stddev_samp}'::text[]) WITH ORDINALITY c (call, place), outcome('gpuext_' || call, list) exact, outcome(call, list) stock
GROUP BY n, list ORDER BY n;

-- They carry between digits, take float4, and work in windows and with FILTER, DISTINCT and ORDER BY.
SELECT gpuext_sum(x) = 200000 * max(x), gpuext_sum(-x) = -200000 * max(x), gpuext_var_pop(x)
FROM generate_series(1, 200000), float8(9007199254740991) x;
SELECT gpuext_avg(f) = gpuext_avg(f::float8), gpuext_var_samp(f) = gpuext_var_samp(f::float8), gpuext_stddev_pop(f) = sqrt(gpuext_var_pop(f)),
       gpuext_sum(x ORDER BY x) = gpuext_sum(x ORDER BY x DESC), gpuext_sum(DISTINCT few), gpuext_avg(few) FILTER (WHERE few = 2)
FROM samples, float4(x) f WHERE family = 'products';
SELECT x, gpuext_sum(x) OVER (ORDER BY i), gpuext_avg(x) OVER pair, gpuext_var_samp(x) OVER pair
FROM unnest('{NULL,1e30,0.5,-1e30,NULL,NULL,3}'::float8[]) WITH ORDINALITY u (x, i) WINDOW pair AS (ORDER BY i ROWS 1 PRECEDING);
RESET gpuext.mode;

-- Compares a device with the backend's aggregates, and says how the device grouped.
CREATE FUNCTION exactly(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    expected text[] := in_order(answer(regexp_replace(query, '\m(sum|avg|var_\w+|stddev_\w+)\(', 'gpuext_\1(', 'g'), 'off'));
    got text[];
    batch_rows int;
BEGIN
    FOREACH batch_rows IN ARRAY ARRAY[65536, 100] LOOP
        got := in_order(answer(query, 'always', batch_rows));
        IF got <> expected OR got[1] LIKE 'error %' THEN
            RETURN format('DIFFERS: %s for %s', left(got::text, 200), left(expected::text, 200));
        END IF;
    END LOOP;
    RETURN concat_ws(' ', CASE WHEN n ? 'Fallback' THEN 'FELL BACK' ELSE n->>'Algorithm' END, CASE WHEN n ? 'Partitions' THEN 'in partitions' END,
                     CASE WHEN (n->>'Share of CPU Helpers')::int > 50 THEN 'shared' END)
    FROM nodes(query) n WHERE n->>'Custom Plan Provider' = 'GpuAgg';
END $$;

-- Runs a query for each family of values and each grouping, and lists the families by what exactly() says.
CREATE FUNCTION each_family(query text, keys text[] DEFAULT '{NULL,few,many}') RETURNS TABLE (how text, families text) LANGUAGE sql AS $$
    SELECT how, string_agg(family, ', ' ORDER BY family)
    FROM (SELECT family, string_agg(DISTINCT coalesce(exactly(format('%s WHERE family = %L %s', query, family, 'GROUP BY ' || key)), 'core'), '; ') AS how
          FROM families, unnest(keys) key GROUP BY 1) f
    GROUP BY 1 ORDER BY 1
$$;

-- Hashing takes any data whose bits span little enough, and sorting takes the rest.
SET gpuext.compile = off;
SELECT * FROM each_family('SELECT sum(x), avg(x) FROM samples');
SELECT * FROM each_family('SELECT sum(x), avg(x), var_pop(x), stddev_samp(x), min(family) FROM samples');
SELECT bool_and(how ~ '^(hash|sort)$') AS on_device FROM each_family('SELECT var_samp(x), stddev_pop(x), avg(x) FILTER (WHERE id > 9) FROM samples');

-- A join whose rows have several matches defers them to the operators.  A shuffled input is streamed.
CREATE TABLE repeats AS SELECT i % 1100 AS id FROM generate_series(1, 1500) i;
VACUUM ANALYZE repeats;
SET gpuext.compile = wait;
SELECT * FROM each_family('SELECT sum(x), sum(id * 1e30::float8) FROM samples JOIN repeats USING (id)', '{few}');
SET gpuext.compile = off;
SELECT * FROM each_family('SELECT sum(x) FROM (SELECT * FROM samples ORDER BY md5(id::text) OFFSET 0) s', '{few}');

-- The generated kernel, and CPU helpers.
SET gpuext.compile = verify;
SELECT * FROM each_family('SELECT sum(x), avg(x) FROM samples', '{many}');
SELECT exactly(format('SELECT var_pop(x), stddev_samp(x::float4), avg(x::float4) FROM samples WHERE family = %L GROUP BY few', family)) ~ '^(hash|sort)$'
FROM unnest('{products,stamps}'::text[]) family;
SET gpuext.compile = wait;
SET gpuext.cpu_help = forced;
SELECT * FROM each_family('SELECT sum(x), avg(x) FROM samples', '{many}');
RESET gpuext.cpu_help;
RESET gpuext.compile;

SET gpuext.test_room = '32kB';
SELECT exactly('SELECT sum(x), var_pop(x) FROM samples GROUP BY many');
RESET gpuext.test_room;

-- More digits than one slot has room for.
SELECT exactly(format('SELECT %s FROM samples WHERE family = ''outliers'' GROUP BY few', string_agg(format('sum(x * %s)', i), ', ')))
FROM generate_series(1, 16) i;

-- A small variance of large values.
SELECT var_pop(1.7e15::float8 + n), var_samp(1e8::float8 + n), ran('SELECT var_pop(1.7e15::float8 + n) FROM unnest(''{1,3,6,10}''::int[]) n')
FROM unnest('{1,3,6,10}'::int[]) n;
CREATE TABLE readings AS SELECT sensor, 1.7e15::float8 + n AS at FROM generate_series(1, 3000) sensor, unnest('{1,3,6,10}'::int[]) n;
SELECT piped('SELECT DISTINCT var_pop(at) FROM readings GROUP BY sensor');

-- An average that underflows is no error, and PostgreSQL takes what is huge.
SELECT piped(format('SELECT %s(x) FROM unnest(%L::float8[]) x', call, list))
FROM (VALUES ('avg', '{-5e-324,0,0}'), ('var_pop', '{0,0,0,3e-162}'), ('sum', '{1e141,1e141}'), ('sum', '{1,NaN}'), ('avg', '{1,Infinity}'),
             ('sum', '{1e308,1e308}')) v (call, list);

-- Two evaluations in one statement agree, also if PostgreSQL computes one: for an aggregate that no device has,
-- in a window, or after a device has declined for a huge value.  Each finds all three groups.
CREATE VIEW prices AS SELECT few, x FROM samples WHERE family = 'prices';
SELECT answer('SELECT count(*) FILTER (WHERE rounded <> exact) > 0 FROM (SELECT sum(x) rounded, gpuext_sum(x) exact FROM prices GROUP BY few) s', 'off');
SELECT answer(query, 'always'), ran(query)
FROM unnest(ARRAY['SELECT few, sum(x) s, avg(x) a, stddev(x) d, max(ARRAY[few]) FROM prices GROUP BY few',
                  'SELECT DISTINCT few, sum(x) OVER w s, avg(x) OVER w a, stddev(x) OVER w d, max(ARRAY[few]) OVER w FROM prices WINDOW w AS (PARTITION BY few)',
                  'SELECT few, sum(x) s, avg(x) a, stddev(x) d FROM (TABLE prices UNION ALL SELECT 9, 1e141) p GROUP BY few']) other,
     format('SELECT count(*) FROM (SELECT few, sum(x) s, avg(x) a, stddev(x) d FROM prices GROUP BY few) one
             WHERE (few, s, a, d) IN (SELECT few, s, a, d FROM (%s) two) OR few < 0', other) query;

-- Whoever may not execute an exact aggregate, or whose extension is yet to be updated, has PostgreSQL's throughout.
BEGIN;
ALTER EXTENSION gpuext DROP AGGREGATE gpuext_sum(float8);
SELECT piped('SELECT few, sum(x) FROM prices GROUP BY few'), piped('SELECT few, count(avg) FROM (SELECT few, avg(x) FROM prices GROUP BY few) a GROUP BY 1');
SELECT reason, hint FROM gpuext_why('SELECT few, sum(x) FROM prices GROUP BY few');
ROLLBACK;

DROP VIEW prices;
DROP TABLE samples, families, powers, repeats, readings;
DROP FUNCTION fraction, units, nearest, outcome, exactly, each_family;
