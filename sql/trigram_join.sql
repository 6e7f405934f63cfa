-- Joins and best matches by pg_trgm's scores.  The seeded ones must answer as stock does, by each algorithm.
\pset format unaligned
\pset tuples_only on
SELECT layered('firms');

-- The share of the pairs that were candidates shows that the index has found them.
SELECT condition, searched(query, 'prefixes'), (SELECT round(100.0 * (n->>'Candidate Pairs')::int / (40 * 419)) FROM nodes(query) n WHERE n ? 'Candidate Pairs')
FROM unnest(ARRAY['a.name % b.name', 'a.name <% b.about', 'a.about %>> b.name', 'b.about %> a.alias AND a.id < b.id', 'a.name <-> b.name < 0.4',
                  'similarity(a.name, b.name) >= a.share', 'a.block = b.block AND a.name % b.name', 'a.name <-> b.name < 0.5 OR a.alias <-> b.alias < 0.5',
                  'greatest(similarity(a.name, b.name), similarity(a.alias, b.alias)) > 0.55', 'similarity(a.name, b.name) + similarity(a.alias, b.alias) > 1.3',
                  'similarity(a.name, b.name) > 0.6 OR levenshtein(a.alias, b.alias) <= 1', 'word_similarity(a.name, b.name) > 0.7 AND word_similarity(b.name, a.name) < 0.9',
                  'a.name <-> b.name = 1']) condition,
     format('SELECT a.id, b.id FROM leads a JOIN firms b ON %s', condition) query;
SELECT searched(query, 'prefixes') FROM unnest(ARRAY[
    'SELECT a.id, m.* FROM leads a, LATERAL (SELECT id, name <-> a.name FROM firms ORDER BY 2, 1 LIMIT 2) m',
    'SELECT a.id, (SELECT max(word_similarity(a.name, about)) FROM firms) FROM leads a',
    'SELECT a.id, b.id FROM firms a JOIN firms b ON a.id < b.id ORDER BY a.name <-> b.name, 1, 2 LIMIT 20',
    $$SELECT term, count(id) FROM unnest('{lop GmbH,"",Ltd,NULL}'::text[]) term LEFT JOIN firms ON name % term GROUP BY 1$$]) query;

-- The lists are kept with the table's cached rows, and outlast a write.
SET gpuext.join_algorithm = prefixes;
SELECT gpuext_evict('firms') > 0;
PREPARE linked AS SELECT count(*), sum(a.id * b.id) FROM leads a JOIN firms b ON a.name <-> b.name < 0.5;
SELECT n->>'Search Index' FROM generate_series(1, 2) run, nodes('EXECUTE linked' || repeat(' ', run)) n WHERE n ? 'Search Index';
SELECT write_blocks('firms', 12, 3);
SELECT n->>'Search Index', piped('EXECUTE linked') FROM nodes('EXECUTE linked') n WHERE n ? 'Search Index';
SELECT layered('firms');

CREATE FUNCTION random_score(seed bigint) RETURNS text LANGUAGE sql
    RETURN replace(one_of(seed, 1, 'similarity(a.@, b.@)', 'similarity(b.@, a.@)', '(1 - (a.@ <-> b.@))', 'word_similarity(a.@, b.@)', 'word_similarity(b.@, a.@)',
                          'strict_word_similarity(a.@, b.about)', '(1 - (a.about <->> b.@))', 'similarity(a.@, b.about)', '(1 - levenshtein(a.@, b.@) / 12.0::float8)'),
                   '@', one_of(seed, 2, 'name', 'name', 'alias'));

CREATE FUNCTION random_test(seed bigint) RETURNS text LANGUAGE sql
    RETURN format(one_of(seed, 3, '%s >= %s', '%s >= %s', '%s > %s', '%s = %s', 'NOT %s < %s', '(%s < %s) IS NOT TRUE', 'a.name %% b.name', 'a.alias <<%% b.name'),
                  random_score(seed), one_of(seed, 4, '0.004', '0.2', '0.3', '0.4::real', '0.5', '0.6', '0.75', '0.8::real', '1', 'a.share', 'b.share'));

CREATE FUNCTION random_condition(seed bigint) RETURNS text LANGUAGE sql
    RETURN format(one_of(seed, 5, '%s', '%s', '%s', '%s AND %s', '(%s OR %s)', '(a.id = b.id OR %s)', '%3$s + %4$s > 1.2', 'greatest(%3$s, %4$s) >= 0.7',
                         'CASE WHEN a.block = 1 THEN %s ELSE %s END'),
                  random_test(seed), random_test(seed + 1000), random_score(seed), random_score(seed + 1000)) ||
           one_of(seed, 6, '', '', '', ' AND a.id < b.id', ' AND b.share <= a.share', ' AND a.block = b.block', ' AND b.block > 1');

CREATE FUNCTION random_join(seed bigint) RETURNS text LANGUAGE sql
    RETURN format(one_of(seed, 7,
                         'SELECT a.id, b.id FROM %s a JOIN %s b ON %s',
                         'SELECT a.id, b.id, %4$s FROM %1$s a LEFT JOIN %2$s b ON %3$s',
                         'SELECT a.id FROM %s a WHERE EXISTS (SELECT FROM %s b WHERE %s)',
                         'SELECT a.id FROM %s a WHERE NOT EXISTS (SELECT FROM %s b WHERE %s)',
                         'SELECT b.id, max(%4$s) FROM %1$s a JOIN %2$s b ON %5$s GROUP BY 1',
                         'SELECT DISTINCT ON (a.id) a.id, b.id FROM %1$s a LEFT JOIN %2$s b ON %3$s ORDER BY a.id, %4$s %6$s, b.id',
                         'SELECT a.id, b.id FROM %1$s a JOIN %2$s b ON %5$s ORDER BY %4$s %6$s, a.id, b.id LIMIT 30',
                         'SELECT a.id, m.id FROM %1$s a LEFT JOIN LATERAL (SELECT id FROM %2$s b WHERE %5$s ORDER BY %4$s %6$s, id LIMIT 3) m ON true'),
                  one_of(seed, 8, 'leads', 'leads', '(SELECT * FROM firms WHERE id % 15 = 0 OFFSET 0)'), one_of(seed, 9, 'firms', 'firms', 'leads'),
                  random_condition(seed), random_score(seed + pick(seed, 10, 2)), one_of(seed, 11, 'true', 'a.id <> b.id', 'a.block = b.block', random_condition(seed)),
                  one_of(seed, 12, 'DESC NULLS LAST', 'DESC NULLS LAST', 'DESC', ''));

SELECT piped(query) AS outcome, query INTO TEMP outcomes FROM generate_series(1, 90) seed, random_join(seed) query;
SET gpuext.join_algorithm = sweep;
INSERT INTO outcomes SELECT piped(query), query FROM generate_series(5001, 5040) seed, random_join(seed) query;
SELECT * FROM outcomes WHERE outcome NOT LIKE '%GpuFuzzyJoin%' OR outcome LIKE '%FELL BACK%';
SELECT count(*), count(*) FILTER (WHERE outcome NOT LIKE '%: 0 rows') FROM outcomes;

DROP FUNCTION random_join, random_condition, random_test, random_score;
