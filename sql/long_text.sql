-- Text of any length is a key, an argument and a result.  A value past the limit costs only its own row.
\pset format unaligned
\pset tuples_only on
SET statement_timeout = '60s';

-- Inline, compressed and out of line, with long common beginnings and repeats.
CREATE FUNCTION pg_temp.noise(seed int, size int) RETURNS text LANGUAGE sql
    RETURN (SELECT left(string_agg(md5(seed || '.' || i), '' ORDER BY i), size) FROM generate_series(0, size / 32) i);
CREATE TABLE pages AS
SELECT i AS id, i % 7 AS kind, spell(i, 3 + pick(i, 1, 4), 'abc') AS word,
       CASE pick(i, 2, 12) WHEN 0 THEN NULL WHEN 1 THEN repeat('страница ', 25 + pick(i, 3, 9)) WHEN 2 THEN repeat('x', 3000) || pick(i, 3, 20)
            WHEN 3 THEN pg_temp.noise(pick(i, 3, 9), 9000) || pick(i, 4, 3) WHEN 4 THEN repeat('ab', 127 + pick(i, 3, 3))
            WHEN 5 THEN pg_temp.noise(1, 250 + pick(i, 3, 900)) ELSE 'https://example.org/' || pick(i, 3, 150) END AS body
FROM generate_series(1, 1200) i;
CREATE TABLE links AS SELECT id, body FROM pages WHERE id % 5 = 0;
VACUUM ANALYZE pages, links;

-- Also counts the rows that PostgreSQL had to judge.
CREATE FUNCTION pg_temp.judged(query text) RETURNS text LANGUAGE sql
    RETURN piped(query) || '; ' || (SELECT coalesce(sum((n->>'Rows Left to Core')::int), 0) FROM nodes(query) n);

SELECT pg_temp.judged(query) FROM unnest(ARRAY[
    $$SELECT body, count(*) FROM pages GROUP BY 1$$,
    $$SELECT count(DISTINCT body), length(max(body)), sum(length(body)) FROM pages$$,
    $$SELECT id, body FROM pages ORDER BY body DESC, id$$,
    $$SELECT id FROM pages ORDER BY body COLLATE "und-x-icu", id LIMIT 700$$,
    $$SELECT p.id, l.id FROM pages p JOIN links l USING (body)$$,
    $$SELECT p.kind, count(*) FROM pages p JOIN links l USING (body) GROUP BY 1$$,
    $$SELECT id FROM pages p WHERE NOT EXISTS (SELECT FROM links l WHERE l.body = p.body)$$,
    $$SELECT count(*) FROM pages WHERE body LIKE '%x17' OR body ILIKE '%СТРАНИЦА с%' OR body ~ '[0-9a-f]{8}2$'$$,
    $$SELECT count(*) FROM pages WHERE body = repeat('x', 3000) || '3' OR body > repeat('ab', 128) AND body < 'b'$$,
    $$WITH b AS MATERIALIZED (SELECT body, count(*) n FROM pages GROUP BY 1) SELECT x.body, y.n FROM b x JOIN b y USING (body)$$,
    $$SELECT kind, length(lower(body)), count(*) FROM pages GROUP BY 1, lower(body)$$]) query;
SELECT compiled($$SELECT kind, count(*) FILTER (WHERE body LIKE '%ab'), max(length(body)) FROM pages GROUP BY 1$$);

-- A table of groups takes keys of up to 64 kB.  Longer ones are sorted.
CREATE TABLE twins AS SELECT i AS id, repeat('a', (ARRAY[2047, 2048, 4096, 65535])[1 + i % 4] - 1) || i % 3 AS body FROM generate_series(1, 48) i;
SELECT compiled('SELECT min(id) FROM twins GROUP BY body'), compiled($$SELECT min(id) FROM twins GROUP BY body || '.'$$);
DROP TABLE twins;

-- gpuext's own edit distance takes long strings, and fuzzystrmatch's keeps its error.
SELECT pg_temp.judged(query) FROM unnest(ARRAY[
    $$SELECT sum(body <~> 'https://example.org/7'), max(body <~> repeat('ab', 150)) FROM pages$$,
    $$SELECT id FROM pages WHERE id % 9 = 0 AND body <~> (repeat('x', 3000) || '12') <= 1$$,
    $$SELECT p.id, l.id FROM pages p JOIN links l ON p.body <~> l.body <= 1 AND p.id < 60 AND length(p.body) < 400 AND length(l.body) < 900$$,
    $$WITH b AS MATERIALIZED (SELECT body FROM links WHERE length(body) < 400 GROUP BY 1)
      SELECT count(*) FROM b x JOIN b y ON x.body <~> y.body <= 2$$]) query;
SELECT same(query) FROM unnest(ARRAY[
    $$SELECT id FROM pages ORDER BY body <~> repeat('ab', 127), id LIMIT 120$$,
    $$SELECT id FROM pages WHERE levenshtein(body, 'https://example.org/7') <= 1$$,
    $$SELECT id FROM pages WHERE length(body) <= 255 AND levenshtein(body, 'https://example.org/7') <= 1$$,
    $$SELECT id FROM pages WHERE levenshtein(word, repeat('ab', 128)) <= 1$$,
    $$SELECT id FROM pages WHERE body LIKE '%x1%' ORDER BY levenshtein(word, 'abc'), id LIMIT 5$$]) query;
SELECT agrees($$SELECT count(*) FROM pages p JOIN links l ON levenshtein(p.body, l.body) <= 1$$);

-- The limit is 256 kB, which the long values of one row share.  Equal strings meet whether or not they were within it.
CREATE TABLE tomes AS
SELECT size AS id, repeat('a', size) AS first, repeat('b', size) AS second, repeat('c', size) AS third, repeat('d', size) AS fourth, repeat('e', size) AS fifth
FROM unnest('{5,2000,100000,262144,262145}'::int[]) size;
CREATE TABLE titles AS SELECT id, fifth FROM tomes;
VACUUM ANALYZE tomes, titles;
SELECT pg_temp.judged(query) FROM unnest(ARRAY[
    $$SELECT id FROM tomes WHERE first LIKE '%a'$$,
    $$SELECT t.id FROM tomes t JOIN titles u ON u.fifth = t.fifth WHERE t.second < t.third AND t.third < t.fourth$$,
    $$SELECT count(*) FROM titles u JOIN (SELECT * FROM tomes WHERE second < third AND third < fourth) t ON u.fifth = t.fifth$$,
    $$SELECT fifth, count(*) FROM titles WHERE id <= 262144 GROUP BY 1$$]) query;

-- A result may have more long strings than fit the buffer, from tables and from PostgreSQL's nodes.
SELECT count(gpuext_prewarm('tomes', ARRAY[name])) FROM unnest('{first,second,third,fourth,fifth}'::text[]) name;
SELECT piped(query) FROM unnest(ARRAY[
    $$SELECT a.fifth, b.fifth, c.fifth, d.fifth, e.fifth FROM titles a JOIN titles b USING (fifth) JOIN titles c USING (fifth) JOIN titles d USING (fifth) JOIN titles e USING (fifth)$$,
    $$SELECT * FROM (SELECT size, repeat('a', size), repeat('b', size / 9), repeat('c', size / 9), repeat('d', size / 9), repeat('e', size / 9)
                     FROM unnest('{150000,7,3000}'::int[]) size OFFSET 0) s ORDER BY size$$]) query;

DROP TABLE pages, links, tomes, titles;
