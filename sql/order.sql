-- Whatever can observe the order of its input gets the stock plan's.  "rights" has cached rows, which a device gives first.
\pset format unaligned
\pset tuples_only on
SELECT layered('rights'), layered('known');
CREATE TABLE keyed WITH (fillfactor = 90) AS SELECT id, k, i2, f4, s, v FROM rights;
ALTER TABLE keyed ADD PRIMARY KEY (id);
CREATE INDEX ON keyed (i2);
VACUUM ANALYZE keyed;
SELECT gpuext_prewarm('keyed');
UPDATE keyed SET k = k + 1 WHERE id = 302;
SELECT partly_streamed('SELECT sum(k) FROM keyed');
CREATE SEQUENCE tickets;
CREATE FUNCTION ticket(t bigint DEFAULT nextval('tickets')) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN t;

-- Runs a query from a known seed and sequence.
CREATE FUNCTION seeded(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setseed(0.5), setval('tickets', 1);
    RETURN QUERY EXECUTE format('SELECT q::text FROM (%s) q', query);
END $$;

CREATE TABLE sources (n serial, source text);
INSERT INTO sources (source) VALUES
    ('SELECT id, k FROM rights WHERE k > 300'),
    ('SELECT id, k FROM rights WHERE i2 = ANY (ARRAY(SELECT generate_series(0, 99)))'),
    ('SELECT l.id, r.k FROM lefts l JOIN rights r USING (k)'),
    ('SELECT count(*) AS id, k FROM rights GROUP BY k'),
    ('SELECT id, k FROM rights ORDER BY k'),
    ('SELECT id, k FROM keyed WHERE i2 BETWEEN 0 AND 20 AND levenshtein(v, ''ab'') <= 2'),
    ('SELECT id, k FROM rights ORDER BY levenshtein(v, ''ab'') LIMIT 50'),
    ('SELECT a.id, b.id AS k FROM typed a JOIN known b ON levenshtein(a.word, b.word) <= 1'),
    ('SELECT a.id, b.id AS k FROM typed a LEFT JOIN known b ON levenshtein(a.word, b.word) <= 1 AND a.block = b.block'),
    -- These orders are settled, so the device makes them.
    ('SELECT id, k FROM rights ORDER BY k, id'),
    ('SELECT id, k FROM keyed ORDER BY s, id'),
    ('SELECT count(*) AS id, k FROM rights GROUP BY k ORDER BY k');
SELECT n, string_agg(DISTINCT substring(agrees(format('SELECT md5(string_agg(s, '''')) FROM seeded(%L) s', format(observer, source))) FROM '^\w+'), ', ')
FROM sources,
     unnest(ARRAY['SELECT array_agg(id) FROM (%s) s', 'SELECT k %% 3, string_agg(id::text, '' '') FROM (%s) s GROUP BY 1 ORDER BY 1',
                  'SELECT json_agg(s) FROM (%s) s', 'SELECT ARRAY(SELECT id FROM (%s) s)', 'SELECT sum(id * 1.1::float4)::text, sum(id::float4 / 3::float4) FROM (%s) s',
                  'SELECT id, n FROM (SELECT id, rank() OVER w r, row_number() OVER w n FROM (%s) s WINDOW w AS (ORDER BY k / 50)) t WHERE r < 9',
                  'SELECT id, row_number() OVER () FROM (%s) s', 'SELECT id, lag(id) OVER (ORDER BY k) FROM (%s) s',
                  'SELECT id FROM (%s) s ORDER BY random() LIMIT 3',
                  'SELECT id, nextval(''tickets'') FROM (%s) s', 'SELECT id, ticket() FROM (%s) s',
                  'WITH s AS MATERIALIZED (%s) SELECT array_agg(id) FROM s']) observer
GROUP BY n ORDER BY n;

-- A device gives the order of a scan and of a loop by sorting row ids.
SELECT split_part(piped(format('SELECT array_agg(id) FROM (%s) s', source)), ':', 1) FROM sources WHERE n IN (2, 8) ORDER BY n;

-- Nothing observes the order here.
SELECT piped($$SELECT array_agg(l.id ORDER BY l.id) FROM lefts l JOIN rights r USING (k)$$) ~ 'GpuHashJoin';
SELECT piped($$SELECT l.id, count(*) OVER () FROM lefts l JOIN rights r USING (k)$$);
SELECT ran($$SELECT l.id, gen_random_uuid() FROM lefts l JOIN rights r USING (k)$$);

-- Nor does a stock plan with workers have an order to keep.
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 2; SET LOCAL parallel_setup_cost = 0; SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SELECT ran($$SELECT json_array_length(json_agg(l.id)) FROM lefts l JOIN rights r USING (k)$$);
COMMIT;

-- Groups that the stock plan sorts keep that order, though a serial plan would hash them.
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 2; SET LOCAL parallel_setup_cost = 0; SET LOCAL min_parallel_table_scan_size = 0; SET LOCAL parallel_tuple_cost = 0;
\set report 'SELECT array_agg(b) FROM (SELECT b, count(*) / 100000 FROM rights GROUP BY b ORDER BY 2 LIMIT 2) s'
SELECT agrees(:'report'), ran(:'report');
COMMIT;

-- A plan for best matches may sort grouping sets that the stock plan hashes.
CREATE TABLE few_names AS SELECT id, 'name' || id * 7 AS name FROM generate_series(1, 9) id;
CREATE TABLE asked AS SELECT id, md5(id::text)::uuid AS u, 'name' || id % 5 AS name FROM generate_series(1, 150) id;
ANALYZE few_names, asked;
SET enable_seqscan = off;
SELECT agrees(format($$SELECT md5(ARRAY(SELECT u || ':' || count(*) FROM asked a
                       LEFT JOIN LATERAL (SELECT id FROM few_names f ORDER BY levenshtein(a.name, f.name) FETCH FIRST 1 ROW WITH TIES) best ON true
                       GROUP BY %s)::text)$$, keys)) !~ 'DIFFERS' FROM unnest(ARRAY['u', 'CUBE (u)']) keys;
RESET enable_seqscan;
DROP TABLE few_names, asked;

-- An INSERT observes it through a default, a conflict or a trigger.
CREATE TABLE numbered (n int GENERATED ALWAYS AS IDENTITY, k int, id int);
CREATE TABLE firsts (k int UNIQUE, id int);
CREATE TABLE watched (k int, id int);
CREATE TABLE plain (k int, id int);
CREATE TRIGGER watch BEFORE INSERT ON watched FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
SELECT count(*) FROM plan('INSERT INTO watched SELECT k, l.id FROM lefts l JOIN rights r USING (k)') WHERE plan ~ 'Gpu';
CREATE TABLE parted (k int, id int) PARTITION BY LIST (k);
CREATE TABLE part PARTITION OF parted DEFAULT;
CREATE TRIGGER watch BEFORE INSERT ON part FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
CREATE TABLE audited (k int, id int);
CREATE TRIGGER audit AFTER INSERT ON audited REFERENCING NEW TABLE added EXECUTE FUNCTION suppress_redundant_updates_trigger();
SELECT count(*) FROM unnest('{parted,audited}'::text[]) target, plan(format('INSERT INTO %s SELECT k, l.id FROM lefts l JOIN rights r USING (k)', target))
WHERE plan ~ 'Gpu';
SELECT ran(format(insertion, 'SELECT k, l.id FROM lefts l JOIN rights r USING (k)'))
FROM unnest(ARRAY['INSERT INTO numbered (k, id) %s', 'INSERT INTO firsts %s ON CONFLICT DO NOTHING', 'INSERT INTO plain %s',
                  'INSERT INTO numbered (k, id) %s ORDER BY 1, 2']) insertion;
SELECT ran('INSERT INTO firsts SELECT k, count(*) FROM rights GROUP BY k ON CONFLICT (k) DO UPDATE SET id = excluded.id' || condition)
FROM unnest(ARRAY['', ' WHERE firsts.id > 0']) condition;
SELECT ran('INSERT INTO numbered (k, id) SELECT a.id, b.id FROM typed a JOIN known b ON levenshtein(a.word, b.word) <= 1');
SELECT reason, hint FROM gpuext_why('INSERT INTO numbered (k, id) SELECT k, l.id FROM lefts l JOIN rights r USING (k)');

-- A default argument is called as often as in the stock plan, also where a window could be sliced.
SELECT agrees(format('SELECT seeded(%L)', $$SELECT date_bin('1 day', ts, '2000-01-01') - hop * interval '1 day', max(ticket())
                                           FROM lefts, generate_series(0, 9) hop GROUP BY 1 ORDER BY 2 DESC LIMIT 1$$));

-- From PostgreSQL 17 on, the stock plan may group in the order of an index that a fuzzy scan would give up.
SET enable_hashagg = off; SET enable_seqscan = off; SET enable_sort = off;
SELECT agrees(format($$SELECT md5(array_agg(g)::text) FROM (%s) g$$, format(query, $$keyed WHERE levenshtein(v, 'ab') < 9$$))) !~ 'DIFFERS|error'
FROM unnest(ARRAY['SELECT k, i2, count(*) FROM %s GROUP BY k, i2', 'SELECT DISTINCT k, i2 FROM %s']) query;
RESET enable_hashagg; RESET enable_seqscan; RESET enable_sort;

-- A planning with fuzzy scans has other estimates, and may group by sorting where the stock plan hashes.
CREATE TABLE near AS SELECT id, repeat('a', 1 + pick(id, 1, 9)) AS word FROM generate_series(1, 300) id;
ANALYZE near;
ALTER TABLE near ADD PRIMARY KEY (id);
SELECT DISTINCT agrees(format($$SELECT md5(string_agg(id::text, ' ')) FROM (SELECT id, count(DISTINCT word) AS n FROM near
                                WHERE levenshtein(word, 'b') < %s AND id < %s GROUP BY 1) s GROUP BY (id + n) %% 3$$, edits, most)) ~ '^device'
FROM unnest(ARRAY[2, 5, 9]) edits, unnest(ARRAY[100, 400]) most;

-- The row at which a sort or a hash table spills changes its order.  One column is compressed, and one is kept out of line.
CREATE TABLE toasty (id int, k int, packed text, apart text);
ALTER TABLE toasty ALTER apart SET STORAGE EXTERNAL;
INSERT INTO toasty SELECT id, pick(id, 1, 200), CASE WHEN id % 40 = 0 THEN repeat('ab' || id, 900) ELSE id::text END,
                          CASE WHEN id % 40 = 1 THEN repeat('ab' || id, 900) ELSE id::text END
FROM generate_series(1, 2400) id;
VACUUM ANALYZE toasty;
SELECT gpuext_prewarm('toasty');
SET work_mem = '64kB';
\set source 'SELECT id, k, %s AS v FROM toasty WHERE k = ANY (ARRAY(SELECT generate_series(0, 180)))'
SELECT agrees(format($$SELECT md5(string_agg(id || ':' || length(v), ' ')) FROM (%s OFFSET 0) s$$, format(reader, format(:'source', toasted)))) ~ '^device'
FROM unnest(ARRAY['packed', 'apart']) toasted,
     unnest(ARRAY['SELECT * FROM (%s) s ORDER BY k %% 3',
                  'WITH s AS MATERIALIZED (%s) SELECT * FROM s ORDER BY k %% 3',
                  'SELECT s.id, v FROM generate_series(1, 100000) n JOIN (%s) s ON id = n']) reader;

-- The key of a device's group comes as it is stored, too.
\set groups 'SELECT string_agg(length(v::text)::text, '' '') FROM (SELECT * FROM (SELECT %s AS v, count(*) FROM toasty GROUP BY 1 ORDER BY 1 OFFSET 0) s ORDER BY count) s'
SELECT key, agrees(format(:'groups', key)) !~ 'DIFFERS', ran(format(:'groups', key)) FROM unnest(ARRAY['id', 'packed COLLATE "C"']) key;
RESET work_mem;
DROP TABLE toasty;

DROP TABLE near, keyed, sources, numbered, firsts, watched, plain, parted, audited;
DROP FUNCTION ticket, seeded;
DROP SEQUENCE tickets;
