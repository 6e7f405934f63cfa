-- Tumbling and hopping windows, and aggregates over partitions.
\pset format unaligned
\pset tuples_only on
SELECT layered('rights');

CREATE TABLE events AS
SELECT i AS id, timestamptz '2024-03-30 22:00+00' + i * interval '3.7 s' AS at, nullif(pick(i, 1, 12), 0) AS item, pick(i, 2, 900)::int2 AS small,
       (nullif(pick(i, 3, 5000), 0) * 0.01)::numeric(8,2) AS price, pick(i, 4, 3) = 0 AS flag, spell(i, 2, 'abc') AS tag, jsonb_build_array(i) AS extra
FROM generate_series(1, 6000) i;
VACUUM ANALYZE events;

-- Says whether a GpuAgg reads the table itself, and so sees each row once.
CREATE FUNCTION hopping(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text := piped(query);
BEGIN
    IF outcome LIKE '%error%' OR outcome LIKE 'DIFFERS%' THEN
        RETURN outcome;
    END IF;
    RETURN CASE WHEN EXISTS (SELECT FROM nodes(query) n WHERE n ? 'Group Key' AND n->'Plans'->0->>'Custom Plan Provider' <> 'GpuNestLoop' AND NOT n ? 'Fallback')
                THEN 'sliced' ELSE 'not sliced (' || split_part(outcome, ':', 1) || ')' END || substring(outcome FROM ': .*');
END $$;

\set bin 'date_bin(''5 minutes'', at, ''2024-01-01 00:00+00'')'
SELECT hopping(format($$SELECT %s - hop * interval '5 minutes', item, %s FROM events CROSS JOIN generate_series(0, 2) hop GROUP BY 1, 2$$, :'bin', calls))
FROM unnest(ARRAY['count(*), count(price), sum(small), sum(id::int8), sum(price)', 'avg(small), avg(id), avg(id::int8), avg(price) FILTER (WHERE flag)',
                  'min(price), max(tag), max(at), bool_or(flag)', 'sum(1 / (id - 77))', 'sum(id * 0.5::float8)',
                  'count(DISTINCT tag)', 'sum(hop * id)', 'stddev(price)', 'max(ARRAY[id])']) calls;
SELECT hopping(replace(query, '@', :'bin')) FROM unnest(ARRAY[
    $$SELECT start, count(*) FROM events, generate_series(@ - interval '10 min', @, '5 min') start WHERE flag GROUP BY 1 ORDER BY 1$$,
    $$SELECT start, sum(id / small) FROM events, generate_series(@, '2024-03-30 22:01+00', '5 min') start GROUP BY 1$$,
    $$SELECT @ - h.shift + interval '1 hour', sum(price), rank() OVER (ORDER BY sum(price)) FROM events JOIN (VALUES (interval '0'), ('5 min')) h (shift) ON true
      GROUP BY @ - h.shift HAVING count(*) > 100 AND 1 / min(item) > 0 ORDER BY 1 LIMIT 20$$,
    $$WITH cheap AS MATERIALIZED (TABLE lefts), w AS (SELECT date_trunc('hour', at) - hop * interval '1 h' AS t, l.b, count(*)
                                                     FROM events JOIN cheap l ON l.id = small, generate_series(0, 3) hop GROUP BY 1, 2) TABLE w$$,
    $$SELECT i, w.* FROM generate_series(1, 3) i, LATERAL (SELECT @ - hop * interval '5 min', count(*) + i FROM events, generate_series(0, 1) hop WHERE item = i GROUP BY 1) w$$,
    $$SELECT @ - hop * interval '5 min', CASE WHEN hop > 5 THEN 1 / (item - 1) END, count(*) FROM events, generate_series(0, 1) hop GROUP BY 1, 2$$,
    $$SELECT @ - hop * interval '5 min', sum(1 / (id - 77)) FROM events, generate_series(1, 0) hop GROUP BY 1$$,
    $$SELECT @ - make_interval(hours => hop, mins => item), count(*) FROM events, generate_series(0, 2) hop GROUP BY 1$$,
    $$SELECT @, hop + 1 / (item - 1) + NULL::int, count(*) FROM events, generate_series(0, 2) hop GROUP BY 1, 2$$,
    $$SELECT @, h, count(*) FROM events, CAST(CASE WHEN item > 5 THEN 1 END AS int) h GROUP BY 1, 2$$,
    $$SELECT @, hop, item, sum(100 / (item - 1)) FROM events, generate_series(1, 2) hop GROUP BY 1, 2, 3 HAVING hop < item$$,
    $$SELECT * FROM (SELECT @, hop, item, sum(100 / (item - 1)) FROM events, generate_series(1, 2) hop GROUP BY 1, 2, 3) w WHERE hop < item$$,
    $$SELECT @ - hop * interval '5 min', price, count(*) FROM events, generate_series(0, 1) hop WHERE id < 99 GROUP BY 1, 2$$,
    $$SELECT @ - hop * interval '5 min', count(*) FROM events, generate_series(0, 3) hop WHERE hop < item GROUP BY 1$$]) query;

-- Partitions whose attributes differ in number: one cached, one with written blocks, one unlogged, and one empty.
CREATE TABLE split (LIKE events) PARTITION BY RANGE (id);
CREATE TABLE split0 PARTITION OF split FOR VALUES FROM (0) TO (2000);
CREATE TABLE split1 (gone int, extra jsonb, tag text, flag bool, price numeric(8,2), small int2, item int, at timestamptz, id int);
ALTER TABLE split1 DROP gone;
ALTER TABLE split ATTACH PARTITION split1 FOR VALUES FROM (2000) TO (4000);
CREATE UNLOGGED TABLE split2 PARTITION OF split FOR VALUES FROM (4000) TO (9000);
CREATE TABLE split3 PARTITION OF split DEFAULT;
INSERT INTO split TABLE events;
VACUUM split0, split1;
CREATE TABLE words_only AS SELECT word FROM names;
ANALYZE split;
SELECT gpuext_prewarm('split0'), gpuext_prewarm('split1');
UPDATE split SET price = 1, tag = repeat('long', 99) WHERE id = 2500;

SELECT plan($$SELECT item, sum(price) FROM split WHERE flag GROUP BY 1$$);
SELECT cached, streamed FROM work($$SELECT item, sum(price) FROM split GROUP BY 1$$);
SELECT partitionwise, piped(query)
FROM unnest('{off,on}'::text[]) partitionwise, LATERAL (SELECT set_config('enable_partitionwise_aggregate', partitionwise, true), query FROM unnest(ARRAY[
    $$SELECT date_trunc('day', at, 'Europe/Berlin'), count(*), avg(price), count(DISTINCT item) FROM split GROUP BY 1$$,
    $$SELECT item, sum(price), stddev(small) FROM split WHERE id > 2000 AND small > (SELECT 100) GROUP BY 1$$,
    $$SELECT id, sum(price) FROM split GROUP BY id HAVING sum(price) > 49$$]) query) q;
SELECT piped(query) FROM unnest(ARRAY[
    $$SELECT id, tag, extra FROM split ORDER BY price, id$$,
    $$SELECT l.id, s.extra, s.tag FROM lefts l FULL JOIN split s ON s.id = l.k * 6 AND s.tag ~ 'b|l'$$,
    $$SELECT count(*), sum(s.price) FROM lefts l JOIN split s ON s.id = l.k$$,
    $$SELECT count(*) FROM split WHERE small NOT IN (SELECT id FROM rights WHERE b)$$,
    $$SELECT tag, count(*) FROM split GROUP BY 1$$,
    $$SELECT count(*) FROM split$$,
    $$SELECT count(*) FROM (SELECT FROM lefts UNION ALL SELECT FROM (SELECT extra FROM events) e UNION ALL SELECT FROM words_only) u$$,
    $$SELECT p, (SELECT sum(price) FROM split WHERE item = p) FROM generate_series(1, 3) p$$,
    $$SELECT tableoid::regclass, count(*) FROM split GROUP BY 1$$,
    $$SELECT count(*) FROM split WHERE id > (SELECT 3000)$$,
    $$SELECT k, count(*) FROM (SELECT k FROM lefts UNION ALL SELECT k FROM rights UNION ALL SELECT k FROM lefts) u GROUP BY 1$$,
    $$SELECT k, count(*) FROM (SELECT k FROM lefts UNION ALL SELECT id FROM rights) u GROUP BY 1$$]) query;

-- A table that is appended to: only the new blocks, and the one that they began in, are read from the heap.
CREATE FUNCTION recent() RETURNS text LANGUAGE sql AS $f$
    SELECT format('%s cached, %s streamed, %s', cached, streamed, piped(q))
    FROM (VALUES ($$SELECT date_trunc('hour', at), max(tag), sum(price) FROM events GROUP BY 1$$)) v (q), work(q)
$f$;
SELECT recent();
INSERT INTO events SELECT id + 6000, at + interval '7 hours', item, small, price, flag, tag, extra FROM events WHERE id <= 500;
SELECT recent();
VACUUM events;
SELECT recent();
SELECT recent();

-- PostgreSQL pushes the outer row's value into the window, as a run condition.
SELECT agrees($$SELECT l.id, (SELECT count(*) FROM (SELECT rank() OVER (PARTITION BY k % 5 ORDER BY id) AS place FROM rights) r WHERE place = l.id)
                FROM lefts l WHERE l.id < 9$$);
SELECT agrees($$SELECT l.id, (SELECT count(*) FROM rights a WHERE a.k = l.k AND a.id % 4 <
                              (SELECT count(*) FROM (SELECT rank() OVER (PARTITION BY k % 5 ORDER BY id) AS place FROM rights WHERE id > a.id) r WHERE place = l.id))
                FROM lefts l WHERE l.id < 9$$);
DROP TABLE events, split, words_only;
DROP FUNCTION hopping, recent;
