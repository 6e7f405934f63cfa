-- Extensions, tables and helpers for the other tests.
CREATE EXTENSION gpuext;
CREATE EXTENSION fuzzystrmatch;
CREATE EXTENSION pg_trgm;
CREATE EXTENSION unaccent;

SELECT current_database() AS database \gset
ALTER DATABASE :"database" SET gpuext.mode = always;
ALTER DATABASE :"database" SET max_parallel_workers_per_gather = 0;
ALTER DATABASE :"database" SET jit = off;
ALTER DATABASE :"database" SET gpuext.feedback = off;

-- Without ICU, a collation of the C library stands in.  A device cannot sort by that either.
DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu') THEN
        CREATE COLLATION "und-x-icu" (locale = 'C.UTF-8');
        CREATE COLLATION "sv-x-icu" (locale = 'C.UTF-8');
    END IF;
END $$;
-- The text of a query's rows in their order, or the SQLSTATE of its error.
CREATE FUNCTION answer(query text, mode text, batch_rows int DEFAULT 65536) RETURNS text[] LANGUAGE plpgsql
SET gpuext.mode = off SET gpuext.batch_rows = 100 AS $$
DECLARE
    rows text[] := '{}';
    r record;
BEGIN
    PERFORM set_config('gpuext.mode', mode, true), set_config('gpuext.batch_rows', batch_rows::text, true);
    -- A loop over the query itself would fetch a few rows at a time, and that keeps some plans off the device.
    IF query !~* '^\s*EXECUTE' THEN
        IF EXISTS (SELECT FROM pg_prepared_statements WHERE name = 'answer') THEN
            DEALLOCATE answer;
        END IF;
        EXECUTE 'PREPARE answer AS ' || query;
        query := 'EXECUTE answer';
    END IF;
    FOR r IN EXECUTE query LOOP
        rows := rows || r::text;
    END LOOP;
    RETURN rows;
EXCEPTION WHEN OTHERS THEN
    RETURN ARRAY['error ' || SQLSTATE];
END $$;

CREATE FUNCTION device_scans() RETURNS numeric LANGUAGE sql AS 'SELECT sum(scans) FROM gpuext_stat()';

-- Compares gpuext with stock, twice and then in tiny batches, and says whether a device ran each time.
-- The second time, the scan may be part of a larger device plan, and a prepared statement may keep that plan.
-- A scan that falls back to PostgreSQL raises a warning, which no expected file has.
CREATE FUNCTION same(query text, tiny int DEFAULT 100) RETURNS text LANGUAGE plpgsql SET gpuext.test_nesting = on AS $$
DECLARE
    expected text[] := answer(query, 'off');
    got text[];
    scans numeric;
    plans numeric;
    is_nested bool;
    runs int := 0;
    batch_rows int;
BEGIN
    FOREACH batch_rows IN ARRAY ARRAY[65536, 65536, tiny] LOOP
        scans := device_scans();
        plans := sum(pipelines) FROM gpuext_stat();
        is_nested := batch_rows <> tiny AND runs = 1;
        PERFORM set_config('gpuext.test_nesting', is_nested::text, true);
        got := answer(query, 'always', batch_rows);
        IF got <> expected THEN
            RETURN format('DIFFERS: %s for %s', left(got::text, 200), left(expected::text, 200));
        END IF;
        runs := runs + (device_scans() > scans OR
                        (is_nested OR query ~ '^EXECUTE') AND (SELECT sum(pipelines) FROM gpuext_stat()) > plans)::int;
    END LOOP;
    RETURN CASE runs WHEN 3 THEN 'device: ' WHEN 0 THEN 'core: ' ELSE 'MIXED: ' END ||
           CASE WHEN expected[1] LIKE 'error %' THEN expected[1]
                WHEN cardinality(expected) = 1 THEN left(expected[1], 60)
                ELSE cardinality(expected) || ' rows' END;
END $$;

-- The Gpu nodes of EXPLAIN ANALYZE, from the top down.
CREATE FUNCTION nodes(query text) RETURNS SETOF jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    -- Later releases show rows with decimals, and may turn a semi or anti join around.
    RETURN QUERY SELECT n || jsonb_strip_nulls(jsonb_build_object('Actual Rows', trim_scale((n->>'Actual Rows')::numeric),
                                                                  'Join Type', replace(n->>'Join Type', 'Right ', '')))
                 FROM jsonb_path_query(plan, 'strict $.** ? (@."Custom Plan Provider" starts with "Gpu")') n;
END $$;

CREATE FUNCTION in_order(rows text[]) RETURNS text[] LANGUAGE sql SET gpuext.mode = off
    RETURN ARRAY(SELECT unnest(rows) COLLATE "C" ORDER BY 1);

-- Like same(), for joins, look-ups and sorts.  Order counts only if the query ends in ORDER BY.
-- It names the nodes that ran, with the type of each join or look-up, and marks those that fell back.
CREATE FUNCTION piped(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    ordered bool := query ~ 'ORDER BY([^()]|\([^()]*\))*$';
    expected text[] := answer(query, 'off');
    before numeric := sum(pipelines) FROM gpuext_stat();
    got text[];
    batch_rows int;
BEGIN
    FOREACH batch_rows IN ARRAY ARRAY[65536, 300] LOOP
        got := answer(query, 'always', batch_rows);
        IF got <> expected AND (ordered OR in_order(got) <> in_order(expected)) THEN
            RETURN format('DIFFERS: %s for %s', left(got::text, 200), left(expected::text, 200));
        END IF;
    END LOOP;
    IF expected[1] LIKE 'error %' THEN
        RETURN CASE WHEN sum(pipelines) > before THEN 'device: ' ELSE 'core: ' END || expected[1] FROM gpuext_stat();
    END IF;
    RETURN coalesce(string_agg(concat_ws(' ', n->>'Custom Plan Provider', n->>'Join Type', n->>'Lookup Type',
                                         CASE WHEN n ? 'Fallback' THEN 'FELL BACK' END), ', '), 'core') || ': ' ||
           CASE WHEN cardinality(expected) = 1 THEN left(expected[1], 60) ELSE cardinality(expected) || ' rows' END
    FROM nodes(query) n;
END $$;

-- Like piped(), with and without a generated kernel.  The cpu device compiles that, and interprets its shape.
-- Then it has the processor's other threads help.  A hashed grouping must have compiled its kernel.  Only where scripts/test
-- reports that as skipped, and sets regress.without_nvrtc, may the compiler be missing.
CREATE FUNCTION compiled(query text) RETURNS text LANGUAGE plpgsql SET gpuext.compile = off SET gpuext.cpu_help = off AS $$
DECLARE
    outcome text := piped(query);
    excuses text := 'needs a GPU' || CASE current_setting('regress.without_nvrtc', true) WHEN 'on' THEN '|NVRTC was not found' ELSE '' END;
    how text;
BEGIN
    SET LOCAL gpuext.compile = verify;
    IF piped(query) <> outcome OR outcome ~ 'error|DIFFERS|FELL BACK' THEN
        RETURN format('%s, and compiled %s', outcome, piped(query));
    END IF;
    SELECT format('%s, %s fused%s', max(n->>'Algorithm') FILTER (WHERE n ? 'Kernel'), count(*) FILTER (WHERE n ? 'Fused'),
                  max(', NOT COMPILED: ' || reason) FILTER (WHERE n->>'Algorithm' = 'hash' AND n->>'Kernel' <> 'compiled' AND reason !~ excuses))
    INTO how FROM nodes(query) n, coalesce(n->>'Not Compiled', 'there is no kernel') reason;
    SET LOCAL gpuext.cpu_help = forced;
    IF piped(query) <> outcome THEN
        RETURN format('%s, and shared %s', outcome, piped(query));
    END IF;
    RETURN concat(how, max(', shared'), substring(outcome FROM ': .*')) FROM nodes(query) n WHERE (n->>'Share of CPU Helpers')::int > 50;
END $$;

-- Like piped(), for one fuzzy join.  It says how the pairs were found.  The devices differ in when they
-- choose segments, so under auto that counts as a sweep.
CREATE FUNCTION searched(query text, algorithm text DEFAULT 'auto') RETURNS text LANGUAGE plpgsql SET gpuext.join_algorithm = auto AS $$
DECLARE
    outcome text;
BEGIN
    PERFORM set_config('gpuext.join_algorithm', algorithm, true);
    outcome := piped(query);
    IF outcome !~ '^Gpu' THEN
        RETURN outcome;
    END IF;
    RETURN concat_ws('; ', outcome, string_agg(concat_ws(', ', replace(n->>'Algorithm', CASE algorithm WHEN 'auto' THEN 'segments' ELSE '' END, 'sweep'),
                                                         'nearest ' || (n->>'Nearest per Row'), 'overall ' || (n->>'Nearest Pairs'),
                                                         CASE WHEN (n->>'Rows Left to Core')::int > 0 THEN 'asked core' END), '; '))
    FROM nodes(query) n WHERE n->>'Custom Plan Provider' = 'GpuFuzzyJoin';
END $$;

-- Compares what a function's call, or any query, gives with and without gpuext.  It says if a device worked for it,
-- which one may have done before the stock plan took over.
CREATE FUNCTION agrees(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    expected text[] := answer(query, 'off');
    before numeric := sum(scans + pipelines) FROM gpuext_stat();
    got text[] := answer(query, 'always');
BEGIN
    IF got <> expected THEN
        RETURN format('DIFFERS: %s for %s', left(got::text, 200), left(expected::text, 200));
    END IF;
    RETURN CASE WHEN sum(scans + pipelines) > before THEN 'device: ' ELSE 'core: ' END ||
           CASE WHEN cardinality(expected) = 1 THEN left(expected[1], 60) ELSE cardinality(expected) || ' rows' END
    FROM gpuext_stat();
END $$;

-- Compares the float aggregates whose names follow an @ with gpuext's exact ones, which PostgreSQL then runs.
CREATE FUNCTION as_exact(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    expected text[] := in_order(answer(replace(query, '@', 'gpuext_'), 'off'));
    got text[] := in_order(answer(replace(query, '@', ''), 'always'));
BEGIN
    IF got <> expected THEN
        RETURN format('DIFFERS: %s for %s', left(got::text, 200), left(expected::text, 200));
    END IF;
    RETURN ran(replace(query, '@', '')) || ': ' || cardinality(got) || ' rows';
END $$;

-- Runs a statement once, and names its Gpu nodes.
CREATE FUNCTION ran(statement text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(concat_ws(' ', n->>'Custom Plan Provider', CASE WHEN n ? 'Fallback' THEN 'FELL BACK' END), ', '), 'core')
    FROM nodes(statement) n
$$;

-- The GpuScan nodes of EXPLAIN ANALYZE.
CREATE FUNCTION scans(query text) RETURNS SETOF jsonb LANGUAGE sql
    AS $$ SELECT n FROM nodes(query) n WHERE n->>'Custom Plan Provider' = 'GpuScan' $$;

CREATE FUNCTION work(query text, OUT cached bigint, OUT streamed bigint, OUT left_to_core bigint, OUT returned numeric)
LANGUAGE sql AS $$
    SELECT sum((s->>'Rows Cached')::bigint), sum((s->>'Rows Streamed')::bigint), sum((s->>'Rows Left to Core')::bigint),
           round(sum((s->>'Actual Rows')::numeric * (s->>'Actual Loops')::numeric))
    FROM scans(query) s
$$;

-- Whether a scan reads both cached and streamed rows, and not just while it loads.  That lasts while under 32 blocks of a table,
-- and at most an eighth, have been written since they were cached.  A vacuum or a background worker ends it, so the server runs neither.
CREATE FUNCTION partly_streamed(query text) RETURNS bool LANGUAGE sql
    AS 'SELECT bool_and(cached > 0 AND streamed > 0) FROM unnest(ARRAY[query, query]) run, work(run)';

-- Writes every so many blocks of a table, and rolls that back.  The rows and their order stay as they are.
CREATE FUNCTION write_blocks(relation regclass, step int, first int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('DELETE FROM %s WHERE (ctid::text::point)[0]::int %% %s = %s', relation, step, first);
    RAISE transaction_rollback;
EXCEPTION WHEN transaction_rollback THEN
END $$;

-- Puts a table's rows in a base and a patch, and leaves some to be streamed, whatever earlier tests have cached.
-- A scan has to load the patch, so a table with more columns than a scan can read gets none.
CREATE FUNCTION layered(relation regclass) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
    counts text[] := ARRAY(SELECT format('count(%I)', attname) FROM pg_attribute WHERE attrelid = relation AND attnum > 0);
BEGIN
    PERFORM gpuext_evict(relation), gpuext_prewarm(relation);
    IF cardinality(counts) <= 16 THEN
        PERFORM write_blocks(relation, 6, 2);
        PERFORM work(format('SELECT %s FROM %s', array_to_string(counts, ', '), relation));
    END IF;
    PERFORM write_blocks(relation, 12, 3);
    RETURN partly_streamed(format('SELECT sum(id) FROM %s', relation));
END $$;

-- EXPLAIN with the device's name, which depends on the machine, left out.
CREATE FUNCTION plan(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE 'EXPLAIN (COSTS OFF) ' || query LOOP
        -- PostgreSQL 17 names an initplan's value in another way.
        line := regexp_replace(regexp_replace(line, ' \(returns \$\d+\)$', ''), '\(InitPlan \d+\)\.col1|\$\d+', '$*');
        RETURN NEXT regexp_replace(line, 'Device: (cpu|cuda:0)$', 'Device: *');
    END LOOP;
END $$;

-- Random numbers and strings that are the same on every server.
CREATE FUNCTION pick(seed bigint, salt int, n int) RETURNS int LANGUAGE sql IMMUTABLE
    RETURN (hashint8(seed * 1009 + salt) & 2147483647) % n;
CREATE FUNCTION spell(seed bigint, length int, alphabet text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(string_agg(substr(alphabet, 1 + pick(seed, 1000 + i, length(alphabet)), 1), '' ORDER BY i), '')
    FROM generate_series(1, length) i
$$;

CREATE FUNCTION one_of(seed bigint, salt int, VARIADIC choices text[]) RETURNS text LANGUAGE sql
    RETURN choices[1 + pick(seed, salt, cardinality(choices))];

-- Д and Ҕ share a symbol in the search layout, and so do é and ĩ.
CREATE TABLE names AS
SELECT i AS id,
       CASE WHEN i % 37 <> 0 THEN spell(i, pick(i, 1, 13), 'abcde') END AS word,
       CASE WHEN i % 41 <> 0 THEN spell(i, pick(i, 2, 9), 'aB éĩДҔ語😀') END::varchar(20) AS name,
       spell(i, 1 + pick(i, 3, 3), 'xyz')::char(4) AS code,
       nullif(pick(i, 4, 10), 0)::smallint AS small,
       (pick(i, 5, 2000) - 1000)::bigint * 9000000000000000 AS big,
       (ARRAY['NaN', '-0', '0', '1.5', '-2', 'Infinity', '-Infinity', NULL])[1 + pick(i, 6, 8)]::float8 AS ratio,
       (pick(i, 7, 100) / 8.0)::float4 AS weight,
       date '2020-01-01' + pick(i, 8, 50) AS day,
       timestamptz '2020-01-01 00:00+00' + pick(i, 9, 1000) * interval '1 hour' AS seen,
       (ARRAY[true, false, NULL])[1 + pick(i, 10, 3)] AS flag,
       pick(i, 11, 500) / 4.0 AS price
FROM generate_series(1, 9000) i;
VACUUM ANALYZE names;

-- The same rows, with some updated and some deleted.
CREATE TABLE mixed (LIKE names) WITH (fillfactor = 90);
INSERT INTO mixed SELECT * FROM names;
VACUUM ANALYZE mixed;
UPDATE mixed SET word = reverse(word) WHERE id % 400 = 0;
DELETE FROM mixed WHERE id % 900 = 1;

-- A column of each type that joins and sorts take, with extremes, and some that only ride along.
CREATE DOMAIN score AS int CHECK (VALUE >= 0);
CREATE TABLE lefts WITH (fillfactor = 90) AS
SELECT i AS id,
       nullif(pick(i, 1, 900), 7) AS k,
       (ARRAY[true, false, NULL])[1 + pick(i, 2, 3)] AS b,
       (nullif(pick(i, 3, 600), 0) - 300)::int2 AS i2,
       CASE pick(i, 4, 40) WHEN 0 THEN 9223372036854775807 WHEN 1 THEN -9223372036854775807 - 1 WHEN 2 THEN NULL
            WHEN 3 THEN 4294967296 + pick(i, 5, 9) ELSE pick(i, 5, 700) - 300 END AS i8,
       coalesce((ARRAY['NaN', '-0', '0', 'Infinity', '-Infinity'])[pick(i, 6, 300)]::float4, nullif(pick(i, 7, 500), 1) / 4.0 - 50)::float4 AS f4,
       coalesce((ARRAY['-NaN', 'NaN', '-0', '0', 'Infinity', '1e-310'])[pick(i, 8, 300)]::float8, nullif(pick(i, 9, 500), 1) / 8.0 - 30) AS f8,
       round((nullif(pick(i, 10, 800), 0) - 400) * 0.25, 2 + pick(i, 11, 4)) AS n,
       coalesce((ARRAY['NaN', 'Infinity', repeat('7', 600), '-1e-30', '0.000000000000000000000000'])[pick(i, 12, 200)]::numeric,
                round(pick(i, 13, 800) * 0.25 - 100, 2 + 8 * pick(i, 14, 4))) AS wide,
       coalesce((ARRAY['infinity', '-infinity'])[pick(i, 15, 300)]::date, date '1999-01-01' + nullif(pick(i, 16, 700), 0)) AS d,
       time '00:00' + nullif(pick(i, 17, 500), 0) * interval '97 seconds' AS t,
       timestamp '1999-12-31' + nullif(pick(i, 18, 600), 0) * interval '7 minutes' AS ts,
       timestamptz '1999-12-31 00:00+00' + pick(i, 19, 600) * interval '7 minutes' AS tz,
       md5(nullif(pick(i, 20, 700), 0)::text)::uuid AS u,
       CASE WHEN i % 31 <> 0 THEN repeat('prefix ', pick(i, 21, 4)) || spell(i, pick(i, 22, 5), 'aAé _') END AS s,
       spell(i, pick(i, 23, 6), 'ab ')::varchar(8) AS v,
       spell(i, pick(i, 24, 6), 'aé ')::char(6) AS c,
       decode(spell(i, 2 * pick(i, 25, 4), '000f8'), 'hex') AS y,
       CASE WHEN i % 9 = 0 THEN repeat(md5(pick(i, 26, 90)::text), 5 + 40 * pick(i, 27, 4)) ELSE pick(i, 26, 900)::text END AS long,
       pick(i, 28, 500)::score AS dom,
       pick(i, 29, 50) * interval '1 day' AS span,
       jsonb_build_object('i', i, 'a', ARRAY[i, -i]) AS j
FROM generate_series(1, 2000) i;

-- Other values for the same ids.  Some rows are updated and some deleted.
CREATE TABLE rights WITH (fillfactor = 90) AS SELECT * FROM lefts WHERE id > 500;
UPDATE rights SET id = id - 500, k = k + 100, i2 = i2 + 50;
VACUUM ANALYZE lefts, rights;
UPDATE rights SET k = k + 1, s = s || 'a' WHERE id % 300 = 0;
DELETE FROM rights WHERE id % 500 = 1;

-- Strings to join, with many near one another.  "known" has updated and deleted rows.
CREATE FUNCTION mistyped(seed bigint, string text, alphabet text) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN overlay(string PLACING spell(seed, pick(seed, 31, 3), alphabet) FROM 1 + pick(seed, 32, length(string) + 1) FOR pick(seed, 33, 3));
CREATE TABLE known WITH (fillfactor = 90) AS
SELECT i AS id,
       CASE WHEN i % 37 <> 0 THEN mistyped(i, spell(i % 90, pick(i % 90, 1, 15), 'abcdeq'), 'abcde') END AS word,
       CASE WHEN i % 41 <> 0 THEN mistyped(i, spell(i % 70, pick(i % 70, 2, 11), 'aB éĩДҔЖß語😀'), 'aéĩДҔ') END::varchar(20) AS name,
       mistyped(i, spell(i % 16, (ARRAY[31, 33, 40, 63, 65, 100, 129, 253])[1 + i % 8], 'abcdefgh Дж'), 'xyД') AS title,
       nullif(pick(i, 4, 4), 3)::smallint AS small,
       nullif(pick(i, 5, 6), 0) AS block,
       spell(i, 1, 'xyz')::char(2) AS code,
       (pick(i, 6, 10) / 10.0)::numeric(2,1) AS share,
       md5(i::text)::uuid AS u
FROM generate_series(1, 520) i;
CREATE TABLE typed AS SELECT * FROM known WHERE id > 440;
UPDATE typed SET id = (id - 440) * 5;
DELETE FROM known WHERE id > 440;
VACUUM ANALYZE known, typed;
UPDATE known SET word = reverse(word) WHERE id % 150 = 0;
DELETE FROM known WHERE id = 77;

-- Names of a few words, some of which most rows have.  "firms" has updated and deleted rows.
CREATE FUNCTION firm_name(seed bigint) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN CASE pick(seed, 41, 60) WHEN 0 THEN NULL WHEN 1 THEN '' WHEN 2 THEN '?!' ELSE
           concat_ws(one_of(seed, 42, ' ', ' ', ', ', '_'), mistyped(seed, spell(pick(seed, 43, 40), 3 + pick(seed, 43, 40) % 7, 'abcdefgHIJ0'), 'abx'),
                     spell(pick(seed, 44, 12) + 100, pick(seed, 44, 12), 'klmnop'), one_of(seed, 45, 'Ltd', 'Ltd', 'Ltd.', 'GmbH', 'Ltd ltd', NULL)) END;
CREATE TABLE firms WITH (fillfactor = 40) AS
SELECT i AS id, firm_name(i) AS name, firm_name(i + 5000)::varchar(60) AS alias,
       (SELECT string_agg(firm_name(i * 7 + j), ' ') FROM generate_series(1, pick(i, 1, 4) * pick(i, 2, 5)) j) AS about,
       nullif(pick(i, 3, 6), 0) AS block, (pick(i, 4, 11) / 10.0)::float4 AS share
FROM generate_series(1, 460) i;
CREATE TABLE leads AS SELECT * FROM firms WHERE id > 420;
UPDATE leads SET id = (id - 420) * 10;
DELETE FROM firms WHERE id > 420;
VACUUM ANALYZE firms, leads;
UPDATE firms SET name = reverse(name) WHERE id % 150 = 0;
DELETE FROM firms WHERE id = 77;
