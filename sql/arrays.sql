-- unnest() of each row's array.
\pset format unaligned
\pset tuples_only on
CREATE TABLE tagged AS
SELECT i AS id, i % 4 AS kind, spell(i, pick(i, 1, 20), 'ab  c') AS title,
       CASE WHEN i % 19 > 0 THEN ARRAY(SELECT CASE pick(i * 9 + j, 2, 12) WHEN 0 THEN NULL WHEN 1 THEN 'NULL' WHEN 2 THEN 'null'
                                                   ELSE spell(i * 9 + j, pick(i * 9 + j, 3, 4), 'abé{}",\ ') END
                                       FROM generate_series(1, pick(i, 4, 6)) j) END AS tags,
       CASE i % 5 WHEN 0 THEN '{{1,NULL},{-9223372036854775808,9223372036854775807}}' WHEN 1 THEN '[-2:-1]={7,8}' WHEN 2 THEN '{}'
            ELSE ARRAY[i % 11, -i % 7]::int8[] END AS numbers
FROM generate_series(1, 1500) i;
CREATE INDEX ON tagged (id);
VACUUM ANALYZE tagged;

SELECT piped(query) FROM unnest(ARRAY[
    'SELECT tag, count(*), sum(id) FROM tagged, unnest(tags) tag GROUP BY 1',
    'SELECT id, tag, place FROM tagged, unnest(tags) WITH ORDINALITY u (tag, place) ORDER BY tag, place, id',
    'SELECT id, n, place FROM tagged LEFT JOIN unnest(numbers) WITH ORDINALITY u (n, place) ON true WHERE n IS NULL OR n <> kind',
    'SELECT n, count(*) FROM (SELECT unnest(numbers) AS n FROM tagged WHERE kind > 0) s GROUP BY 1',
    'SELECT id, unnest(tags) FROM tagged ORDER BY 2, 1',
    $$SELECT word, count(DISTINCT id) FROM tagged, unnest(string_to_array(title, ' ')) word WHERE word <> '' GROUP BY 1$$,
    'SELECT count(*), sum(b.kind) FROM tagged a, unnest(a.numbers) n, tagged b WHERE b.id = n',
    'SELECT count(*), count(DISTINCT tag) FROM tagged LEFT JOIN unnest(tags) tag ON true LEFT JOIN unnest(numbers) n ON true WHERE coalesce(n < length(tag), true)',
    'SELECT count(*) FROM tagged, unnest(tags) tag WHERE id < 0',
    'SELECT count(*) FROM tagged, unnest(numbers) n WHERE id % 5 = 2',
    'SELECT sum(n * 2) FROM tagged, unnest(numbers) n']) query;

-- Their distances.
SELECT piped(query) FROM unnest(ARRAY[
    $$SELECT DISTINCT tag, levenshtein('abé', tag) AS edits FROM tagged, unnest(tags) tag ORDER BY edits, tag LIMIT 20$$,
    $$SELECT id, tag FROM tagged, unnest(tags) tag WHERE levenshtein(tag, 'aba') <= 1$$,
    $$SELECT count(*) FROM tagged, unnest(tags) tag, typed t WHERE levenshtein(tag, t.word) <= 1$$]) query;
SELECT plan($$SELECT id, upper(tag) FROM tagged, unnest(tags) tag WHERE kind = 1 AND tag LIKE 'a%'$$);

-- Whatever observes the elements' order, or reads only some, gets PostgreSQL's.
SELECT layered('tagged');
SELECT regexp_replace(agrees(query), '^\w+: ', '') FROM unnest(ARRAY[
    $$SELECT md5(string_agg(tag, '')) FROM tagged, unnest(tags) tag WHERE kind < 3$$,
    $$SELECT id, word FROM tagged, unnest(ARRAY[1 / (id - 900)]) word LIMIT 3$$]) query;

DROP TABLE tagged;
