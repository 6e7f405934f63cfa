-- Cached integers are packed, and a scan skips the ranges whose least and greatest values rule out its filter.
\pset format unaligned
\pset tuples_only on

-- Each column has another width, or other bits that all its values share.
DO $$ BEGIN EXECUTE format('CREATE TABLE widths AS SELECT i AS id, %s FROM generate_series(1, 3000) i',
    (SELECT string_agg(format('CASE WHEN pick(i, %s, 9) >= %s THEN %s + (pick(i, %1$s + 100, 1 << 30)::int8 * 16 / %4$s << %s) + pick(i, 7, %s) END AS c%1$s',
                              n, n % 2, one_of(n, 1, '0', '-1', '-5000000000', '-9223372036854775807', '4611686018427387904'),
                              1::int8 << (n % 35), pick(n, 2, 26), 1 << pick(n, 3, 8)), ', ') FROM generate_series(0, 69) n)); END $$;
CREATE TABLE kinds AS
SELECT i AS id, i % 3 = 0 AS flag, nullif(i % 2 = 0, i % 5 = 0) AS maybe, (i % 700 - 350)::int2 AS small, 7 AS same, NULL::int AS never,
       CASE i % 2 WHEN 0 THEN -2147483648 ELSE 2147483647 END AS ends, (i - 1500)::numeric(9, 2) / 4 AS mixed, (i - 1500)::numeric(9, 2) AS price,
       CASE i WHEN 9 THEN 'NaN'::numeric ELSE i END AS odd, timestamp '2024-01-01' + i * interval '1 s' AS at, (i % 37)::text || ' is a number' AS word
FROM generate_series(1, 3000) i;
VACUUM ANALYZE widths, kinds;
SELECT gpuext_prewarm('widths'), gpuext_prewarm('kinds');
SELECT piped('SELECT * FROM widths ORDER BY c0, id');
SELECT piped(format('SELECT %s FROM widths', string_agg(format('sum(c%s), min(c%1$s)', n), ', '))) ~ '^GpuAgg, GpuScan: ' FROM generate_series(0, 69) n;
SELECT piped('SELECT * FROM kinds ORDER BY small, id');
SELECT compiled('SELECT flag, maybe, word, sum(small), sum(same), max(never), min(ends), sum(price), max(at) FROM kinds GROUP BY 1, 2, 3');

-- Three ranges, in the order of "id".
CREATE TABLE readings (id int, at date, amount numeric(9, 2), mixed numeric, other int, pad char(1800)) WITH (fillfactor = 50);
ALTER TABLE readings ALTER pad SET STORAGE plain;
INSERT INTO readings SELECT i, CASE WHEN i % 7 > 0 THEN date '2020-01-01' + i END, i / 4.0, round(i, i % 2), i % 100, '' FROM generate_series(1, 12000) i;
VACUUM ANALYZE readings;
SELECT gpuext_prewarm('readings', '{id, at, amount, mixed, other}');
CREATE FUNCTION pg_temp.skipped(query text) RETURNS text LANGUAGE sql AS $$
    SELECT piped(query) || ', skipped ' || coalesce((SELECT sum((n->>'Rows Skipped')::int) FROM nodes(query) n), 0)
$$;
SELECT left(condition, 40), pg_temp.skipped('SELECT count(*), sum(id) FROM readings WHERE ' || condition) FROM unnest(ARRAY[
    'id <= 4084', 'id <= 4085', 'id < 4085', 'id >= 8168', 'id > 8168', '8168 < id', 'id = 5000', 'id = 0', 'id <> 5000', 'id BETWEEN 4000 AND 4100',
    $$at >= '2045-01-01'$$, 'at IS NULL', $$NOT coalesce(at < '2045-01-01', false)$$, 'amount > 2042', 'amount > 2041.999', 'mixed > 9000',
    'other = 3 AND id > 9000', 'other = 3 OR id > 9000', 'id < 5 OR id BETWEEN 10 AND 20', 'id < other',
    'id < 0 OR id IN (' || (SELECT string_agg(i::text, ', ') FROM generate_series(4085, 8168, 50) i) || ')', 'id > (SELECT 9000)']) condition;
SELECT pg_temp.skipped('SELECT id FROM readings WHERE id > 11990 ORDER BY amount');
SELECT pg_temp.skipped('SELECT count(*) FROM readings a JOIN readings b ON a.other = b.id WHERE a.id > 9000 AND b.id < 50') ~ '1470.*skipped [1-9]';
SELECT compiled('SELECT other % 2, count(*) FROM readings WHERE id > 5000 GROUP BY 1');

-- No error is skipped, and a written row is found wherever its value has gone.
SELECT piped('SELECT count(*) FROM readings WHERE (1 / (id - 5) > 0 AND id > 9000) OR id < 0');
UPDATE readings SET id = 20000 WHERE id = 1;
SELECT pg_temp.skipped('SELECT count(*), sum(id) FROM readings WHERE id > 11999');
DROP TABLE widths, kinds, readings;

-- A page's strings are copied at once: of each length, with any padding, and up to the page's end.
CREATE TABLE padded AS
SELECT s::char(9) AS narrow, s::char(130) AS wide, nullif(s, '') AS plain, convert_to(s, 'utf8') AS bytes
FROM generate_series(0, 130) length, unnest(ARRAY['a', ' ', 'a ', 'é', '!        b']) piece, left(repeat(piece, 130), length) s;
VACUUM ANALYZE padded;
SELECT agrees(format('SELECT %s, count(*) FROM padded GROUP BY 1 ORDER BY 1', name)) FROM unnest(ARRAY['narrow', 'wide', 'plain', 'bytes']) name;
DROP TABLE padded;
