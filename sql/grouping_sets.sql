-- ROLLUP, CUBE and GROUPING SETS.
\pset format unaligned
\pset tuples_only on
SELECT layered('rights');

SELECT plan('SELECT b, k % 3, count(*) FROM rights GROUP BY ROLLUP (1, 2) HAVING count(*) > 1');

-- Coarser levels are made of finer ones, unless a call cannot be merged.
SELECT sets, array_agg(DISTINCT piped(format('SELECT b, k %% 4, c, grouping(b, k %% 4, c), grouping(c), %s FROM rights GROUP BY %s', calls, sets)))
FROM unnest(ARRAY['ROLLUP (1, 2, 3)', 'CUBE (1, 2, 3)', '1, ROLLUP ((2, 3))', 'GROUPING SETS (1, 2, 3)', 'GROUPING SETS ((), (1, 2, 3), (), (1, 2, 3))']) sets,
     unnest(ARRAY['count(*), count(s), sum(k), sum(i8), avg(n), stddev(i2), min(s), max(d), bit_or(k), bool_and(b), sum(k) FILTER (WHERE b)',
                  'count(DISTINCT k), sum(DISTINCT i2), percentile_disc(0.3) WITHIN GROUP (ORDER BY k), max(ts)']) calls
GROUP BY sets ORDER BY sets COLLATE "C";
SELECT as_exact('SELECT b, i2 % 3, @sum(f8), @stddev_pop(f4) FROM rights WHERE abs(f8) > 1e-9 GROUP BY CUBE (1, 2)');
SELECT piped($$SELECT b, sum(wide), max(s COLLATE "und-x-icu") FROM rights WHERE abs(wide) NOT BETWEEN 1e30 AND 1e700 GROUP BY ROLLUP (b)$$);

-- Keys of each type, and no rows.
SELECT key, piped(format('SELECT %s, count(*) FROM rights GROUP BY ROLLUP (1)', key)) FROM unnest('{i8, d, tz, u, s, v, c, y, dom, span}'::text[]) key;
SELECT piped('SELECT b, count(*), sum(k), count(DISTINCT k) FROM rights WHERE k < 0 GROUP BY ROLLUP (b)');
SELECT piped('SELECT b, count(*), sum(k) FROM rights WHERE k < 0 GROUP BY CUBE (b, c)');

-- With other operators.
SELECT piped('SELECT l.b, r.c, sum(l.n) FROM lefts l JOIN rights r USING (k) GROUP BY ROLLUP (1, 2) HAVING grouping(r.c) = 1 OR sum(l.n) > 0');
SELECT piped('SELECT b, c, rank() OVER (PARTITION BY grouping(b) + grouping(c) ORDER BY sum(n) DESC) FROM rights GROUP BY ROLLUP (b, c)');

-- Without sets, or with only one, grouping() is 0.
SELECT piped(format('SELECT b, grouping(b), count(*) FROM rights GROUP BY %s HAVING grouping(b) >= 0 ORDER BY 2, 1', keys))
FROM unnest(ARRAY['b', 'GROUPING SETS (b)']) keys;
SELECT piped('SELECT (SELECT grouping(x)) FROM rights, LATERAL (SELECT k % 7 AS x) s GROUP BY x');

-- A sorted rollup's order may be relied on.
SET enable_hashagg = off;
SELECT agrees(format('SELECT b, k %% 4, count(*) FROM rights WHERE %s GROUP BY ROLLUP (1, 2) ORDER BY 1, 2 LIMIT 9', condition))
FROM unnest(ARRAY['k > 0 AND b IS NOT NULL', 'k % 4 = 1 AND b IS NOT NULL']) condition;
RESET enable_hashagg;

SELECT piped('SELECT count(*) FROM rights GROUP BY CUBE (b, k % 2, k % 3, k % 5, i2 % 2, i2 % 3)');
SELECT reason FROM gpuext_why('SELECT count(*) FROM rights GROUP BY CUBE (b, k % 2, k % 3, k % 5, i2 % 2, i2 % 3, c)') WHERE reason ~ 'sets';
