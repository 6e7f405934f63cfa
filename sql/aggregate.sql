-- GpuAgg against stock PostgreSQL.
\pset format unaligned
\pset tuples_only on
SELECT layered('rights');

SELECT plan($$SELECT k, sum(n) FROM lefts WHERE b GROUP BY k HAVING count(*) > 1 ORDER BY 2 DESC LIMIT 3$$);

-- Each type as the key.  Of equal values that can be told apart, a group shows its first.
SELECT key, piped(format('SELECT %1$s, count(*), sum(id) FROM lefts GROUP BY %1$s', key))
FROM unnest('{b,i2,i8,f4,f8,n,d,t,ts,tz,u,s,v,c,y,dom,lower(s),k % 5,md5(s),format(s),wide,long,span}'::text[]) key;

-- Each aggregate of each type, to the last digit: with no keys, few groups, groups of one or two, and no rows.
SELECT call, string_agg(DISTINCT regexp_replace(piped(format('SELECT %s FROM rights %s', call, rest)), ': [(0-9].*', ''), '; ')
FROM unnest(ARRAY['count(*), count(k), count(s), count(u)', 'sum(i2), sum(k), sum(i8), sum(n), sum(dom)', 'avg(i2), avg(k), avg(i8), avg(n)',
                  'min(i2), max(k), min(i8), max(d), min(t), max(ts), min(tz)', 'min(f4), max(f8), min(n * 0), max(n * 0)',
                  'bool_and(b), bool_or(b), every(k > 110)', 'variance(k), var_pop(n), var_samp(i2)', 'stddev(k), stddev_pop(n), stddev_samp(n)',
                  'sum(k * 0.25::float8), avg(n::float8)', 'count(DISTINCT k), count(DISTINCT c), count(DISTINCT n), count(DISTINCT f8)',
                  'count(*) FILTER (WHERE b), sum(900 / i2) FILTER (WHERE i2 <> 0), count(DISTINCT s) FILTER (WHERE k > 500)',
                  'min(s), max(v), max(s COLLATE "und-x-icu"), min(lower(s) COLLATE "und-x-icu")',
                  'round(variance(k / 7::float8)::numeric, 5), round(stddev_pop(k::float4)::numeric, 5), round(stddev(n::float8)::numeric, 5)',
                  'sum(n * (1 - n) * i2), max(CASE WHEN b THEN n END)']) call,
     unnest(ARRAY['WHERE id > 0', 'GROUP BY b', 'GROUP BY k', 'WHERE id < 0', 'WHERE id < 0 GROUP BY k']) rest
GROUP BY call ORDER BY call COLLATE "C";

-- A cast that keeps the bytes may change equality or order.
SELECT piped(query) FROM unnest(ARRAY[
    'SELECT count(DISTINCT v::bpchar) FROM lefts', 'SELECT id FROM lefts ORDER BY v::bpchar, id', 'SELECT count(*) FROM lefts WHERE c IN (SELECT v FROM rights)',
    'SELECT max((k - 400)::oid) FROM lefts', 'SELECT id FROM lefts ORDER BY (k - 400)::oid, id']) query;

-- Sums past 64 bits, a lone -0, and what only core can compute or raise.
CREATE TABLE extremes AS
SELECT i % 3 AS g, 9223372036854775807 - i AS big, (CASE WHEN i % 3 = 1 THEN -1 ELSE 1 END * (987654321098765.43 + i))::numeric(17,2) AS n,
       '-0'::float8 AS zero, 1e200::float8 * (i % 2 * 2 - 1) AS huge
FROM generate_series(1, 30000) i;
VACUUM ANALYZE extremes;
SELECT piped(format('SELECT g, %s FROM extremes GROUP BY g %s', call, rest))
FROM (VALUES ('sum(big), avg(big), sum(n), avg(n)', ''), ('sum(n)', 'HAVING sum(big) > 0 AND sum(n) < 0'), ('sum(n)', 'ORDER BY 2'),
             ('sum(zero), avg(zero), min(zero)', ''), ('sum(huge)', ''), ('variance(big)', ''), ('sum(big + 2)', ''), ('sum(1 / g)', ''),
             ('string_agg(''a'', '''') < ''b''', '')) v (call, rest);
SELECT piped($$SELECT b, sum(wide), min(wide) FROM lefts GROUP BY b$$);

-- HAVING, DISTINCT, and a sorted plan's order.
SELECT piped($$SELECT k, avg(n) FROM rights GROUP BY k HAVING count(*) > 2 AND avg(n) > 0 AND max(id) > (SELECT 100)$$);
SELECT piped($$SELECT DISTINCT c, b FROM rights$$);
SELECT piped($$SELECT DISTINCT ON (k) k, id, j FROM rights ORDER BY k DESC, n, id$$);
SET enable_hashagg = off;
SELECT piped($$SELECT DISTINCT s COLLATE "und-x-icu", b FROM lefts ORDER BY 1 DESC, 2$$);
SELECT piped($$SELECT v COLLATE "und-x-icu", i2 / 100, count(*) FROM lefts GROUP BY 1, 2 ORDER BY 1, 2 DESC LIMIT 30$$);
SELECT piped($$SELECT id / 100, sum(1 / abs(id - 1500)) FROM lefts GROUP BY 1 ORDER BY 1 LIMIT 1$$);

-- The groups are collated only if something above could tell.  The digest is compared with stock's but not shown, as it varies with ICU.
CREATE VIEW tallies AS SELECT s COLLATE "und-x-icu" AS name, count(*) FROM lefts GROUP BY 1 ORDER BY 1 DESC;
CREATE FUNCTION turn() RETURNS bigint LANGUAGE sql RETURN set_config('test.turn', (current_setting('test.turn')::int + 1)::text, true)::bigint;
SET test.turn = 0;
SELECT regexp_replace(piped(query), '[0-9a-f]{32}', 'digest'),
       (SELECT bool_or(n ? 'Collation Ranks') FROM nodes(query) n WHERE n->>'Custom Plan Provider' = 'GpuAgg') AS is_collated
FROM unnest(ARRAY[
    'SELECT * FROM tallies ORDER BY count, name COLLATE "C" LIMIT 20',
    'SELECT count(*), sum(count), max(name COLLATE "C") FROM tallies WHERE count > 1',
    'SELECT * FROM rights r JOIN tallies ON name = r.s AND count < 3',
    'SELECT * FROM (SELECT DISTINCT ON (1) s COLLATE "und-x-icu", id FROM lefts ORDER BY 1, 2 DESC) f ORDER BY id',
    'SELECT * FROM tallies ORDER BY name DESC',
    'SELECT * FROM (SELECT * FROM tallies LIMIT 20) f ORDER BY name COLLATE "C"',
    'SELECT md5(string_agg(name, '','')) FROM tallies',
    'SELECT name, row_number() OVER () FROM tallies ORDER BY name COLLATE "C"',
    'SELECT name, turn - min(turn) OVER () FROM (SELECT name, turn() FROM tallies ORDER BY name COLLATE "C") f']) query;
DROP VIEW tallies;
DROP FUNCTION turn;
RESET enable_hashagg;
SELECT piped($$SELECT count(*) FROM (SELECT FROM lefts WHERE id < 0 UNION SELECT FROM rights WHERE id < 0) s$$);
SELECT piped($$SELECT k, count(1), (SELECT count(*) FROM rights r WHERE r.k = max(l.i2)) FROM lefts l WHERE id < 50 GROUP BY k$$);

-- One chain from the scans to the top-k, and other nodes below and above.
SELECT piped($$SELECT l.c, sum(r.n * l.i2) AS total FROM lefts l LEFT JOIN rights r USING (k) GROUP BY l.c ORDER BY total DESC, l.c LIMIT 9$$);
SELECT piped($$SELECT r.b, count(r.id), count(*), min(l.d) FROM lefts l FULL JOIN rights r ON l.id = r.k GROUP BY 1$$);
SELECT piped($$SELECT members, count(*) FROM (SELECT count(*) AS members FROM lefts GROUP BY k) g GROUP BY 1 ORDER BY 1$$);
SELECT piped($$SELECT i % 7, sum(i), rank() OVER (ORDER BY sum(i)) FROM generate_series(1, 5000) i GROUP BY 1$$);
SELECT piped($$SELECT p, (SELECT sum(n) FROM rights WHERE k > p), (SELECT sum(k * p) FROM rights) FROM generate_series(0, 1200, 300) p$$);
SELECT piped($$SELECT b, c, count(*) FROM lefts GROUP BY ROLLUP (b, c)$$);

-- PostgreSQL's aggregates and window functions see a written table's rows in the heap's order.
SELECT piped($$SELECT string_agg(id::text, ','), generate_series(1, 2) FROM rights WHERE k > 0$$);
SELECT piped($$SELECT id, row_number() OVER () FROM rights WHERE k > 0$$);

-- Time bins, on both sides of their origin.
SELECT bin, piped(format('SELECT %s, count(*), max(n) FROM rights GROUP BY 1', bin))
FROM unnest(ARRAY[$$date_trunc('minute', ts)$$, $$date_trunc('HOUR', ts)$$, $$date_trunc('day', ts)$$, $$date_trunc('week', ts)$$,
                  $$date_trunc('month', ts)$$, $$date_bin('1 day 11 minutes', ts, '2000-01-01 03:04:05')$$,
                  $$date_bin('14 minutes', tz, '2000-01-01 00:00+05:45')$$, $$date_trunc('day', tz, 'Europe/Berlin')$$,
                  $$date_bin('-1 hour', ts, '2000-01-01')$$]) bin;

DROP TABLE extremes;
