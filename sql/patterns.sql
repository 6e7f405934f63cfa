-- LIKE, ILIKE, regular expressions and SIMILAR TO.
\pset format unaligned
\pset tuples_only on
CREATE TABLE phrases AS
SELECT i AS id, CASE WHEN i % 41 > 0 THEN spell(i, pick(i, 1, 9), (ARRAY['ab', 'abAB 1', E'aZ_9.\n%', 'éÉßжЖİi', 'a中語ｚ 😀'])[1 + i % 5]) END AS s
FROM generate_series(1, 1500) i;
VACUUM ANALYZE phrases;

CREATE FUNCTION pg_temp.judged(condition text) RETURNS text LANGUAGE sql
    RETURN piped('SELECT id FROM phrases WHERE ' || condition) || '; ' ||
           (SELECT coalesce(sum((n->>'Rows Left to Core')::int), 0) FROM nodes('SELECT id FROM phrases WHERE ' || condition) n);

SELECT condition, pg_temp.judged(condition) FROM unnest(ARRAY[
    $$s ILIKE '%aB%'$$, $$s NOT ILIKE 'a_'$$, $$s ILIKE ANY ('{%1,b%}')$$, $$s ~ '^a.*b$'$$, $$s !~ 'a|^$'$$, $$s ~* '\mb[a1]\M'$$, $$s !~* 'z'$$,
    $$s ~ '中{2}|[語-ｚ]a'$$, $$s ~ '(?n)^Z.$'$$, $$s ~ '^.$'$$, $$s SIMILAR TO '(a|b)+_1%'$$, $$s NOT SIMILAR TO '%[0-9]%'$$, $$s ~ ''$$]) condition;

-- What an automaton cannot say, or has no room for, only narrows the rows.
SELECT condition, pg_temp.judged(condition) FROM unnest(ARRAY[$$s ~ '^(ab+)\1'$$, $$s ~ 'A(?=bb)'$$, $$s ~ '(?<!ab)B1'$$]) condition;
CREATE TABLE bits AS SELECT i AS id, spell(i, 40, 'ab') AS s FROM generate_series(1, 300) i;
SELECT piped($$SELECT id FROM bits WHERE s ~ 'a.{16}bbb$'$$), piped($$SELECT count(*) FILTER (WHERE s ~ 'a.{16}bbb$') FROM bits$$);
DROP TABLE bits;

-- A pattern may be a parameter or a subquery's value.  PostgreSQL refuses a bad one, if a row gets to it.
PREPARE matching (text) AS SELECT count(*) FROM phrases WHERE id > 5 AND s ~* $1;
SET plan_cache_mode = force_generic_plan;
SELECT piped(format('EXECUTE matching(%L)', pattern)) FROM unnest(ARRAY['^ab', '1$', NULL, '(']) pattern;
RESET plan_cache_mode;
SELECT piped(query) FROM unnest(ARRAY[
    $$SELECT count(*) FROM phrases WHERE s ~ (SELECT max(s) FROM phrases WHERE s ~ '^[ab]{3}$')$$,
    $$SELECT count(*) FROM phrases WHERE id < 0 AND s ~ '('$$,
    $$SELECT count(*) FROM phrases WHERE s ILIKE 'a\'$$]) query;
SELECT compiled($$SELECT s ~ '^a', count(*) FILTER (WHERE s ~* 'b\d') FROM phrases WHERE s NOT ILIKE '%z%' GROUP BY 1$$);

-- Seeded patterns, under each kind of collation.
CREATE FUNCTION pg_temp.regular(seed bigint, depth int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF depth = 0 THEN
        RETURN one_of(seed, 1, 'a', 'b', 'B', '.', '\w', '\W', '\d', '\s', '[^a]', '[a-z]', '[[:upper:]]', '[[:alpha:]]', 'é', 'ж', 'ß', 'i', '中', '[а-я]',
                      '[^[:alnum:]_]', '\n', '^', '$', '\m', '\M', '\y', '\Y', '\A', '\Z');
    END IF;
    RETURN format(one_of(seed, 2, '%s%s', '%s%s', '%s%s', '(%s|%s)', '(%s)*%s', '(%s)+', '(%s)?%s', '(%s){2,3}', '(%s)*?%s'),
                  pg_temp.regular(seed * 3 + 1, depth - 1), pg_temp.regular(seed * 3 + 2, pick(seed, 3, depth)));
END $$;
CREATE COLLATION pg_temp.libc (locale = 'C.UTF-8');
SELECT regexp_replace(outcome, ': \(.*', ''), count(*)
FROM generate_series(1, 240) seed, one_of(seed, 4, '"C"', 'pg_temp.libc', '"und-x-icu"') collated,
     piped(format('SELECT count(*), sum(id) FROM phrases WHERE s COLLATE %s %s', collated,
                  CASE WHEN seed % 4 = 0 THEN format('%s %L', one_of(seed, 5, 'LIKE', 'ILIKE', 'NOT ILIKE'), spell(seed, 1 + pick(seed, 6, 4), '%%%_aBÉжİß'))
                       ELSE format('%s %L', one_of(seed, 5, '~', '~*', '!~'), one_of(seed, 7, '', '', '(?n)', '(?w)') || pg_temp.regular(seed * 97, 1 + pick(seed, 6, 3))) END)) outcome
GROUP BY 1;

DROP TABLE phrases;
