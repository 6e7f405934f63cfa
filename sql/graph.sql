-- Any operator feeds any other, and the rows stay on the device.
\pset format unaligned
\pset tuples_only on
SET enable_mergejoin = off;
SET enable_nestloop = off;
SELECT layered('rights');

-- The answer is checked, and then the device plans that ran are counted.  One is whole if it has no other input.
CREATE FUNCTION pg_temp.graph(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    checked text := piped(query);
    plan jsonb;
    others text;
BEGIN
    IF checked ~ 'DIFFERS|error|FELL BACK' THEN
        RETURN regexp_replace(checked, '^Gpu.*FELL BACK.*:', 'fell back:');
    END IF;
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    SELECT string_agg(DISTINCT n->>'Node Type', ', ') INTO others
    FROM jsonb_path_query(plan, 'strict $.** ? (@."Node Type" <> "Custom Scan" && @."Actual Loops" > 0)') n;
    RETURN format('%s plan, %s%s', (SELECT count(*) FROM nodes(query) n WHERE n ? 'Bytes from Device'),
                  coalesce('and ' || others, 'whole'), substring(checked FROM ': [^:]*$'));
END $$;

-- A group under a join of each kind, on either side, by its key or by an aggregate.
CREATE VIEW totals AS SELECT k, count(*) AS c, sum(n) AS s, avg(i2) AS a, max(id) AS last, 1 AS one FROM rights GROUP BY k;
SELECT kind, pg_temp.graph(format('SELECT l.id, t.* FROM lefts l %s JOIN totals t ON %s', kind, how))
FROM unnest('{INNER,LEFT,RIGHT,FULL}'::text[]) kind, unnest('{l.k = t.k,l.id = t.last,l.n = t.s}'::text[]) how ORDER BY kind, how;
SELECT pg_temp.graph(query) FROM unnest(ARRAY[
    'SELECT id FROM lefts WHERE k IN (SELECT k FROM rights GROUP BY k HAVING sum(i2) > 200)',
    'SELECT id FROM lefts l WHERE NOT EXISTS (SELECT FROM totals t WHERE t.last = l.id AND t.c > 1)',
    'SELECT id FROM lefts WHERE id NOT IN (SELECT max(id) FROM rights GROUP BY k)',
    'SELECT a.k, b.k FROM totals a JOIN totals b ON a.last = b.k + 1 AND a.s < b.s',
    'SELECT l.b, sum(t.s), count(t.one) FROM lefts l LEFT JOIN totals t USING (k) GROUP BY 1 ORDER BY 1',
    'SELECT l.id FROM lefts l JOIN (SELECT DISTINCT s FROM rights) r USING (s)',
    'SELECT l.id, r.id FROM lefts l JOIN (SELECT DISTINCT ON (k) k, id FROM rights ORDER BY k, id DESC) r USING (k)',
    'SELECT l.id, t.c FROM lefts l LEFT JOIN (SELECT k, count(*) c FROM rights WHERE id < 0 GROUP BY k) t USING (k)',
    'SELECT l.id, t.c FROM lefts l JOIN (SELECT count(*) c FROM rights WHERE id < 9) t ON l.k = t.c']) query;

-- Groups of groups.
SELECT pg_temp.graph(query) FROM unnest(ARRAY[
    'SELECT c, count(*), sum(s), min(k) FROM totals GROUP BY c ORDER BY c',
    'SELECT max(s), count(DISTINCT c) FROM totals',
    'SELECT m, count(*) FROM (SELECT c, count(*) m FROM totals GROUP BY c) s GROUP BY m',
    'SELECT count(*), sum(c) FROM (SELECT count(*) c FROM lefts WHERE id < 0 GROUP BY k) s',
    'SELECT least, count(*) FROM (SELECT min(s) AS least FROM lefts GROUP BY k) s GROUP BY 1 ORDER BY 1',
    'SELECT c, count(*) FROM (SELECT l.id, count(r.id) c FROM lefts l LEFT JOIN rights r USING (k) GROUP BY 1) s GROUP BY c ORDER BY 2, 1'])
    query;

-- A top-k under a join, a grouping and a sort.
SELECT pg_temp.graph(format(query, '(SELECT id, k, s FROM rights ORDER BY i2 DESC, id ' || cut || ')'))
FROM unnest('{LIMIT 10,LIMIT 7 OFFSET 100,LIMIT 5 OFFSET 9999}'::text[]) cut, unnest(ARRAY[
    'SELECT l.id, t.id, t.s FROM lefts l JOIN %s t USING (k)', 'SELECT count(*), sum(k) FROM %s t', 'SELECT * FROM %s t ORDER BY k, id']) query;
SELECT pg_temp.graph('SELECT l.id, t.s FROM lefts l JOIN (SELECT k, s FROM totals ORDER BY s DESC, k LIMIT 20) t USING (k)');

-- A UNION ALL of anything.
CREATE VIEW everything AS
SELECT k, id::bigint AS v, 'left' AS side, c AS padded FROM lefts WHERE b
UNION ALL SELECT k, count(*), 'group', NULL::char(6) FROM rights GROUP BY k
UNION ALL SELECT l.k, l.id + r.id, r.s, r.c FROM lefts l JOIN rights r USING (id)
UNION ALL (SELECT k, id, 'top', c FROM rights ORDER BY id DESC LIMIT 3)
UNION ALL SELECT k, id, 'none', c FROM rights WHERE id < 0;
SELECT pg_temp.graph(query) FROM unnest(ARRAY[
    'SELECT side, count(*), sum(v) FROM everything GROUP BY side', 'SELECT count(*) FROM everything',
    'SELECT k, v, side FROM everything ORDER BY v, k, side', 'SELECT l.id, e.v, e.side FROM lefts l LEFT JOIN everything e USING (k)',
    'SELECT k FROM lefts UNION SELECT i2 FROM rights',
    'SELECT sum(i) FROM (SELECT id FROM lefts UNION ALL SELECT generate_series(1, 100)) u (i)']) query;

-- A CTE is run once, for all of its scans.
SELECT pg_temp.graph('WITH t AS MATERIALIZED (SELECT k, c, s, last FROM totals) ' || query) FROM unnest(ARRAY[
    'SELECT a.k, b.k, a.s FROM t a JOIN t b ON a.last = b.k',
    'SELECT count(*), sum(c) FROM (SELECT c FROM t WHERE k < 500 UNION ALL SELECT last FROM t) u',
    'SELECT l.id, t.s FROM lefts l JOIN t USING (k) WHERE t.s = (SELECT max(s) FROM t)',
    ', u AS MATERIALIZED (SELECT c, count(*) m FROM t GROUP BY c) SELECT t.k, u.m, v.c FROM t JOIN u USING (c) LEFT JOIN u v ON v.m = t.k'])
    query;
SELECT n->>'Custom Plan Provider', n->>'CTE Name', n->>'Actual Rows'
FROM nodes('WITH t AS (SELECT k, count(*) c FROM lefts GROUP BY k) SELECT FROM t a JOIN t b ON a.k = b.c') n
WHERE (n->>'Actual Loops')::int > 0;
SELECT pg_temp.graph($$WITH t AS (SELECT id, c, s, d FROM lefts WHERE b) SELECT a.*, b.id FROM t a JOIN t b USING (c, s)$$);

-- PostgreSQL starts its own CTE all the same, but clears no hash table of the estimated size for it.
CREATE TEMP TABLE spread AS SELECT hashint4(i) AS k FROM generate_series(1, 100000) i;
ANALYZE spread;
CREATE FUNCTION pg_temp.has_large_table(bigint) RETURNS bool LANGUAGE sql STABLE
    AS $$SELECT max(total_bytes) > 1e6 FROM pg_backend_memory_contexts WHERE name = 'HashAgg meta context'$$;
\set twice 'WITH t AS (SELECT k, count(*) c FROM spread GROUP BY k) SELECT pg_temp.has_large_table(count(*)) FROM t a JOIN t b USING (k)'
SET work_mem = '64MB';
SET gpuext.mode = off;
:twice;
SET gpuext.mode = always;
:twice;
SELECT count(*) FROM nodes(:'twice') n WHERE n->>'Custom Plan Provider' = 'GpuCteScan';
RESET work_mem;

-- An initplan's value: a number, a string, null, no row, within an expression, and within another.
SELECT pg_temp.graph(format('SELECT l.k, count(*) FROM lefts l JOIN rights r USING (k) WHERE %s GROUP BY 1', condition))
FROM unnest(ARRAY[
    'l.id + r.id > (SELECT max(id) FROM lefts)', 'l.s = (SELECT max(s) FROM rights WHERE k < 150)',
    'l.id > (SELECT max(id) FROM rights WHERE id < 0)', 'l.id > (SELECT k FROM rights WHERE id < 0)',
    'l.n > 0.5 * (SELECT max(n) FROM rights)', 'l.id < (SELECT k FROM rights ORDER BY k DESC NULLS LAST LIMIT 1)',
    'l.id < (SELECT count(*) FROM rights WHERE k > (SELECT min(k) + 500 FROM lefts))']) condition;
SELECT pg_temp.graph('SELECT k FROM lefts GROUP BY k HAVING sum(id) > (SELECT sum(id) / 500 FROM rights)');

-- PostgreSQL runs the initplan if the device cannot give its value, and raises its error only if a row needs that.
SELECT pg_temp.graph(format('SELECT count(*) FROM lefts WHERE id %s AND k > (%s)', range, subquery))
FROM unnest('{< 0,> 0}'::text[]) range,
     unnest(ARRAY['SELECT k FROM rights', 'SELECT max(100 / (id - 2)) FROM rights', 'SELECT max(id) FROM rights WHERE 100 / (id - 2) > 5'])
     subquery;

-- A fuzzy filter feeds a join, a grouping and a sort.
SELECT pg_temp.graph(format(query, $$(SELECT * FROM names WHERE levenshtein(word, 'abcde') <= 2)$$)) FROM unnest(ARRAY[
    'SELECT n.word, l.id FROM %s n JOIN lefts l ON l.k = n.id', 'SELECT l.id, n.word FROM lefts l LEFT JOIN %s n ON l.k = n.id',
    'SELECT length(word), count(*) FROM %s n GROUP BY 1', 'SELECT id, word <~> ''abc'' FROM %s n ORDER BY 2, 1']) query;

-- What a device cannot store stays an input.
SELECT pg_temp.graph(query) FROM unnest(ARRAY[
    'WITH t AS (SELECT id, k, to_jsonb(id) j FROM lefts) SELECT a.j FROM t a JOIN t b ON a.id = b.k',
    'WITH t AS (SELECT id, k FROM lefts ORDER BY b LIMIT 100) SELECT count(*) FROM t a JOIN t b USING (id)',
    'WITH t AS (SELECT id, s FROM lefts) SELECT a.id FROM t a JOIN t b ON a.id = b.id AND upper(a.s) <> b.s',
    'WITH t AS (SELECT k, avg(n) a FROM lefts GROUP BY k) SELECT x.k FROM t x JOIN t y ON x.k = y.k + 1 AND x.a < y.a']) query;

-- A value past the limits sends the plan back, with all of its nodes.  A sum past 64 bits does not.
SELECT pg_temp.graph(query) FROM unnest(ARRAY[
    'SELECT count(v) FROM (SELECT n FROM lefts UNION ALL SELECT repeat(''7'', 600)::numeric FROM (SELECT k FROM rights ORDER BY id LIMIT 2) t) u (v)',
    'WITH t AS (SELECT k, sum(i8) s FROM lefts GROUP BY k) SELECT a.s FROM t a JOIN t b ON a.k = b.k + 1']) query;

-- Rescans with new parameters, and a cached plan.
SELECT piped($$SELECT p, (SELECT sum(v) FROM (SELECT count(*) v FROM lefts WHERE i2 > p GROUP BY k
                                              UNION ALL SELECT generate_series(1, p) UNION ALL SELECT id FROM rights WHERE k = p * 50) u)
               FROM generate_series(1, 5) p$$);
SET plan_cache_mode = force_generic_plan;
PREPARE nested(int) AS WITH t AS (SELECT k, count(*) c FROM lefts WHERE id > $1 GROUP BY k) SELECT sum(k) FROM t WHERE c = (SELECT max(c) FROM t);
SELECT ran(query), answer(query, 'always') = answer(replace(
    'WITH t AS (SELECT k, count(*) c FROM lefts WHERE id > # GROUP BY k) SELECT sum(k) FROM t WHERE c = (SELECT max(c) FROM t)', '#', least::text), 'off')
FROM unnest('{0,1500}'::int[]) least, format('EXECUTE nested(%s)', least) query;
RESET plan_cache_mode;

SELECT plan($$WITH t AS (SELECT k, sum(id) s FROM rights GROUP BY k)
              SELECT l.id FROM lefts l JOIN t USING (k) WHERE t.s = (SELECT max(s) FROM t)$$);
SELECT plan($$SELECT sum(k) FROM (SELECT k FROM lefts UNION ALL (SELECT id FROM rights ORDER BY id LIMIT 3)) u$$);

DROP VIEW everything, totals;
