-- The search operator: below other operators, and in heap order over cached, patched and streamed rows.
\pset format unaligned
SET synchronize_seqscans = off;

-- The rows that a plan's filter gives to a join, a grouping or a sort.
CREATE TABLE terms AS SELECT id, word FROM names WHERE id <= 50;
ANALYZE terms;
SELECT piped(query) FROM unnest(ARRAY[
    $$SELECT n.id, t.id FROM names n JOIN terms t ON t.id = n.id % 50 WHERE levenshtein(n.word, 'abcde') <= 2$$,
    $$SELECT id % 7, count(*), sum(levenshtein(word, 'abcde')), max(levenshtein('abcde', word, 1, 2, 3)) FROM names
      WHERE levenshtein(word, 'abcde') <= 4 GROUP BY 1$$,
    $$SELECT n.id FROM names n JOIN terms t ON t.id = n.id % 50 WHERE damerau_levenshtein(n.word, 'bacde') <= 2 AND n.word ~ '^a'
      ORDER BY levenshtein(n.word, 'bacde'), n.id$$,
    $$SELECT t.id, count(*) FROM names n JOIN terms t ON t.id = n.id % 50
      WHERE levenshtein(n.word, (SELECT string_agg(word, '' ORDER BY id) FROM terms WHERE id = 3)) <= 2 GROUP BY 1$$]) query;

-- Three ranges of blocks.  Each gets a patch, and then blocks that are streamed.
CREATE TABLE spread WITH (fillfactor = 10, autovacuum_enabled = off) AS
    SELECT copy * 10000 + id AS id, word, repeat('x', 60) AS padding FROM names, generate_series(0, 3) copy ORDER BY 1;
VACUUM ANALYZE spread;
SELECT pg_relation_size('spread') / 8192 > 2 * 2042 AS has_three_ranges, gpuext_prewarm('spread', '{id,word}') > 0 AS is_cached;
UPDATE spread SET word = 'abcdf' WHERE id % 400 = 0;
VACUUM spread;
SELECT same($$SELECT id FROM spread WHERE levenshtein(word, 'abcde') <= 1 AND id > 0$$);
BEGIN;
UPDATE spread SET word = 'abcde' WHERE id % 700 = 1;
SELECT cached > 30000 AS mostly_cached, streamed > 0 AS some_streamed FROM work($$SELECT FROM spread WHERE levenshtein(word, 'abcde') <= 1 AND id > 0$$);

-- With little room, a chunk and a span end between ranges.
CREATE FUNCTION pg_temp.same_within(room int, query text) RETURNS text LANGUAGE plpgsql SET gpuext.test_room = 0 AS $$
BEGIN
    PERFORM set_config('gpuext.test_room', room::text, true);
    RETURN same(query);
END $$;
SELECT room, pg_temp.same_within(room, query) FROM unnest('{0,64}'::int[]) room, unnest(ARRAY[
    $$SELECT ctid, id FROM spread WHERE levenshtein(word, 'abcde') <= 1 AND id > 0$$,
    $$SELECT ctid, levenshtein(word, 'abcde') FROM spread WHERE levenshtein(word, 'abcde') <= 5 AND id > 0$$,
    $$SELECT id, levenshtein(word, 'abcde') FROM spread WHERE id > 0$$,
    $$SELECT id FROM spread WHERE levenshtein(word, 'abcde') <= 3 AND 1 / (id - 30001) < 1 LIMIT 500$$,
    $$SELECT id FROM spread ORDER BY levenshtein(word, 'abcde'), id DESC LIMIT 70$$,
    $$SELECT t.id, (SELECT array_agg(id) FROM (SELECT id FROM spread WHERE levenshtein(word, t.word) <= 1 AND id > 0 LIMIT t.id * 9) s)
      FROM terms t WHERE t.id <= 4$$]) query;
ROLLBACK;

-- A batch holds the widest row that an input can have.
SELECT format('CREATE TABLE widest AS SELECT id, %s FROM generate_series(1, 12) id',
              string_agg(format('repeat(chr(66000 + id %% 3), 255) AS c%s', i), ', ')) FROM generate_series(1, 256) i \gset
:format;
SELECT same(format('SELECT id FROM widest WHERE levenshtein(c1, repeat(chr(66001), 254)) <= 1 AND %s',
                   string_agg(format('c%s = c1', i), ' AND '))) FROM generate_series(2, 256) i;
SELECT count(*), min(rows) FROM gpuext_cache WHERE relation = 'widest'::regclass;
DROP TABLE terms, spread, widest;
