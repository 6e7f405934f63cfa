-- Fuzzy joins on several fields, and the index of the Jaro similarities.
\pset format unaligned
\pset tuples_only on
SELECT layered('known');

-- The longer field is the one that tells people apart less.
CREATE TEMP TABLE residents AS
SELECT i AS id, mistyped(i, spell(i % 1200, 9, 'abcdefghijklmnop'), 'xyz') AS name,
       pick(i, 1, 9) || ' ' || spell(i % 4, 20, 'abcdefgh') AS address, nullif(pick(i, 2, 20), 0) AS postcode, spell(i % 17, 3, 'abcdefghij') AS town
FROM generate_series(1, 2400) i;
ANALYZE residents;

CREATE FUNCTION pg_temp.candidates(condition text, algorithm text DEFAULT 'auto') RETURNS bigint LANGUAGE sql SET gpuext.join_algorithm = auto AS $$
    SELECT set_config('gpuext.join_algorithm', algorithm, true);
    SELECT (n->>'Candidate Pairs')::bigint
    FROM nodes('SELECT a.id, b.id FROM residents a JOIN residents b ON a.id < b.id AND ' || condition) n WHERE n ? 'Candidate Pairs'
$$;

-- A further condition adds no candidates, in whichever place it stands.
SELECT pg_temp.candidates(format(c, 'levenshtein(a.name, b.name) <= 2', 'levenshtein(a.address, b.address) <= 2'))
       <= pg_temp.candidates('levenshtein(a.name, b.name) <= 2')
FROM unnest(ARRAY['%s AND %s', '%2$s AND %1$s']) c;
SELECT pg_temp.candidates('levenshtein(a.address, b.address) <= 2') > 100 * pg_temp.candidates('levenshtein(a.name, b.name) <= 2');

-- Two fields together leave fewer than either does.
SELECT 2 * pg_temp.candidates(first || ' AND ' || second) < least(pg_temp.candidates(first), pg_temp.candidates(second))
FROM (VALUES ('levenshtein(a.address, b.address) <= 1', 'a.town <~> b.town <= 1')) v (first, second);

-- Each branch has the candidates that it would have as a join of its own, at most.
SELECT pg_temp.candidates(format('(%s OR %s)', first, second)) <= pg_temp.candidates(first) + pg_temp.candidates(second)
FROM (VALUES ('a.postcode = b.postcode AND levenshtein(a.address, b.address) <= 1', 'a.town = b.town AND levenshtein(a.address, b.address) <= 2'),
             ('a.postcode = b.postcode AND similarity(a.address, b.address) > 0.7', 'levenshtein(a.name, b.name) <= 1')) v (first, second);

SELECT algorithm, searched(format('SELECT a.id, b.id FROM typed a %s JOIN known b ON %s', kind, c), algorithm)
FROM unnest(ARRAY[
    '(a.block = b.block AND levenshtein(a.word, b.word) <= 3) OR (a.code = b.code AND a.small = b.small AND levenshtein(a.name, b.name) <= 2)',
    '(a.share = b.share AND jaro_winkler_similarity(a.word, b.word) >= 0.8) OR (a.name = b.name AND a.title <~> b.title <= 40) OR a.u = b.u',
    'a.code = b.code AND ((a.small = b.block AND a.word <~> b.word <= 4) OR (a.block = b.block AND a.name % b.name))',
    'levenshtein(a.word, b.word) <= 3 AND damerau_levenshtein(a.name, b.name) <= 4',
    'levenshtein(a.word, b.word) <= 2 AND coalesce(levenshtein(a.name, b.name), 0) <= 3',
    'levenshtein(a.word, b.word) <= 3 AND a.name <~> b.name <= a.block',
    'jaro_winkler_similarity(a.word, b.word) >= 0.95',
    'jaro_winkler_similarity(a.name, b.name) >= 0.85',
    'jaro_winkler_similarity(a.title, b.title) >= 0.98 AND a.id < b.id',
    'jaro_similarity(a.word, b.word) >= 0.9 AND a.block = b.block',
    'coalesce(jaro_winkler_similarity(a.name, b.name), 1) > 0.9',
    'jaccard(a.name, b.name) > 0.9']) c, unnest('{"",LEFT}'::text[]) kind, unnest('{segments,sweep}'::text[]) algorithm;

-- The index of letters finds what a sweep does, at any threshold.
CREATE FUNCTION pg_temp.found(condition text, algorithm text) RETURNS text[] LANGUAGE sql SET gpuext.join_algorithm = auto AS $$
    SELECT set_config('gpuext.join_algorithm', algorithm, true);
    SELECT answer('SELECT count(*), sum(a.id * b.id) FROM residents a JOIN residents b ON a.id < 600 AND ' || condition, 'always')
$$;
SELECT c, pg_temp.found(c, 'segments') = pg_temp.found(c, 'sweep'), pg_temp.candidates(c, 'segments') <= pg_temp.candidates(c, 'sweep')
FROM unnest('{jaro_winkler_similarity,jaro_similarity}'::text[]) measure, unnest('{0.88,0.92,0.96,1}'::numeric[]) threshold,
     format('%s(a.name, b.name) >= %s', measure, threshold) c;

-- The entries of an index may have another field's signatures.  Each such index is cached apart.
CREATE TABLE contacts AS
SELECT i AS id, mistyped(i, spell(i % 100, 8, 'abcdefgh'), 'xyz') AS name,
       nullif(mistyped(i + 1, spell(i % 225, 16, 'abcdefghijklmnopqrstuvw'), 'xyz'), spell(7, 16, 'abcdefghijklmnopqrstuvw')) AS email,
       mistyped(i + 2, spell(i % 150, 18, 'zyxwvutsrqponmlkjihgfed'), 'abc') AS street
FROM generate_series(1, 900) i;
VACUUM ANALYZE contacts;
SELECT gpuext_prewarm('contacts');
SELECT searched(format('SELECT a.id, b.id FROM contacts a JOIN contacts b ON a.id < b.id AND ' || c, measure), 'segments')
FROM unnest('{levenshtein,damerau_levenshtein}'::text[]) measure,
     unnest(ARRAY['%s(a.street, b.street) <= 1 AND levenshtein(a.email, b.email) <= 2',
                  '%s(a.street, b.street) <= 1 AND levenshtein(a.name, b.name) <= 1',
                  '%s(a.street, b.street) <= 1',
                  '%s(a.email, b.email) <= 2 AND jaro_similarity(a.street, b.street) > 0.95']) c;
DROP TABLE contacts;
