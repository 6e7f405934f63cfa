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

-- What a device compares in place of pg_trgm's arguments.  Their bytes may change with any release.
CREATE FUNCTION gpuext_trigrams(text) RETURNS bytea AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpuext_word_trigrams(text) RETURNS bytea AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
