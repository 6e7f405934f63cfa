\echo Use "ALTER EXTENSION gpuext UPDATE" to load this file. \quit

CREATE FUNCTION gpuext_calibrate() RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION gpuext_calibrate() IS 'measure this machine for the planner, in under a minute';

CREATE FUNCTION gpuext_reset_calibration() RETURNS void AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION gpuext_reset_calibration() IS 'go back to the default rates';

REVOKE ALL ON FUNCTION gpuext_calibrate(), gpuext_reset_calibration() FROM PUBLIC;

CREATE FUNCTION gpuext_rates()
    RETURNS TABLE (name text, value double precision, unit text, source text)
    AS 'MODULE_PATHNAME' LANGUAGE C;

CREATE VIEW gpuext_rates AS SELECT * FROM gpuext_rates();
GRANT SELECT ON gpuext_rates TO PUBLIC;

CREATE FUNCTION gpuext_meter(device text)
    RETURNS TABLE (state text, watts double precision, memory_bytes bigint, measured_joules double precision, wakes bigint)
    AS 'MODULE_PATHNAME' LANGUAGE C STRICT ROWS 1;

CREATE OR REPLACE VIEW gpuext_devices AS
    SELECT d.*, m.state, m.watts, m.memory_bytes FROM gpuext_devices() d, gpuext_meter(d.device) m;

CREATE OR REPLACE VIEW gpuext_stat AS
    SELECT s.*, m.measured_joules, m.wakes FROM gpuext_stat() s, gpuext_meter(s.device) m;
