-- Each operation of a device against stock PostgreSQL.
\pset format unaligned
\pset tuples_only on

-- The first 1,500 rows are ordinary.  The others have extremes, on which much is undecided or an error.
CREATE TABLE operands AS
SELECT i AS id, (pick(i, 1, 300) - 150)::int2 AS a, nullif(pick(i, 2, 20000) - 10000, 0) AS b, (pick(i, 3, 2000000) - 999999.5)::int8 * 1000003 AS c,
       ((pick(i, 4, 4000) - 2000) / 8.0)::float4 AS f, nullif(pick(i, 5, 4000) - 2000, 0) / 6.0::float8 AS g,
       round((pick(i, 6, 200000) - 100000) * 0.005, pick(i, 7, 4)) AS n, (nullif(pick(i, 8, 2000) - 1000, 0) * 0.05)::numeric(6,2) AS m,
       (ARRAY[true, false, NULL])[1 + pick(i, 9, 3)] AS p, CASE WHEN i % 29 <> 0 THEN spell(i, pick(i, 10, 7), 'aab語%_\') END AS s,
       replace(spell(i + 9000, pick(i, 11, 5), 'ab語%%_\'), '\', '\%') AS pattern,
       date '1999-12-20' + pick(i, 12, 2000) * (ARRAY[1, 1, 17, -29])[1 + i % 4] AS d, time '00:00' + pick(i, 13, 86400000) * interval '1.001 ms' AS t,
       timestamp '1999-12-25' + (pick(i, 14, 2000) - 900) * interval '1 day 71 min 7.654321 s' * (ARRAY[1, 31])[1 + i % 2] AS ts,
       timestamptz '2023-01-01 00:00+00' + pick(i, 15, 2000) * interval '9 hours 7.25 s' AS tz
FROM generate_series(1, 1500) i;
INSERT INTO operands
SELECT i, one_of(i, 1, '-32768', '32767', '-1', '0')::int2, one_of(i, 2, '-2147483648', '2147483647', '-1', '0', '32768')::int,
       one_of(i, 3, '-9223372036854775808', '9223372036854775807', '-1', '0', '3037000500', '9007199791611905')::int8,
       one_of(i, 4, 'NaN', '-0', 'Infinity', '3e38', '1e-45', '2.5', '32767.5')::float4,
       one_of(i, 5, 'NaN', '-0', '-Infinity', '1e308', '1e-320', '-0.5', '2147483647.5', '9223372036854775807', '1e-60')::float8,
       one_of(i, 6, 'NaN', '0.000', '-0.5', '99999999999999999', '9999.995', '0.00000000000000000005', '9007199254740993', '-2147483648.5')::numeric,
       one_of(i, 7, '0', '9999.99', '-0.5')::numeric, i % 2 = 0, one_of(i, 8, '', repeat('a', 300), 'a\'), one_of(i, 9, '', '%', 'a\', '%\\', '_%_'),
       one_of(i, 10, 'infinity', '-infinity', '4713-01-01 BC', '0001-12-31 BC', '0001-01-01', '9999-12-31', '5874897-12-31', '1900-02-28', '2400-02-29')::date,
       one_of(i, 11, '24:00', '00:00', '23:59:59.999999')::time,
       one_of(i, 12, 'infinity', '4713-01-01 BC', '0001-12-31 23:59:59.5 BC', '0101-03-31 BC', '9999-12-31', '294276-12-31', '2024-01-31', '2021-01-03')::timestamp,
       one_of(i, 13, '-infinity', '0044-03-15 BC', '1799-06-01', '1893-04-01', '2199-12-31', '2300-07-01', '294276-01-01')::timestamptz
FROM generate_series(1501, 1560) i;
VACUUM ANALYZE operands;

-- Says nothing if the device computes all ordinary rows by itself, and if every value and error is core's.
CREATE FUNCTION fault_in(expr text, source text DEFAULT 'operands') RETURNS text LANGUAGE plpgsql SET gpuext.compile = auto AS $$
DECLARE
    grouped text := piped(format('SELECT min(id), count(*) FROM %s WHERE id <= 1500 GROUP BY %s', source, expr));
    projected text := piped(format('SELECT id, %s FROM %s WHERE id <= 1500', expr, source));
    query text;
    extreme int;
    expected text[];
    before numeric;
BEGIN
    IF grouped !~ '^GpuAgg, GpuScan:' OR projected !~ '^GpuScan:' OR
       
       NOT EXISTS (SELECT FROM nodes(format('SELECT count((%s) IS NULL) FROM %s WHERE id <= 1500', expr, source)) n WHERE n ? 'Fused') THEN
        RETURN format('%s: %s; %s', expr, grouped, projected);
    END IF;
    FOR extreme IN EXECUTE format('SELECT id FROM %s WHERE id > 1500', source) LOOP
        query := format('SELECT %s FROM %s WHERE id = %s', expr, source, extreme);
        expected := answer(query, 'off');
        before := sum(pipelines) FROM gpuext_stat();
        IF answer(query, 'always') <> expected OR (SELECT sum(pipelines) FROM gpuext_stat()) = before THEN
            RETURN format('%s: %s for %s, or not on a device', query, answer(query, 'always'), expected);
        END IF;
    END LOOP;
    RETURN NULL;
END $$;

SET TIME ZONE 'America/Sao_Paulo';
CREATE TEMP TABLE exprs AS SELECT * FROM unnest(ARRAY[
    'a + a', 'b * a', 'c * b', 'c - b', 'c / b', 'c % b', 'mod(a, b)', '-a', '-c', 'abs(b)', 'f * f', 'f - f * 0.3::float4', 'f / g', '-f', 'abs(g)', 'sqrt(abs(g))', 'CASE WHEN g >= 0 THEN sqrt(g) END',
    'n + m', 'n * m', 'n % m', '-n', 'abs(n)', 'round(n)', 'round(n, 2)', 'trunc(n, 1)', 'floor(n)', 'ceil(n)', 'round(g)', 'trunc(g)', 'floor(g)', 'ceiling(f)',
    'b::int2', '(c / 1000)::int4', 'f::int2', 'g::int4', 'g::int8', 'n::int4', 'n::int8', 'c::float4', 'c::float8', 'g::float4', 'n::float8', 'c::numeric',
    'n::numeric(6,2)', 'p::int', 'greatest(n, m, 0)', 'least(f, g)', 'coalesce(m, n)', 'nullif(a, 7)', 'length(nullif(s, ''a''))', 'a IN (1, 2, NULL)',
    'CASE a % 3 WHEN 0 THEN n WHEN 1 THEN CASE b WHEN a THEN 1 ELSE m END END', 'CASE WHEN a <> 0 THEN b / a END', 'b IS DISTINCT FROM nullif(b, a * b)',
    'p IS TRUE', 'p IS NOT FALSE', 'p IS UNKNOWN', 'CASE WHEN p THEN s ELSE ''other'' END', 's LIKE pattern', 's NOT LIKE ''%a_語%''', 's LIKE ''%!_'' ESCAPE ''!''',
    'd + b', 'd - (d - a)', 'd - interval ''1 month 2 hours''', 'ts + interval ''1 year 1 month -3 days 5 s''', 'tz - interval ''5 months 40 days 1 hour''',
    'd < ts', 'tz >= ts', 'd = tz', 'd::timestamp', 'd::timestamptz', 'ts::date', 'ts::time', 'ts::timestamptz', 'tz::date', 'tz::timestamp',
    'tz AT TIME ZONE ''PST''', 'ts AT TIME ZONE ''Asia/Kathmandu''', 'date_bin(''1 day 7 min'', tz, ts)', 'p AND tz < now() - interval ''1 day''',
    'date_trunc(''quarter'', ts)', 'extract(week FROM d)']) WITH ORDINALITY e (expr, number);
SELECT count(*), string_agg(fault_in(expr), E'\n') FROM exprs;

SELECT count(*), string_agg(fault_in(format('date_trunc(%L, %s)', unit, operand)), E'\n')
FROM unnest('{milliseconds,second,MIN,hours,day,week,month,quarter,year}'::text[]) unit, unnest('{ts,tz}'::text[]) operand;
SELECT count(*), string_agg(fault_in(format('extract(%s FROM %s)', field, operand)), E'\n')
FROM unnest('{day,dow,isodow,doy,week,month,quarter,year,isoyear,epoch}'::text[]) field, unnest('{d,ts}'::text[]) operand;
SELECT count(*), string_agg(fault_in(format(form, field, operand)), E'\n')
FROM (VALUES ('microseconds', 'ts'), ('second', 't'), ('second', 'ts'), ('minute', 't'), ('hour', 't'), ('hour', 'tz'), ('epoch', 't'), ('epoch', 'tz'), ('day', 'tz')) v (field, operand),
     unnest(ARRAY['extract(%s FROM %s)', 'date_part(%L, %s)']) form;

-- Generated kernels, for three expressions at a time, find the values that core has stored.
SET gpuext.mode = off;
SELECT format('CREATE TABLE stored AS SELECT *, %s FROM operands WHERE id <= 1500', string_agg(format('%s AS v%s', expr, number), ', ')) FROM exprs \gexec
RESET gpuext.mode;
SELECT compiled('SELECT count(*) FROM stored WHERE ' || conditions), count(*)
FROM (SELECT string_agg(format('coalesce((%s) = v%s, v%2$s IS NULL)', expr, number), ' AND ' ORDER BY number) AS conditions FROM exprs GROUP BY number % 27) c
GROUP BY 1;

-- A value that the device computes for the select list is a further field of each record.
SELECT (n->>'Bytes from Device')::int / 1500 / 8 AS words
FROM unnest('{a,a + a}'::text[]) expr, nodes(format('SELECT %s FROM operands WHERE id <= 1500', expr)) n;

-- What a device does not know is computed by core, as a column or a key, and so are its errors.
SELECT piped(format('SELECT %s, count(*) FROM operands WHERE id <= 1500 GROUP BY 1', expr))
FROM unnest(ARRAY['n / m', 'g::numeric', 'round(n, -1)', 's ILIKE pattern', 'date_trunc(''century'', ts)', 'extract(hour FROM d)', 'extract(day FROM t)',
                  'date_trunc(''dow'', ts)', 'tz AT TIME ZONE ''Nowhere''', 'tz AT TIME ZONE ''MSK''', 'ts - tz::timestamp']) expr;
SELECT piped($$SELECT id, a + 1 IN (SELECT b * 2 FROM operands WHERE id < 900 AND b <> o.a) FROM operands o WHERE id < 200$$);

-- Every 47 minutes around changes of offset: at midnight, by half an hour, by a whole day, and from local mean time.
CREATE TABLE instants AS
SELECT row_number() OVER ()::int AS id, day AT TIME ZONE 'UTC' + i * interval '47 minutes' AS tz, day + i * interval '30 minutes' AS ts
FROM unnest('{2024-03-31,2024-10-27,2024-03-10,2024-11-03,2018-11-04,2018-02-18,2024-04-06,2024-10-06,2011-12-30,1893-04-01,1883-11-18,2150-03-29}'::timestamp[]) day,
     generate_series(-60, 60) i;
VACUUM ANALYZE instants;
SELECT count(*), string_agg(zone || ': ' || fault_in(expr, 'instants'), E'\n')
FROM unnest(ARRAY['Europe/Berlin', 'America/New_York', 'America/Sao_Paulo', 'America/Havana', 'Australia/Lord_Howe', 'Pacific/Apia', 'UTC', 'AAA3BBB,M3.2.0,M11.1.0', '<+0545>-5:45']) zone,
     LATERAL (SELECT set_config('timezone', zone, true), expr
              FROM unnest(ARRAY['date_trunc(''day'', tz)', 'date_trunc(''hour'', tz)', 'ts::timestamptz', 'tz + interval ''1 day''',
                                format('date_trunc(''week'', tz, %L)', zone)]) expr) e;

DROP TABLE operands, stored, instants;
DROP FUNCTION fault_in;
-- A literal keeps the type unknown as an argument of concat.
SELECT same(format($$SELECT id FROM names WHERE levenshtein(%s, 'abc aB') <= 3$$, joined))
FROM unnest(ARRAY[$$concat(word, ' ', name)$$, $$concat_ws(' ', word, 'aB', NULL)$$]) joined;
