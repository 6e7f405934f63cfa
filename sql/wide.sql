-- Numerics of up to 38 digits, NaN and the infinities, and the values that PostgreSQL supplies.
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION pg_temp.judged(query text) RETURNS text LANGUAGE sql
    RETURN piped(query) || '; ' || (SELECT coalesce(sum((n->>'Rows Left to Core')::int), 0) FROM nodes(query) n);

-- Runs of nines and zeros make carries, and halves to round.
CREATE FUNCTION pg_temp.number(seed bigint, most int) RETURNS numeric LANGUAGE sql
    RETURN format('%s0%se-%s', one_of(seed, 1, '', '', '-'), spell(seed, pick(seed, 2, most + 1), one_of(seed, 3, '0123456789', '0123456789', '09', '005', '1')),
                  pick(seed, 4, most + 1))::numeric;
CREATE TABLE dividends AS SELECT i AS id, i % 9 AS kind, pg_temp.number(i, 10) AS small, pg_temp.number(-i, 38) AS large FROM generate_series(1, 4000) i;
CREATE TABLE divisors AS
SELECT i AS id, nullif(pg_temp.number(i + 5000, 10), 0) AS small, nullif(pg_temp.number(i + 9000, 38), 0) AS large,
       coalesce((ARRAY['NaN', 'Infinity', '-Infinity'])[pick(i, 5, 90)]::numeric, round(pick(i, 6, 40) / 4.0, 2 + 9 * pick(i, 7, 4))) AS odd
FROM generate_series(1, 4000) i;
VACUUM ANALYZE dividends, divisors;

-- The greatest of one value is the device's own, with its scale.  These need nothing of PostgreSQL.
\set each 'SELECT a.id, max(%s) FROM dividends a JOIN divisors b USING (id) GROUP BY 1'
SELECT value, pg_temp.judged(format(:'each', value)) FROM unnest(ARRAY[
    'a.small / b.small', 'a.id / b.small', 'a.small * b.small', 'a.small * b.small - a.small', 'a.large % b.id', 'sqrt(abs(a.small * b.small))',
    'round(a.small / b.small, 2)', 'trunc(a.small / b.small)', 'ceil(a.small / b.small)', 'floor(a.small / b.small)', '(a.small / b.small)::numeric(30,4)',
    'greatest(a.large, b.large)', 'coalesce(b.large, -a.large)', 'CASE WHEN a.large < b.large THEN abs(b.odd) END', 'coalesce(a.large, b.large)::float8',
    '(a.small / b.small % 1000)::int']) value;

-- PostgreSQL supplies the results that have more digits.
SELECT value, regexp_replace(pg_temp.judged(format(:'each', value)), '[1-9]\d*$', 'some') FROM unnest(ARRAY[
    'a.large / b.large', 'a.large / b.small', 'a.large * b.large', 'a.large + b.large', 'a.large % b.large', 'sqrt(abs(coalesce(a.large, b.small)))',
    'round(coalesce(b.large, a.small), 7)', '(a.large / b.large)::float8', 'a.small * b.odd', 'a.small / nullif(b.odd, 0)']) value;

-- As keys, arguments and conditions.  Equal values meet whatever their scales.
SELECT pg_temp.judged(query) FROM unnest(ARRAY[
    'SELECT id FROM dividends ORDER BY large DESC, id', 'SELECT id, odd FROM divisors ORDER BY odd, large NULLS FIRST, id LIMIT 900',
    'SELECT id FROM divisors ORDER BY id / small, id', 'SELECT odd, count(*) FROM divisors GROUP BY 1',
    'SELECT count(DISTINCT odd), count(DISTINCT large) FROM divisors', 'SELECT min(odd), max(odd), min(large), max(large), count(large) FROM divisors',
    'SELECT id % 200, sum(odd), avg(odd), min(odd), max(odd) FROM divisors GROUP BY 1',
    'SELECT kind, sum(round(large, 2)), avg(small / 7) FROM dividends WHERE abs(large) < 1e35 GROUP BY 1',
    'SELECT count(*) FROM dividends a JOIN divisors b USING (id) WHERE a.large < b.large OR b.odd >= 9 OR b.odd IN (1,2,3,4,5,6,7,8,9,10,11,12,13.5)',
    $$SELECT count(*) FROM divisors WHERE odd = 'NaN' OR large > 0.1234567890123456789012345 AND large < 5.55555555555555555555 OR odd = 1.000000000000000000000000$$,
    'SELECT count(*) FROM dividends a JOIN divisors b USING (id) WHERE round(a.small / b.small, 1) = 0.1 OR a.small / nullif(b.small - 1, 0) > 7.77',
    'SELECT count(*) FROM (SELECT * FROM dividends WHERE abs(large) > 1e18) a JOIN dividends b USING (large)']) query;
SELECT piped(query) FROM unnest(ARRAY[
    'SELECT count(*) FROM divisors a JOIN divisors b USING (odd)', 'SELECT id % 200, variance(trim_scale(odd)), stddev_pop(trim_scale(odd)) FROM divisors GROUP BY 1']) query;

-- Averages and deviations are keys and arguments of further operators, and may be stored.
SELECT pg_temp.judged(query) FROM unnest(ARRAY[
    'SELECT id % 99, avg(small) FROM dividends GROUP BY 1 ORDER BY 2 DESC, 1',
    'SELECT id % 99 FROM dividends GROUP BY 1 ORDER BY stddev(kind) / avg(id), 1',
    'SELECT sum(mean), max(mean), max(spread), avg(mean) FROM (SELECT avg(id) AS mean, stddev_pop(kind) AS spread FROM dividends GROUP BY id % 99) s',
    'SELECT mean, count(*) FROM (SELECT avg(kind) AS mean FROM dividends GROUP BY id % 99) s GROUP BY 1',
    'WITH means AS MATERIALIZED (SELECT id % 99 AS key, avg(kind) / 7 AS mean FROM dividends GROUP BY 1)
     SELECT a.key, b.key, a.mean, b.mean * 2 FROM means a JOIN means b ON a.mean = b.mean WHERE a.mean > 0',
    'SELECT sum(mean) FROM (SELECT avg(id) AS mean FROM dividends GROUP BY kind UNION ALL SELECT min(large) FROM divisors WHERE large > 1e20) s',
    'SELECT id FROM dividends WHERE large > (SELECT max(large) FROM divisors WHERE large < 1e20)']) query;

-- Also in partitions and runs, and with some rows in a patch or streamed.
SET gpuext.test_room = '64kB';
SELECT layered('divisors');
SELECT piped(query) FROM unnest(ARRAY[
    'SELECT odd, sum(id / small), max(large) FROM divisors GROUP BY 1', 'SELECT id, large FROM divisors ORDER BY odd, large, id']) query;
RESET gpuext.test_room;

-- One odd value costs its own row: a float that is not finite, text past the limit, or an expression that was not cached.
CREATE TABLE oddments AS
SELECT i AS id, i % 5 AS kind, CASE i WHEN 7 THEN 'NaN' WHEN 8 THEN 'Infinity' WHEN 9 THEN '-Infinity' WHEN 14 THEN 'Infinity' ELSE i / 4.0 END::float8 AS reading,
       CASE WHEN i IN (3, 4, 5) THEN repeat('x', 300000) || i / 4 ELSE 'x' || i % 3 END AS body, CASE WHEN i % 5 = 0 THEN i::text ELSE 'n/a' END AS answer,
       CASE i WHEN 6 THEN 1e300 ELSE i END AS amount
FROM generate_series(1, 600) i;
VACUUM ANALYZE oddments;
SELECT pg_temp.judged(query) FROM unnest(ARRAY[
    'SELECT kind, sum(reading), avg(reading), var_pop(reading) > 9 FROM oddments GROUP BY 1', 'SELECT kind, sum(reading * 2) FROM oddments GROUP BY 1',
    'SELECT id FROM oddments ORDER BY reading + id, id', 'SELECT length(body), count(*) FROM oddments GROUP BY body',
    'SELECT count(DISTINCT body), sum(length(body)) FROM oddments', 'SELECT id FROM oddments ORDER BY amount * 2, id', 'SELECT max(amount) > 1e299 FROM oddments']) query;
SELECT piped('SELECT sum(answer::int) FROM oddments WHERE kind = 0');

-- Past the limits the stock plan takes over, and it raises any error.
SELECT piped(query) FROM unnest(ARRAY[
    'SELECT sum(amount) > 0 FROM oddments', 'SELECT id FROM oddments ORDER BY body, id', 'SELECT sum(amount / (id - 77)) FROM oddments',
    'SELECT max(sqrt(id - 2.0)) FROM oddments', 'SELECT max(odd::int) FROM divisors', 'SELECT max((id / small)::numeric(8,2)) FROM divisors']) query;

DROP TABLE dividends, divisors, oddments;
