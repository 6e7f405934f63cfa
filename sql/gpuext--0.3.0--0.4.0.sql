\echo Use "ALTER EXTENSION gpuext UPDATE" to load this file. \quit

CREATE FUNCTION gpuext_health()
    RETURNS TABLE (device text, in_progress bigint, last_failure text, last_failure_at timestamptz)
    AS 'MODULE_PATHNAME' LANGUAGE C ROWS 2;

CREATE OR REPLACE VIEW gpuext_devices AS
    SELECT d.*, m.state, m.watts, m.memory_bytes, h.in_progress, h.last_failure, h.last_failure_at
    FROM gpuext_devices() d, gpuext_meter(d.device) m,
         LATERAL (SELECT * FROM gpuext_health() h WHERE h.device = d.device OFFSET 0) h;

CREATE FUNCTION gpuext_check() RETURNS TABLE (item text, ok boolean, finding text, advice text) LANGUAGE sql
BEGIN ATOMIC
    WITH devices AS MATERIALIZED (SELECT * FROM gpuext_devices()),
    items (place, item, ok, finding, advice) AS (
        SELECT 1, 'service', available, coalesce(reason, 'it is running'), coalesce(hint, 'See the server log.')
        FROM devices WHERE device = 'cpu'
        UNION ALL
        SELECT 2, 'GPU', available, coalesce(model, reason), concat_ws(' ', hint, 'Until then the cpu device does the work.')
        FROM devices WHERE device = 'cuda:0' AND service_pid IS NOT NULL
        UNION ALL
        SELECT 3, 'version', installed_version = default_version,
               format('this database has %s, and the server %s', installed_version, default_version), 'Run ALTER EXTENSION gpuext UPDATE.'
        FROM pg_available_extensions WHERE name = 'gpuext'
        UNION ALL
        SELECT 4, 'encoding', name = 'UTF8' OR pg_encoding_max_length(pg_char_to_encoding(name)) = 1, name,
               'Use a database in UTF8 or a single-byte encoding. Nothing is offloaded in this one.'
        FROM getdatabaseencoding() name
        UNION ALL
        SELECT 5, 'gpuext.mode', setting <> 'off', setting, 'Set it to auto.' FROM current_setting('gpuext.mode') setting
        UNION ALL
        SELECT 6, 'fuzzystrmatch', count(*) > 0, CASE count(*) WHEN 0 THEN 'it is not created' ELSE 'it is created' END,
               'Run CREATE EXTENSION fuzzystrmatch for levenshtein(), or use the operator <~>.'
        FROM pg_extension WHERE extname = 'fuzzystrmatch')
    SELECT item, ok, finding, CASE WHEN NOT ok THEN advice END FROM items ORDER BY place;
END;
COMMENT ON FUNCTION gpuext_check() IS 'say what is wrong with the set-up, and what to do about it';
