-- Cases that random queries have found.

-- Core cannot compute a text expression of an aggregate beforehand, as it does one of a table's column.
SELECT piped($$SELECT small FROM known GROUP BY 1 HAVING lower(max(word)) <> 'a'$$);
SELECT piped($$SELECT small FROM known GROUP BY 1 HAVING count(*)::text LIKE '1%'$$);
SELECT piped($$SELECT small FROM known GROUP BY 1 HAVING length(coalesce(max(word), min(word))) > 1$$);
SELECT piped($$SELECT block FROM known GROUP BY 1 ORDER BY reverse(max(word)), 1 LIMIT 3$$);
SELECT piped($$SELECT block FROM known GROUP BY 1 ORDER BY length(count(*)::text), 1$$);

-- EXPLAIN ANALYZE names a subplan's parameters by the node that has the subplan, though the top of the chain runs it.
SELECT piped($$SELECT count(*) FROM typed a JOIN known b ON a.id = b.id
               AND EXISTS (SELECT FROM typed c WHERE c.id > a.block * b.id OFFSET 0)$$);
SELECT piped($$SELECT a.id, (SELECT c.word FROM typed c WHERE c.id > a.block + b.id OFFSET 0 LIMIT 1)
               FROM typed a JOIN known b ON a.id = b.id$$);

-- Core's semi join may show a key of its subquery, for a further join to use.  Its anti join shows nulls.
CREATE TABLE near AS SELECT i AS id, i % 500 AS x, i % 500 + 0::int8 AS wide FROM generate_series(1, 5000) i;
CREATE TABLE far AS SELECT i AS id, i % 2000 * 50 AS x FROM generate_series(1, 20000) i;
CREATE TABLE further AS SELECT i AS id, i % 500 AS x FROM generate_series(1, 50000) i;
VACUUM ANALYZE near, far, further;
SELECT regexp_replace(piped(format('SELECT %s FROM (SELECT * FROM near WHERE EXISTS (SELECT FROM far WHERE far.x = near.%s AND far.id > near.id)) n
                                    JOIN further f ON f.x = n.%2$s', what, key)), '^Gpu.*:', 'on a device:')
FROM unnest(ARRAY['count(*), sum(f.id)', 'f.id']) what, unnest('{x,wide}'::text[]) key;
SELECT regexp_replace(piped(format('SELECT %s FROM near LEFT JOIN far USING (x) WHERE far.x IS NULL', what)), '^Gpu.*:', 'on a device:')
FROM unnest(ARRAY['count(far.id), sum(near.id)', 'near.id, coalesce(far.id, 7)']) what;
SET join_collapse_limit = 1;
SET from_collapse_limit = 1;
SELECT piped($$SELECT count(*) FROM (SELECT * FROM (SELECT id::numeric(9,1) AS n, id::numeric(9,2)::text AS s FROM near WHERE id < 50 OFFSET 0) a
                                     WHERE EXISTS (SELECT FROM (SELECT id::numeric(9,2) AS n FROM near WHERE id < 30 OFFSET 0) b WHERE b.n = a.n AND b.n::text = lower(a.s))) a
               JOIN (SELECT id::numeric(9,2)::text AS s FROM far OFFSET 0) c ON c.s = lower(a.s)$$) ~ ': \(29\)$' AS is_right;
RESET join_collapse_limit;
RESET from_collapse_limit;

-- NOT EXISTS can look like NOT IN, but takes no notice of nulls.
INSERT INTO near VALUES (0);
INSERT INTO far VALUES (0);
SET join_collapse_limit = 1;
SELECT piped(format('SELECT count(*) FROM near WHERE %s OR near.id = NULL::int', test))
FROM unnest(ARRAY['NOT EXISTS (SELECT FROM far WHERE far.x = near.x)', 'x NOT IN (SELECT x FROM far)']) test;
RESET join_collapse_limit;
DROP TABLE near, far, further;

-- WITH TIES can go by fewer keys than the sort below has.
SELECT piped(query) FROM unnest(ARRAY[
    'SELECT id FROM unnest(ARRAY[''abc'']) term, LATERAL (SELECT * FROM (SELECT levenshtein(word, term) d, id FROM names ORDER BY 1, 2) s
                                                          ORDER BY d FETCH FIRST 1 ROW WITH TIES) z',
    'SELECT count(*) FROM (SELECT * FROM (SELECT levenshtein(a.word, b.word) / 2 h, levenshtein(a.word, b.word) d FROM typed a, known b ORDER BY 1, 2) s
                           ORDER BY h FETCH FIRST 3 ROWS WITH TIES) z']) query;

-- A subquery whose partitions are pruned both at the start and later.
CREATE TABLE thirds (k int, y int) PARTITION BY LIST (k);
CREATE TABLE thirds_0 PARTITION OF thirds FOR VALUES IN (0);
CREATE TABLE thirds_1 PARTITION OF thirds FOR VALUES IN (1);
CREATE TABLE thirds_2 PARTITION OF thirds FOR VALUES IN (2);
INSERT INTO thirds VALUES (0, 0), (1, 1), (2, 2);
SET app.k = 1;
SELECT piped($$SELECT count(*) FROM known WHERE id NOT IN (SELECT y FROM thirds WHERE k >= current_setting('app.k')::int AND k <= (SELECT 2))$$);

-- A device scans a partition that the stock plan has pruned at its start.
SET plan_cache_mode = force_generic_plan;
PREPARE pruned(int) AS SELECT count(*) FROM known WHERE id > (SELECT avg(y) FROM thirds WHERE y = known.id % 3 AND k > $1);
SELECT piped('EXECUTE pruned(0)'), piped('EXECUTE pruned(NULL)');
RESET plan_cache_mode;

-- A hashed subquery in the select list follows its parameter, also for a row that the device has left undecided.
CREATE TABLE vast AS SELECT i AS id, (CASE WHEN i = 2 THEN 1e30 ELSE i END)::numeric AS n FROM generate_series(1, 1000) i;
ANALYZE thirds, vast;
SELECT piped($$SELECT o, z.* FROM generate_series(1, 2) o, LATERAL (SELECT id, n * 2 > 5, id IN (SELECT y FROM thirds WHERE y = o)
                                                                    FROM vast WHERE n > 0 ORDER BY id OFFSET 0) z WHERE z.id < 3$$);
DROP TABLE thirds, vast;

-- A bin stays under the CASE that guards its zone.
CREATE TABLE zoned AS SELECT timestamptz '2024-01-01' + i * interval '7 min' AS at, CASE WHEN i % 3 > 0 THEN 'UTC' ELSE 'nowhere' END AS zone
FROM generate_series(1, 500) i;
SELECT piped($$SELECT count(*) FROM zoned, generate_series(0, 2) hop
               GROUP BY CASE WHEN zone = 'UTC' THEN date_trunc('day', at, zone) END + hop * interval '1 day'$$);
DROP TABLE zoned;

-- A user's own order of varchar, and cast from bytea.
BEGIN;
CREATE FUNCTION caseless_order(varchar, varchar) RETURNS int IMMUTABLE STRICT LANGUAGE sql RETURN bttextcmp(lower($1), lower($2));
CREATE FUNCTION caseless_less(varchar, varchar) RETURNS bool IMMUTABLE STRICT LANGUAGE sql RETURN caseless_order($1, $2) < 0;
CREATE FUNCTION caseless_equal(varchar, varchar) RETURNS bool IMMUTABLE STRICT LANGUAGE sql RETURN caseless_order($1, $2) = 0;
CREATE OPERATOR <<< (LEFTARG = varchar, RIGHTARG = varchar, FUNCTION = caseless_less);
CREATE OPERATOR === (LEFTARG = varchar, RIGHTARG = varchar, FUNCTION = caseless_equal);
CREATE OPERATOR CLASS caseless DEFAULT FOR TYPE varchar USING btree AS OPERATOR 1 <<<, OPERATOR 3 ===, FUNCTION 1 caseless_order(varchar, varchar);
CREATE CAST (bytea AS text) WITHOUT FUNCTION;
CREATE TABLE letters AS SELECT x::varchar, convert_to(x, 'utf8') AS y FROM unnest('{a,B,c,D,A}'::text[]) x;
SELECT piped(query) FROM unnest(ARRAY[
    'SELECT array_agg(x) FROM (SELECT x FROM letters WHERE y <> ''A'' ORDER BY x) s', 'SELECT count(DISTINCT x) FROM letters',
    'SELECT x FROM letters ORDER BY least(x <~> ''abcd'', 0), x LIMIT 1 OFFSET 2', 'SELECT count(*) FROM letters WHERE length(y::text) = 1']) query;
ROLLBACK;

-- A constant can be undecided where no column is.  Then another node's row has not been kept, and is not needed.
CREATE FUNCTION spelled() RETURNS TABLE (id int, word text) STABLE LANGUAGE plpgsql AS
    $$BEGIN RETURN QUERY SELECT i, 'Word ' || i % 7 FROM generate_series(1, 300) i; END$$;
SELECT piped(format(query, '0.16566265060240963855'))
FROM unnest(ARRAY['SELECT id %% 3, stddev_samp(%s), min(lower(word)) FROM spelled() GROUP BY 1',
                  'SELECT max(%s::float8::numeric * 1e30), count(*) FILTER (WHERE word > ''a'') FROM spelled()',
                  'SELECT id %% 3, count(DISTINCT repeat(''%s'', 100000)), min(lower(word)) FROM spelled() GROUP BY 1',
                  'SELECT max(%s), min(lower(word)) FROM spelled()',
                  'SELECT id, lag(id + 0.5, 1, %s) OVER w, min(lower(word)) OVER w FROM spelled() WINDOW w AS (ORDER BY id)',
                  'SELECT sum(%s) OVER w, min(lower(word)) OVER w FROM spelled() WINDOW w AS (ORDER BY id)']) query;
DROP FUNCTION spelled;
