-- Filters and joins in a fused kernel that is not a grouping's.
\pset format unaligned
\pset tuples_only on
SELECT layered('rights'), layered('mixed');
CREATE TABLE parts AS SELECT id, nullif(pick(id, 1, 40), 0) AS kind, word, md5(id::text) AS tag FROM names WHERE id <= 800;
CREATE TABLE kinds AS SELECT i AS kind, i % 3 AS class FROM generate_series(1, 30) i;
VACUUM ANALYZE parts, kinds;
SELECT count(gpuext_prewarm(name)) FROM unnest('{parts,kinds,names,lefts}'::regclass[]) name;

-- Compares a query with stock's, and the order and the counts of its rows with the operators'.  Marks the nodes that were fused.
CREATE FUNCTION pg_temp.fused(query text, mode text DEFAULT 'wait') RETURNS text LANGUAGE plpgsql SET gpuext.compile = off AS $$
DECLARE
    outcome text := piped(query);
    rows text[] := answer(query, 'always');
    counts text[] := ARRAY(SELECT n->>'Actual Rows' FROM nodes(query) n);
BEGIN
    PERFORM set_config('gpuext.compile', mode, true);
    IF piped(query) <> outcome OR answer(query, 'always') <> rows OR outcome ~ 'DIFFERS|FELL BACK' THEN
        RETURN format('DIFFERS: %s, and fused %s', outcome, piped(query));
    END IF;
    IF counts <> ARRAY(SELECT n->>'Actual Rows' FROM nodes(query) n) THEN
        RETURN format('DIFFERS in its counts from %s', counts);
    END IF;
    RETURN string_agg(concat(n->>'Custom Plan Provider', CASE WHEN n ? 'Fused' THEN '*' END), ' ') || substring(outcome FROM ': .*') FROM nodes(query) n;
END $$;

-- Below the result, a sort and a join's right side, over cached, replaced and streamed rows.
SELECT pg_temp.fused(query, 'verify') FROM unnest(ARRAY[
    $$SELECT m.id, p.word, k.class FROM mixed m JOIN parts p ON p.id = m.id % 1000 AND p.word > m.word JOIN kinds k ON k.kind = m.small WHERE m.flag$$,
    $$SELECT id FROM mixed WHERE weight > 9 AND word LIKE 'a%' ORDER BY day, id$$,
    $$SELECT l.id, p.tag FROM lefts l LEFT JOIN parts p ON p.id = l.k AND p.kind > 9 WHERE l.b$$]) query;
SELECT pg_temp.fused(query) FROM unnest(ARRAY[
    $$SELECT n.id, s.tag, s.class FROM names n JOIN (SELECT * FROM parts JOIN kinds USING (kind) WHERE class > 0) s ON s.id = n.id$$,
    $$SELECT id FROM names n WHERE EXISTS (SELECT FROM rights r WHERE r.k = n.id) AND NOT EXISTS (SELECT FROM parts p WHERE p.word = n.word)$$,
    $$SELECT a.id, b.kind FROM parts a JOIN parts b ON a.tag = b.tag AND a.kind = b.kind$$,
    $$SELECT n.id, p.id FROM names n JOIN parts p ON p.id = n.id AND p.kind > n.small + 100$$]) query;

-- An operator that the kernel cannot serve stands between two fused runs: a row has several matches, the right
-- side has been written, or it is a second left join.
SET join_collapse_limit = 1;
SELECT pg_temp.fused(query) FROM unnest(ARRAY[
    $$SELECT n.id, p.id, k.class FROM names n JOIN parts p ON p.kind = n.id % 500 JOIN kinds k ON k.kind = p.id WHERE n.flag$$,
    $$SELECT n.id, p.id FROM names n JOIN parts p ON p.word = n.word WHERE n.flag$$,
    $$SELECT n.id, r.s FROM names n JOIN rights r ON r.id = n.id WHERE n.flag$$,
    $$SELECT n.id, p.tag, k.class FROM names n LEFT JOIN parts p ON p.id = n.id LEFT JOIN kinds k ON k.kind = p.kind WHERE n.small = 1$$]) query;

-- More joins than a kernel has.
SELECT pg_temp.fused('SELECT n.id, k10.class FROM names n ' || string_agg(format('JOIN kinds k%s ON k%1$s.kind = n.small', i), ' '))
FROM generate_series(1, 10) i;

-- PostgreSQL judges the rows that a kernel cannot, and raises their errors.
SELECT pg_temp.fused($$SELECT l.id, p.tag FROM lefts l JOIN parts p ON p.id = l.k WHERE l.wide > 0$$);
SELECT pg_temp.fused($$SELECT n.id FROM names n JOIN parts p ON p.id = n.id AND p.kind > n.small + (SELECT length(version()) * 0)$$);
SET gpuext.compile = wait;
SELECT piped($$SELECT n.id FROM names n JOIN parts p ON p.id = n.id AND 1 / (n.id + p.id - 1400) < 1$$);

-- A right side that would raise an error is read only if a left row reaches it, and an empty one spares the left side.
SELECT piped(format('SELECT n.id, s.id FROM names n LEFT JOIN (SELECT p.id FROM parts p JOIN kinds k USING (kind) WHERE 1 / (p.id - 700) = 0) s USING (id) WHERE n.id + 0 < %s', most))
FROM unnest('{0,9000}'::int[]) most;
SELECT piped(format('SELECT n.id FROM names n JOIN kinds k ON k.kind = n.small WHERE 1 / (n.id - 8000) < 1 AND k.class > %s', least))
FROM unnest('{5,0}'::int[]) least;
RESET join_collapse_limit;

-- A LIMIT stops the scan early, and a table that is not cached is still streamed.
CREATE UNLOGGED TABLE loose AS SELECT i AS id, i % 40 AS kind FROM generate_series(1, 300000) i;
ANALYZE loose;
SET gpuext.batch_rows = 5000;
SELECT n->>'Fused', (n->>'Rows Streamed')::int < 100000
FROM nodes($$SELECT l.id, k.class FROM loose l JOIN kinds k USING (kind) LIMIT 10$$) n WHERE (n->>'Rows Streamed')::int > 0;
SELECT count(*), sum(id) FROM (SELECT l.id FROM loose l JOIN kinds k USING (kind) WHERE k.class = l.id % 7 OFFSET 0) s;
SET gpuext.mode = off;
SELECT count(*), sum(id) FROM (SELECT l.id FROM loose l JOIN kinds k USING (kind) WHERE k.class = l.id % 7 OFFSET 0) s;

DROP TABLE parts, kinds, loose;
