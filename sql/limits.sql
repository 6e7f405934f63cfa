-- At a limit the device runs the query.  Past it PostgreSQL does, with the same answer.
\pset format unaligned
\pset tuples_only on
SET statement_timeout = '60s';

CREATE FUNCTION pg_temp.listed(item text, count int, separator text DEFAULT ', ') RETURNS text LANGUAGE sql
    RETURN (SELECT string_agg(replace(item, '#', i::text), separator ORDER BY i) FROM generate_series(1, count) i);
CREATE FUNCTION pg_temp.reason(query text) RETURNS text LANGUAGE sql
    AS 'SELECT string_agg(DISTINCT reason, ''; '') FROM gpuext_why(query) WHERE NOT offloaded';
SELECT format('CREATE TABLE broad AS SELECT id, word, %s FROM names WHERE id <= 300', pg_temp.listed('pick(id, #, 3) AS c#', 260)) \gexec
VACUUM ANALYZE broad;

-- Strings: 255 characters for fuzzystrmatch.  sql/long_text.sql has the other limits.
CREATE TABLE lengthy AS SELECT size, repeat(letter, size) AS word FROM unnest('{254,255,256,100000}'::int[]) size, unnest('{a,😀}'::text[]) letter;
SELECT most, piped(q), (SELECT sum((n->>'Rows Left to Core')::int) FROM nodes(q) n)
FROM unnest('{255,256}'::int[]) most, format($$SELECT size FROM lengthy WHERE size <= %s AND word <~> 'ab' < 300$$, most) q;
SELECT piped(query) FROM unnest(ARRAY[
    'SELECT size FROM lengthy WHERE size <= 256 AND levenshtein(word, ''ab'') < 300', 'SELECT size FROM lengthy ORDER BY word, size',
    'SELECT count(*) FROM lengthy a JOIN lengthy b USING (word)', 'SELECT min(size) FROM lengthy GROUP BY word']) query;
SELECT repeat('a', 1000001) <~> 'b';

-- Keys: 32.
SELECT count, piped(query), pg_temp.reason(query)
FROM unnest('{32,33}'::int[]) count,
     unnest(ARRAY['SELECT count(*) FROM broad a JOIN broad b USING (' || pg_temp.listed('c#', count) || ') HAVING bit_xor(a.id) >= 0',
                  'SELECT count(*) FROM broad GROUP BY ' || pg_temp.listed('c#', count),
                  'SELECT id FROM broad ORDER BY ' || pg_temp.listed('c#', count - 1) || ', id']) query;

-- Columns of a table: 256.
SELECT count, piped(query), pg_temp.reason(query)
FROM unnest('{200,256,257}'::int[]) count,
     unnest(ARRAY['SELECT sum(' || pg_temp.listed('c#', count, ' + ') || ') FROM broad',
                  'SELECT ' || pg_temp.listed('sum(c#)', count) || ' FROM broad',
                  'SELECT ' || pg_temp.listed('c#', count - 1) || ' FROM broad ORDER BY id']) query;

-- Aggregates: 4,096 columns, of which a sum of numerics takes two and a variance five.
SELECT count, piped(query), pg_temp.reason(query)
FROM (VALUES ('sum(c1 * #.5)', 90), ('avg(CASE WHEN id = # THEN c2 END)', 300), ('variance(c2 + #)', 200), ('variance(c2 + #)', 900)) a (item, count),
     format('SELECT %s FROM broad GROUP BY c1', pg_temp.listed(item, count)) query;

-- Operations: 4,096.  However deep an expression is, planning it is quick.
SELECT depth, piped(format('SELECT id FROM broad WHERE %sid%s > 150', repeat('abs(', depth), repeat(')', depth))),
       piped(format('SELECT id FROM broad WHERE %s AND levenshtein(word, ''abc'') < 3', 'id' || repeat(' + c1', depth) || ' > 150'))
FROM unnest('{50,70,1000}'::int[]) depth;
SELECT count, piped(query), pg_temp.reason(query)
FROM unnest('{500,1000}'::int[]) count,
     format('SELECT count(*) FROM broad WHERE CASE %s END > 1', pg_temp.listed('WHEN id = # THEN c1 + #.5', count, ' ')) query;

-- A list has no limit.
SELECT count, piped(format('SELECT id FROM broad WHERE (%s) AND levenshtein(word, ''abc'') < 3', pg_temp.listed('id + c1 = # * 7', count, ' OR '))),
       piped(format('SELECT id FROM broad WHERE id IN (%s)', pg_temp.listed('# * 7', count)))
FROM unnest('{10,33,3000}'::int[]) count;

-- Inputs: 250.  A longer join becomes several plans, each with a node at its top that returns rows.
SET join_collapse_limit = 1;
SELECT tables, (SELECT count(*) FROM nodes(query) n WHERE n ? 'Bytes from Device') AS plans, substring(piped(query) FROM ': .*')
FROM unnest('{7,70}'::int[]) tables,
     format('SELECT sum(id), %s FROM names %s', pg_temp.listed('max(c#)', tables - 1),
            pg_temp.listed('LEFT JOIN (SELECT id AS k#, c# FROM broad) b# ON k# = id', tables - 1, ' ')) query;
SELECT pg_temp.reason('SELECT count(*) FROM (VALUES (1), (2)) v (id) ' || pg_temp.listed('LEFT JOIN rights r# ON r#.id = v.id', 250, ' '));
RESET join_collapse_limit;
SELECT regexp_replace(piped('SELECT sum(id) FROM broad ' || pg_temp.listed('JOIN broad b# USING (id)', 14, ' ')), 'Gpu.*:', 'on a device:');

-- A CTE is looked at once, though a chain of them reads it 2^30 times over.
SET statement_timeout = '60s';
SELECT regexp_replace(piped('WITH t0 AS (SELECT id, c1 FROM broad), ' || string_agg(format('t%s AS (SELECT id, y.c1 FROM t%2$s x JOIN t%2$s y USING (id))', i, i - 1), ', ')
                            || ' SELECT sum(c1) FROM t30'), 'Gpu.*:', 'on a device:')
FROM generate_series(1, 30) i;
RESET statement_timeout;

-- A top-k: 65,536 rows.
SELECT top, same(query), (SELECT n ? 'Device Top-K Key' FROM scans(query) n)
FROM unnest('{65536,65537}'::int[]) top, format($$SELECT id FROM broad ORDER BY word <~> 'abc', id LIMIT %s$$, top) query;

DROP TABLE broad, lengthy;
