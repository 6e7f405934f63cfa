-- Any immutable expression of one table can be a cached column.
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION hstore;
CREATE TABLE forms AS
SELECT i AS id, i % 3 AS kind, initcap(spell(i, 3 + pick(i, 1, 5), 'abc -')) AS name, CASE WHEN i % 3 = 0 THEN pick(i, 2, 90)::text ELSE 'n/a' END AS answer,
       jsonb_build_object('city', spell(i, 4, 'abc'), 'score', pick(i, 3, 100), 'home', jsonb_build_object('floor', nullif(pick(i, 4, 9), 0))) AS profile,
       hstore('colour', spell(i, 2, 'rgb')) AS tags, timestamptz '2024-01-31 20:00+00' + i * interval '1 minute' AS at
FROM generate_series(1, 3000) i;
VACUUM ANALYZE forms;
CREATE VIEW pg_temp.cached AS SELECT string_agg(column_name, '; ' ORDER BY column_name COLLATE "C") FROM gpuext_cache WHERE relation = 'forms'::regclass AND column_name ~ '\(';

-- As a key, and then from the cache.
SELECT key, piped(query), (SELECT sum((n->>'Rows Streamed')::int) FROM nodes(query) n)
FROM unnest(ARRAY[
    $$regexp_replace(lower(name), '[^a-z]', '', 'g')$$, $$replace(name, 'a', '')$$, $$split_part(name, ' ', 2)$$, $$translate(name, 'ab', 'x')$$,
    $$profile->>'city'$$, $$profile#>>'{home,floor}'$$, $$(profile->>'score')::int / 10$$, $$(profile['score'])::numeric$$, $$tags->'colour'$$,
    $$to_char(at, 'YYYY-MM-DD HH24')$$, $$round(id / 7.0)$$, $$profile @> '{"score": 5}'$$, $$ln(id)::float4$$,
    $$CASE WHEN answer ~ '^\d+$' THEN answer::int END$$, $$nullif(profile->'home', '{"floor": 1}') IS NULL$$]) key,
     format('SELECT %s, count(*) FROM forms GROUP BY 1', key) query;
SELECT piped($$SELECT id FROM forms ORDER BY profile->>'city' COLLATE "und-x-icu", id$$),
       piped($$SELECT count(*) FROM forms a JOIN forms b ON a.profile->>'city' = replace(lower(b.name), ' ', '')$$),
       same($$SELECT id FROM forms WHERE profile ? 'city' ORDER BY levenshtein(profile->>'city', 'abca'), id LIMIT 9$$),
       searched($$SELECT a.id, b.id FROM forms a JOIN forms b ON a.id < 40 AND levenshtein(a.profile->>'city', regexp_replace(b.name, '\W', '', 'g')) <= 1$$);
SELECT gpuext_evict('forms') > 0, gpuext_prewarm('forms', ARRAY[$$profile->>'city'$$]);
SELECT * FROM work($$SELECT id FROM forms WHERE levenshtein(profile->>'city', 'abca') = 0$$), pg_temp.cached;

-- An error is raised for a row that PostgreSQL would reach, and for no other.
SELECT piped(query) FROM unnest(ARRAY[
    'SELECT sum(answer::int) FROM forms WHERE kind = 0', 'SELECT id FROM forms WHERE kind = 0 AND answer::int > 80',
    'SELECT sum(answer::int) FROM forms', 'SELECT count(*) FROM forms a JOIN forms b ON a.id = b.answer::int',
    $$SELECT max(split_part(name, 'a', id - 1500)), max(name) FROM forms WHERE id <> 1500$$, $$SELECT max(split_part(name, 'a', id - 1500)) FROM forms$$]) query;

-- The same where the fallback would have workers.
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 2; SET LOCAL parallel_setup_cost = 0; SET LOCAL min_parallel_table_scan_size = 0;
SELECT piped($$SELECT max(split_part(name, 'b', id - 1500)) FROM forms WHERE id <> 1500$$);
COMMIT;

-- A time zone has a column of its own, also if it changes between two fetches.
\set months 'SELECT to_char(at, ''YYYY-MM''), count(*) FROM forms GROUP BY 1 ORDER BY 1 LIMIT 1'
SELECT set_config('TimeZone', zone, true), piped(:'months') FROM unnest('{UTC,Asia/Tokyo,America/Lima,UTC}'::text[]) zone;
CREATE FUNCTION pg_temp.fetched() RETURNS text LANGUAGE plpgsql SET TimeZone = 'UTC' AS $$
DECLARE
    rows CURSOR FOR SELECT id FROM forms WHERE to_char(at, 'HH24') = '21' AND id % 2 = 0;
    first int;
    later int;
BEGIN
    OPEN rows;
    FETCH rows INTO first;
    SET LOCAL TimeZone = 'Asia/Tokyo';
    FETCH rows INTO later;
    CLOSE rows;
    RETURN first || ' ' || later;
END $$;
SELECT regexp_replace(agrees('SELECT pg_temp.fetched()'), '^\w+: ', '');

-- Some built-in functions read a setting although they are declared immutable.
SELECT expression, value, set_config(setting, value, true) = value, piped(format('SELECT max(%s) FROM forms', expression))
FROM (VALUES ('point(id / 3.0, 0)::text', 'extra_float_digits', '{1,0}'::text[]), ('circle(point(id / 3.0, 0), 1)::text', 'extra_float_digits', '{1,-3}'),
             ('quote_ident(lower(left(answer, 1)))', 'quote_all_identifiers', '{on,off}'),
             ($$date_trunc('day', at, 'EST')$$, 'timezone_abbreviations', '{Australia,Default}')) AS v (expression, setting, choices), unnest(choices) value;

-- A function may never return for a row that the query rules out, even if it catches a cancel.
CREATE FUNCTION pg_temp.halvings(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    count int := 0;
BEGIN
    WHILE n <> 1 LOOP
        n := n / 2;
        count := count + sign(n);
    END LOOP;
    RETURN count;
EXCEPTION WHEN query_canceled THEN
    IF current_setting('regress.catches', true) = 'on' THEN
        RETURN -1;
    END IF;
    RAISE;
END $$;
SET statement_timeout = '60s';
SELECT piped('SELECT sum(pg_temp.halvings(id - 1)) FROM forms WHERE id > 1'), piped('SELECT sum(pg_temp.halvings(kind)) FROM forms WHERE kind > 0');
SET regress.catches = on;
SELECT piped('SELECT min(pg_temp.halvings(id % 3000)) FROM forms WHERE id < 3000');
SELECT sum((n->>'Rows Streamed')::int) FROM nodes('SELECT max(pg_temp.halvings(id % 3000)) FROM forms WHERE id < 3000') n;
RESET regress.catches;
SET statement_timeout = '1s';
\set VERBOSITY terse
SELECT sum(pg_temp.halvings(id - 3)) FROM forms;
\set VERBOSITY default
RESET statement_timeout;

-- A user's function is computed once for each row, whatever its language.  It sends no notice then.
CREATE SEQUENCE calls;
CREATE FUNCTION inner_key(text) RETURNS text LANGUAGE sql IMMUTABLE STRICT AS $$ SELECT string_agg(w, '' ORDER BY w) FROM regexp_split_to_table($1, '') w $$;
CREATE FUNCTION tidy(name text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF name = '' THEN
        RAISE NOTICE 'empty';
    END IF;
    RETURN inner_key(lower(name));
END $$;
CREATE FUNCTION counted(id int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN PERFORM nextval('calls'); RAISE NOTICE 'called'; RETURN id % 5; END $$;
SELECT sum(counted(id)) FROM forms;
SELECT sum(counted(id)) FROM forms;
SELECT currval('calls');
\set tidied 'SELECT count(DISTINCT tidy(name)) FROM forms'
SELECT piped(:'tidied');

-- Its column goes when it, or anything that it could call, is redefined, and comes back after a rollback.
BEGIN;
CREATE OR REPLACE FUNCTION inner_key(text) RETURNS text LANGUAGE sql IMMUTABLE STRICT RETURN left($1, 1);
SELECT piped(:'tidied');
SAVEPOINT again;
CREATE OR REPLACE FUNCTION inner_key(text) RETURNS text LANGUAGE sql IMMUTABLE STRICT RETURN left($1, 2);
SELECT piped(:'tidied');
ROLLBACK TO again;
SELECT piped(:'tidied');
ROLLBACK;
SELECT streamed FROM work(:'tidied');
CREATE SCHEMA other;
CREATE FUNCTION other.inner_key(text) RETURNS text LANGUAGE sql IMMUTABLE RETURN 'x';
SELECT set_config('search_path', path, true), piped(:'tidied') FROM unnest(ARRAY['public', 'other, public']) path;
DROP SCHEMA other CASCADE;
CREATE DOMAIN pg_temp.code AS text;
CREATE FUNCTION pg_temp.as_code(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1::pg_temp.code; EXCEPTION WHEN check_violation THEN RETURN NULL; END';
SELECT piped('SELECT count(pg_temp.as_code(answer)) FROM forms');
ALTER DOMAIN pg_temp.code ADD CHECK (VALUE <> 'n/a');
SELECT piped('SELECT count(pg_temp.as_code(answer)) FROM forms');

-- It runs with its caller's rights, its values are that role's alone, and it never sees a hidden row.
CREATE ROLE regress_clerk;
CREATE TABLE secret AS SELECT 7 AS number;
CREATE FUNCTION peek(id int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN (SELECT number FROM secret) + id * 0; END';
CREATE FUNCTION whose(id int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN (current_user = ''regress_clerk'')::int; END';
GRANT SELECT ON forms TO regress_clerk;
GRANT ALL ON calls TO regress_clerk;
SELECT piped('SELECT sum(peek(id)) FROM forms'), piped('SELECT sum(whose(id)) FROM forms');
SET ROLE regress_clerk;
\set VERBOSITY sqlstate
SELECT sum(peek(id)) FROM forms;
\set VERBOSITY default
SELECT sum(whose(id)) FROM forms;
RESET ROLE;
ALTER TABLE forms ENABLE ROW LEVEL SECURITY;
CREATE POLICY first_rows ON forms USING (id <= 2);
SET ROLE regress_clerk;
SET client_min_messages = warning;
SELECT setval('calls', 1);
SELECT sum(counted(id)) FROM forms;
SELECT gpuext_prewarm('forms', '{counted(id)}');
SELECT currval('calls') - 1;
RESET client_min_messages;
RESET ROLE;
ALTER TABLE forms DISABLE ROW LEVEL SECURITY;

DROP VIEW pg_temp.cached;
DROP TABLE forms, secret;
DROP SEQUENCE calls;
DROP FUNCTION tidy, inner_key, counted, peek, whose;
DROP ROLE regress_clerk;
DROP EXTENSION hstore;
