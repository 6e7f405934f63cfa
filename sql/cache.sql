-- The column cache within one session.  specs/ and t/ have the rules that take more.
\pset format unaligned

CREATE TABLE t AS SELECT id, word, name, price FROM names;
\set query '$$SELECT id, word FROM t WHERE levenshtein(word, ''abcde'') <= 1$$'
CREATE VIEW cached AS SELECT column_name, rows, host_bytes > 0 AS sized FROM gpuext_cache WHERE relation = 't'::regclass ORDER BY 1;

-- The first scan loads its columns, with no vacuum.
SELECT * FROM work(:query);
SELECT * FROM work(:query);
SELECT s->>'Bytes to Device' AS bytes_moved FROM scans(:query) s;
SELECT * FROM cached;

-- A write takes its blocks out of the cache.  A query streams so few, and loads them once they are vacuumed.
UPDATE t SET word = 'abcde' WHERE id = 10;
DELETE FROM t WHERE id = 5000;
SELECT cached BETWEEN 8000 AND 8999 AS most_cached, cached + streamed AS rows FROM work(:query);
SELECT same(:query);
VACUUM (INDEX_CLEANUP ON) t;
SELECT same(:query);
SELECT * FROM work(:query);

-- It loads more than a few at once.  Either way of checking finds them, and locking a row is no write to the log.
CREATE FUNCTION after_writes(query text, checked text, write text) RETURNS text LANGUAGE sql AS $f$
    SELECT set_config('gpuext.test_cache', checked, false);
    SELECT format('%s: %s streamed, %s', write, streamed, same(query)) || format(', then %s', (work(query)).streamed)
    FROM (SELECT * FROM work(query) OFFSET 0) first
$f$;
SELECT command FROM unnest('{by_log,by_pages}'::text[]) checked, unnest(ARRAY[
    $$UPDATE t SET word = 'abcd' WHERE id % 1000 = 0$$, $$DELETE FROM t WHERE id % 1000 = 0$$,
    $$INSERT INTO t SELECT id, word, name, price FROM names WHERE id % 1000 = 0 OR id > 8000$$,
    $$SELECT count(*) FROM (SELECT FROM t FOR UPDATE) locked$$, $$DELETE FROM t WHERE id > 8000$$]) write,
    unnest(ARRAY[write, format('SELECT after_writes(%L, %L, %L)', :query, checked, split_part(write, ' ', 1))]) command \gexec
RESET gpuext.test_cache;

-- Blocks that this transaction has written cannot be cached, and the user is told so.
BEGIN;
UPDATE t SET price = 1;
SELECT gpuext_prewarm('t', '{word}');
SELECT s->>'Not Cached' FROM scans(:query) s;
ROLLBACK;
SELECT gpuext_prewarm('t', '{word}') = count(*) FROM t;

-- A block that was written and vacuumed between two scans has its bit set again.
DELETE FROM t WHERE word = 'abcde';
VACUUM (INDEX_CLEANUP ON) t;
SELECT same(:query);

-- Our own uncommitted and rolled-back writes.
BEGIN;
UPDATE t SET word = 'abcde' WHERE id <= 3;
SELECT same(:query);
ROLLBACK;
SELECT same(:query);

-- Rewrites give the table a new file.
VACUUM FULL t;
VACUUM t;
SELECT same(:query);
ALTER TABLE t ALTER word TYPE text USING reverse(word);
VACUUM t;
SELECT same(:query);

-- A column that is added, rolled back and added again has the same number but another value.
BEGIN;
ALTER TABLE t ADD extra text DEFAULT 'first';
SELECT cached, streamed > 0 AS loaded, returned > 0 AS found FROM work($$SELECT FROM t WHERE levenshtein(extra, 'first') = 0$$);
ROLLBACK;
BEGIN;
ALTER TABLE t ADD extra text DEFAULT 'second';
SELECT same($$SELECT count(*) FROM t WHERE levenshtein(extra, 'first') = 0$$);
ROLLBACK;

-- The same with another type, whose value has the same bits.
BEGIN;
ALTER TABLE t ADD extra int DEFAULT 1065353216;
SELECT same($$SELECT count(*) FROM t WHERE levenshtein(word, 'abc') <= 1 AND extra > 2$$);
ROLLBACK;
BEGIN;
ALTER TABLE t ADD extra float4 DEFAULT 1;
SELECT same($$SELECT count(*) FROM t WHERE levenshtein(word, 'abc') <= 1 AND extra < 2$$);
ROLLBACK;

-- A second COPY FREEZE appends to a block without clearing its bit.
BEGIN;
CREATE TABLE frozen (word text);
COPY frozen FROM STDIN (FREEZE);
abc
\.
SELECT same($$SELECT count(*) FROM frozen WHERE levenshtein(word, 'abc') <= 1$$);
COPY frozen FROM STDIN (FREEZE);
abd
\.
SELECT same($$SELECT count(*) FROM frozen WHERE levenshtein(word, 'abc') <= 1$$);
SELECT gpuext_prewarm('frozen');
COMMIT;
BEGIN;
TRUNCATE frozen;
COPY frozen FROM STDIN (FREEZE);
abc
\.
SELECT same($$SELECT count(*) FROM frozen WHERE levenshtein(word, 'abc') <= 1$$);
COPY frozen FROM STDIN (FREEZE);
abd
\.
SELECT same($$SELECT count(*) FROM frozen WHERE levenshtein(word, 'abc') <= 1$$);
COMMIT;
SELECT gpuext_prewarm('frozen');

-- Tables without WAL and catalogs are streamed.
CREATE UNLOGGED TABLE unlogged AS SELECT word FROM names;
CREATE TEMP TABLE temporary AS SELECT word FROM names;
VACUUM unlogged, temporary, pg_description;
SELECT gpuext_prewarm('unlogged'), gpuext_prewarm('temporary'), gpuext_prewarm('pg_description');
SELECT same(format($$SELECT count(*) FROM %s WHERE levenshtein(word, 'abc') <= 1$$, relation))
FROM unnest(ARRAY['unlogged', 'temporary']) relation;
SELECT same($$SELECT description FROM pg_description WHERE levenshtein(left(description, 30), 'lowercas') <= 1 LIMIT 1$$);
SELECT count(*) FROM gpuext_cache WHERE relation IN ('unlogged'::regclass, 'temporary', 'pg_description');

-- A sequence changes in place, mostly with no log record.  Neither it nor a TOAST table is cached, but a materialized view is.
CREATE SEQUENCE counter;
SELECT piped('SELECT max(last_value) FROM counter') FROM nextval('counter');
SELECT max(nextval('counter')) FROM generate_series(1, 10);
SELECT piped('SELECT max(last_value) FROM counter');
CREATE TABLE toasted AS SELECT string_agg(md5(i::text), '') AS body FROM generate_series(1, 500) i;
CREATE MATERIALIZED VIEW kept AS SELECT id FROM names;
SELECT relkind, n->>'Not Cached' AS not_cached
FROM (VALUES ('counter'::regclass, 'last_value'), ('kept', 'id'),
             ((SELECT reltoastrelid FROM pg_class WHERE relname = 'toasted'), 'chunk_seq')) v (relation, name)
     JOIN pg_class ON oid = relation, nodes(format('SELECT sum(%s) FROM %s', name, relation)) n
WHERE n ? 'Rows Streamed' ORDER BY 1;
SELECT DISTINCT relkind FROM gpuext_cache JOIN pg_class ON oid = relation ORDER BY 1;

-- Nor does a rescan use the row that it read before.
SELECT nextval('counter'), (SELECT last_value FROM counter WHERE levenshtein(last_value::text, term) <= 2) FROM unnest('{1,2,3}'::text[]) term;
SELECT ran($$SELECT (SELECT last_value FROM counter WHERE levenshtein(last_value::text, term) <= 2) FROM unnest('{1,2,3}'::text[]) term$$);
DROP SEQUENCE counter;
DROP MATERIALIZED VIEW kept;
DROP TABLE toasted;

-- Expressions are cached by function, constant and collation.  Their strings are not shown.
SELECT gpuext_evict('t') > 0 AS evicted;
SELECT * FROM cached;
SELECT gpuext_prewarm('t', ARRAY['id', 'lower(name)', $$word || ' ' || name$$, 'left(word, 1 + 2)']);
SELECT * FROM cached;
SELECT column_, (work(format($$SELECT FROM t WHERE id > 0 AND levenshtein(%s, 'ab') <= 1$$, column_))).streamed = 0 AS was_cached
FROM unnest(ARRAY['lower(name)', 'lower(name COLLATE "POSIX")', 'upper(name)', $$word || ' ' || name$$, $$word || '-' || name$$,
                  'left(word, 3)', 'left(word, 4)']) column_;

-- unaccent is cached by its dictionary, as that is now.
\set query '$$SELECT count(*) FROM t WHERE levenshtein(unaccent(name), ''ei'') <= 1$$'
SELECT same(:query), (work(:query)).streamed;
ALTER TEXT SEARCH DICTIONARY unaccent (RULES = 'unaccent');
SELECT (work(:query)).cached;
SELECT same($$SELECT count(*) FROM t WHERE levenshtein(unaccent('simple', name), 'ei') <= 1$$) LIKE 'core: %' AS other_template;

-- A cursor keeps the segment that it pinned, whatever becomes of the cache.
BEGIN;
DECLARE c CURSOR FOR SELECT levenshtein(word, 'abc') FROM names;
MOVE 10 IN c;
SELECT gpuext_evict('names') > 0 AS evicted, gpuext_prewarm('names');
MOVE ALL IN c;
\echo :ROW_COUNT
COMMIT;

-- Bad arguments.
SELECT gpuext_prewarm('t', '{nothing}');
SELECT gpuext_prewarm('t', '{point(id\, id)}');
SELECT gpuext_prewarm('t', '{format(word)}');
SELECT gpuext_prewarm('t', '{NULL}');
SELECT gpuext_prewarm('t', '{}');
SELECT gpuext_prewarm('cached');
SELECT gpuext_evict(0);

DROP VIEW cached;
DROP FUNCTION after_writes;
DROP TABLE t, frozen, unlogged, temporary;
