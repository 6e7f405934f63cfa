-- Joins on ranges, on OR, and on nothing.
\pset format unaligned
\pset tuples_only on
CREATE TABLE points AS
SELECT i AS id, nullif(pick(i, 1, 5000), 7) - 100 AS x, pick(i, 2, 3) AS kind, (pick(i, 3, 9000) / 10.0)::numeric(6,1) AS n,
       CASE WHEN i % 97 = 0 THEN 'NaN' ELSE pick(i, 4, 1000) / 8.0 END::float8 AS f, date '2024-01-01' + pick(i, 5, 400) AS day, spell(i, 4, 'abcdef') AS word
FROM generate_series(1, 1500) i;
CREATE TABLE spans AS
SELECT i AS id, low::bigint, nullif(low + pick(i, 7, 30) - 3, 50) AS high, pick(i, 2, 3) AS kind,
       CASE WHEN i = 9 THEN 'NaN' WHEN i = 11 THEN 1e30 ELSE round(pick(i, 8, 90000) / 100.0, 2) END AS n, date '2024-01-01' + pick(i, 9, 400) AS day, spell(-i, 4, 'abcdef') AS word
FROM generate_series(1, 400) i, LATERAL (SELECT pick(i, 6, 5000) - 100 AS low) l;
VACUUM ANALYZE points, spans;

CREATE FUNCTION pg_temp.ranged(query text) RETURNS text LANGUAGE sql AS $$
    SELECT piped(query) || '; ' || coalesce((SELECT string_agg(n->>'Algorithm', ', ') FROM nodes(query) n WHERE n ? 'Join Type'), 'core')
$$;

SELECT pg_temp.ranged('SELECT p.id, s.id FROM points p JOIN spans s ON ' || condition) FROM unnest(ARRAY[
    'p.x BETWEEN s.low AND s.high',
    's.low > p.x - 3 AND s.low < p.x + 3',
    'p.x < s.high AND p.x + 5 > s.low',
    'p.x > s.low + 4800',
    'p.day >= s.day AND p.day < s.day + 2',
    'p.n BETWEEN s.n AND s.n + 0.5',
    'p.f >= s.id::float8 AND p.f <= s.id::float8 + 0.25',
    'p.kind = s.kind AND p.x BETWEEN s.low AND s.high',
    'p.x = s.low OR p.word = s.word',
    'p.id = s.id OR p.x BETWEEN s.low AND s.high OR p.x = s.low AND p.kind = 1',
    'p.x + s.low = 700']) condition;
SELECT pg_temp.ranged('SELECT count(*), sum(p.x), sum(s.high) FROM points p, spans s');

-- Each kind of join.
SELECT pg_temp.ranged(format(query, condition))
FROM unnest(ARRAY['SELECT p.id, s.id FROM points p LEFT JOIN spans s ON %s', 'SELECT p.id, s.id FROM points p RIGHT JOIN spans s ON %s',
                  'SELECT id FROM points p WHERE EXISTS (SELECT FROM spans s WHERE %s)', 'SELECT id FROM points p WHERE NOT EXISTS (SELECT FROM spans s WHERE %s)'])
     WITH ORDINALITY q (query, n),
     unnest(ARRAY['p.x BETWEEN s.low AND s.high', 'p.x = s.low OR p.x = s.high']) condition
ORDER BY n, condition COLLATE "C";

-- A range narrows a fuzzy join, and its best matches.
SELECT pg_temp.ranged('SELECT p.id, s.id FROM points p JOIN spans s ON p.x BETWEEN s.low AND s.high AND levenshtein(p.word, s.word) <= 2');
SELECT pg_temp.ranged('SELECT s.id, b.id FROM spans s, LATERAL (SELECT id FROM points p WHERE p.x BETWEEN s.low AND s.high ORDER BY levenshtein(p.word, s.word), id LIMIT 1) b');

-- A bound may overflow for a row whose pairs PostgreSQL rules out sooner.
SELECT agrees('SELECT count(*) FROM points p JOIN spans s ON s.id < 3 + p.kind AND p.x BETWEEN s.id * 100000000 - 100000000 AND s.id * 100000000');

-- Nothing is gained where PostgreSQL must judge every pair.
SELECT reason FROM gpuext_why('SELECT p.id FROM points p JOIN spans s ON p.word ~ s.word');

-- Seeded conditions.
SELECT outcome ~ '^GpuAgg, Gpu(NestLoop|HashJoin)' AND outcome !~ 'FELL', count(*)
FROM generate_series(1, 80) seed, piped(format('SELECT count(*), sum(p.id * s.id) FROM (SELECT * FROM points WHERE id < 300) p %s JOIN spans s ON %s', one_of(seed, 1, '', 'LEFT', 'RIGHT'),
    (SELECT string_agg(format('(%s %s %s AND %s %s %s)', one_of(seed, arm, 'p.x', 'p.id', 'p.x - 9'), one_of(seed, arm + 1, '>', '>=', '=', '<'), one_of(seed, arm + 2, 's.low', 's.high', 's.id * 12'),
                              one_of(seed, arm + 3, 's.high', 's.low + 20', 's.kind'), one_of(seed, arm + 4, '>', '>=', '<>', '<='), one_of(seed, arm + 5, 'p.x', 'p.id', 'p.kind')), ' OR ')
     FROM generate_series(10, 10 + 10 * pick(seed, 2, 3), 10) arm))) outcome
GROUP BY 1;

DROP TABLE points, spans;
