-- Hashed grouping, with the steps below it fused into its kernel and not.
\pset format unaligned
\pset tuples_only on
SELECT layered('rights');

-- Keys and aggregates of each kind, over cached, replaced and streamed rows.
SELECT compiled(query) FROM unnest(ARRAY[
    $$SELECT count(*), sum(i8), avg(i2), min(d), max(tz), bool_and(b), sum(k * 0.25::float8), min(k / 3::float4), sum(n) FROM rights$$,
    $$SELECT b, s, u, y, count(k), variance(i2), max(n::numeric(6,1)) FROM rights WHERE id % 7 > 0 GROUP BY 1, 2, 3, 4$$,
    $$SELECT n::numeric(4,0), k * 0.5::float8, c, sum(CASE WHEN b THEN n ELSE 0 END), sum(-i2) FROM rights GROUP BY 1, 2, 3$$,
    $$SELECT CASE WHEN k < 400 THEN 'low' ELSE v END, sum(n) FILTER (WHERE id < 0) FROM rights GROUP BY 1$$,
    $$SELECT DISTINCT i2 / 10 FROM lefts$$,
    $$SELECT k, count(*) FROM rights WHERE -id > 0 GROUP BY k$$]) query;

-- Where the order of rows would show, a sort takes over.
SELECT compiled(format('SELECT %s FROM rights %s', calls, rest))
FROM (VALUES ('f8, count(*)', 'GROUP BY 1'), ('n, count(*)', 'GROUP BY 1'), ('min(n)', ''), ('v::bpchar, count(*)', 'GROUP BY 1')) v (calls, rest);

-- Joins by dense and by hashed tables.  Rows with several matches, or that core must judge, go through the operators.
SELECT compiled(format('SELECT l.b, count(*), sum(r.n), max(r.id) FROM lefts l %s JOIN %s GROUP BY 1', kind, side))
FROM unnest('{INNER,LEFT}'::text[]) kind,
     unnest(ARRAY['rights r ON l.k = r.id AND l.i2 < r.i2', '(SELECT * FROM rights WHERE b) r ON l.k = r.k', 'rights r ON l.long = r.long AND l.wide = r.wide']) side;
SELECT compiled(query) FROM unnest(ARRAY[
    $$SELECT count(*), sum(l.n) FROM lefts l WHERE EXISTS (SELECT FROM rights r WHERE r.k = l.i2 AND r.b) AND l.u NOT IN (md5('1')::uuid, md5('2')::uuid)$$,
    $$SELECT l.c, count(*) FROM lefts l WHERE NOT EXISTS (SELECT FROM rights r WHERE r.u = l.u AND r.id < l.id) GROUP BY 1$$,
    $$SELECT n.flag, count(*), count(r.id), min(l.d) FROM names n JOIN (lefts l LEFT JOIN rights r ON r.id = l.k) ON n.id = l.id GROUP BY 1$$,
    $$SELECT n.flag, count(r.id) FROM names n LEFT JOIN (lefts l JOIN rights r USING (id)) ON n.id = l.id AND n.small > l.i2 GROUP BY 1$$,
    $$SELECT count(*), sum(g.total) FROM names n JOIN (SELECT k, sum(id) AS total FROM rights GROUP BY k) g ON g.k = n.id$$,
    $$SELECT count(*), sum(levenshtein(l.s, r.v)), sum(levenshtein(l.v, r.s, 1, 2, 3)), sum(damerau_levenshtein(l.v, r.v)), max(jaro_winkler_similarity(l.s, r.s))
      FROM lefts l JOIN rights r ON l.id = r.id$$,
    $$SELECT count(*), sum(id) FROM rights WHERE wide > 0 AND k > (SELECT 300)$$,
    $$SELECT l.b, count(r.id) FROM lefts l FULL JOIN rights r ON l.id = r.k GROUP BY 1$$]) query;

-- EXPLAIN counts each step's rows once, whichever way they went.
SET gpuext.compile = verify;
SELECT string_agg(n->>'Actual Rows', ', ') FROM nodes($$SELECT count(*), sum(r.n), max(r.id), l.b FROM lefts l JOIN (SELECT * FROM rights WHERE b) r ON l.k = r.k GROUP BY l.b$$) n;
SET gpuext.compile = off;
SELECT string_agg(n->>'Actual Rows', ', ') FROM nodes($$SELECT count(*), sum(r.n), max(r.id), l.b FROM lefts l JOIN (SELECT * FROM rights WHERE b) r ON l.k = r.k GROUP BY l.b$$) n;
SET gpuext.compile = wait;
SET gpuext.cpu_help = forced;
SELECT string_agg(n->>'Actual Rows', ', ') FROM nodes($$SELECT count(*), sum(r.n), max(r.id), l.b FROM lefts l JOIN (SELECT * FROM rights WHERE b) r ON l.k = r.k GROUP BY l.b$$) n;
RESET gpuext.cpu_help;
RESET gpuext.compile;

-- A side that would raise an error is read only if there is a row to join it to.
SELECT piped(format('SELECT count(*) FROM names n LEFT JOIN rights r ON n.id = r.id AND 1 / (r.id - 700) = 0 WHERE n.id + 0 < %s', most))
FROM unnest('{0,9000}'::int[]) most;

-- A kernel knows the scale of a numeric that has only one.  A scalar that comes late may have any.
CREATE TABLE prices AS SELECT i, nullif(i % 997 - 300, 7) * 0.01 AS cents, i % 50 * 0.001 AS rate FROM generate_series(1, 20000) i;
VACUUM ANALYZE prices;
SELECT compiled(format('SELECT count(*), sum(cents * (1 - rate)), sum(coalesce(cents, 0.5)), max(cents + rate) FROM prices WHERE %s', condition))
FROM unnest(ARRAY['cents - rate > 1.5', 'coalesce(cents, 100) > 2', 'greatest(cents, (SELECT 2.0001)) > 2.00005',
                  'coalesce((SELECT 1.2345), cents) < cents', 'round(cents, (SELECT 1)) > cents']) condition;
DROP TABLE prices;
