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
DROP TABLE toasty;

-- A hash table's first size comes from its input's estimate, which a device's join or a fuzzy scan may better.
CREATE TABLE many AS SELECT id, id % 5003 AS k, substr(md5(id::text), 1, 4) AS w FROM generate_series(1, 30000) id;
CREATE TABLE several AS SELECT id, id % 997 AS k, left(w, 3) AS w FROM many WHERE id <= 6000;
CREATE TABLE handful AS SELECT id, right(w, 3) AS w FROM many WHERE id <= 60;
ALTER TABLE many ADD PRIMARY KEY (id);
VACUUM ANALYZE many, several, handful;
\set shown 'SELECT md5(string_agg(s::text, '' '')) FROM (%s OFFSET 0) s'
SELECT agrees(query) ~ '^device', ran(query)
FROM unnest(ARRAY[$$SELECT a.id, a.k FROM several a JOIN handful b ON levenshtein(a.w, b.w) <= 1$$,
                  $$SELECT id, k FROM many WHERE levenshtein(w, 'abcd') <= 2$$]) source,
     unnest(ARRAY['SELECT s.id, n FROM generate_series(1, 60000) n FULL JOIN (%s) s ON k = n',
                  'SELECT * FROM (SELECT id, k FROM many ORDER BY k, id OFFSET 0) o WHERE NOT EXISTS (SELECT FROM (%s) s WHERE s.id = o.id)']) reader,
     format(:'shown', format(reader, source)) query;

-- A sorted subquery settles no order above a join, which may be planned in another way.
SELECT agrees(query) !~ 'DIFFERS|error', ran(query)
FROM format(:'shown', $$SELECT s.id, many.w FROM (SELECT id, k FROM many WHERE levenshtein(w, 'abcd') <= 4 ORDER BY id OFFSET 0) s
                        JOIN many ON many.id = s.k$$) query;

-- The order in which rows fill a hash table shapes its batches, even if each outer row has one match at most.
SET enable_sort = off; SET enable_mergejoin = off; SET enable_nestloop = off;
\set padded 'SELECT k, repeat(''x'', (k % 200 = 0)::int * 18000 * count(*)::int) AS pad FROM many WHERE id + 0 = id AND id < 3000 GROUP BY k'
SELECT ran(format(:'shown', format('SELECT o.id, length(pad) FROM many o LEFT JOIN (%s) s ON s.k = o.id', :'padded')));
RESET enable_sort; RESET enable_mergejoin; RESET enable_nestloop;

-- Distances that a scan computes for the aggregates would widen a sort's rows.
SET enable_hashagg = off;
\set grouping 'SELECT k % 50 AS k, md5(string_agg(id::text, '' '')), min(levenshtein(w, ''abcd'')) AS a, max(levenshtein(w, ''ab'')) AS b, '
\set grouping :grouping 'max(levenshtein(w, ''abe'')) AS c, max(levenshtein(w, ''abf'')) AS d FROM many WHERE levenshtein(w, ''a'') <= 4 GROUP BY 1'
CREATE TABLE ours AS :grouping;
SELECT ran(:'grouping');
SET gpuext.mode = off;
CREATE TABLE stock AS :grouping;
SELECT count(*) FROM (TABLE ours INTERSECT TABLE stock) s;
RESET gpuext.mode; RESET enable_hashagg; RESET work_mem;
DROP TABLE many, several, handful, ours, stock;

DROP TABLE near, keyed, sources, numbered, firsts, watched, plain, parted, audited;
DROP FUNCTION ticket, seeded;
DROP SEQUENCE tickets;
