-- pg_trgm's scores, tests and distances in one table.
\pset format unaligned
\pset tuples_only on
SELECT layered('firms');

-- Each form, to the last bit, with the column on either side.
SELECT form, same(format('SELECT id, %s, %s FROM firms', format(form, 'about', $$'cbH, lop Ltd'$$), format(form, $$'cbH klm, lop GmbH cbH'$$, 'name')))
FROM unnest(ARRAY['similarity(%s, %s)', 'word_similarity(%s, %s)', 'strict_word_similarity(%s, %s)', '%s %% %s', '%s <%% %s', '%s %%> %s', '%s <<%% %s', '%s %%>> %s',
                  '%s <-> %s', '%s <<-> %s', '%s <->> %s', '%s <<<-> %s', '%s <->>> %s']) form;

-- A search returns few more rows than the answer has.
SELECT tail, same('SELECT id, name FROM firms ' || tail), (work('SELECT id FROM firms ' || tail)).returned FROM unnest(ARRAY[
    $$WHERE name % 'dHf lop Ltd'$$, $$WHERE 'lop GmbH' <% about AND block > 2$$, $$WHERE name <<% 'dHf, lop GmbH Ltd'$$, $$WHERE similarity(lower(alias), 'ltd') > 0.4$$,
    $$WHERE name <-> 'ltd' BETWEEN 0.5 AND 0.7$$, $$WHERE NOT name % 'Ltd'$$, $$WHERE (name % 'Ltd') IS NULL$$, $$WHERE name % 'GmbH' OR alias % 'GmbH'$$,
    $$WHERE similarity(name, 'lop Ltd') > share$$, $$WHERE name % ''$$, $$WHERE name <-> '?' = 1$$, $$WHERE name % NULL$$, $$WHERE name % alias$$,
    $$WHERE name % 'lop Ltd' AND levenshtein(alias, 'Ltd') < 12$$, $$WHERE (coalesce(name, alias) || ' ' || block) % 'GmbH 3'$$,
    $$ORDER BY name <-> 'dHf lop Ltd', id LIMIT 5$$, $$ORDER BY similarity(name, 'dHf lop Ltd') DESC, id LIMIT 12$$, $$ORDER BY name <-> 'zzz', id LIMIT 3$$,
    $$ORDER BY 'lop GmbH' <<-> about, name, id LIMIT 5$$, $$ORDER BY name <-> 'Ltd' DESC NULLS LAST, id LIMIT 4$$,
    $$WHERE block = 1 ORDER BY about <->>> 'GmbH lop', id DESC LIMIT 3 OFFSET 2$$,
    $$ORDER BY greatest(similarity(name, 'lop GmbH'), word_similarity('lop GmbH', alias)) DESC NULLS LAST, id LIMIT 6$$,
    $$ORDER BY (name <-> 'lop GmbH') + (alias <-> 'Ltd'), id LIMIT 6$$]) tail;
SELECT piped(query) FROM unnest(ARRAY[
    $$SELECT block, count(*), max(similarity(name, 'lop Ltd')), min(name <-> alias) FROM firms WHERE 'ltd' <% about GROUP BY 1$$,
    $$SELECT similarity(name, 'lop Ltd'), count(*) FROM firms GROUP BY 1$$,
    $$SELECT count(*), sum(l.id) FROM firms f JOIN leads l USING (block) WHERE f.name % 'lop GmbH'$$]) query;
SELECT compiled($$SELECT block, count(*) FILTER (WHERE name % 'lop Ltd'), max(word_similarity('lop', about)), min('lop' <<<-> about) FROM firms GROUP BY 1$$);

-- A score is a float4, and a threshold a double: seven tenths are below 0.7.
CREATE TABLE tenths AS SELECT i AS id, left('abcdefghi', i) AS word FROM generate_series(1, 9) i;
VACUUM ANALYZE tenths;
PREPARE reaches AS SELECT count(*) FROM tenths WHERE 'abcdefghi' <% word;
SELECT same('SELECT count(*) FROM tenths WHERE word_similarity(''abcdefghi'', word) >= ' || bound) FROM unnest('{0.7,0.7::real}'::text[]) bound;
SELECT threshold, set_config('pg_trgm.word_similarity_threshold', threshold, false) IS NOT NULL, same('EXECUTE reaches')
FROM unnest('{0.7,0.699999988,0.69999999,0.8,0,1}'::text[]) threshold;
RESET pg_trgm.word_similarity_threshold;

-- A threshold is read for each row, also if a cursor's next fetch or the query itself has changed it.
BEGIN;
DECLARE alike CURSOR FOR SELECT id FROM tenths WHERE word % 'abcdefghi';
FETCH 2 FROM alike;
SELECT set_limit(0.7);
FETCH ALL FROM alike;
ROLLBACK;
SELECT agrees($$SELECT id, set_limit(id / 6.0) FROM tenths WHERE id < 7 AND (word % 'abcdefghi' OR id = 1)$$);
RESET pg_trgm.similarity_threshold;

-- Its library need not have been loaded when the threshold is set.
\c
SET pg_trgm.similarity_threshold = 0.6;
SELECT ran($$SELECT count(*) FROM tenths a, tenths b WHERE a.word % b.word$$), count(*) FROM tenths a, tenths b WHERE a.word % b.word;
RESET pg_trgm.similarity_threshold;

-- Long text stays on the device.  PostgreSQL gets only the rows with too many trigrams, or too long a greedy pass.
CREATE TABLE essays AS
SELECT i AS id, CASE i WHEN 1 THEN repeat('ab ', 9000) WHEN 2 THEN (SELECT string_agg(md5(j::text), ' ') FROM generate_series(1, 2500) j) || ' lop ltd'
                       ELSE (SELECT string_agg(firm_name(i * 1000 + j), ' ') FROM generate_series(1, i * 8) j) END AS body
FROM generate_series(1, 30) i;
VACUUM ANALYZE essays;
SELECT same(query), (work(query)).left_to_core FROM unnest(ARRAY[
    $$SELECT id, body <-> 'lop ltd' FROM essays$$, $$SELECT id, word_similarity('lop gmbh', body), strict_word_similarity('lop gmbh', body) FROM essays WHERE id > 2$$,
    $$SELECT id FROM essays WHERE 'lop ltd' <% body$$, $$SELECT id, word_similarity('ab x', body) FROM essays WHERE id <> 2$$,
    $$SELECT id FROM essays ORDER BY body <-> (SELECT body FROM essays WHERE id = 20), id LIMIT 3$$]) query;
SELECT searched('SELECT a.id, b.id, a.body <-> b.body FROM essays a JOIN essays b ON similarity(a.body, b.body) > 0.5', 'prefixes');
SELECT searched('SELECT l.id, e.id FROM leads l JOIN essays e ON l.name <% e.body', 'prefixes');

-- The user's own index is replaced with the same rows, and the extension may be in any schema.
CREATE SCHEMA elsewhere;
CREATE INDEX tenths_gin ON tenths USING gin (word gin_trgm_ops);
CREATE INDEX tenths_gist ON tenths USING gist (word gist_trgm_ops);
BEGIN;
ALTER EXTENSION pg_trgm SET SCHEMA elsewhere;
SET LOCAL enable_seqscan = off;
SELECT same($$SELECT id FROM tenths WHERE word OPERATOR(elsewhere.%) 'abcde' AND id::text <> '4' ORDER BY id$$),
       same($$SELECT id FROM tenths ORDER BY word OPERATOR(elsewhere.<->) 'abcde', id LIMIT 3$$);
ROLLBACK;

-- Each planning folds the term.  A search that gives up its index has one, and a second once it needs the stock plan.
BEGIN;
CREATE FUNCTION noisy(term text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN RAISE NOTICE 'planned'; RETURN term; END $$;
CREATE TABLE codes AS SELECT i AS id, md5(i::text) AS code FROM generate_series(1, 20000) i;
CREATE INDEX ON codes USING gin (code gin_trgm_ops);
ANALYZE codes;
\set search 'SELECT id FROM codes WHERE code % noisy(md5(''7'')) ORDER BY code <-> md5(''7'') LIMIT 3'
SELECT device_scans() AS before \gset
:search;
SELECT device_scans() - :before;
DECLARE found SCROLL CURSOR FOR :search;
FETCH LAST FROM found;
CLOSE found;

-- Whether an error is due is for the stock plan to say.
SELECT count(*) FROM codes WHERE 1 / (id - 7) < 5 AND code % noisy(md5('7'));
ROLLBACK;

-- Trigrams are cached like any expression, and a user who may not make them gets PostgreSQL's plan.
SELECT gpuext_evict('tenths') > 0, gpuext_prewarm('tenths', '{gpuext_trigrams(word)}'), (work($$SELECT FROM tenths WHERE word % 'abc'$$)).cached;
CREATE ROLE regress_searcher;
GRANT SELECT ON tenths TO regress_searcher;
REVOKE EXECUTE ON FUNCTION gpuext_word_trigrams FROM PUBLIC;
SET ROLE regress_searcher;
SELECT same($$SELECT count(*) FROM tenths WHERE word % 'abc'$$), same($$SELECT count(*) FROM tenths WHERE 'abc' <% word$$);
RESET ROLE;
GRANT EXECUTE ON FUNCTION gpuext_word_trigrams TO PUBLIC;

-- Under row security, a constant beside a column would make the cache's size tell which trigrams hidden rows have.
ALTER TABLE tenths ENABLE ROW LEVEL SECURITY;
CREATE POLICY early ON tenths USING (id < 6);
SET ROLE regress_searcher;
SELECT same($$SELECT count(*) FROM tenths WHERE word % 'abcdefg'$$), same($$SELECT count(*) FROM tenths WHERE (word || ' abc') % 'abcdefg'$$);
RESET ROLE;

DROP TABLE tenths, essays;
DROP SCHEMA elsewhere;
DROP ROLE regress_searcher;
