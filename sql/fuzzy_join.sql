-- Joins on edit distances.
\pset format unaligned
\pset tuples_only on
SELECT layered('known');

CREATE FUNCTION pg_temp.on(condition text, kind text DEFAULT '', algorithm text DEFAULT 'auto') RETURNS text LANGUAGE sql
    RETURN searched(format('SELECT a.id, b.id FROM typed a %s JOIN known b ON %s', kind, condition), algorithm);

-- The share of all pairs that a condition's bound lets through, in percent.
CREATE FUNCTION pg_temp.candidates(condition text) RETURNS numeric LANGUAGE sql AS $$
    SELECT round(100 * (n->>'Candidate Pairs')::numeric / (80 * 439), 1)
    FROM nodes('SELECT a.id, b.id FROM typed a JOIN known b ON ' || condition) n WHERE n ? 'Candidate Pairs'
$$;

SELECT plan($$SELECT a.id, b.id FROM typed a JOIN known b ON levenshtein(a.word, b.word) <= 2$$);
SELECT plan($$SELECT a.id, b.id FROM typed a LEFT JOIN known b ON a.block = b.block AND a.word <~> b.word <= 2$$);

-- A bound is found for each of these.
SELECT c, pg_temp.on(c), pg_temp.on(c, '', 'segments'), pg_temp.candidates(c)
FROM unnest(ARRAY[
    'levenshtein(a.word, b.word) <= 2',
    'levenshtein(b.word, a.word) = 0',
    '3 > a.name <~> b.name',
    'levenshtein(a.title, b.title) <= 3',
    'levenshtein(a.word, b.word) BETWEEN 1 AND 2',
    'levenshtein(a.word, b.word) IN (1, 3)',
    'NOT levenshtein(a.word, b.word) > 1',
    'levenshtein_less_equal(a.word, b.word, 2) <= 2',
    'levenshtein(a.word, b.word, 2, 3, 4) <= 6',
    'levenshtein(upper(a.word), upper(b.word || b.code)) <= 2',
    'levenshtein(a.word, b.word) <= a.small',
    'levenshtein(a.word, b.word) <= least(a.small, b.small)',
    'levenshtein(a.word, b.word) <= a.share * 3',
    'levenshtein(a.word, b.word) <= greatest(1, length(a.word) / 4)',
    '1 - levenshtein(a.word, b.word)::float8 / greatest(length(a.word), length(b.word), 1) >= 0.75',
    '1 - levenshtein(lower(a.name), lower(b.name))::float4 / nullif(greatest(length(a.name), length(b.name)), 0) > 0.7',
    '1 - levenshtein(a.word, b.word)::numeric / greatest(length(a.word), length(b.word), 1) >= 0.75',
    'round(100.0 * levenshtein(a.title, b.title) / (length(a.title) + length(b.title))) < 3',
    'round(1 - levenshtein(a.word, b.word)::numeric / greatest(length(a.word), 1), 1) >= 0.8',
    'levenshtein(a.word, b.word) + levenshtein(a.name, b.name) <= 4',
    'levenshtein(a.word, b.word) <= 3 AND levenshtein(a.title, b.title) <= 3',
    'levenshtein(a.word, b.word) <= 1 OR levenshtein(a.name, b.name) = 1',
    'levenshtein(a.word, b.word) <= 1 OR a.id = b.id OR a.u = b.u',
    'a.title = b.title OR (a.block = b.block AND levenshtein(a.word, b.word) <= 1)',
    'CASE WHEN a.word = b.word THEN 3 WHEN levenshtein(a.word, b.word) <= 1 THEN 2 WHEN levenshtein(a.word, b.word) <= 4 THEN 1 ELSE 0 END >= 2',
    'least(levenshtein(a.word, b.word), levenshtein(a.title, b.title)) <= 1',
    'CASE WHEN a.word = b.word THEN 2 WHEN a.word <~> b.word <= 1 THEN 1 ELSE 0 END + CASE WHEN a.title <~> b.title <= 2 THEN 2 ELSE 0 END
     + (damerau_levenshtein(a.name, b.name) <= 1 IS TRUE)::int >= 2',
    'coalesce(levenshtein(a.word, b.word), 0) <= 1',
    'a.id < b.id AND levenshtein(a.word, b.word) <= 2',
    'a.u >= b.u AND levenshtein(a.word, b.word) <= 2',
    'a.block = b.block AND levenshtein(a.word, b.word) <= 2',
    'a.code = b.code AND soundex(a.word) = soundex(b.word) AND a.id > b.id AND levenshtein(a.title, b.title) <= 30',
    'damerau_levenshtein(a.word, b.word) <= 1',
    'jaro_winkler_similarity(a.word, b.word) >= 0.9',
    'levenshtein(a.word, b.word) <= (SELECT 1)',
    'levenshtein(a.word, b.word) <= 2 AND a.word !~ b.code']) c;

-- Here there is none, and every pair is evaluated.
SELECT c, pg_temp.on(c)
FROM unnest(ARRAY[
    'levenshtein(a.word, b.word) > 12',
    'levenshtein_less_equal(a.word, b.word, 2) <= 3',
    'levenshtein(a.word, b.word, 0, 1, 1) <= 1',
    'levenshtein(a.word, b.word) <= 1 OR a.id > b.id',
    'a.block = b.block AND levenshtein(a.word, b.word) % 7 = 0']) c;
SELECT searched($$SELECT levenshtein(a.word, b.word), count(*) FROM typed a, known b GROUP BY 1$$);

-- Kinds of join, and what they join.
SELECT pg_temp.on(c, kind)
FROM unnest(ARRAY['levenshtein(a.word, b.word) <= 1', 'a.block = b.block AND levenshtein(a.word, b.word) <= 1']) c, unnest('{LEFT,RIGHT}'::text[]) kind;
SELECT pg_temp.on('a.id = b.id AND levenshtein(a.word, b.word) <= 3', 'FULL');
SELECT searched(format('SELECT id FROM typed a WHERE %s EXISTS (SELECT FROM known b WHERE %s)', negation, c))
FROM unnest(ARRAY['a.word <~> b.word <= 1', 'a.word <~> b.word <= 4 AND b.id % 50 = a.small', 'a.code = b.code AND a.name <~> b.name < 2']) c,
     unnest('{"",NOT}'::text[]) negation;
SELECT searched($$SELECT a.id, b.id FROM known a JOIN known b ON a.id < b.id AND a.word <~> b.word <= 1$$);
SELECT searched($$SELECT t, id FROM unnest(ARRAY['abc', NULL, '', 'deqa']) t JOIN known ON levenshtein(t, word) <= 1$$);
SELECT searched($$SELECT t, id FROM (VALUES ('abc', 1), ('eeeee', 3)) v (t, k) LEFT JOIN known ON levenshtein(t, word) <= k$$);
SELECT searched($$SELECT a.id, b.id, c.id FROM typed a JOIN known b ON a.word <~> b.word <= 1 JOIN known c ON b.title <~> c.title <= 1$$);
SELECT searched($$SELECT a.id, n.id FROM typed a JOIN known b ON a.word <~> b.word <= 1 JOIN names n ON n.id = b.id$$);
SELECT searched($$SELECT a.id, b.id FROM typed a LEFT JOIN (SELECT * FROM known WHERE id < 0) b ON a.word <~> b.word <= 1$$);
CREATE FUNCTION pg_temp.alike(a text, b text) RETURNS bool LANGUAGE sql RETURN levenshtein(lower(a), lower(b)) < 2;
CREATE TEMP VIEW scored AS SELECT a.id, b.id AS other, levenshtein(a.word, b.word) AS edits FROM typed a, known b;
SELECT pg_temp.on('pg_temp.alike(a.name, b.name)'), searched('SELECT * FROM scored WHERE edits = 1');

-- Where the nodes above rely on a loop's order, it is kept or made again.
SELECT searched($$SELECT a.id FROM (SELECT * FROM typed ORDER BY id OFFSET 0) a LEFT JOIN known b ON a.word <~> b.word <= 1 ORDER BY a.id$$);
SELECT searched($$SELECT t, n FROM unnest(ARRAY['deqa', 'zzzzzzzz', 'abc']) WITH ORDINALITY u (t, n) LEFT JOIN known ON t <~> word <= 1 ORDER BY n$$);

-- A self-join looks at each pair once.
SELECT max(pairs) FILTER (WHERE test = '<') * 2 < max(pairs) FILTER (WHERE test = '<>') AS is_half
FROM (SELECT test, (n->>'Candidate Pairs')::int AS pairs
      FROM unnest('{<,<>}'::text[]) test,
           nodes(format('SELECT count(*) FROM known a JOIN known b ON a.id %s b.id AND a.word <~> b.word <= 2', test)) n) s;

-- Parameters, and rescans.
PREPARE within(int) AS SELECT count(*) FROM typed a JOIN known b ON levenshtein(a.word, b.word) <= $1;
SET plan_cache_mode = force_generic_plan;
SELECT searched(format('EXECUTE within(%s)', k)) FROM unnest('{0,2,-1,NULL}'::text[]) v, coalesce(v, 'NULL') k;
RESET plan_cache_mode;
SELECT searched($$SELECT k, (SELECT count(*) FROM typed a JOIN known b ON levenshtein(a.word, b.word) <= k) FROM generate_series(0, 2) k$$);

-- Errors arise as in the stock plan, though a bound would drop their pairs.
CREATE TABLE overlong AS SELECT id, word FROM known UNION ALL SELECT 999, repeat('a', 300);
SELECT searched(query) FROM unnest(ARRAY[
    'SELECT a.id FROM typed a JOIN overlong b ON levenshtein(a.word, b.word) <= 1',
    'SELECT a.id FROM overlong a LEFT JOIN typed b ON levenshtein(a.word, b.word) <= 1',
    'SELECT a.id FROM typed a JOIN overlong b ON a.id > b.id AND levenshtein(a.word, b.word) <= 1',
    'SELECT a.id, b.id FROM overlong a JOIN overlong b ON a.word <~> b.word <= 0',
    'SELECT id FROM typed a WHERE EXISTS (SELECT FROM overlong b WHERE levenshtein(a.word, b.word) <= 20)',
    'SELECT a.id FROM typed a JOIN known b ON levenshtein(a.word, b.word) / greatest(length(a.word), length(b.word)) < 1',
    'SELECT a.id FROM typed a JOIN known b ON levenshtein(a.word, b.word) <= (SELECT 1 / (count(*) - 80) FROM typed)',
    'SELECT count(*) FROM (SELECT FROM typed a JOIN known b ON levenshtein(a.word, b.word) <= 1 LIMIT 7) s',
    'SELECT count(*) FROM (SELECT FROM overlong a LEFT JOIN typed b ON levenshtein(a.word, b.word) <= 9 LIMIT 7) s']) query;
DROP TABLE overlong;

-- A constant can be longer than any string on a device.
SELECT pg_temp.on($$a.word <~> b.word <= 1 AND a.name <~> repeat('x', 300) > 280 + b.small$$);

-- A loop stops at a row's first match or at its LIMIT, and never meets the last row here.
CREATE TABLE trapped AS SELECT id, word, '1' AS digits, 1 AS one FROM known UNION ALL SELECT 999, 'abc', 'x', 0;
SELECT searched(format('SELECT id FROM typed a WHERE word <> %L AND EXISTS (SELECT FROM trapped b WHERE a.word <~> b.word <= 20 AND %s)', '', c))
FROM unnest(ARRAY['a.id / b.one > 0', 'b.digits::int <= a.id', '1 / b.one > 0', 'b.digits::int > 0', $$b.word LIKE '%a%'$$]) c;
SELECT searched($$SELECT count(*) FROM (SELECT FROM typed a LEFT JOIN (SELECT word, digits::int AS n FROM trapped OFFSET 0) b
                                        ON a.word <~> b.word <= 20 AND n > 0 LIMIT 3) s$$);
DROP TABLE trapped;

-- Nor does the device look much further than that.
SELECT c, searched(query), (SELECT (n->>'Candidate Pairs')::int < 80 * 9000 / 20 FROM nodes(query) n WHERE n ? 'Candidate Pairs')
FROM unnest(ARRAY['a.word <~> b.word > 3', 'a.word <~> b.word <= 12', 'a.id % 2 = b.id % 2 AND a.word <~> b.word > 3']) c,
     format('SELECT id FROM typed a WHERE word IS NOT NULL AND EXISTS (SELECT FROM names b WHERE %s)', c) query;

-- What is built from a cached column stays.
SELECT count(gpuext_evict('typed'));
SELECT n->>'Search Index'
FROM generate_series(1, 2) run, nodes('SELECT id FROM known a WHERE EXISTS (SELECT FROM typed b WHERE a.word <~> b.word <= 1) AND ' || run || ' > 0') n
WHERE n ? 'Search Index';

-- By cost, core keeps the joins that it is done with after a few pairs.
SET gpuext.mode = auto;
SELECT query, ran(query) LIKE '%GpuFuzzyJoin%' AS offloaded FROM unnest(ARRAY[
    'SELECT count(*) FROM names a WHERE EXISTS (SELECT FROM names b WHERE a.word <~> b.word <= 1)',
    'SELECT count(*) FROM names a WHERE EXISTS (SELECT FROM names b WHERE a.word <~> b.word <= 12)',
    'SELECT a.id FROM names a JOIN names b ON a.word <~> b.word <= 12 LIMIT 5',
    'SELECT a.id FROM typed a JOIN known b ON a.word <~> b.word <= 1 WHERE a.id = 5 AND b.id < 9']) query;

-- An index on the id or on a blocking key does not keep a join from the device, in a cursor either.
CREATE TABLE keyed_names AS SELECT id, word, id % 3 AS town FROM names WHERE id <= 3000;
ALTER TABLE keyed_names ADD PRIMARY KEY (id);
CREATE INDEX ON keyed_names (town);
VACUUM ANALYZE keyed_names;
SELECT gpuext_prewarm('keyed_names');
SELECT ran(query), ran('DECLARE pairs CURSOR FOR ' || query) AS in_cursor
FROM unnest(ARRAY[
    'SELECT a.id, b.id FROM @ a JOIN @ b ON a.id < b.id AND levenshtein(a.word, b.word) <= 1',
    'SELECT a.id, b.id FROM @ a JOIN @ b ON a.id < b.id AND a.town = b.town AND levenshtein(a.word, b.word) <= 1',
    'SELECT count(*) FROM @ a JOIN @ b ON a.id < b.id AND levenshtein(a.word, b.word)::float8 / (length(a.word) + 1) < 0.2',
    'SELECT id FROM @ a WHERE NOT EXISTS (SELECT FROM @ b WHERE b.id < a.id AND levenshtein(a.word, b.word) <= 1)',
    'SELECT a.id, b.id FROM @ a JOIN @ b ON a.id < b.id AND levenshtein(a.word, b.word) <= 1 ORDER BY 1, 2']) form,
     replace(form, '@', 'keyed_names') query;
SELECT ran('SELECT (SELECT min(levenshtein(a.word, b.word)) FROM keyed_names b WHERE b.id BETWEEN a.id + 1 AND a.id + 900) FROM keyed_names a');
SELECT piped('SELECT a.id, b.id FROM keyed_names a JOIN keyed_names b ON a.id < b.id AND a.id < 200 AND levenshtein(a.word, b.word) <= 1');
DROP TABLE keyed_names;
RESET gpuext.mode;

SELECT reason FROM gpuext_why($$SELECT 1 FROM typed a JOIN known b ON levenshtein(format(a.word), b.word) <= 1$$) WHERE reason LIKE 'fuzzy join%';
