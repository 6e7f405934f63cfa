-- Enums, citext, intervals, network addresses, row comparisons and long lists.
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION citext;
CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad');
ALTER TYPE mood ADD VALUE 'glum' BEFORE 'calm';
CREATE DOMAIN feeling AS mood;
CREATE TABLE sundry AS
SELECT i AS id, nullif(pick(i, 1, 30), 0) AS k, (enum_range(NULL::mood))[pick(i, 2, 5)] AS mood, (enum_range(NULL::mood))[1 + pick(i, 3, 4)]::feeling AS feeling,
       CASE WHEN i % 23 > 0 THEN spell(i, pick(i, 4, 4), 'aAbBéÉ') END::citext AS name,
       CASE WHEN i % 29 > 0 THEN make_interval(months => pick(i, 5, 3) * 6 - 6, days => pick(i, 6, 3) * 180, hours => pick(i, 7, 3) * 24, secs => pick(i, 8, 2) * 0.5) END AS span,
       CASE pick(i, 9, 9) WHEN 0 THEN NULL WHEN 1 THEN format('::%s:1/%s', pick(i, 10, 3), 100 + pick(i, 11, 3) * 14)
            ELSE format('10.%s.0.%s/%s', pick(i, 10, 3) * 100, pick(i, 12, 3), 8 + pick(i, 11, 4) * 8) END::inet AS host,
       timestamptz '2024-01-01 00:00+00' + pick(i, 13, 99) * interval '1 hour' AS opened, timestamptz '2024-01-03 00:00+00' + pick(i, 14, 99) * interval '1 hour' AS closed
FROM generate_series(1, 2000) i;
ALTER TABLE sundry ADD net cidr;
UPDATE sundry SET net = network(host);
CREATE TABLE few AS SELECT * FROM sundry WHERE id % 90 = 0;
VACUUM ANALYZE sundry, few;

-- Each as the key of a group, a sort, a join and a look-up.
SELECT key, piped(format(query, key))
FROM unnest('{mood,feeling,name,span,host,net}'::text[]) key,
     unnest(ARRAY['SELECT count(*), sum(id) FROM sundry GROUP BY %s', 'SELECT id, %1$s FROM sundry ORDER BY %1$s DESC, id',
                  'SELECT count(DISTINCT %1$s), count(%1$s) FROM sundry',
                  'SELECT a.id, b.%1$s FROM sundry a JOIN few b ON a.%1$s = b.%1$s', 'SELECT id, %1$s FROM sundry WHERE %1$s IN (SELECT %1$s FROM few WHERE id < 300)']) query
WHERE key <> 'feeling' OR query !~ 'JOIN| IN ';
SELECT piped(format('SELECT %1$s, count(*) FROM sundry GROUP BY 1', key)) FROM unnest('{mood,name,span,host}'::text[]) key;

SELECT condition, piped('SELECT count(*), sum(id) FROM sundry WHERE ' || condition) FROM unnest(ARRAY[
    $$mood = 'glum'$$, $$mood < 'calm'$$, $$mood >= feeling::mood$$, $$mood IN ('sad', 'glad')$$, $$greatest(mood, 'glum') = 'glum'$$, $$mood::text LIKE 'gl%'$$,
    $$name = 'ab'$$, $$name <> 'A'$$, $$name < 'B'$$, $$name IN ('aa', 'B')$$, $$name LIKE 'a%B'$$, $$name ~ '^b+$'$$, $$name::text = 'aB'$$,
    $$span = '360 days'$$, $$span < '1 year -1 second'$$, $$closed - opened > '2 days'$$, $$closed - opened <= span$$,
    $$host < '10.100.0.1/16'$$, $$net = '10.0.0.0/8'$$, $$host > net$$, $$host << '10.0.0.0/9'$$,
    $$(k, id) > (15, 1000)$$, $$(mood, k, id) <= ('glum', 9, NULL)$$, $$NOT (k, name) >= (20, 'aB')$$]) condition;
SELECT same($$SELECT id FROM sundry WHERE mood > 'sad' ORDER BY levenshtein(name::text, 'aB'), mood DESC, id LIMIT 30$$);
SELECT compiled($$SELECT mood, count(*) FILTER (WHERE feeling::mood > mood) FROM sundry WHERE k IN (1,2,3,4,5,6,7,8,9,10,11,12,13) OR host > '11.0.0.0' GROUP BY 1 ORDER BY 1$$);

-- From PostgreSQL 17 on an interval can be infinite.
UPDATE few SET span = (CASE WHEN id % 180 = 0 THEN '-' ELSE '+' END ||
                       CASE WHEN current_setting('server_version_num')::int < 170000 THEN '178000000 years' ELSE 'infinity' END)::interval
WHERE id < 500;
SELECT piped(query) FROM unnest(ARRAY['SELECT id FROM few ORDER BY span, id', 'SELECT count(*), sum(id) FROM few GROUP BY span',
    'SELECT count(*) FROM few a JOIN few b USING (span)', 'SELECT count(*) FROM few a, few b WHERE a.k = b.k OR a.span < b.span']) query;

-- A kept plan and the cache follow ALTER TYPE, also when that numbers the labels anew.
PREPARE by_mood AS SELECT mood, count(*) FROM sundry WHERE mood <= 'calm' GROUP BY 1 ORDER BY 1;
SELECT piped('EXECUTE by_mood');
DO $$ BEGIN FOR i IN 1 .. 30 LOOP EXECUTE format('ALTER TYPE mood ADD VALUE %L BEFORE %L', 'blue' || i, 'glum'); END LOOP; END $$;
ALTER TYPE mood RENAME VALUE 'glum' TO 'low';
UPDATE sundry SET mood = 'blue7' WHERE id = 5;
SELECT piped('EXECUTE by_mood'), piped($$SELECT count(*) FROM sundry WHERE mood::text LIKE 'gl%'$$);

-- A list of any length may stand anywhere.
SELECT key, piped(format('SELECT %1$s IN (%2$s), %1$s NOT IN (%2$s, NULL), count(*) FROM lefts GROUP BY 1, 2', key, list))
FROM unnest('{i2,i8,f4,f8,n,d,tz,u,s,v,c,y}'::text[]) key,
     array_to_string(answer(format('SELECT quote_literal(%1$s) FROM lefts WHERE id %% 9 = 0 AND %1$s IS NOT NULL', key), 'off'), ',') quoted,
     replace(regexp_replace(quoted, '\("?|"?\)', '', 'g'), '\\', '\') list;
SELECT piped(format('SELECT count(*) FROM lefts WHERE b OR i8 IN (%s)', string_agg((i * 3)::text, ','))) FROM generate_series(1, 20000) i;
PREPARE among (numeric[]) AS SELECT n = ANY ($1), n <> ALL ($1), count(*) FROM lefts GROUP BY 1, 2;
SET plan_cache_mode = force_generic_plan;
SELECT list, agrees(format('SELECT * FROM unnest(in_order(answer(%L, current_setting(''gpuext.mode''))))', format('EXECUTE among(%L)', list)))
FROM unnest(ARRAY['{}', '{NULL}', NULL, '{{1,2.50},{-3,NULL}}', '{1,NaN}']) list;
RESET plan_cache_mode;

DROP TABLE sundry, few;
DROP DOMAIN feeling;
DROP TYPE mood;
DROP EXTENSION citext;
