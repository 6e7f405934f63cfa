-- A query that succeeds with gpuext off succeeds with it on.  Each table has a few rows that raise an error.
\pset format unaligned
\pset tuples_only on
CREATE TABLE stocked AS
SELECT i AS id, i % 100 AS shelf, i % 1000 AS total, CASE WHEN i % 100 = 0 THEN 0 ELSE 1 + i % 7 END AS quantity,
       CASE WHEN i = 19903 THEN 'n/a' ELSE i::text END AS code,
       CASE WHEN i = 20000 THEN repeat('x', 300) WHEN i % 500 = 1 THEN 'smyth' ELSE md5(i::text) END AS name
FROM generate_series(1, 20000) i;
CREATE TABLE indexed AS TABLE stocked;
ALTER TABLE indexed ADD PRIMARY KEY (id);
CREATE INDEX ON indexed (shelf);
CREATE TABLE shelves AS SELECT i AS shelf, i % 2 AS side, 'smith' AS label FROM generate_series(1, 99) i;
CREATE TABLE kept (id int, name text);
VACUUM ANALYZE stocked, indexed, shelves;
SET random_page_cost = 0.1;

-- An index spares rows a condition.  The device's plan stands unless it meets such a row.
\set guarded 'SELECT count(*) FROM indexed WHERE total / quantity > 10 AND shelf IN (1, 2, 3, 4, 5, 6)'
SELECT agrees(:'guarded'), ran(:'guarded');
\set unguarded 'SELECT count(*) FROM indexed WHERE total / (quantity + 1) > 10 AND shelf IN (1, 2, 3, 4, 5, 6)'
SELECT agrees(:'unguarded'), ran(:'unguarded');
SELECT agrees('SELECT count(*) FROM indexed WHERE total / quantity > 10 AND shelf IN (0, 2, 3)');
\set first_ten 'SELECT id FROM indexed WHERE levenshtein(name, ''smith'') <= 1 ORDER BY id LIMIT 10'
SELECT agrees(:'first_ten'), ran(:'first_ten');
\set shortened 'SELECT id FROM indexed WHERE levenshtein(left(name, 9), ''smith'') <= 1 ORDER BY id LIMIT 10'
SELECT agrees(:'shortened'), ran(:'shortened');
SELECT agrees('SELECT id, 1 / quantity FROM indexed WHERE levenshtein(left(name, 9), ''smith'') <= 9 ORDER BY id LIMIT 99');

-- So does a join.
SELECT agrees($$SELECT count(*) FROM shelves s JOIN indexed i USING (shelf) WHERE s.shelf < 3 AND i.total / i.quantity > 10$$);
SELECT agrees($$SELECT count(*) FROM shelves s JOIN indexed i USING (shelf) WHERE s.shelf < 3 AND levenshtein(name, label) <= 1$$);
SELECT agrees($$SELECT count(*) FROM shelves s WHERE EXISTS (SELECT FROM stocked t WHERE t.id % 2 = s.side AND s.shelf / (t.id - 10000) <> 999)$$);
SELECT agrees($$SELECT count(*) FROM shelves s WHERE EXISTS (SELECT FROM stocked t WHERE levenshtein(t.name, s.label) <= 40 + 1 / t.quantity)$$);

-- A key is computed only for the pairs that a merge join or a loop finds, and for no row whose earlier key is null.
SET enable_hashjoin = off;
SELECT agrees($$SELECT count(*) FROM shelves s JOIN indexed i ON i.shelf = s.shelf AND s.side = 1 / i.quantity$$);
RESET enable_hashjoin;
SELECT agrees($$SELECT count(*) FROM shelves s JOIN indexed i ON i.id = s.shelf AND s.side = 1 / i.quantity WHERE s.shelf < 3$$);
SELECT agrees($$SELECT count(*) FROM shelves s JOIN stocked t ON nullif(t.shelf, 0) = s.shelf AND s.side = 1 / t.quantity$$);

-- An aggregate overflows in a group that a LIMIT spares.
SELECT agrees($$SELECT count(s) FROM (SELECT sum(CASE WHEN shelf = 99 THEN 1e308::float8 ELSE 1 END) s FROM indexed GROUP BY shelf ORDER BY shelf LIMIT 3) l$$);

-- A join with an empty side reads little or none of the other, whichever of them could raise an error.
SELECT agrees(format('SELECT %s FROM stocked t JOIN shelves s ON %s WHERE t.total / t.quantity >= 0 AND %s', what, how, nothing))
FROM unnest(ARRAY['count(*)', 't.id']) what, unnest(ARRAY['s.side < 0', '1 / s.shelf < 0']) nothing,
     unnest(ARRAY['t.shelf = s.shelf', 't.shelf = s.shelf AND levenshtein(t.code, s.label) < 9']) how;

-- A window's frame and a LIMIT can raise an error too.
SELECT agrees(format('SELECT count(*), max(t.n) FROM (SELECT shelf, %s) t (shelf, n) JOIN indexed s USING (shelf) WHERE s.total < s.quantity AND s.total > s.quantity', side))
FROM unnest(ARRAY[
    $$max(ARRAY[shelf]) OVER (ORDER BY due RANGE '1 day' PRECEDING) FROM (SELECT shelf, CASE WHEN id > 0 THEN date '5874897-01-01' END AS due FROM stocked) s$$,
    'max(ARRAY[shelf]) OVER (ORDER BY id ROWS -1 PRECEDING) FROM stocked',
    'id FROM stocked ORDER BY name OFFSET -1']) side;

-- A side whose keys are all null is as good as empty.
SELECT agrees($$SELECT count(*) FROM stocked t JOIN (SELECT max(shelf) AS shelf FROM shelves WHERE side < 0) s USING (shelf)
                WHERE t.total / t.quantity >= 0$$);
CREATE TABLE unshelved AS SELECT shelf, label FROM shelves WHERE shelf < 9;
ANALYZE unshelved;
UPDATE unshelved SET shelf = NULL;
SET enable_nestloop = off;
SELECT agrees(format('SELECT %s FROM stocked t JOIN unshelved s ON %s WHERE t.total / t.quantity >= 0', what, how))
FROM unnest(ARRAY['count(*)', 't.id']) what,
     unnest(ARRAY['t.shelf = s.shelf', 't.shelf = s.shelf AND levenshtein(t.code, s.label) < 3']) how;
RESET enable_nestloop;
DROP TABLE unshelved;

-- A caller that stops at the first row reads no more of the rows whose best matches it wants.
CREATE FUNCTION pg_temp.first_match() RETURNS int LANGUAGE sql AS $$
    SELECT t.id FROM stocked t, LATERAL (SELECT FROM shelves s ORDER BY levenshtein(s.label, t.code), s.shelf LIMIT 2) s
    WHERE levenshtein(t.name, t.code) <= 900
$$;
SELECT agrees('SELECT pg_temp.first_match()');

-- The left side is also spared by a hash join that a device runs as a loop, since it cannot compare the keys.
DO $$ BEGIN CREATE COLLATION pg_temp.loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN CREATE COLLATION pg_temp.loose FROM "C"; END $$;
SELECT agrees($$SELECT t.id, generate_series(1, t.shelf) FROM (TABLE stocked UNION ALL TABLE indexed) t
                JOIN (SELECT min(label) AS label, min(side) AS side FROM shelves GROUP BY shelf) s ON t.code = s.label COLLATE pg_temp.loose
                WHERE t.total / t.quantity >= 0 AND s.side < 0 ORDER BY levenshtein(t.code, 'b'), 1$$);

-- The same holds if that side is a CTE, or if the join is PostgreSQL's and only its inputs are the device's.
SELECT agrees($$WITH c AS MATERIALIZED (SELECT shelf FROM stocked WHERE total / quantity >= 0)
                SELECT count(*) FROM c JOIN shelves s USING (shelf) WHERE s.side < 0$$);
SELECT agrees(format('SELECT count(*) FROM stocked t JOIN shelves s ON ARRAY[t.shelf] = ARRAY[s.shelf] WHERE %s AND 1 / s.side >= 0', nothing))
FROM unnest(ARRAY['t.total > t.total', 'levenshtein(left(t.name, 9), ''nobody'') > 20']) nothing;

-- Other rows than stock's first ones must not reach an expression above the join.
SELECT agrees($$SELECT count(x) FROM (SELECT 1 / (t.id - 19999) AS x FROM stocked t JOIN shelves s USING (shelf) LIMIT 19000) l$$);

-- A statement that cannot be run again keeps the stock plan's scans, or takes their places.
SELECT ran('INSERT INTO kept ' || replace(:'guarded', 'count(*)', 'id, name'));
SELECT ran('INSERT INTO kept ' || replace(:'first_ten', 'SELECT id', 'SELECT id, name'));
SELECT ran($$INSERT INTO kept SELECT id, name FROM stocked WHERE id < 19000 AND levenshtein(name, (SELECT min(label) FROM shelves)) <= 1$$);
SELECT ran($$INSERT INTO kept SELECT shelf, label FROM shelves s WHERE EXISTS (SELECT FROM stocked WHERE levenshtein(name, label) <= 1)$$);
SELECT count(*) FROM kept;
SELECT reason FROM gpuext_why('INSERT INTO kept ' || replace(:'first_ten', 'SELECT id', 'SELECT id, name'));

-- Callers that stop early.
CREATE FUNCTION read_by(caller text, query text) RETURNS text LANGUAGE plpgsql AS $f$
BEGIN
    EXECUTE 'CREATE OR REPLACE FUNCTION pg_temp.caller() RETURNS int ' || format(CASE caller
        WHEN 'into' THEN 'LANGUAGE plpgsql AS $$ DECLARE r int; BEGIN %s INTO r; RETURN r; END $$'
        WHEN 'function' THEN 'LANGUAGE sql AS $$ %s $$'
        WHEN 'loop' THEN 'LANGUAGE plpgsql AS $$ DECLARE r int; BEGIN FOR r IN %s LOOP RETURN r; END LOOP; END $$'
        WHEN 'cursor' THEN 'LANGUAGE plpgsql AS $$ DECLARE r int; c CURSOR FOR %s; BEGIN OPEN c; FETCH c INTO r; CLOSE c; RETURN r; END $$'
        END, query);
    RETURN agrees('SELECT pg_temp.caller()');
END $f$;
SELECT string_agg(read_by(caller, query), '; ' ORDER BY c)
FROM unnest(ARRAY['SELECT id FROM stocked WHERE shelf IN (3, 4) AND code::int > 10',
                  'SELECT id FROM stocked WHERE total > 5 AND code::int > 10',
                  'SELECT t.id FROM stocked t JOIN shelves s USING (shelf) WHERE t.code::int > 10',
                  'SELECT t.id FROM stocked t JOIN shelves s USING (shelf) WHERE t.id = 77 AND s.side = 1',
                  'SELECT count(*)::int FROM stocked WHERE shelf IN (4, 5) AND code::int > 10',
                  'SELECT id FROM indexed WHERE levenshtein(name, ''smith'') <= 1 ORDER BY id',
                  'SELECT id FROM indexed WHERE total / quantity < 5 AND total < 9 ORDER BY id',
                  'SELECT 7 FROM stocked t JOIN shelves s ON levenshtein(t.name, s.label) <= 1',
                  'SELECT 7 FROM stocked t JOIN shelves s ON levenshtein(t.code, s.label) <= 5']) WITH ORDINALITY q (query, n),
     unnest(ARRAY['into', 'function', 'loop', 'cursor']) WITH ORDINALITY callers (caller, c)
GROUP BY n ORDER BY n;

-- Nor are the arguments of later groups, or of rows in no frame, computed for a function's rows.
SET enable_hashagg = off;
SELECT read_by(caller, 'SELECT sum(i % (i < 900)::int)::int FROM generate_series(1, 1000) i GROUP BY i / 100')
FROM unnest(ARRAY['into', 'function', 'loop', 'cursor']) caller;
RESET enable_hashagg;
SELECT ran(format('INSERT INTO kept (id) SELECT lag(1 / (i - 700)) OVER (%s) FROM generate_series(1, 700) i', keys)) FROM unnest(ARRAY['ORDER BY i', '']) keys;

-- A device orders a sort's ties in its own way.  Only the rows that come first in the stock plan have a divisor.
SET gpuext.mode = off;
CREATE TABLE keys AS SELECT i AS id, (i % 1000 > 0)::int * (1 + i * 7919 % 1009 % 3) AS k FROM generate_series(1, 3000) i;
CREATE TABLE tied AS
SELECT id, k, (id IN (SELECT id FROM keys ORDER BY k LIMIT 5))::int AS in_top,
       (id IN (SELECT unnest((array_agg(id))[1:10]) FROM (SELECT id FROM keys ORDER BY k OFFSET 0) s))::int AS at_start,
       (id IN (SELECT DISTINCT ON (k) id FROM keys ORDER BY k))::int AS in_distinct
FROM keys;
ANALYZE tied;
RESET gpuext.mode;
\set top '(SELECT in_top FROM tied ORDER BY k LIMIT 5) s'
\set sorted '(SELECT id, at_start FROM tied ORDER BY k OFFSET 0) s WHERE id > 0'
SELECT agrees(query) FROM unnest(ARRAY['SELECT 1 / in_top FROM ' || :'top', 'SELECT sum(1 / in_top) FROM ' || :'top',
                                       'SELECT 1 / at_start FROM ' || :'sorted' || ' LIMIT 9']) query;
SELECT agrees(query) FROM unnest(ARRAY[
    'SELECT 1 / in_top FROM (SELECT id, in_top FROM tied ORDER BY k LIMIT 5) s JOIN keys USING (id)',
    'SELECT 1 / in_distinct FROM (SELECT DISTINCT ON (k) in_distinct FROM tied ORDER BY k) s',
    'SELECT count(*) FROM (SELECT DISTINCT ON (k) in_distinct FROM tied ORDER BY k) s WHERE 1 / in_distinct > 0',
    'SELECT 1 / in_distinct FROM (SELECT in_distinct, row_number() OVER (ORDER BY k) n FROM tied) s WHERE n = 1']) query;
-- A fuzzy scan passes on only its best rows, among which the Sort may then keep others.
BEGIN;
CREATE FUNCTION checked(id int, allowed int[]) RETURNS int LANGUAGE plpgsql STABLE COST 1000 AS $$ BEGIN RETURN 1 / (id = ANY (allowed))::int; END $$;
SET LOCAL gpuext.mode = off;
CREATE TABLE near AS SELECT id, repeat('a', 1 + pick(id, 1, 9)) AS word FROM generate_series(1, 300) id;
ANALYZE near;
\set nearest 'FROM near ORDER BY levenshtein(word, ''b'') LIMIT 42'
SELECT ARRAY(SELECT id :nearest) AS firsts \gset
SELECT agrees(format('SELECT checked(id, %L) %s', :'firsts', :'nearest')),
       agrees(format('SELECT sum(checked(id, %L)) FROM (SELECT id %s) s', :'firsts', :'nearest'));
ROLLBACK;
-- A device's scan makes the second subquery the cheaper one.  The first passes no row.
CREATE TABLE lengthy AS SELECT id, CASE id WHEN 7 THEN repeat('a', 300) ELSE md5(id::text) END AS word FROM generate_series(1, 20000) id;
ANALYZE lengthy;
SELECT DISTINCT agrees(format($$SELECT k.id FROM keys k WHERE k.id < 9 AND (k.id IN (SELECT -s FROM generate_series(1, %s) s WHERE s > k.id)) IS TRUE
                                AND (k.id IN (SELECT l.id + 9 FROM lengthy l WHERE k.id >= 0 AND levenshtein(l.word, 'abc') < 2)) IS TRUE$$, n))
FROM generate_series(10000, 30000, 5000) n;
DROP TABLE lengthy;
-- A write cannot start again, so PostgreSQL chooses among its ties.  Without ties the device does.
BEGIN;
CREATE TABLE quotients (q int);
INSERT INTO quotients SELECT 1 / in_top FROM :top;
INSERT INTO quotients SELECT 1 / in_distinct FROM (SELECT DISTINCT ON (k) in_distinct FROM tied ORDER BY k) s;
SELECT count(*), sum(q) FROM quotients;
SELECT line FROM plan('INSERT INTO quotients SELECT 1 / (k + 1) FROM (SELECT k FROM tied ORDER BY k LIMIT 5) s') line WHERE line ~ 'GpuSort';
-- The same holds if only those rows meet a constraint.
CREATE TABLE chosen (flag int CHECK (flag = 1), k int);
INSERT INTO chosen SELECT in_top FROM :top;
INSERT INTO chosen SELECT DISTINCT ON (k) in_distinct, k FROM tied ORDER BY k;
SELECT count(*), ran('INSERT INTO chosen SELECT 1, k FROM (SELECT k FROM tied ORDER BY k LIMIT 5) s') FROM chosen;
ROLLBACK;
SELECT read_by('loop', 'SELECT 1 / at_start FROM ' || :'sorted');
BEGIN;
DECLARE divided NO SCROLL CURSOR FOR SELECT 1 / at_start FROM :sorted;
MOVE 9 FROM divided;
ROLLBACK;
-- PostgreSQL sorts for a merge join that wants only a first match, or has a volatile condition.
BEGIN;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_nestloop = off;
SELECT agrees(query), ran(query) FROM (VALUES
    ('SELECT a.id FROM keys a WHERE a.id % 1000 = 1 AND EXISTS (SELECT FROM tied b WHERE b.k = a.k AND a.id / b.in_distinct > 0)'),
    ('SELECT count(*), clock_timestamp() IS NULL FROM keys a JOIN tied b ON a.k = b.k AND a.id / b.id > random() - 1 WHERE a.id % 1000 = 1')) v(query);
ROLLBACK;
SELECT ran('SELECT sum(1 / (in_top + 1)) FROM ' || :'top'), ran('SELECT 1 / (at_start + 1) FROM ' || :'sorted');
DROP TABLE keys, tied;

-- Only so many rows are made for a caller that may want just one.  Then the stock plan takes over.
BEGIN;
SET LOCAL client_min_messages = debug1;
DECLARE dense NO SCROLL CURSOR FOR SELECT t.id + 1 FROM stocked t JOIN shelves s ON levenshtein(t.code, s.label) <= 5;
FETCH 1 FROM dense;
ROLLBACK;

-- A query that modifies rows is not started twice, which would lose the triggers of the statement that calls it.
CREATE TABLE children (shelf int REFERENCES indexed, found int);
CREATE FUNCTION logged_search() RETURNS int LANGUAGE sql AS $$
    WITH logged AS (INSERT INTO kept VALUES (0)) SELECT id / 2 FROM indexed WHERE levenshtein(left(name, 9), 'smith') <= 1 ORDER BY id $$;
INSERT INTO children VALUES (-1, NULL), (NULL, logged_search());
DROP TABLE children;
DROP FUNCTION logged_search;

-- Rows that were made ahead are fetched as any others: a few at a time, after a savepoint, and after a commit.
BEGIN;
DECLARE ahead NO SCROLL CURSOR WITH HOLD FOR SELECT quantity, count(*) FROM indexed WHERE total / (quantity + 1) > 10 AND shelf IN (1, 2, 3) GROUP BY 1 ORDER BY 1;
SAVEPOINT fetching;
FETCH 2 FROM ahead;
RELEASE fetching;
MOVE 1 IN ahead;
COMMIT;
FETCH ALL FROM ahead;
CLOSE ahead;
CREATE TEMP TABLE copied AS :unguarded;
TABLE copied;
COPY (:guarded) TO STDOUT;

-- A cursor that can move backward, or that is asked for its current row, has the stock plan.
BEGIN;
DECLARE scrolling SCROLL CURSOR FOR :first_ten;
FETCH LAST FROM scrolling;
FETCH PRIOR FROM scrolling;
DECLARE pointing NO SCROLL CURSOR FOR SELECT id FROM indexed WHERE levenshtein(left(name, 9), 'smith') <= 1 ORDER BY id;
FETCH 2 FROM pointing;
UPDATE indexed SET total = 0 WHERE CURRENT OF pointing RETURNING id;
ROLLBACK;

-- A timeout is not taken for the plan's own error.
CREATE FUNCTION slowly(x int) RETURNS int LANGUAGE plpgsql STABLE COST 1 AS $$ BEGIN PERFORM pg_sleep(0.001); RETURN x; END $$;
SET statement_timeout = 200;
\set VERBOSITY terse
SELECT count(*) FROM indexed WHERE slowly(total) > 10 AND id % 2 = 0 AND shelf IN (1, 2, 3, 4, 5, 6, 7, 8);
RESET statement_timeout;

-- A function that the planner runs has the session's settings.
CREATE FUNCTION cutoff() RETURNS int LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_settings WHERE name LIKE 'enable\_%' AND setting <> reset_val) THEN
        RAISE query_canceled;
    END IF;
    RETURN 900;
END $$;
SELECT ran('SELECT shelf, count(*) FROM indexed WHERE id < cutoff() GROUP BY 1');

-- The rows that PostgreSQL supplies to a device may need a temporary file, which stock does not.
SET temp_file_limit = '64kB';
SET work_mem = '64kB';
SELECT regexp_replace(agrees(query), '^\w+: ', ''), (SELECT count(*) > 0 FROM plan(query) line WHERE line ~ 'GpuHashJoin')
FROM format('SELECT count(x.j) FROM (SELECT i %% 9 AS shelf, to_jsonb(repeat(%L, i %% 300)) AS j FROM generate_series(1, 900) a, LATERAL (SELECT a * 9 + b AS i FROM generate_series(1, 9) b) c OFFSET 0) x
             JOIN (SELECT id FROM indexed WHERE id < 9) s ON s.id = x.shelf', 'x') query;
RESET temp_file_limit;
RESET work_mem;

DROP TABLE stocked, indexed, shelves, kept;
DROP FUNCTION read_by, slowly, cutoff;
