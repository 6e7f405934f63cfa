\echo Use "ALTER EXTENSION gpuext UPDATE" to load this file. \quit

-- Float aggregates whose results do not depend on the order of the rows, and equal a device's.
CREATE FUNCTION gpuext_float8_add(internal, float8) RETURNS internal AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpuext_float8_accum(internal, float8) RETURNS internal AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpuext_float4_accum(internal, float4) RETURNS internal AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION gpuext_float_sum(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_avg(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_var_pop(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_var_samp(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_stddev_pop(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_stddev_samp(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

CREATE AGGREGATE gpuext_sum(float8)
    (SFUNC = gpuext_float8_add, STYPE = internal, SSPACE = 64, FINALFUNC = gpuext_float_sum, PARALLEL = SAFE);

CREATE AGGREGATE gpuext_avg(float8)
    (SFUNC = gpuext_float8_accum, STYPE = internal, SSPACE = 128, FINALFUNC = gpuext_float_avg, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_var_pop(float8)
    (SFUNC = gpuext_float8_accum, STYPE = internal, SSPACE = 128, FINALFUNC = gpuext_float_var_pop, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_var_samp(float8)
    (SFUNC = gpuext_float8_accum, STYPE = internal, SSPACE = 128, FINALFUNC = gpuext_float_var_samp, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_stddev_pop(float8)
    (SFUNC = gpuext_float8_accum, STYPE = internal, SSPACE = 128, FINALFUNC = gpuext_float_stddev_pop, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_stddev_samp(float8)
    (SFUNC = gpuext_float8_accum, STYPE = internal, SSPACE = 128, FINALFUNC = gpuext_float_stddev_samp, PARALLEL = SAFE);

CREATE AGGREGATE gpuext_avg(float4)
    (SFUNC = gpuext_float4_accum, STYPE = internal, SSPACE = 128, FINALFUNC = gpuext_float_avg, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_var_pop(float4)
    (SFUNC = gpuext_float4_accum, STYPE = internal, SSPACE = 128, FINALFUNC = gpuext_float_var_pop, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_var_samp(float4)
    (SFUNC = gpuext_float4_accum, STYPE = internal, SSPACE = 128, FINALFUNC = gpuext_float_var_samp, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_stddev_pop(float4)
    (SFUNC = gpuext_float4_accum, STYPE = internal, SSPACE = 128, FINALFUNC = gpuext_float_stddev_pop, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_stddev_samp(float4)
    (SFUNC = gpuext_float4_accum, STYPE = internal, SSPACE = 128, FINALFUNC = gpuext_float_stddev_samp, PARALLEL = SAFE);

CREATE FUNCTION gpuext_float8_regr_accum(internal, float8, float8) RETURNS internal AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpuext_float_corr(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_covar_pop(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_covar_samp(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_regr_avgx(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_regr_avgy(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_regr_intercept(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_regr_r2(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_regr_slope(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_regr_sxx(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_regr_sxy(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_float_regr_syy(internal) RETURNS float8 AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

CREATE AGGREGATE gpuext_corr(float8, float8)
    (SFUNC = gpuext_float8_regr_accum, STYPE = internal, SSPACE = 384, FINALFUNC = gpuext_float_corr, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_covar_pop(float8, float8)
    (SFUNC = gpuext_float8_regr_accum, STYPE = internal, SSPACE = 384, FINALFUNC = gpuext_float_covar_pop, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_covar_samp(float8, float8)
    (SFUNC = gpuext_float8_regr_accum, STYPE = internal, SSPACE = 384, FINALFUNC = gpuext_float_covar_samp, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_regr_avgx(float8, float8)
    (SFUNC = gpuext_float8_regr_accum, STYPE = internal, SSPACE = 384, FINALFUNC = gpuext_float_regr_avgx, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_regr_avgy(float8, float8)
    (SFUNC = gpuext_float8_regr_accum, STYPE = internal, SSPACE = 384, FINALFUNC = gpuext_float_regr_avgy, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_regr_intercept(float8, float8)
    (SFUNC = gpuext_float8_regr_accum, STYPE = internal, SSPACE = 384, FINALFUNC = gpuext_float_regr_intercept, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_regr_r2(float8, float8)
    (SFUNC = gpuext_float8_regr_accum, STYPE = internal, SSPACE = 384, FINALFUNC = gpuext_float_regr_r2, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_regr_slope(float8, float8)
    (SFUNC = gpuext_float8_regr_accum, STYPE = internal, SSPACE = 384, FINALFUNC = gpuext_float_regr_slope, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_regr_sxx(float8, float8)
    (SFUNC = gpuext_float8_regr_accum, STYPE = internal, SSPACE = 384, FINALFUNC = gpuext_float_regr_sxx, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_regr_sxy(float8, float8)
    (SFUNC = gpuext_float8_regr_accum, STYPE = internal, SSPACE = 384, FINALFUNC = gpuext_float_regr_sxy, PARALLEL = SAFE);
CREATE AGGREGATE gpuext_regr_syy(float8, float8)
    (SFUNC = gpuext_float8_regr_accum, STYPE = internal, SSPACE = 384, FINALFUNC = gpuext_float_regr_syy, PARALLEL = SAFE);

-- What a device compares in place of pg_trgm's arguments.  Their bytes may change with any release.
CREATE FUNCTION gpuext_trigrams(text) RETURNS bytea AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_word_trigrams(text) RETURNS bytea AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;

CREATE FUNCTION jaro_similarity(text, text) RETURNS double precision
    AS 'MODULE_PATHNAME', 'gpuext_jaro_similarity' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION jaro_similarity(text, text) IS 'similarity from 0 to 1 by the characters that match nearby';
CREATE FUNCTION jaccard(text, text) RETURNS double precision
    AS 'MODULE_PATHNAME', 'gpuext_jaccard' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION jaccard(text, text) IS 'share of the distinct characters that both strings have';

CREATE FUNCTION gpuext_clusters(pairs text, OUT id bigint, OUT cluster_id bigint) RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT ROWS 100000;
COMMENT ON FUNCTION gpuext_clusters(text) IS 'each integer of a query''s pairs, with the least that it is connected to';
CREATE FUNCTION gpuext_clusters(pairs text, id_type anyelement, OUT id anyelement, OUT cluster_id anyelement) RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE ROWS 100000;
COMMENT ON FUNCTION gpuext_clusters(text, anyelement) IS 'each id of a query''s pairs, with the least that it is connected to';
