-- Distances within users' functions.
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION likeness(x text, y text) RETURNS real LANGUAGE sql IMMUTABLE STRICT
    AS 'SELECT 1 - levenshtein(x, y)::real / greatest(length(x), length(y), 1)';
CREATE FUNCTION is_near(x text, y text, most int DEFAULT 1) RETURNS bool LANGUAGE sql IMMUTABLE STRICT
    RETURN x = y OR levenshtein(lower(x), y) <= coalesce(most, 9);
CREATE FUNCTION is_alike(x text, y text) RETURNS bool LANGUAGE sql STABLE STRICT BEGIN ATOMIC SELECT coalesce(likeness(x, y) > 0.7, true); END;

-- PostgreSQL inlines none of them.
SELECT same(format('SELECT id FROM names WHERE %s', condition))
FROM unnest(ARRAY[$$likeness(word, 'abcde') > 0.7$$, $$is_near(word, 'abcde')$$, $$is_near(most => small, y => 'abcde', x => word)$$,
                  $$NOT is_alike(word, 'abcde')$$, $$is_alike(word, 'abcde')$$]) condition;
SELECT same($$SELECT id, likeness(word, 'abcde') FROM names ORDER BY 2 DESC NULLS LAST, id LIMIT 5$$);
SELECT searched(format('SELECT a.id, b.id FROM typed a JOIN known b ON %s', condition))
FROM unnest(ARRAY['likeness(a.word, b.word) > 0.7', 'is_near(a.word, b.word)']) condition;

-- A kept plan follows the function, and EXECUTE on it.
PREPARE alike AS SELECT count(*) FROM names WHERE likeness(word, 'abcde') > 0.7;
SELECT agrees('EXECUTE alike');
CREATE OR REPLACE FUNCTION likeness(x text, y text) RETURNS real LANGUAGE sql IMMUTABLE STRICT AS 'SELECT 1 - levenshtein(x, y)::real / greatest(length(x), 9)';
SELECT agrees('EXECUTE alike');
CREATE ROLE regress_reader;
GRANT SELECT ON names TO regress_reader;
REVOKE EXECUTE ON FUNCTION likeness FROM PUBLIC;
SET ROLE regress_reader;
EXECUTE alike;
RESET ROLE;
REVOKE ALL ON names FROM regress_reader;
DROP ROLE regress_reader;

-- Inlining adds no error: not by folding constants, nor for a row with a null.
CREATE FUNCTION scaled(x text, y text, n int) RETURNS int LANGUAGE sql IMMUTABLE STRICT AS 'SELECT levenshtein(x, y) + coalesce(100 / n, 0)';
SELECT regexp_replace(agrees(query), '^\w+: ', '') FROM unnest(ARRAY[
    $$SELECT count(*) FROM names WHERE id < 0 AND scaled(word, 'a', 0) > 0$$,
    $$SELECT count(*) FROM names WHERE scaled(nullif(word, word), 'a', id - 5) > 0$$,
    $$SELECT count(*) FROM names WHERE scaled(word, 'a', id - 5) > 0$$]) query;

-- For PL/pgSQL, gpuext_why has the function that would do.
CREATE FUNCTION hidden(x text, y text DEFAULT 'abcde') RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT
    AS 'BEGIN RETURN levenshtein(x, y) + coalesce(0, length(x)); END';
SELECT reason, hint FROM gpuext_why($$SELECT id FROM names WHERE hidden(word) <= 1$$) WHERE reason ~ 'PL/pgSQL';
SELECT hint FROM gpuext_why($$SELECT id FROM names WHERE hidden(word) <= 1$$) WHERE reason ~ 'PL/pgSQL' \gexec
SELECT same($$SELECT id FROM names WHERE hidden(word) <= 1$$);

DROP FUNCTION is_alike, likeness, is_near, scaled, hidden;
