-- Parameters, initplans, rescans and cursors.
\pset format unaligned
\pset tuples_only on
SELECT layered('mixed');
-- Subqueries stay subqueries.
SET join_collapse_limit = 1;

-- Custom and generic plans.
CREATE FUNCTION nearest(typed text, edits int, n int) RETURNS int[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM mixed WHERE levenshtein(word, lower(typed)) <= edits
                 ORDER BY levenshtein(word, lower(typed)), id LIMIT n);
END $$;
SELECT same($$SELECT nearest(upper(word), id % 3, id % 4) FROM names WHERE id <= 40$$);
SET plan_cache_mode = force_generic_plan;
SELECT same($$SELECT nearest(upper(word), id % 3, nullif(id % 4, 2)) FROM names WHERE id <= 40$$);
PREPARE search(text, int) AS SELECT count(*) FROM names WHERE levenshtein(left(word, length($1)), $1) <= $2;
SELECT same($$EXECUTE search('abc', 0)$$), same($$EXECUTE search('abcde', 1)$$), same($$EXECUTE search(NULL, 1)$$);
PREPARE guarded(int) AS SELECT count(*) FROM names WHERE $1 = 0 OR levenshtein(word, 'abc') < 10 / $1;
SELECT same('EXECUTE guarded(0)'), same('EXECUTE guarded(5)');

-- A prepared statement follows the settings.
SET gpuext.mode = off;
SELECT count(*) FROM scans($$EXECUTE search('abc', 0)$$);
RESET gpuext.mode;
SELECT count(*) FROM scans($$EXECUTE search('abc', 0)$$);
RESET plan_cache_mode;

-- Core runs an initplan or a stable function for the first row that needs it, and the device does the rest.
SET app.term = 'abcde';
SELECT query, same(query), (work(query)).left_to_core FROM (VALUES
    ($$SELECT id FROM names WHERE levenshtein(word, (SELECT word FROM mixed WHERE id = 7)) <= (SELECT 2)$$),
    ($$SELECT id FROM names WHERE levenshtein(word, current_setting('app.term')) <= 1$$),
    ($$SELECT id FROM names WHERE id > 8000 AND levenshtein(word, current_setting('app.term')) <= 1$$),
    ($$SELECT id FROM names WHERE id > 8000 ORDER BY levenshtein(word, (SELECT 'abcde')), id LIMIT 5$$),
    ($$SELECT id FROM names WHERE levenshtein(word, (SELECT 'abcde')) <= 1 OR levenshtein(name, (SELECT 'aB')) = 0$$),
    ($$SELECT id FROM names WHERE levenshtein(word || (SELECT 'e'), 'abcde') <= 1$$)
) AS cases (query);

-- If no row needs it, its error is not raised.
SELECT same($$SELECT id FROM names WHERE id < 0 AND levenshtein(word, (SELECT word FROM names)) <= 1$$);
SELECT same($$SELECT id FROM names WHERE id = 5000 AND levenshtein(word, (SELECT word FROM names)) <= 1$$);
SELECT same($$SELECT id FROM names WHERE id < 0 AND levenshtein(word, current_setting('app.unset')) <= 1$$);
SELECT same($$SELECT count(*) FROM names WHERE id > 0 OR levenshtein(word, (SELECT word FROM names)) <= 1$$);

-- Rescans.
SELECT same($$SELECT p.id, best.* FROM names p, LATERAL
                  (SELECT id, levenshtein(word, p.word) FROM mixed WHERE id <> p.id ORDER BY 2, 1 LIMIT p.id % 3) best
              WHERE p.id <= 40$$);
SELECT same($$SELECT (SELECT count(*) FROM mixed WHERE levenshtein(word, p.word) <= p.small / 4) FROM names p WHERE id <= 40$$);
SELECT same($$SELECT (SELECT count(*) FROM mixed WHERE levenshtein(left(word, p.small), 'abc') <= 1) FROM names p WHERE id <= 10$$);
SELECT same($$SELECT (SELECT count(*) FROM mixed WHERE levenshtein(word, (SELECT reverse(p.word))) <= 1) FROM names p WHERE id <= 10$$);
SELECT same($$SELECT (SELECT id FROM mixed WHERE levenshtein(word, p.word || 'a') <= 1 LIMIT 1) FROM names p WHERE id <= 40$$);
SELECT same($$SELECT (SELECT count(*) FROM mixed m WHERE levenshtein(word, 'abc') <= 1
                      AND (m.id IN (SELECT id FROM names WHERE small = p.small) OR m.id < 0)) FROM names p WHERE id <= 10$$);

-- A rescan does not stream the rows again.
CREATE UNLOGGED TABLE fresh AS SELECT id, word FROM names;
SELECT cached, streamed FROM work($$SELECT (SELECT count(*) FROM fresh WHERE levenshtein(word, p.word) <= 1) FROM (TABLE names LIMIT 20) p$$);

-- Cursors, moving both ways with or without SCROLL.
CREATE FUNCTION wander(options text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    step text;
    r record;
    seen text := '';
BEGIN
    EXECUTE format($q$DECLARE c %s CURSOR FOR SELECT id FROM mixed WHERE levenshtein(word, 'abcde') <= 1$q$, options);
    FOREACH step IN ARRAY ARRAY['3', 'PRIOR', '2', 'LAST', 'BACKWARD 2', 'ABSOLUTE 2', 'BACKWARD 5', 'NEXT', 'ALL', 'PRIOR'] LOOP
        FOR r IN EXECUTE format('FETCH %s FROM c', step) LOOP
            seen := seen || ' ' || r.id;
        END LOOP;
    END LOOP;
    EXECUTE 'CLOSE c';
    RETURN md5(seen);
END $$;
SELECT same($$SELECT wander('')$$), same($$SELECT wander('SCROLL')$$), same($$SELECT wander('NO SCROLL')$$);

-- A cursor keeps its snapshot and its position, through writes, errors and other scans.
BEGIN;
DECLARE one CURSOR FOR SELECT levenshtein(word, 'abcde') FROM fresh WHERE levenshtein(word, 'abcde') <= 1;
DECLARE two CURSOR WITH HOLD FOR SELECT id, word FROM fresh WHERE levenshtein(word, 'edcba') <= 1;
FETCH 2 FROM one;
FETCH 1 FROM two;
UPDATE fresh SET id = -id WHERE CURRENT OF one RETURNING *;
DELETE FROM fresh;
SAVEPOINT s;
SELECT 1 / levenshtein(word, 'abc') FROM names;
ROLLBACK TO s;
FETCH 1 FROM one;
COMMIT;
FETCH 2 FROM two;
CLOSE two;

-- Scans beyond the session's channels run on core.
BEGIN;
SELECT format($$DECLARE c%s CURSOR FOR SELECT id FROM names WHERE levenshtein(word, 'abcde') <= 1$$, i), format('FETCH c%s', i)
FROM generate_series(1, 9) i \gexec
COMMIT;

DROP TABLE fresh;
DROP FUNCTION nearest, wander;
