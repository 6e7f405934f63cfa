-- Cases that random queries have found.

-- Core cannot compute a text expression of an aggregate beforehand, as it does one of a table's column.
SELECT piped($$SELECT small FROM known GROUP BY 1 HAVING lower(max(word)) <> 'a'$$);
SELECT piped($$SELECT small FROM known GROUP BY 1 HAVING count(*)::text LIKE '1%'$$);
SELECT piped($$SELECT small FROM known GROUP BY 1 HAVING length(coalesce(max(word), min(word))) > 1$$);
SELECT piped($$SELECT block FROM known GROUP BY 1 ORDER BY reverse(max(word)), 1 LIMIT 3$$);
SELECT piped($$SELECT block FROM known GROUP BY 1 ORDER BY length(count(*)::text), 1$$);
