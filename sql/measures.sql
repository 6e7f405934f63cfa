-- gpuext's own measures.  t/compare_rapidfuzz.py compares them with another implementation.
\pset format unaligned
SELECT layered('mixed'), layered('known');

SELECT a, b, damerau_levenshtein(a, b), levenshtein(a, b), round(jaro_winkler_similarity(a, b)::numeric, 4) AS similarity,
       round(jaro_similarity(a, b)::numeric, 4) AS jaro, round(jaccard(a, b)::numeric, 4) AS jaccard
FROM (VALUES ('MARTHA', 'MARHTA'), ('DWAYNE', 'DUANE'), ('DIXON', 'DICKSONX'), ('ca', 'abc'), ('Жанна', 'Жнана'), ('abcdefgh', 'abxxxxxx'),
             ('a', 'a'), ('', 'abc'), ('', ''), (NULL, 'a')) v (a, b);
SELECT damerau_levenshtein(repeat('ab', 600), repeat('ba', 600)), jaro_winkler_similarity(repeat('é', 5000), repeat('é', 5000));
SELECT damerau_levenshtein(repeat('a', 1000001), 'a');

-- The devices compute the same, to the last bit.
\pset tuples_only on
SELECT same(format('SELECT id, %s(%s) FROM %s', measure, arguments, source))
FROM unnest('{damerau_levenshtein,jaro_winkler_similarity,levenshtein,jaro_similarity,jaccard}'::text[]) measure,
     (VALUES ('word, reverse(word)', 'mixed'), ('name, reverse(name)', 'mixed'), ($$'abcde', word$$, 'mixed'), ('title, reverse(title)', 'known'),
             ('title, substr(title, 3)', 'known'), ('word, name', 'mixed')) v (arguments, source);
SELECT same(query) FROM unnest(ARRAY[
    $$SELECT id FROM mixed WHERE damerau_levenshtein(word, 'abcde') <= 2$$,
    $$SELECT id FROM mixed WHERE jaro_winkler_similarity(name, 'aB é') > 0.85$$,
    $$SELECT id FROM mixed ORDER BY damerau_levenshtein(word, 'badcea'), id LIMIT 20$$,
    $$SELECT id, jaro_winkler_similarity(word, 'abcde') s FROM mixed ORDER BY s DESC NULLS LAST, id LIMIT 20$$,
    $$SELECT id, jaro_winkler_similarity(long, '1a') FROM lefts$$,
    $$SELECT id FROM mixed WHERE 1 - levenshtein(word, 'abcde')::numeric / greatest(length(word), 5) >= 0.8$$]) query;
