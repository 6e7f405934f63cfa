-- The distance functions: their forms, results and errors.
\pset format unaligned
\pset tuples_only on

-- Every form, with the column on either side.
SELECT same($$SELECT id, levenshtein(word, 'abcde'), levenshtein('abcde', word) FROM names$$);
SELECT same($$SELECT id, levenshtein(word, 'abcde', 1, 3, 2), levenshtein('abcde', word, 1, 3, 2) FROM names$$);
SELECT same($$SELECT id, levenshtein_less_equal(word, 'abcde', 2), levenshtein_less_equal(word, 'abcde', -1) FROM names$$);
SELECT same($$SELECT id, levenshtein_less_equal(word, 'abcde', 2, 1, 5, 4) FROM names$$);
SELECT same($$SELECT id, word <~> 'abcde', name <~> 'Дé語' FROM names$$);
SELECT same($$SELECT id, levenshtein(word, name), levenshtein(name, code, small, 2, id % 3) FROM names$$);
SELECT same($$SELECT id, levenshtein_less_equal(word, 'abcde', small - 2) FROM names$$);

-- Characters, not bytes, also where two share a symbol.
SELECT same($$SELECT id, levenshtein(name, 'ДҔé😀') FROM names$$);
SELECT same($$SELECT id FROM names WHERE levenshtein(name, 'ДД') = 0$$);
SELECT same($$SELECT id FROM names WHERE levenshtein(name, 'éé') <= 1$$);

-- Empty and null arguments.  An empty string lifts the bound.
SELECT same($$SELECT id, levenshtein(word, ''), levenshtein_less_equal(word, '', 2), levenshtein('', word, 2, 3, 4) FROM names$$);
SELECT same($$SELECT count(*) FROM names WHERE levenshtein_less_equal(word, 'abcdeabcde', 2) > 3$$);
SELECT same($$SELECT count(*) FROM names WHERE levenshtein(word, 'abc') IS NULL$$);
SELECT same($$SELECT count(*) FROM names WHERE levenshtein(word, (SELECT NULL::text)) <= 2$$);
SELECT same($$SELECT count(*) FROM names WHERE coalesce(levenshtein(word, (SELECT NULL::text)), 1) <= 2$$);

-- Zero and equal costs.  Negative and huge ones are core's.
SELECT same($$SELECT id FROM names WHERE levenshtein(word, 'abcde', 0, 1, 1) <= 1$$);
SELECT same($$SELECT id FROM names WHERE levenshtein(word, 'abcde', 0, 0, 0) = 0$$);
SELECT same($$SELECT id FROM names WHERE levenshtein(word, 'abcde', 7, 7, 7) < 15$$);
SELECT same($$SELECT id FROM names WHERE levenshtein(word, 'abcde', 1000, 30, 999999) <= 1060$$);
SELECT same($$SELECT id, levenshtein(word, 'abc', -1, -1, -1), levenshtein_less_equal(word, 'abc', 1, -2, 1, 1) FROM names$$);
SELECT same($$SELECT sum(levenshtein(word, 'abc', 2000000000, 1, 1)) FROM names$$) LIKE 'device: %';

-- Every length up to the limit, against patterns around each word size of the kernels.
CREATE TABLE lengths AS
SELECT n, spell(n, n, 'ab') AS narrow, spell(n, n, 'aé語') AS wide FROM generate_series(0, 255) n;
VACUUM lengths;
SELECT m, same(format('SELECT levenshtein(narrow, %L), levenshtein(wide, %L) FROM lengths', spell(m, m, 'abc'), spell(m, m, 'a語')))
FROM unnest(ARRAY[1, 7, 8, 9, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 192, 193, 254, 255]) m;
SELECT same($$SELECT n FROM lengths WHERE levenshtein(narrow, repeat('z', 255)) = 255$$);
SELECT same($$SELECT n FROM lengths WHERE levenshtein(narrow, 'z') BETWEEN 252 AND 254$$);
SELECT same($$SELECT n FROM lengths ORDER BY levenshtein(narrow, repeat('z', 254)), n DESC LIMIT 3$$);
SELECT same($$SELECT levenshtein(narrow, wide), levenshtein(wide, narrow, 3, 2, 4) FROM lengths$$);

-- The length error belongs to the rows that core would evaluate.
CREATE TABLE long AS
SELECT id, word, CASE id WHEN 500 THEN repeat('é', 255) WHEN 700 THEN repeat('q', 256) WHEN 900 THEN repeat('abc', 100000)
                 ELSE word END AS body
FROM names WHERE id <= 1000;
VACUUM long;
SELECT same($$SELECT count(*) FROM long WHERE levenshtein(body, 'abc') <= 1$$);
SELECT same($$SELECT count(*) FROM long WHERE levenshtein_less_equal(body, 'abc', 1) <= 1$$);
SELECT same($$SELECT count(*) FROM long WHERE id < 700 AND levenshtein(body, 'abc') <= 1$$);
SELECT same($$SELECT count(*) FROM long WHERE abs(id) < 700 AND levenshtein(body, 'abc') <= 1$$);
SELECT same($$SELECT count(*) FROM long WHERE length(body) <= 255 AND levenshtein(body, 'abc') <= 1$$);
SELECT same($$SELECT count(*) FROM long WHERE id IN (700, 900) OR levenshtein(body, 'abc') <= 1$$);
SELECT same($$SELECT sum(CASE WHEN id::text NOT IN ('700', '900') THEN levenshtein(body, 'abc') END) FROM long$$) LIKE 'core: (%';
SELECT same($$SELECT CASE WHEN abs(id) < 700 THEN levenshtein(body, 'abc') END FROM long$$);
SELECT same($$SELECT * FROM (SELECT id FROM long WHERE levenshtein(body, 'abc') <= 2 LIMIT 5) s$$);
SELECT same($$SELECT id FROM long ORDER BY levenshtein(body, 'abc'), id LIMIT 1$$);
SELECT same($$SELECT levenshtein(body, 'x') FROM long ORDER BY levenshtein(word, 'abc'), id LIMIT 1$$);
SELECT same($$SELECT count(*) FROM long WHERE levenshtein(body, 'abc') <= 3 AND levenshtein(word, 'zzzzzzz') <= 1$$);
SELECT same($$SELECT count(*) FROM long WHERE levenshtein(word, 'zzzzzzz') <= 1 AND levenshtein(body, 'abc') <= 3$$);
SELECT same($$SELECT sum(levenshtein_less_equal(body, '', 2)) FROM long$$);
SELECT same($$SELECT count(*) FROM long WHERE levenshtein(word, repeat('a', 256)) <= 1$$);
SELECT same($$SELECT count(*) FROM long WHERE word = '' AND levenshtein(word, repeat('a', 256)) = 256$$);
SELECT same($$SELECT count(*) FROM long WHERE levenshtein(left(body, 10), 'abcabcabca') <= 1$$);
SELECT left(same($$SELECT id / 100, count(DISTINCT levenshtein(body, 'abc')) FROM long GROUP BY 1 ORDER BY 1 LIMIT 1$$), 4);
CREATE INDEX ON long (id);
SET enable_seqscan = off;
SELECT same($$SELECT count(*) FROM long WHERE id IN (1, 2, 3, 4, 5, 6) AND levenshtein(body, 'abc') <= 3$$);
RESET enable_seqscan;
DELETE FROM long WHERE id IN (700, 900);
SELECT same($$SELECT count(*) FROM long WHERE levenshtein(body, 'abc') <= 1$$);

-- <~> has no such limit.  It agrees with levenshtein where that is defined.
INSERT INTO long VALUES (1001, '', repeat('abc', 1000));
SELECT same($$SELECT id, body <~> repeat('abd', 1000) FROM long ORDER BY 2, 1 LIMIT 1$$);
SELECT same($$SELECT id, body <~> 'abc' FROM long ORDER BY 2 DESC NULLS LAST, 1 LIMIT 1$$);
SET gpuext.mode = off;
SELECT count(*), count(*) FILTER (WHERE a.wide <~> b.wide <> levenshtein(a.wide, b.wide)
                                     OR a.narrow <~> b.wide <> levenshtein(a.narrow, b.wide))
FROM lengths a JOIN lengths b ON (a.n * 7 + b.n) % 31 = 0;
SELECT 'kitten' <~> 'sitting', '' <~> '', 'é' <~> '', NULL <~> 'a', repeat('é', 1000000) <~> 'xé';
SELECT repeat('a', 1000001) <~> 'a';
SET statement_timeout = '100ms';
SELECT repeat('ab', 500000) <~> repeat('ba', 500000);
RESET statement_timeout;
RESET gpuext.mode;

-- The functions are recognised under any name and in any schema, and only they are.
BEGIN;
CREATE SCHEMA elsewhere;
ALTER EXTENSION fuzzystrmatch SET SCHEMA elsewhere;
ALTER FUNCTION elsewhere.levenshtein(text, text) RENAME TO edits;
CREATE FUNCTION levenshtein(text, text) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN 0; END';
SELECT same($$SELECT count(*) FROM names WHERE elsewhere.edits(word, 'abc') <= 1$$);
SELECT same($$SELECT count(*) FROM names WHERE levenshtein(word, 'abc') <= 1$$);
ROLLBACK;

DROP TABLE lengths, long;
