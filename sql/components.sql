-- gpuext_clusters.
\pset format unaligned
\pset tuples_only on
SELECT layered('known');

SELECT * FROM gpuext_clusters('VALUES (5, 3), (9, 8), (3, -4), (7, 7), (1, NULL), (NULL, 2), (8, 5), (10, 11), (5, 3)');
SELECT * FROM gpuext_clusters('SELECT (-2)::int2, 1::int4', NULL::int);
SELECT * FROM gpuext_clusters($$VALUES ('b', 'c'::varchar), ('', 'é'), ('c', 'B')$$, NULL::text);
SELECT count(*) FROM gpuext_clusters('SELECT 1, 2 WHERE false') UNION ALL SELECT count(*) FROM gpuext_clusters(NULL, 0);

-- A recursive query is the oracle.
CREATE FUNCTION pg_temp.check(pairs text, type text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    oracle text := format('WITH RECURSIVE pairs (a, b) AS MATERIALIZED (%s),
        edges (a, b) AS (SELECT a, b FROM pairs WHERE (a, b) IS NOT NULL UNION SELECT b, a FROM pairs WHERE (a, b) IS NOT NULL),
        reach (id, other) AS (SELECT a, a FROM edges UNION SELECT id, b FROM reach JOIN edges ON a = other)
        SELECT DISTINCT ON (id) * FROM reach ORDER BY id, other', pairs);
    call text := format('SELECT * FROM gpuext_clusters(%L, NULL::%s)', pairs, type);
BEGIN
    RETURN CASE WHEN answer(call, 'always') = answer(oracle, 'off') THEN agrees(call) ELSE 'DIFFERS' END;
END $$;
SELECT pg_temp.check(format('SELECT a.%1$s, b.%1$s FROM known a JOIN known b ON a.id < b.id AND levenshtein(a.word, b.word) <= 1', id), type)
FROM (VALUES ('id', 'int'), ('block', 'bigint'), ('u', 'uuid'), ('name', 'varchar'), ('title', 'text')) v (id, type);
SELECT pg_temp.check(format('SELECT pick(i, %s, 1500), pick(i, %s + 1, 1500) FROM generate_series(1, %s) i', seed, seed, 100 * seed), 'int')
FROM generate_series(1, 7, 2) seed;

-- A device merges the pairs that it finds, some at a time if memory is short.
CREATE FUNCTION pg_temp.merged(pairs text) RETURNS void LANGUAGE plpgsql SET client_min_messages = debug1 AS $$
BEGIN
    PERFORM FROM gpuext_clusters(pairs);
END $$;
SELECT pg_temp.merged('SELECT a.id, b.id FROM known a JOIN known b ON levenshtein(a.word, b.word) <= 1');
SELECT pg_temp.merged('SELECT id, block FROM known');
SELECT pg_temp.merged('SELECT id, small FROM known');
SET gpuext.test_room = '64kB';
SELECT pg_temp.check(format('SELECT %s FROM lefts', ends), type)
FROM (VALUES ('-id * 2, k * 3', 'int'), ('i2, (k - 3000)::int2', 'bigint'), ('s, v::text', 'text'), ('s COLLATE "und-x-icu", v::text', 'text')) v (ends, type);
RESET gpuext.test_room;

-- A long chain, from either end.
SELECT count(*), max(cluster_id) FROM gpuext_clusters('SELECT i, i + 1 FROM generate_series(200000, 1, -1) i UNION ALL SELECT -i, 1 - i FROM generate_series(0, 200000) i');

-- It has the caller's snapshot and rights.
CREATE TABLE links AS VALUES (1, 2), (2, 3);
WITH added AS (INSERT INTO links VALUES (0, 1) RETURNING 1) SELECT max(cluster_id) FROM added, gpuext_clusters('TABLE links');
CREATE ROLE regress_linker;
SET ROLE regress_linker;
SELECT * FROM gpuext_clusters('TABLE links');
RESET ROLE;
GRANT SELECT ON links TO regress_linker;
ALTER TABLE links ENABLE ROW LEVEL SECURITY;
CREATE POLICY outer_links ON links USING (column1 <> 1);
SET ROLE regress_linker;
SELECT * FROM gpuext_clusters('TABLE links');
RESET ROLE;

\set SHOW_CONTEXT never
SELECT * FROM gpuext_clusters('SELECT 1');
SELECT * FROM gpuext_clusters('SELECT 1, 2, 3 WHERE false');
SELECT * FROM gpuext_clusters($$SELECT 'a', 'b'$$);
SELECT * FROM gpuext_clusters('SELECT 1, 2.5');
SELECT * FROM gpuext_clusters('SELECT 1, 2::int8', NULL::int);
SELECT * FROM gpuext_clusters('SELECT 1, 2', NULL::date);
SELECT * FROM gpuext_clusters($$SELECT 'a' COLLATE "C", 'b' COLLATE "POSIX"$$, NULL::text);
SELECT * FROM gpuext_clusters('');
SELECT * FROM gpuext_clusters('SELECT 1, 2; SELECT 3, 4');
SELECT * FROM gpuext_clusters('DELETE FROM links RETURNING *');
SELECT * FROM gpuext_clusters('SELECT 1, 2 INTO made');
SELECT * FROM gpuext_clusters('SELECT * FROM links FOR UPDATE');
SELECT * FROM gpuext_clusters('WITH gone AS (DELETE FROM links RETURNING *) TABLE gone');
DROP TABLE links;
DROP ROLE regress_linker;
