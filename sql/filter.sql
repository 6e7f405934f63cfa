-- Conditions and select lists around a distance.
\pset format unaligned
\pset tuples_only on
SELECT layered('mixed');

SELECT condition, same('SELECT id, word FROM mixed WHERE ' || condition) FROM (VALUES
    ($$levenshtein(word, 'abcde') <= 2$$),
    ($$2 > levenshtein(word, 'abcde')$$),
    ($$levenshtein(word, 'abcde') = 3$$),
    ($$levenshtein(word, 'abcde') >= 10$$),
    ($$levenshtein(word, 'abcde') <> 4$$),
    ($$levenshtein(word, 'abcde') < 0$$),
    ($$levenshtein(word, 'abcde') <= 2::bigint$$),
    ($$levenshtein(word, 'abcde') <= 2.5$$),
    ($$levenshtein(word, 'abcde') BETWEEN 2 AND 3$$),
    ($$levenshtein(word, 'abcde') IN (1, 3, NULL)$$),
    ($$levenshtein(word, 'abcde') NOT IN (4, 5, 6)$$),
    ($$levenshtein(word, 'abcde') <= length(word) / 4$$),
    ($$levenshtein(word, 'abcde') <= small$$),
    ($$1 - levenshtein(word, 'abcde')::float8 / greatest(length(word), 5) >= 0.6$$),
    ($$1 - levenshtein(word, 'abcde')::numeric / greatest(length(word), 5) >= 0.6$$),
    ($$levenshtein(word, 'abcde') + levenshtein(name, 'aB') <= 3$$),
    ($$levenshtein(word, 'abcde') <= 1 OR levenshtein(name, 'Дé') = 0$$),
    ($$levenshtein(word, 'abcde') <= 1 OR name ~ 'BB'$$),
    ($$NOT (levenshtein(word, 'abcde') > 2 AND flag)$$),
    ($$least(levenshtein(word, 'abcde'), levenshtein(name, 'aB')) = 0$$),
    ($$CASE WHEN flag THEN levenshtein(word, 'abc') WHEN small > 5 THEN 1 END <= 1$$),
    ($$CASE levenshtein(word, 'abc') WHEN 1 THEN true ELSE false END$$),
    ($$levenshtein(word, 'abc') <= 2 AND ratio >= 'NaN'$$),
    ($$levenshtein(word, 'abc') <= 2 AND ratio = 0 AND weight < 6.1$$),
    ($$levenshtein(word, 'abc') <= 2 AND day > '2020-02-01' AND seen <= '2020-01-20 00:00+00'$$),
    ($$levenshtein(word, 'abc') <= 2 AND day < seen AND price > 20$$),
    ($$levenshtein(word, 'abc') <= 2 AND code = 'x  ' AND name <> 'a'$$),
    ($$levenshtein(word, 'abc') <= 2 AND code IN ('xy', 'z ') AND big < 0$$),
    ($$levenshtein(word, 'abc') <= 2 AND word COLLATE "C" > 'b' AND name IS NOT NULL$$),
    ($$levenshtein(word, 'abc') <= 2 AND id IN (SELECT id * 2 FROM names) IS TRUE$$),
    -- Arithmetic raises where core's does.
    ($$10 / levenshtein(word, 'abc') > 4$$),
    ($$10 / levenshtein(word, 'zzz') > 2$$),
    ($$levenshtein(word, 'abc')::float8 / length(word) < 0.3$$),
    ($$word <> '' AND levenshtein(word, 'abc')::float8 / length(word) < 0.3$$),
    ($$levenshtein(word, 'abc') * 1000000000 > 0$$),
    ($$levenshtein(word, 'abc') + big > 0$$),
    ($$levenshtein(word, 'abc') * big > 0$$),
    ($$levenshtein(word, 'abc') * ratio > 1$$),
    -- Wrapped columns.
    ($$levenshtein(lower(name), 'ab') <= 1$$),
    ($$levenshtein(upper(trim(name)), 'AB') <= 1$$),
    ($$levenshtein(trim(leading 'a' from word), 'bcd') <= 1$$),
    ($$levenshtein(coalesce(word, name, 'abc'), 'abc') <= 1$$),
    ($$levenshtein(left(word, 4), 'abcd') <= 1$$),
    ($$levenshtein(left(word, small), 'abcd') <= 1$$),
    ($$levenshtein(word || ' ' || name, 'ab a') <= 1$$),
    ($$levenshtein(word || small, 'ab1') <= 1$$),
    ($$levenshtein(concat_ws('-', word, small), 'ab-1') <= 1$$),
    ($$levenshtein(unaccent(lower(name)), unaccent('éĩ')) <= 1$$),
    ($$levenshtein(unaccent('unaccent', name), 'ei') <= 1$$),
    ($$levenshtein(code, 'xy') = 0$$),
    ($$levenshtein(CASE WHEN flag THEN word ELSE name END, 'ab') <= 1$$),
    ($$levenshtein(md5(word), 'abc') <= 29$$), ($$levenshtein(format(word), 'abc') <= 2$$)
) AS cases (condition);

-- Any column rides along, and so do system columns and whole rows.
SELECT same($$SELECT * FROM mixed WHERE levenshtein(word, 'abcde') <= 2$$);
SELECT same($$SELECT ctid, tableoid::regclass, xmin, mixed FROM mixed WHERE levenshtein(word, 'abcde') <= 2$$);
SELECT same($$SELECT FROM mixed WHERE levenshtein(word, 'abcde') <= 2$$);
SELECT same($$SELECT round(levenshtein(word, 'abc') / 7.0, 2), 'd=' || levenshtein(word, name) FROM mixed$$);

-- Aggregates, groups and windows take the distance from the scan.
SELECT piped($$SELECT min(levenshtein(word, 'abcde')), sum(1 + (name <~> 'a')) FROM mixed$$);
SELECT same($$SELECT min(levenshtein(word, 'abcde')), sum(1 + (name <~> 'a')) FROM mixed WHERE word <~> 'abc' < 4$$);
SELECT same($$SELECT flag, bit_xor(levenshtein(word, 'abcde')) FROM mixed GROUP BY 1 ORDER BY 1$$);
SELECT piped($$SELECT flag, avg(levenshtein(word, 'abcde')) FROM mixed GROUP BY 1 ORDER BY 1$$);
SELECT piped($$SELECT count(*) FILTER (WHERE levenshtein(word, 'abcde') <= 2) FROM mixed$$);
SELECT piped($$SELECT levenshtein(word, name), count(*) FROM mixed GROUP BY 1 ORDER BY 1$$);
SELECT piped($$SELECT DISTINCT levenshtein(word, 'abc') FROM mixed ORDER BY 1$$);
SELECT same($$SELECT id, rank() OVER (ORDER BY levenshtein(word, 'abc')) FROM mixed ORDER BY 1$$);
SET track_functions = 'all';
BEGIN;
SELECT min(levenshtein(word, 'abcde')) FROM mixed;
SELECT count(*) FROM (SELECT flag, max(levenshtein(word, name)) FROM mixed GROUP BY 1 HAVING min(levenshtein(word, 'a')) < 9) s;
SET LOCAL enable_hashagg = off;
SELECT flag, max(levenshtein(word, name)), count(DISTINCT levenshtein(word, 'a')) FROM mixed GROUP BY 1;
SELECT count(*) FROM mixed WHERE levenshtein(word, 'abcde') <= 1 OR name ~ 'BB';
SELECT coalesce(pg_stat_get_xact_function_calls('levenshtein(text, text)'::regprocedure), 0) AS calls_by_core;
COMMIT;
RESET track_functions;

-- A volatile qual is evaluated as often as in a stock plan.
CREATE SEQUENCE counter;
SELECT count(*) > 0 FROM names WHERE nextval('counter') > 0 AND levenshtein(word, 'abcde') <= 1;
SELECT currval('counter');
DROP SEQUENCE counter;

-- Joins, views, inlined functions, and statements that write.
CREATE VIEW scored AS SELECT id, word, levenshtein(word, 'abcde') AS edits FROM mixed;
CREATE FUNCTION near(a text, b text) RETURNS bool LANGUAGE sql IMMUTABLE RETURN levenshtein(a, b) <= 1;
SELECT same($$SELECT * FROM scored WHERE edits = 1$$);
SELECT same($$SELECT id FROM mixed WHERE near(word, 'abcde')$$);
SELECT same($$SELECT a.id, b.id FROM names a JOIN mixed b USING (small) WHERE near(a.word, 'abcde') AND near(b.word, 'edcba') ORDER BY 1, 2$$);
SELECT same($$SELECT n.id, s.edits FROM names n LEFT JOIN scored s ON s.id = n.id AND s.edits < 3 ORDER BY 1$$);
CREATE TABLE copied AS SELECT id, word FROM names WHERE levenshtein(word, 'abcde') <= 1;
INSERT INTO copied SELECT id, word FROM copied WHERE levenshtein(word, 'abcde') <= 1;
DELETE FROM copied WHERE levenshtein(word, 'abcde') = 0;
SELECT count(*) = 2 * (SELECT count(*) FROM names WHERE levenshtein(word, 'abcde') = 1) FROM copied;
SELECT same($$SELECT id FROM copied WHERE levenshtein(word, 'abcde') <= 1 FOR UPDATE$$);
TRUNCATE copied;
SELECT same($$SELECT id FROM copied WHERE levenshtein(word, 'abcde') <= 1$$);
DROP VIEW scored;
DROP FUNCTION near;
DROP TABLE copied;

-- Partitions with another column order, inheritance, domains and materialized views.
CREATE DOMAIN label AS varchar(30);
CREATE TABLE parted (id int, word label) PARTITION BY HASH (id);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 (gone int, word label, id int);
ALTER TABLE parted_1 DROP gone;
ALTER TABLE parted ATTACH PARTITION parted_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parted SELECT id, word FROM names;
CREATE TABLE parent AS SELECT id, word FROM names WHERE id <= 100;
CREATE TABLE child (note text) INHERITS (parent);
INSERT INTO child SELECT id, word FROM names WHERE id > 100;
CREATE MATERIALIZED VIEW kept AS SELECT id, word FROM names;
VACUUM parted, child, kept;
SELECT relation, same(format($$SELECT id, word FROM %s WHERE levenshtein(word, 'abcde') <= 2$$, relation)),
       same(format($$SELECT id, word FROM %s ORDER BY levenshtein(word, 'abcde'), id LIMIT 7$$, relation))
FROM unnest(ARRAY['parted', 'parent', 'ONLY parent', 'kept', '(SELECT id, word FROM kept UNION ALL SELECT -id, word FROM child) u']) relation;
SELECT returned FROM work($$SELECT id FROM parted ORDER BY levenshtein(word, 'abcde'), id LIMIT 7$$);
SET enable_partitionwise_aggregate = on;
SELECT same($$SELECT id, min(levenshtein(word, 'abc')) FROM parted WHERE levenshtein(word, 'abc') < 3 GROUP BY id ORDER BY id$$);
RESET enable_partitionwise_aggregate;
SELECT gpuext_evict('parted') > 0, gpuext_prewarm('parted', '{word}');
DROP MATERIALIZED VIEW kept;
DROP TABLE parted, child, parent;
DROP DOMAIN label;

-- A scan that has ended holds no buffer and no batch, however many partitions follow.
SET temp_buffers = 100;
CREATE TEMP TABLE many (id int, word text) PARTITION BY HASH (id);
DO $$ BEGIN
    FOR i IN 0..119 LOOP
        EXECUTE format('CREATE TEMP TABLE many_%s PARTITION OF many FOR VALUES WITH (MODULUS 120, REMAINDER %1$s)', i);
    END LOOP;
END $$;
INSERT INTO many SELECT id, word FROM names;
SELECT same($$SELECT id FROM many WHERE levenshtein(word, current_setting('gpuext.objective')) <= 1$$);
BEGIN;
DECLARE c CURSOR FOR SELECT word FROM many WHERE levenshtein(word, 'abc') <= 1;
MOVE ALL IN c;
SELECT sum(total_bytes) < 32 * 1024 * 1024 AS small FROM pg_backend_memory_contexts;
COMMIT;
