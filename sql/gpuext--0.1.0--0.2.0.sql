\echo Use "ALTER EXTENSION gpuext UPDATE" to load this file. \quit

CREATE FUNCTION damerau_levenshtein(text, text) RETURNS integer
    AS 'MODULE_PATHNAME', 'gpuext_damerau_levenshtein' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION damerau_levenshtein(text, text) IS 'edit distance in characters, where a swap of neighbours is one edit';

CREATE FUNCTION jaro_winkler_similarity(text, text) RETURNS double precision
    AS 'MODULE_PATHNAME', 'gpuext_jaro_winkler_similarity' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION jaro_winkler_similarity(text, text) IS 'similarity from 0 to 1 that favours a common prefix';

CREATE FUNCTION gpuext_progress()
    RETURNS TABLE (pid integer, device text, rows_done bigint, rows_total bigint, percent integer, pairs_found bigint)
    AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE VIEW gpuext_progress AS SELECT * FROM gpuext_progress();
GRANT SELECT ON gpuext_progress TO PUBLIC;
