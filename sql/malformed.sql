-- Text that is not valid in the database's encoding, or has a zero byte, is left to PostgreSQL.
-- Minor releases differ in what they make of it, so these tests show only that the outcome is stock's.
\pset format unaligned
\pset tuples_only on
SELECT layered('known');

-- A superuser's binary cast stands in for a damaged or wrongly loaded table.
CREATE CAST (bytea AS text) WITHOUT FUNCTION;
CREATE TABLE flaws AS
SELECT id::int, flaw, decode(hex, 'hex')::text AS s
FROM ROWS FROM (unnest(ARRAY['cut character', 'zero byte', 'stray continuation', 'lead before ASCII', 'overlong form', 'surrogate', 'no lead']),
                unnest(ARRAY['6162c3', '6162006364', '61a962', '61c36263', '61c0af', '61eda080', '61ff62'])) WITH ORDINALITY f (flaw, hex, id);

-- A bad byte at each place of strings of each length.
CREATE TABLE places AS
SELECT overlay(convert_to(repeat('a', length), 'utf8') PLACING bad FROM place)::text AS s
FROM generate_series(1, 26) length, generate_series(1, length) place, unnest(ARRAY['\x00', '\x80', '\xc3']::bytea[]) bad;

-- Neighbours that would be valid if they were one string.
CREATE TABLE halves AS SELECT half::text AS s FROM unnest(ARRAY['\x61', '\x61c3', '\x', NULL, '\xa962', '\xc3a9']::bytea[]) half;
DROP CAST (bytea AS text);
SELECT left_to_core FROM work($$SELECT FROM halves WHERE s <~> 'a' <= 1$$);
DROP TABLE halves;
SELECT count(*) FROM places;
SELECT left_to_core FROM work($$SELECT FROM places WHERE s <~> 'a' <= 1$$);
SELECT left_to_core FROM work($$SELECT FROM names WHERE name <~> 'a' <= 1$$);

CREATE TABLE damaged AS SELECT id + 100 AS id, word AS s FROM known UNION ALL SELECT id, s FROM flaws;
VACUUM ANALYZE damaged;

-- The flaws for which a query differs from stock or reaches no device.  %1$s is the flawed row's id.
CREATE FUNCTION misjudged(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    flaw record;
    before numeric;
    found text := '';
BEGIN
    FOR flaw IN SELECT * FROM flaws LOOP
        before := sum(scans + pipelines) FROM gpuext_stat();
        IF answer(format(query, flaw.id), 'always') <> answer(format(query, flaw.id), 'off') THEN
            found := format('%s DIFFERS for %s;', found, flaw.flaw);
        ELSIF sum(scans + pipelines) = before FROM gpuext_stat() THEN
            found := format('%s no device for %s;', found, flaw.flaw);
        END IF;
    END LOOP;
    RETURN coalesce(nullif(found, ''), 'as stock');
END $$;

-- Operations of a device, and expressions that are computed while packing, on one flawed row and on none.
SELECT test, misjudged(format('SELECT count(*), sum(id) FROM damaged WHERE CASE WHEN id = %%1$s OR id > 100 THEN %s END', test)),
       misjudged(format('SELECT count(*), sum(id) FROM damaged WHERE CASE WHEN id > 100 THEN %s END', test))
FROM unnest(ARRAY['length(s) = 2', 'length(s) = 3', $$s LIKE 'ab_'$$, $$s LIKE '%%_c%%'$$, $$'abc' LIKE s$$, $$s = 'ab'$$, $$s > 'ab'$$,
                  $$levenshtein(s, 'ab') <= 1$$, $$s <~> 'ab' <= 1$$, $$jaro_winkler_similarity(s, 'ab') > 0.8$$,
                  $$reverse(s) LIKE '%%a'$$, $$left(s, 2) = 'ab'$$, $$right(s, 1) = 'b'$$, $$unaccent(s) = 'ab'$$,
                  $$upper(s COLLATE "und-x-icu") = 'AB'$$, $$length(s)::text = '3'$$, $$reverse(s) IS NULL$$]) test;

-- Aggregates, scans, joins, groups and sorts.
\set rows '(SELECT * FROM damaged WHERE id = %1$s OR id > 100)'
SELECT misjudged(format(query, :'rows')) FROM unnest(ARRAY[
    'SELECT sum(length(s)) FROM %s d',
    'SELECT sum(coalesce(length(s), 0)) FROM %s d',
    $$SELECT id FROM %s d WHERE levenshtein(s, 'abc') <= 2$$,
    $$SELECT id FROM %s d WHERE levenshtein(reverse(s), 'ba') <= 2$$,
    $$SELECT id FROM %s d ORDER BY s <~> 'abc', id LIMIT 20$$,
    'SELECT count(*) FROM %1$s a JOIN %1$s b USING (s)',
    'SELECT count(*) FROM %1$s a JOIN %1$s b ON reverse(a.s) = reverse(b.s)',
    'SELECT count(*) FROM %s a JOIN typed b ON left(a.s, 2) = left(b.word, 2)',
    'SELECT count(*) FROM %s a JOIN typed b ON levenshtein(a.s, b.word) <= 2',
    'SELECT count(*) FROM (SELECT * FROM %s d OFFSET 0) a JOIN typed b ON a.id %%%% 7 = b.small WHERE reverse(a.s) > b.word',
    'SELECT count(DISTINCT s) FROM %s d',
    'SELECT id FROM %s d ORDER BY s, id']) query;

-- A flawed scalar.
SELECT misjudged(format('SELECT count(*) FROM known WHERE ' || test, '(SELECT s FROM flaws WHERE id = %1$s)'))
FROM unnest(ARRAY['word LIKE %s', '%s LIKE word', 'levenshtein(word, %s) <= 2', 'length(word) = length(%s)']) test;

-- A statement with workers is in parallel mode throughout.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT count(*) FROM damaged WHERE id > 100 AND upper(reverse(s) COLLATE "und-x-icu") = 'BA';
RESET ALL;

-- Loading raises no error.
SELECT gpuext_prewarm('damaged', '{reverse(s), length(s)}');

DROP FUNCTION misjudged;
DROP TABLE flaws, places, damaged;
