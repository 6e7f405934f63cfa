-- Extensions, tables and helpers for the other tests.
CREATE EXTENSION gpuext;
CREATE EXTENSION fuzzystrmatch;
CREATE EXTENSION unaccent;

SELECT current_database() AS database \gset
ALTER DATABASE :"database" SET gpuext.mode = always;
ALTER DATABASE :"database" SET max_parallel_workers_per_gather = 0;
ALTER DATABASE :"database" SET jit = off;

-- The text of a query's rows in their order, or the SQLSTATE of its error.
CREATE FUNCTION answer(query text, mode text, batch_rows int DEFAULT 65536) RETURNS text[] LANGUAGE plpgsql
SET gpuext.mode = off SET gpuext.batch_rows = 100 AS $$
DECLARE
    rows text[] := '{}';
    r record;
BEGIN
    PERFORM set_config('gpuext.mode', mode, true), set_config('gpuext.batch_rows', batch_rows::text, true);
    FOR r IN EXECUTE query LOOP
        rows := rows || r::text;
    END LOOP;
    RETURN rows;
EXCEPTION WHEN OTHERS THEN
    RETURN ARRAY['error ' || SQLSTATE];
END $$;

CREATE FUNCTION device_scans() RETURNS numeric LANGUAGE sql AS 'SELECT sum(scans) FROM gpuext_stat';

-- Compares gpuext with stock, twice and then in tiny batches, and says whether a device ran each time.
-- A scan that falls back to core raises a warning, which no expected file has.
CREATE FUNCTION same(query text, tiny int DEFAULT 100) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    expected text[] := answer(query, 'off');
    got text[];
    scans numeric;
    runs int := 0;
    batch_rows int;
BEGIN
    FOREACH batch_rows IN ARRAY ARRAY[65536, 65536, tiny] LOOP
        scans := device_scans();
        got := answer(query, 'always', batch_rows);
        IF got <> expected THEN
            RETURN format('DIFFERS: %s for %s', left(got::text, 200), left(expected::text, 200));
        END IF;
        runs := runs + (device_scans() > scans)::int;
    END LOOP;
    RETURN CASE runs WHEN 3 THEN 'device: ' WHEN 0 THEN 'core: ' ELSE 'MIXED: ' END ||
           CASE WHEN expected[1] LIKE 'error %' THEN expected[1]
                WHEN cardinality(expected) = 1 THEN left(expected[1], 60)
                ELSE cardinality(expected) || ' rows' END;
END $$;

-- The GpuScan nodes of EXPLAIN ANALYZE.
CREATE FUNCTION scans(query text) RETURNS SETOF jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN QUERY SELECT jsonb_path_query(plan, 'strict $.** ? (@."Custom Plan Provider" == "GpuScan")');
END $$;

CREATE FUNCTION work(query text, OUT cached bigint, OUT streamed bigint, OUT left_to_core bigint, OUT returned numeric)
LANGUAGE sql AS $$
    SELECT sum((s->>'Rows Cached')::bigint), sum((s->>'Rows Streamed')::bigint), sum((s->>'Rows Left to Core')::bigint),
           round(sum((s->>'Actual Rows')::numeric * (s->>'Actual Loops')::numeric))
    FROM scans(query) s
$$;

-- EXPLAIN with the device's name, which depends on the machine, left out.
CREATE FUNCTION plan(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE 'EXPLAIN (COSTS OFF) ' || query LOOP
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

-- The same rows, some cached and some streamed.
CREATE TABLE mixed (LIKE names) WITH (fillfactor = 90);
INSERT INTO mixed SELECT * FROM names;
VACUUM ANALYZE mixed;
SELECT gpuext_prewarm('mixed');
UPDATE mixed SET word = reverse(word) WHERE id % 400 = 0;
DELETE FROM mixed WHERE id % 900 = 1;
