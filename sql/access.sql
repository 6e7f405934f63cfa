-- Nothing that a user can see depends on the values of hidden rows or columns.
\pset format unaligned

CREATE ROLE regress_gpuext_tenant;
CREATE ROLE regress_gpuext_other;
CREATE SCHEMA access;
GRANT USAGE ON SCHEMA access TO PUBLIC;
SET search_path = access, public;

-- The tables differ only in one row of tenant 0, which has an odd value in each column.
CREATE TABLE plain AS
SELECT id, word, id % 3 AS tenant, 0 AS pin, id * 0.5 AS amount, timestamp '2020-01-01' + id * interval '1 minute' AS at
FROM names WHERE id <= 1500 ORDER BY id;
CREATE TABLE odd AS TABLE plain;
UPDATE odd SET word = 'zebra', pin = 4711, amount = 1e30 WHERE id = 300;
CREATE TABLE terms AS SELECT id, word FROM names WHERE id <= 400;
VACUUM FULL odd;
VACUUM ANALYZE plain, odd, terms;
SELECT gpuext_prewarm('plain'), gpuext_prewarm('odd'), gpuext_prewarm('terms');
GRANT SELECT ON plain, odd, terms TO PUBLIC;

CREATE PROCEDURE set_policy(condition text) LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{plain,odd}'::text[] LOOP
        EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY; DROP POLICY IF EXISTS own ON %1$s;
                        CREATE POLICY own ON %1$s USING (%s)', name, condition);
    END LOOP;
END $$;

-- The lines of a second run's EXPLAIN, without the table's name.
CREATE FUNCTION seen(query text, name text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    lines text[];
    line text;
BEGIN
    FOR run IN 1..2 LOOP
        lines := '{}';
        FOR line IN EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, COSTS OFF, TIMING OFF, SUMMARY OFF) ' || replace(query, '@', name) LOOP
            EXIT WHEN line = 'Planning:';
            lines := lines || btrim(replace(line, name, '@'));
        END LOOP;
    END LOOP;
    RETURN lines;
END $$;

-- Runs a query with each table for its @.  Names its Gpu nodes, and any lines of EXPLAIN that tell the tables apart.
CREATE FUNCTION told(query text) RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(' TELLS ', ran(replace(query, '@', 'odd')), string_agg(coalesce(a, b), '; '))
    FROM unnest(seen(query, 'odd'), seen(query, 'plain')) lines (a, b) WHERE a IS DISTINCT FROM b
$$;

-- Without a policy they can be told apart.
SELECT told($$SELECT id FROM @ WHERE levenshtein(word, 'zebra') <= 0$$) ~ 'TELLS' AS tells;

-- Counts and choices of scans and chains, under policies that a device evaluates, that it waits for, and that it leaves to core.
CREATE TABLE queries AS SELECT unnest(ARRAY[
    $$SELECT id FROM @ WHERE levenshtein(word, 'zebra') <= 0$$,
    $$SELECT id FROM @ WHERE pin = 4711 AND word <~> 'zebra' <= 1$$,
    $$SELECT count(*) FROM @ WHERE word LIKE 'ze%'$$,
    $$SELECT amount, count(*) FROM @ GROUP BY 1$$,
    $$SELECT id FROM @ WHERE pin = 4711 AND id IN (1, 2, 300)$$,
    $$SELECT s.id FROM unnest('{zebra,abc}'::text[]) t JOIN @ s ON s.word = t$$,
    $$SELECT s.id FROM unnest('{zebra,abc}'::text[]) t JOIN @ s ON levenshtein(s.word, t) <= 1$$,
    $$SELECT b.id FROM terms t, LATERAL (SELECT id FROM @ s WHERE s.id <> t.id AND upper(s.word) = 'ZEBRA'
                                         ORDER BY levenshtein(s.word, t.word) LIMIT 1) b$$]) AS query;
GRANT SELECT ON queries TO PUBLIC;
SET app.tenant = 1;
SET enable_nestloop = off;
CALL set_policy('tenant = 1');
SET ROLE regress_gpuext_tenant;
SELECT told(query) FROM queries;
RESET ROLE;
CALL set_policy($$tenant = current_setting('app.tenant')::int$$);
SET ROLE regress_gpuext_tenant;
SELECT told(query) FROM queries;
RESET ROLE;
CALL set_policy('tenant::numeric / 1 = 1');
SET ROLE regress_gpuext_tenant;
SELECT told(query) FROM queries;
RESET ROLE;

-- Core's part is not narrowed if the user can count its calls, or make it fail.
CALL set_policy('EXISTS (SELECT FROM terms WHERE terms.id = tenant AND terms.id = 1 OFFSET 0)');
SET ROLE regress_gpuext_tenant;
SELECT told(query) FROM queries WHERE query !~ 'pin ='; -- core itself applies a leakproof condition first
SELECT reason FROM gpuext_why($$SELECT id FROM odd WHERE levenshtein(word, 'zebra') <= 0$$) WHERE relation = 'odd'::regclass;
RESET ROLE;
CALL set_policy($$tenant::numeric / 1 + current_setting('app.tenant')::int = 2$$);
SET ROLE regress_gpuext_tenant;
SET app.tenant = none;
SELECT answer(format($$SELECT id FROM %s WHERE levenshtein(word, 'zebra') <= 0$$, name), 'always') FROM unnest('{plain,odd}'::text[]) name;
SET app.tenant = 1;
RESET ROLE;
RESET enable_nestloop;

-- Hidden rows do not decide whether a chain falls back.
CALL set_policy($$tenant = current_setting('app.tenant')::int$$);
SET ROLE regress_gpuext_tenant;
SELECT told($$SELECT FROM unnest('{a,b}'::text[]) t WHERE EXISTS (SELECT FROM @ WHERE pin = 4711 AND levenshtein(word, t) <= 1)$$);
RESET ROLE;
CALL set_policy('tenant = 1');
BEGIN;
UPDATE odd SET word = repeat('z', 300) WHERE id = 300;
UPDATE plain SET word = repeat('z', 250) WHERE id = 300;
SET ROLE regress_gpuext_tenant;
SELECT ran(format($$SELECT FROM unnest('{a,b}'::text[]) t JOIN %s ON t <~> word <= 1 LIMIT 5$$, name)) FROM unnest('{plain,odd}'::text[]) name;
ROLLBACK;
VACUUM plain, odd;

-- The size of a column, which the views show, does not follow an argument.
SET ROLE regress_gpuext_tenant;
SELECT value, ran(format($$SELECT id FROM odd WHERE %s <~> 'abc' <= 1$$, value)) AS scan, ran(format('SELECT FROM odd GROUP BY %s', value)) AS chain,
       answer(format($$SELECT gpuext_prewarm('odd', ARRAY[%L])$$, value), 'always') AS prewarm
FROM unnest(ARRAY[$$lower(word || ' ' || id::text)$$, $$coalesce(unaccent(word), '')$$,
                  $$ltrim(word, 'z')$$, $$left('aaaa', pin)$$, $$(word || repeat('x', 300))$$]) value;
RESET ROLE;
CALL set_policy('tenant::numeric / 1 = 1');

-- The same within an inlined function, a view with its caller's rights, and a security barrier.
CREATE FUNCTION rows_of_plain() RETURNS SETOF plain LANGUAGE sql STABLE AS 'TABLE plain';
CREATE FUNCTION rows_of_odd() RETURNS SETOF odd LANGUAGE sql STABLE AS 'TABLE odd';
CREATE VIEW invoker_plain WITH (security_invoker) AS TABLE plain;
CREATE VIEW invoker_odd WITH (security_invoker) AS TABLE odd;
CREATE VIEW barrier_plain WITH (security_barrier) AS SELECT * FROM plain WHERE tenant::numeric / 1 = 1 AND word <~> 'abc' <= 9;
CREATE VIEW barrier_odd WITH (security_barrier) AS SELECT * FROM odd WHERE tenant::numeric / 1 = 1 AND word <~> 'abc' <= 9;
GRANT SELECT ON invoker_plain, invoker_odd, barrier_plain, barrier_odd TO PUBLIC;
SET ROLE regress_gpuext_tenant;
SELECT told(format(query, source))
FROM unnest('{rows_of_@(),invoker_@,barrier_@}'::text[]) source,
     unnest(ARRAY[$$SELECT count(*) FROM %s WHERE word LIKE 'ze%%'$$, $$SELECT id FROM %s WHERE pin = 4711 AND word <~> 'zebra' <= 1$$]) query;
RESET ROLE;

-- Whoever is not subject to the policy keeps the counts.
SELECT bool_or(n ? 'Rows Cached') AS counts FROM nodes('SELECT count(*) FROM odd WHERE pin = 4711') n;

-- Statistics have hidden rows too.
CREATE TABLE prices AS SELECT i AS id, CASE i WHEN 1 THEN 1e30 ELSE i END AS price, i::numeric AS usual FROM generate_series(1, 30000) i;
VACUUM ANALYZE prices;
GRANT SELECT ON prices TO PUBLIC;
ALTER TABLE prices ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON prices USING (id > 1);
CREATE FUNCTION predicted(name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE format('EXPLAIN (FORMAT JSON) SELECT sum(%I) FROM prices', name) INTO plan;
    RETURN plan->0->'Plan'->>'Total Cost';
END $$;
SELECT predicted('price') <> predicted('usual') AS tells;
SET ROLE regress_gpuext_tenant;
SELECT predicted('price') <> predicted('usual') AS tells;
RESET ROLE;
DROP FUNCTION predicted;

-- And they have whole values, where a view shows a part.
CREATE TABLE cards AS SELECT CASE WHEN i % 2 = 0 THEN '4111222233334444' ELSE left(md5(i::text), 16) END AS card FROM generate_series(1, 1000) i;
VACUUM ANALYZE cards;
CREATE VIEW tails AS SELECT right(card, 4) AS tail FROM cards;
GRANT SELECT ON tails TO PUBLIC;
CREATE FUNCTION estimate(source text, value text, term text) RETURNS int LANGUAGE sql AS $$
    SELECT (n->>'Plan Rows')::int FROM scans(format('SELECT FROM %s WHERE levenshtein(%s, %L) <= 0', source, value, term)) n
$$;
SELECT estimate('tails', 'tail', '4111222233334444') <> estimate('tails', 'tail', '4111222233334445') AS tells;
SET ROLE regress_gpuext_tenant;
SELECT estimate('tails', 'tail', '4111222233334444') <> estimate('tails', 'tail', '4111222233334445') AS tells;
RESET ROLE;
GRANT SELECT ON cards TO PUBLIC;
ALTER TABLE cards ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON cards USING (card <> '4111222233334444');
SET ROLE regress_gpuext_tenant;
SELECT estimate('cards', 'card', '4111222233334444') <> estimate('cards', 'card', '4111222233334445') AS tells;
RESET ROLE;

-- Slices and best matches keep the policy.
CALL set_policy($$tenant = CASE current_user WHEN 'regress_gpuext_tenant' THEN 1 ELSE 2 END$$);
\set sliced 'SELECT date_bin(''12 hours'', at, ''2020-01-01'') - hop * interval ''12 hours'', avg(id) FROM odd, generate_series(0, 1) hop GROUP BY 1 ORDER BY 1'
\set best 'SELECT (SELECT min(levenshtein(s.word, t)) FROM odd s) FROM unnest(''{zebra,zebro}''::text[]) t'
SET ROLE regress_gpuext_tenant;
SELECT piped(query) FROM (VALUES (:'sliced'), (:'best'), (replace(:'sliced', 'odd', 'barrier_odd')), (replace(:'best', 'odd', 'invoker_odd'))) v (query);

-- Kept plans follow the role, the policy, row_security and privileges.
PREPARE scan AS SELECT count(*), min(tenant), max(tenant) FROM odd WHERE levenshtein(word, 'abc') <= 1;
PREPARE chain AS SELECT count(*), min(tenant), max(tenant) FROM odd JOIN terms USING (id);
PREPARE sliced AS :sliced;
PREPARE best AS :best;
SELECT ran('EXECUTE ' || name) FROM unnest('{scan,chain,sliced,best}'::text[]) name;
EXECUTE scan;
EXECUTE chain;
SET ROLE regress_gpuext_other;
EXECUTE scan;
EXECUTE chain;
RESET ROLE;
EXECUTE scan;
EXECUTE chain;
SET ROLE regress_gpuext_other;
EXECUTE chain;
SET row_security = off;
EXECUTE chain;
RESET row_security;
RESET ROLE;
CALL set_policy('tenant = 1');
SET ROLE regress_gpuext_other;
EXECUTE scan;
EXECUTE chain;
RESET ROLE;
REVOKE SELECT ON odd FROM PUBLIC;
GRANT SELECT (id, tenant) ON odd TO PUBLIC;
SET ROLE regress_gpuext_other;
EXECUTE scan;
EXECUTE chain;
RESET ROLE;
GRANT SELECT ON odd TO PUBLIC;

-- A rewritten query no longer has these aggregates.
SET ROLE regress_gpuext_tenant;
SELECT ran('EXECUTE sliced'), ran('EXECUTE best');
RESET ROLE;
REVOKE EXECUTE ON FUNCTION avg(int), min(int) FROM PUBLIC;
SET ROLE regress_gpuext_tenant;
EXECUTE sliced;
EXECUTE best;
RESET ROLE;
GRANT EXECUTE ON FUNCTION avg(int), min(int) TO PUBLIC;
DEALLOCATE ALL;

-- EXECUTE on what is cached as a key, or computed by a device.
SELECT gpuext_prewarm('terms', '{soundex(word)}');
CREATE TABLE calls AS SELECT unnest(ARRAY[
    'SELECT count(*) FROM terms GROUP BY soundex(word)',
    'SELECT id FROM terms ORDER BY soundex(word), id',
    'SELECT a.id FROM terms a JOIN terms b ON soundex(a.word) = b.word',
    $$SELECT id FROM terms WHERE soundex(word) IN ('A100', 'B200')$$,
    'SELECT sum(abs(id)) FROM terms',
    'SELECT abs(id) FROM terms WHERE id > 5']) AS query;
GRANT SELECT ON calls TO PUBLIC;
SELECT ran(query) FROM calls;
REVOKE EXECUTE ON FUNCTION soundex(text), abs(int) FROM PUBLIC;
SET ROLE regress_gpuext_tenant;
SELECT answer(query, 'always') FROM calls;
SELECT gpuext_prewarm('terms', '{soundex(word)}');
RESET ROLE;
GRANT EXECUTE ON FUNCTION soundex(text), abs(int) TO PUBLIC;

-- A table's children have the policies and privileges of the table that is named.
CREATE TABLE parent (id int, tenant int);
CREATE TABLE child (salary int) INHERITS (parent);
CREATE TABLE whole (id int, tenant int) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF whole FOR VALUES FROM (0) TO (500);
CREATE TABLE high PARTITION OF whole DEFAULT;
INSERT INTO child SELECT id, tenant, id FROM plain;
INSERT INTO whole SELECT id, tenant FROM plain;
VACUUM ANALYZE parent, child, whole;
SELECT gpuext_prewarm('whole');
GRANT SELECT ON parent, whole, low TO PUBLIC;
ALTER TABLE whole ENABLE ROW LEVEL SECURITY;
ALTER TABLE low ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON whole USING (tenant = 1);
CREATE POLICY own ON low USING (tenant = 2);
SET ROLE regress_gpuext_tenant;
SELECT gpuext_prewarm('parent'), gpuext_prewarm('whole') IS NULL AS count_hidden;
SELECT piped(format('SELECT count(*), min(tenant), max(tenant) FROM %s', name)) FROM unnest('{parent,child,whole,low,high}'::text[]) name;
SELECT gpuext_prewarm('high');
SELECT count(*) FROM gpuext_cache WHERE relation IN ('child'::regclass, 'low', 'high');
RESET ROLE;
SELECT column_name FROM gpuext_cache WHERE relation = 'child'::regclass ORDER BY 1;

-- A label does not show the strings of another role's query.
SELECT same($$SELECT id FROM terms WHERE levenshtein(word || 'password', 'abc') <= 1$$);
SET ROLE regress_gpuext_tenant;
SELECT column_name FROM gpuext_cache WHERE relation = 'terms'::regclass AND column_name ~ '\|';

-- Limits, and the settings for tests, are not a user's to change.
SELECT name, answer(format('SELECT set_config(%L, %L, false)', name, current_setting(name)), 'off')
FROM unnest('{host_memory,gpu_memory,work_memory,cpu_threads,gpu_idle_time,warm_workers,idle_watts,core_watts,test_cache,test_room,test_open_delay}'::text[]) short,
     concat('gpuext.', short) name;
ALTER ROLE regress_gpuext_tenant SET gpuext.test_cache = trust_doubtful;
ALTER ROLE regress_gpuext_tenant SET gpuext.work_memory = 1;
CREATE FUNCTION pg_temp.roomless() RETURNS int LANGUAGE sql SET gpuext.test_room = 1 RETURN 1;
ALTER SYSTEM SET gpuext.host_memory = 1;
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA access CASCADE;
DROP ROLE regress_gpuext_tenant, regress_gpuext_other;
