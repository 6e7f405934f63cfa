-- GpuSort against stock PostgreSQL.
\pset format unaligned
\pset tuples_only on
SELECT layered('rights');

SELECT plan($$SELECT id FROM lefts WHERE k > 5 ORDER BY n DESC, s NULLS FIRST, k + i2$$);

-- Each type in each direction.  A key that the device cannot hold goes to core.
SELECT key, string_agg(DISTINCT piped(format('SELECT id, %1$s FROM rights ORDER BY %1$s %2$s, id', key, direction)), '; ')
FROM unnest('{b,i2,i8,f4,f8,n,d,t,ts,tz,u,s,v,c,y,dom,wide,long,span}'::text[]) key,
     unnest(ARRAY['', 'DESC', 'NULLS FIRST', 'DESC NULLS LAST']) direction
GROUP BY key ORDER BY key;

-- Several keys, expressions, and whatever rides along.
SELECT keys, piped(format('SELECT * FROM rights ORDER BY %s, id', keys))
FROM unnest(ARRAY['b, c DESC, i8, f8 DESC, y, u', 'k % 10, n * n - k DESC', 'lower(s), length(v) DESC', 'md5(s)', 'format(s)', 'coalesce(i2, k)',
                  'k + (SELECT min(id) FROM lefts)', 'k / (id - 700)', 'i8 - 1', 's USING ~<~']) keys;
SELECT piped($$SELECT l.id, r.id, r.j FROM lefts l LEFT JOIN rights r USING (k) ORDER BY r.s DESC, l.n, r.id, l.id$$);
SELECT piped($$SELECT k, max(span), count(*) FROM lefts GROUP BY k ORDER BY 3, 1$$);
SELECT piped($$SELECT id FROM lefts WHERE id < 0 ORDER BY s$$);

-- Strings that differ late, or only in length, or in zero bytes.
CREATE TABLE strings AS
SELECT i AS id, repeat('é', pick(i, 1, 3) * 100) || spell(i, pick(i, 2, 20), 'ab') AS s,
       decode(repeat('00', pick(i, 3, 17)) || spell(i, 2 * pick(i, 4, 2), '0f'), 'hex') AS y
FROM generate_series(1, 5000) i;
VACUUM ANALYZE strings;
SELECT piped(format('SELECT id FROM strings ORDER BY %s, id', key)) FROM unnest('{s,y,y DESC}'::text[]) key;

-- Collations.  The ranks of a cached column are kept.
SELECT piped(format('SELECT id FROM %s ORDER BY %s, id %s', relation, keys, top))
FROM unnest('{lefts,rights}'::text[]) relation,
     unnest(ARRAY['s COLLATE "und-x-icu"', 'b, s COLLATE "sv-x-icu" DESC, c COLLATE "und-x-icu"']) keys,
     unnest(ARRAY['LIMIT 70', '', 'LIMIT 70']) top;
SELECT n->>'Collation Ranks' FROM unnest('{sv,sv,und}'::text[]) language,
       nodes(format('SELECT id FROM lefts ORDER BY v COLLATE "%s-x-icu"', language)) n WHERE n ? 'Sort Key';

-- Written rows are placed among them: strings that are there already, new ones, and those at either end.
CREATE TABLE ranked WITH (fillfactor = 50) AS
SELECT i AS id, CASE WHEN i % 97 > 0 THEN translate(left(md5((i % 9000)::text), 1 + i % 6), '0123', 'ÄA b') END COLLATE "sv-x-icu" AS s FROM generate_series(1, 20000) i;
VACUUM ANALYZE ranked;
SELECT gpuext_prewarm('ranked'), piped('SELECT id FROM ranked ORDER BY s, id');
UPDATE ranked SET s = CASE id % 7 WHEN 0 THEN upper(s) WHEN 1 THEN s || id WHEN 2 THEN NULL WHEN 3 THEN 'öö' || id % 3 WHEN 4 THEN '' ELSE s END WHERE id BETWEEN 700 AND 800;
SELECT piped(query), (SELECT n->>'Collation Ranks' FROM nodes(query) n WHERE n ? 'Collation Ranks')
FROM unnest(ARRAY['SELECT id FROM ranked ORDER BY s, id', 'SELECT id FROM ranked ORDER BY s DESC NULLS LAST, id',
                  'SELECT id % 500, min(s), max(s) FROM ranked GROUP BY 1']) query;
DROP TABLE ranked;

DO $$ BEGIN CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false); EXCEPTION WHEN feature_not_supported THEN END $$;
SELECT to_regcollation('caseless') IS NULL OR piped(query) = outcome
FROM (VALUES ('SELECT id FROM lefts ORDER BY s COLLATE caseless, id', 'core: 2000 rows'),
             ('SELECT count(*) FROM lefts l JOIN rights r ON l.s = r.s COLLATE caseless', 'core: (41851)')) v (query, outcome);

-- Top-k.
SELECT piped(format('SELECT id FROM rights ORDER BY %s, id %s', keys, top))
FROM unnest(ARRAY['f8 DESC', 'b, u', 's NULLS FIRST']) keys,
     unnest(ARRAY['LIMIT 1', 'LIMIT 30 OFFSET 100', 'OFFSET 1490', 'LIMIT (SELECT 3)', 'LIMIT 9223372036854775807 OFFSET 1400']) top;

-- Where many rows tie at the limit, later keys narrow them.
CREATE TABLE tied AS
SELECT i AS id, nullif(pick(i, 1, 3), 2) AS few, (pick(i, 2, 4000) = 0)::int AS rare, nullif(spell(i, pick(i, 3, 6), 'aäBb '), '') COLLATE "sv-x-icu" AS s
FROM generate_series(1, 30000) i;
VACUUM ANALYZE tied;
SELECT keys, piped(format('SELECT id FROM tied ORDER BY %s, id LIMIT %s', keys, top))
FROM unnest(ARRAY['rare DESC, s', 'rare, few DESC, s DESC', 'few NULLS FIRST, s NULLS FIRST', 'id * 0, rare DESC, few, s DESC NULLS LAST']) keys, unnest('{3,400}'::int[]) top;
SELECT piped('SELECT count(*), sum(id) FROM (SELECT id FROM tied ORDER BY rare DESC, few, s FETCH FIRST 20 ROWS WITH TIES) s');
DROP TABLE tied;
SELECT piped(format('SELECT count(*), sum(id) FROM (SELECT id FROM lefts ORDER BY %s OFFSET 0 FETCH FIRST 40 ROWS WITH TIES) s', keys))
FROM unnest(ARRAY['b', 'k, b', 'v COLLATE "und-x-icu" DESC']) keys;
SELECT piped($$SELECT p, s.id FROM unnest('{1,300,2,NULL}'::int[]) p, LATERAL (SELECT id FROM lefts ORDER BY n, id LIMIT p) s$$);
SELECT piped($$SELECT p, s.id FROM generate_series(1, 5) p, LATERAL (SELECT id FROM lefts WHERE k > p * 99 ORDER BY k, id LIMIT 3) s$$);

-- The first rows of each partition.  The sort returns only those, unless another function needs the rest.
SELECT piped(query), (SELECT n->>'Actual Rows' FROM nodes(query) n LIMIT 1)
FROM (VALUES ('row_number() OVER (PARTITION BY i2 / 10 ORDER BY n DESC, id)', '<= 3'),
             ('rank() OVER (PARTITION BY b, dom / 100 ORDER BY v)', '< 20'),
             ('rank() OVER (ORDER BY f4)', '= 1'),
             ('dense_rank() OVER (PARTITION BY b ORDER BY k)', '<= 2'),
             ('count(*) OVER w AS total, row_number() OVER w', '<= 2')) v (call, test),
     format('SELECT * FROM (SELECT id, %s AS place FROM lefts WINDOW w AS (PARTITION BY c ORDER BY id RANGE BETWEEN CURRENT ROW AND 99 FOLLOWING)) s WHERE place %s',
            call, test) query;

-- The nodes above rely on the order, and a merge join moves back in it.
SELECT piped($$SELECT DISTINCT ON (k) k, id FROM rights ORDER BY k, n DESC, id$$);
SELECT piped($$SELECT id, lag(id) OVER (PARTITION BY c ORDER BY ts, id) FROM rights$$);
SET enable_hashjoin = off;
SET enable_nestloop = off;
SET enable_material = off;
-- The clock keeps each merge join with PostgreSQL.
SELECT piped($$SELECT l.id, r.id, clock_timestamp() IS NULL FROM lefts l FULL JOIN rights r ON l.s = r.s$$);
SELECT piped($$SELECT count(*), sum(length(a.s)), sum(b.id) FROM strings a JOIN strings b ON a.id % 2 = b.id % 2 WHERE a.id < 9 AND (clock_timestamp() IS NOT NULL OR a.id = b.id)$$);
SELECT piped($$SELECT count(*), sum(r.id) FROM lefts l JOIN rights r ON l.wide = r.wide AND (clock_timestamp() IS NOT NULL OR l.id = r.id)$$);
RESET ALL;

-- Seeded walks of a scroll cursor.  The strings are so long that few rows fit the buffer.
CREATE FUNCTION walk(query text, mode text) RETURNS text LANGUAGE plpgsql SET gpuext.mode = off AS $$
DECLARE
    c refcursor;
    r record;
    seen text := '';
BEGIN
    PERFORM set_config('gpuext.mode', mode, true);
    OPEN c SCROLL FOR EXECUTE query;
    FOR i IN 1..150 LOOP
        CASE pick(i, 1, 7)
            WHEN 0 THEN FETCH ABSOLUTE pick(i, 2, 6000) FROM c INTO r;
            WHEN 1 THEN FETCH RELATIVE pick(i, 2, 3000) - 1500 FROM c INTO r;
            WHEN 2 THEN FETCH LAST FROM c INTO r;
            WHEN 3, 4 THEN FETCH PRIOR FROM c INTO r;
            ELSE FETCH NEXT FROM c INTO r;
        END CASE;
        seen := md5(seen || r::text);
    END LOOP;
    CLOSE c;
    RETURN seen;
END $$;
SELECT walk(query, 'off') = walk(query, 'always'), piped(query)
FROM unnest(ARRAY['SELECT id FROM strings ORDER BY y, id', 'SELECT id FROM lefts ORDER BY wide, id',
                  $$SELECT a.s, b.s, c.s, d.s, e.s, f.s FROM strings a JOIN strings b USING (id) JOIN strings c USING (id)
                    JOIN strings d USING (id) JOIN strings e USING (id) JOIN strings f USING (id) ORDER BY length(a.s), id$$]) query;

-- Falling back keeps what initplans and work tables hold, in every rescan.
SELECT piped($$SELECT id FROM lefts WHERE id > (SELECT min(id) FROM rights) ORDER BY wide, id$$);
SELECT piped($$SELECT k, max(wide) FROM lefts WHERE id > (SELECT min(id) FROM rights) GROUP BY k ORDER BY 2, 1$$);
SELECT piped($$WITH RECURSIVE r AS (SELECT id, wide FROM lefts UNION ALL (SELECT id + 2000, wide FROM r WHERE id < 5000 ORDER BY wide))
               SELECT count(*) FROM r$$);
SELECT piped($$SELECT p, ARRAY(SELECT l.id FROM lefts l JOIN rights r USING (k) WHERE r.id > (SELECT min(id) + p FROM rights)
                               ORDER BY l.wide, l.id) FROM unnest('{1400,5,900}'::int[]) p$$);

-- Rows that are not on the device spill to a file.
SET work_mem = '64kB';
SELECT piped($$SELECT * FROM (SELECT id, j, long FROM lefts UNION ALL SELECT -id, j, long FROM rights) s ORDER BY id % 100, id$$);
RESET work_mem;

-- Numerics come back with their digits and scale.
CREATE TABLE numbers AS
SELECT i AS id, (one_of(i, 1, '', '-') || '0' || spell(i, pick(i, 2, 20), '0001599') || '.' || spell(-i, pick(i, 3, 23), '00019'))::numeric AS n
FROM generate_series(1, 4000) i;
VACUUM ANALYZE numbers;
SELECT piped($$SELECT n, n + 1 FROM numbers ORDER BY id DESC$$);
SELECT piped($$SELECT a.n, b.n FROM numbers a JOIN numbers b ON a.id = b.id + 1 AND a.n * b.n - a.n > b.n + a.id$$);
SELECT piped($$SELECT n FROM numbers WHERE id IN (SELECT id FROM numbers WHERE scale(n) < 9 AND abs(n) < 1e9) ORDER BY n, id$$);

DROP TABLE strings, numbers;
SET client_min_messages = warning;
DROP COLLATION IF EXISTS caseless;
DROP FUNCTION walk;
