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
