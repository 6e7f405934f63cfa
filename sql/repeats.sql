-- A fuzzy join searches once for left rows that agree in all that it reads.
\pset format unaligned
\pset tuples_only on

-- 600 rows of 40 kinds, which keep coming back.  A few strings are too long for a device.
CREATE TEMP TABLE mentions AS
SELECT i AS id, word, name, block, share, CASE WHEN i % 300 = 0 THEN repeat('ab', 150) ELSE word END AS remark,
       (ARRAY['0', '-0', 'NaN'])[1 + i % 3]::float8 AS zero
FROM generate_series(1, 600) i JOIN known ON known.id = 100 + pick(i, 1, 40);
ANALYZE mentions;

CREATE FUNCTION pg_temp.candidates(source text, condition text) RETURNS bigint LANGUAGE sql AS $$
    SELECT (n->>'Candidate Pairs')::bigint
    FROM nodes(format('SELECT b.id FROM %s a LEFT JOIN known b ON %s', source, condition)) n WHERE n ? 'Candidate Pairs'
$$;
CREATE TEMP TABLE kinds AS SELECT DISTINCT word, block FROM mentions;
SELECT pg_temp.candidates('mentions', c) <= pg_temp.candidates('kinds', c)
FROM unnest(ARRAY['levenshtein(a.word, b.word) <= 2', 'levenshtein(a.word, b.word) <= 3 AND a.block >= b.block + 0', 'a.word % b.word']) c;

-- Rows differ by a column that only PostgreSQL's condition reads, and by a numeric.
CREATE FUNCTION pg_temp.is_even(n int) RETURNS bool LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN n % 2 = 0; END';
SELECT searched(format(q, c))
FROM unnest(ARRAY[
    'levenshtein(a.word, b.word) <= 2',
    'levenshtein(a.word, b.word) <= 2 AND a.block = b.block',
    'levenshtein(a.word, b.word) <= a.block / 2 OR a.name <~> b.name <= 1',
    'a.remark <~> b.word <= 1',
    'a.word % b.word',
    'jaro_winkler_similarity(a.name, b.name) >= 0.9',
    'levenshtein(a.word, b.word) <= 1 AND (a.zero < b.block OR b.small = 1)',
    'levenshtein(a.word, b.word) <= 1 AND a.share < b.share',
    'levenshtein(a.word, b.word) <= 1 AND pg_temp.is_even(a.id + b.id)']) c,
     unnest(ARRAY['SELECT a.id, b.id FROM mentions a LEFT JOIN known b ON %s',
                  'SELECT a.id FROM mentions a WHERE NOT EXISTS (SELECT FROM known b WHERE %s)']) q;
SELECT searched(q) FROM unnest(ARRAY[
    'SELECT a.id FROM mentions a WHERE EXISTS (SELECT FROM known b WHERE levenshtein(a.word, b.name) <= 2)',
    'SELECT a.id, b.id FROM mentions a, LATERAL (SELECT id FROM known ORDER BY a.word <~> word, id LIMIT 3) b',
    'SELECT a.id, b.id FROM mentions a LEFT JOIN LATERAL (SELECT id FROM known WHERE a.name <~> name <= 2 ORDER BY a.name <~> name FETCH FIRST ROW WITH TIES) b ON true',
    'SELECT a.id, b.id FROM mentions a, known b ORDER BY a.word <~> b.name, a.id, b.id LIMIT 30']) q;

-- Where the kept pairs would take too much memory, the later rows are searched for one by one.
CREATE TEMP TABLE echoes AS SELECT i AS id, spell(i / 2, 4, 'abcdefgh') AS word FROM generate_series(1, 700) i;
ANALYZE echoes;
SET gpuext.test_room = '1MB';
SELECT searched('SELECT count(*), sum(a.id * b.id) FROM echoes a LEFT JOIN known b ON levenshtein(a.word, b.word) <= 6');
SELECT pg_temp.candidates('echoes', 'levenshtein(a.word, b.word) <= 6')::float8
       / (SELECT count(*) FROM echoes a, known b WHERE levenshtein(a.word, b.word) <= 6) BETWEEN 0.55 AND 0.95;
