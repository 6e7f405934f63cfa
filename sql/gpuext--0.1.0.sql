\echo Use "CREATE EXTENSION gpuext" to load this file. \quit

CREATE FUNCTION gpuext_edit_distance(text, text) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

CREATE OPERATOR <~> (LEFTARG = text, RIGHTARG = text, FUNCTION = gpuext_edit_distance, COMMUTATOR = <~>);
COMMENT ON OPERATOR <~> (text, text) IS 'edit distance in characters';

CREATE FUNCTION gpuext_prewarm(relation regclass) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION gpuext_prewarm(regclass) IS 'cache every supported column of a table; returns the rows cached';

CREATE FUNCTION gpuext_prewarm(relation regclass, columns text[]) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION gpuext_prewarm(regclass, text[]) IS 'cache columns or expressions of a table; returns the rows cached';

CREATE FUNCTION gpuext_evict(relation regclass) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION gpuext_evict(regclass) IS 'drop a table from the cache; returns the blocks dropped';

CREATE FUNCTION gpuext_why(query text)
    RETURNS TABLE (relation regclass, offloaded boolean, reason text, hint text)
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
COMMENT ON FUNCTION gpuext_why(text) IS 'say why the tables of a query would or would not be offloaded';

CREATE FUNCTION gpuext_devices()
    RETURNS TABLE (device text, available boolean, model text, units integer, cache_bytes bigint,
                   cache_limit bigint, service_pid integer, service_restarts integer, reason text, hint text)
    AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION gpuext_cache()
    RETURNS TABLE (relation regclass, column_name text, rows bigint, blocks bigint,
                   host_bytes bigint, gpu_bytes bigint)
    AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE FUNCTION gpuext_stat()
    RETURNS TABLE (device text, scans bigint, pipelines bigint, rows_cached bigint, rows_streamed bigint,
                   bytes_to_device bigint, device_time double precision, estimated_joules double precision,
                   evictions bigint, failures bigint)
    AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE VIEW gpuext_devices AS SELECT * FROM gpuext_devices();
CREATE VIEW gpuext_cache AS SELECT * FROM gpuext_cache();
CREATE VIEW gpuext_stat AS SELECT * FROM gpuext_stat();
GRANT SELECT ON gpuext_devices, gpuext_cache, gpuext_stat TO PUBLIC;

DO $$
DECLARE
    problem record;
BEGIN
    SELECT reason, hint INTO problem FROM gpuext_devices() WHERE device = 'cpu' AND NOT available;
    IF FOUND THEN
        RAISE WARNING 'nothing is offloaded yet: %', problem.reason
            USING HINT = coalesce(problem.hint, 'See the view gpuext_devices.');
    END IF;
END $$;
