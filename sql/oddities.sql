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

-- NOT EXISTS can look like NOT IN, but takes no notice of nulls.
INSERT INTO near VALUES (0);
INSERT INTO far VALUES (0);
SELECT piped(format('SELECT count(*) FROM near WHERE %s OR near.id = NULL::int', test))
FROM unnest(ARRAY['NOT EXISTS (SELECT FROM far WHERE far.x = near.x)', 'x NOT IN (SELECT x FROM far)']) test;
DROP TABLE near, far, further;
