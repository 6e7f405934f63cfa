-- Joins and sorts with hundreds of nodes in a program, and with as many keys as a device takes.
\pset format unaligned
\pset tuples_only on
SELECT layered('known');

-- Repeats a term, with %1$s from 1 to n.
CREATE FUNCTION pg_temp.terms(term text, glue text, n int) RETURNS text LANGUAGE sql
    RETURN (SELECT string_agg(format(term, i), glue ORDER BY i) FROM generate_series(1, n) i);

-- The share of all pairs that are candidates, in percent.
CREATE FUNCTION pg_temp.candidates(query text) RETURNS numeric LANGUAGE sql AS $$
    SELECT round(100 * (n->>'Candidate Pairs')::numeric / (80 * 439)) FROM nodes(query) n WHERE n ? 'Candidate Pairs'
$$;

-- A limit is found wherever the distance stands among the conditions.
CREATE TEMP TABLE conditions (name text, condition text);
INSERT INTO conditions VALUES
    ('first', 'levenshtein(a.word, b.word) <= 2 AND ' || pg_temp.terms('a.id + b.id <> 3 * %s', ' AND ', 120)),
    ('last', pg_temp.terms('a.id + b.id <> 3 * %s', ' AND ', 120) || ' AND levenshtein(a.word, b.word, 1, 1, 1) + 0 + 0 <= 2'),
    ('by row', 'levenshtein(a.word, b.word) <= CASE ' || pg_temp.terms('WHEN a.id = 5 * %1$s THEN %1$s %% 3', ' ', 80) || ' END'),
    ('sum', 'levenshtein(a.word, b.word) + ' || pg_temp.terms('(a.id + b.id = 4 * %s)::int', ' + ', 100) || ' <= 2'),
    ('or', pg_temp.terms('(levenshtein(a.word, b.word) <= %1$s %% 3 AND b.id %% 100 = %1$s)', ' OR ', 99)),
    ('many columns', pg_temp.terms('levenshtein(a.word || %1$s, b.word || %1$s) <= 2', ' AND ', 40)),
    ('many operands', pg_temp.terms('levenshtein(a.word || %1$s, b.word || %1$s) = %1$s %% 2', ' OR ', 20));
SELECT name, searched(query), pg_temp.candidates(query)
FROM conditions, format('SELECT a.id, b.id FROM typed a JOIN known b ON %s', condition) query;
SELECT name, searched(format('SELECT a.id, b.id FROM typed a LEFT JOIN known b ON %s', condition), 'segments'),
       searched(format('SELECT a.id FROM typed a WHERE NOT EXISTS (SELECT FROM known b WHERE %s)', condition))
FROM conditions WHERE name !~ 'many';

-- With more operands than are searched one by one, every pair is a candidate.
SELECT searched('SELECT a.id, b.id FROM typed a JOIN known b ON a.id < 50 AND (' ||
                pg_temp.terms('levenshtein(a.word || %1$s, b.word || %1$s) = %1$s %% 3', ' OR ', 40) || ')');

-- A limit that only PostgreSQL can compute is searched by from the second left row on.
SELECT searched(query), pg_temp.candidates(query)
FROM format('SELECT a.id, b.id FROM typed a LEFT JOIN known b ON %s AND levenshtein(a.word, b.word) <= (SELECT bit_xor(2) FROM known WHERE id = 1)',
            pg_temp.terms('a.id + b.id <> 3 * %s', ' AND ', 60)) query;

-- Best matches by a large key, under large conditions.
SELECT searched(query), pg_temp.candidates(query) < 50
FROM format('SELECT a.id, m.id FROM typed a, LATERAL (SELECT id FROM known b WHERE %s ORDER BY levenshtein(a.word, b.word) + %s, id LIMIT 2) m',
            pg_temp.terms('a.id + b.id <> 3 * %s', ' AND ', 60), pg_temp.terms('(a.id + b.id = 4 * %s)::int', ' + ', 60)) query;

-- Either side may be what another operator has made, which has no row ids and nothing in the cache.
SELECT side, searched(format('SELECT a.id, b.id FROM typed a LEFT JOIN %s b ON %s', made, condition), 'segments'),
       searched(format('SELECT a.id, b.id FROM %s a JOIN typed b ON %s', made, condition))
FROM (VALUES ('grouping', '(SELECT word, min(id) AS id FROM known GROUP BY word)'),
             ('limit', '(SELECT word, id FROM known ORDER BY block, id LIMIT 200)'),
             ('union', '(SELECT word, min(id) AS id FROM known GROUP BY word UNION ALL SELECT word, max(id) FROM typed GROUP BY word)')) sides (side, made),
     conditions
WHERE name = 'first';

-- Large conditions of a hash join, and large sort keys.
SELECT piped(format('SELECT l.id, r.id FROM lefts l %s JOIN rights r ON l.k = r.k AND %s', kind,
                    pg_temp.terms('l.id + r.id <> 7 * %s', ' AND ', 150)))
FROM unnest('{"",LEFT,FULL}'::text[]) kind;
SELECT piped(format('SELECT id FROM rights ORDER BY %s DESC, id %s', pg_temp.terms('k %% (%s + 1)', ' + ', 150), bound))
FROM unnest(ARRAY['', 'LIMIT 7']) bound;

-- Row i differs from the others in column i % 33 at most, so each key decides some pairs and some ties.
SELECT 'CREATE TABLE keyed AS SELECT i AS id, spell(i % 40, 4, ''abc'') AS word, ' ||
       string_agg(format('(CASE WHEN i %% 33 = %1$s THEN nullif(i %% 5, 4) ELSE 1 END)::%2$s AS c%1$s', n,
                         (ARRAY['int', 'text', 'int8', 'numeric', 'float8'])[1 + n % 5]), ', ' ORDER BY n) ||
       ' FROM generate_series(1, 660) i' AS creation
FROM generate_series(1, 32) n \gset
:creation;
VACUUM ANALYZE keyed;

SELECT piped(format('SELECT a.id, b.id FROM keyed a %s JOIN keyed b ON %s', kind, pg_temp.terms('a.c%1$s = b.c%1$s', ' AND ', 32)))
FROM unnest('{"",LEFT,FULL}'::text[]) kind;
SELECT searched(format('SELECT a.id, b.id FROM keyed a JOIN keyed b ON %s AND levenshtein(a.word, b.word) <= 1',
                       pg_temp.terms('a.c%1$s = b.c%1$s', ' AND ', 32)), algorithm)
FROM unnest('{auto,segments}'::text[]) algorithm;
SELECT piped(format('SELECT id FROM keyed ORDER BY %s, id DESC %s', pg_temp.terms('c%s ' || direction, ', ', 31), bound))
FROM unnest(ARRAY['', 'DESC NULLS LAST']) direction, unnest(ARRAY['', 'LIMIT 20']) bound;
SELECT searched(format('SELECT a.id, m.id FROM typed a, LATERAL (SELECT id FROM keyed b ORDER BY levenshtein(a.word, b.word), %s, id LIMIT 3) m',
                       pg_temp.terms('c%s', ', ', 30)));
DROP TABLE keyed;

-- Strings with long common endings and beginnings are cut unevenly.
CREATE TABLE traders AS
SELECT i AS id, one_of(i % 2, 1, '', 'The Old ') || spell(i / 2, 3 + pick(i / 2, 2, 8), 'abcdefgh') || repeat('x', i % 2) ||
                one_of(i / 4, 3, ' Holdings Ltd', ' Holding Ltd', ' Trading') AS name
FROM generate_series(1, 600) i;
ANALYZE traders;
SELECT searched(format('SELECT a.id, b.id FROM traders a JOIN traders b ON a.id < b.id AND %s', condition), 'segments')
FROM unnest(ARRAY['levenshtein(a.name, b.name) <= 2', 'levenshtein(a.name, b.name) <= 0.25 * length(b.name)']) condition;
DROP TABLE traders;
