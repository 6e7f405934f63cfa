-- Costly expressions that PostgreSQL evaluates once for a row.
\pset format unaligned
\pset tuples_only on

-- This function counts its calls.  A device knows neither it nor format().
CREATE TEMP SEQUENCE calls;
CREATE FUNCTION pg_temp.counted(n int) RETURNS int LANGUAGE plpgsql STABLE AS $$ BEGIN PERFORM nextval('calls'); RETURN n; END $$;
CREATE FUNCTION pg_temp.calls(query text, mode text) RETURNS bigint LANGUAGE sql AS $$
    SELECT setval('calls', 1);
    SELECT answer(query, mode);
    SELECT currval('calls') - 1
$$;
CREATE TEMP VIEW levels AS
SELECT id, word, CASE WHEN word IS NULL THEN -1 WHEN pg_temp.counted(levenshtein(word, format(name))) <= 4 THEN 2
                      WHEN pg_temp.counted(levenshtein(word, format(name))) <= 8 THEN 1 ELSE 0 END AS level
FROM typed;
CREATE TEMP VIEW scores AS
SELECT id, word, level, CASE WHEN level = 2 THEN 7.5 WHEN level = 1 THEN 2.5 WHEN level = 0 THEN -3 END AS weight FROM levels;

PREPARE above(int) AS SELECT id, weight * $1, level FROM scores ORDER BY id;
SET plan_cache_mode = force_generic_plan;
SELECT answer(query, 'always') = answer(query, 'off'), pg_temp.calls(query, 'off'), pg_temp.calls(query, 'always')
FROM unnest(ARRAY[
    'SELECT id, level, weight, weight / (1 + abs(weight)), word || level FROM scores ORDER BY id',
    'SELECT id FROM scores WHERE weight > 0 AND level < 2 ORDER BY id',
    'SELECT s.id, weight, level FROM scores s JOIN known k ON k.id = s.id ORDER BY 1',
    'SELECT s.id, k.id FROM scores s JOIN known k ON k.id < 3 AND weight + k.id > 3 ORDER BY 1, 2',
    'SELECT id, CASE level WHEN 1 THEN weight WHEN level - 0 THEN -weight END FROM scores ORDER BY id',
    'SELECT i, (SELECT string_agg(w::text, '','') FROM (SELECT weight + level + i AS w FROM scores OFFSET 0) s) FROM generate_series(1, 2) i',
    'EXECUTE above(2)',
    'SELECT id, weight, random() < 2 FROM scores ORDER BY id']) query;
RESET plan_cache_mode;

-- No part is evaluated that PostgreSQL would skip, and its errors are the same.
SELECT answer(query, 'always') = answer(query, 'off'), left(array_to_string(answer(query, 'always'), ' '), 70)
FROM unnest(ARRAY[
    'SELECT CASE WHEN i > 0 THEN ln(i::numeric)::float8 END, CASE WHEN i > 1 THEN -ln(i::numeric)::float8 END FROM generate_series(-1, 3) i',
    'SELECT ln(i::numeric)::float8 FROM generate_series(2, -1, -1) i',
    'SELECT CASE WHEN i < 3 THEN levenshtein(s, ''a'') END, i > 2 OR levenshtein(s, ''a'') > 100 FROM generate_series(1, 4) i, repeat(''b'', 100 * i) s',
    'SELECT i FROM generate_series(0, 3) i WHERE ln(nullif(i, 0)::numeric) >= 0 AND 1 / (ln(nullif(i, 0)::numeric) + i) > 1 / i::numeric / 2',
    'SELECT log(2, x::numeric)::float8, exp(x::numeric)::float8 FROM unnest(''{1,NULL,NaN,Infinity,0.5,1,NULL}''::float8[]) x',
    'SELECT md5(string_agg(x::text, '','')) FROM (SELECT log(2, (i % 5000 + 1)::numeric)::float8 AS x FROM generate_series(1, 12000) i OFFSET 0) s']) query;

-- A device gives a part that PostgreSQL has inlined many times as one field.
CREATE FUNCTION pg_temp.bytes_for(copies int) RETURNS bigint LANGUAGE sql AS $$
    SELECT (n->>'Bytes from Device')::bigint
    FROM nodes(format('SELECT %s FROM typed a JOIN known b ON a.block = b.block',
                      (SELECT string_agg(format('CASE WHEN levenshtein(a.word, b.word) > 2 THEN a.id || %L END', i), ', ')
                       FROM generate_series(1, copies) i))) n
    WHERE n ? 'Bytes from Device' LIMIT 1
$$;
SELECT pg_temp.bytes_for(1) = pg_temp.bytes_for(30);

-- Its targets may share more values than it holds at once.
SELECT piped(format('SELECT %s FROM typed a JOIN known b ON a.id = b.id', string_agg(format(target, i), ', ' ORDER BY target, i)))
FROM unnest(ARRAY['abs(levenshtein(a.word, b.word) - %s) + 1', 'greatest(abs(levenshtein(a.word, b.word) - %s), b.small)']) target,
     generate_series(1, 90) i;
