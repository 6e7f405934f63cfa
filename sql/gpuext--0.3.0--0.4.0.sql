\echo Use "ALTER EXTENSION gpuext UPDATE" to load this file. \quit

CREATE FUNCTION gpuext_health()
    RETURNS TABLE (device text, in_progress bigint, last_failure text, last_failure_at timestamptz)
    AS 'MODULE_PATHNAME' LANGUAGE C ROWS 2;

CREATE OR REPLACE VIEW gpuext_devices AS
    SELECT d.*, m.state, m.watts, m.memory_bytes, h.in_progress, h.last_failure, h.last_failure_at
    FROM gpuext_devices() d, gpuext_meter(d.device) m,
         LATERAL (SELECT * FROM gpuext_health() h WHERE h.device = d.device OFFSET 0) h;
