-- Shows SQLsmith only the functions and operators of the tables' types.  With all of them, half of its
-- statements do not parse, and most others have a condition such as NULL::box = NULL::box, which reads no table.
-- This alters the catalog, so it is for a throw-away database.
CREATE SCHEMA narrowed;
CREATE VIEW narrowed.types AS
    SELECT array_agg(DISTINCT atttypid) AS known FROM pg_attribute WHERE attrelid = 'tiny'::regclass AND attnum > 0;

CREATE TABLE narrowed.pg_proc AS
    SELECT oid, proname, pronamespace, prorettype, proargtypes, proretset, prokind FROM pg_proc, narrowed.types
    WHERE prorettype = ANY (known) AND proargtypes::oid[] <@ known AND has_function_privilege('smith', oid, 'EXECUTE')
      AND proname !~ '^(pg_|binary_upgrade_|has_|txid_|lo_|loread|lowrite|lastval)';

GRANT USAGE ON SCHEMA narrowed TO smith;
GRANT SELECT ON narrowed.pg_proc TO smith;
ALTER ROLE smith SET search_path = narrowed, pg_catalog, public;

-- It names this one with its schema.  The server knows the real one by its OID.
SET allow_system_table_mods = on;
ALTER TABLE pg_catalog.pg_operator RENAME TO pg_every_operator;
CREATE VIEW pg_catalog.pg_operator AS
    SELECT o.* FROM pg_every_operator o, narrowed.types WHERE ARRAY[oprleft, oprright, oprresult] <@ known;
GRANT SELECT ON pg_catalog.pg_operator TO smith;
