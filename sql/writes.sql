-- What UPDATE, DELETE, MERGE and data-modifying CTEs read.  Each must leave the tables as stock does.
\pset format unaligned
\pset tuples_only on
CREATE TABLE entries WITH (fillfactor = 60) AS
SELECT id, word, name, block, NULL::int AS match, 0 AS edits, '{"a": 1}'::jsonb AS extra FROM known;
ALTER TABLE entries ADD PRIMARY KEY (id);
CREATE TABLE parted (LIKE entries) PARTITION BY RANGE (id);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (200);
CREATE TABLE parted_high (extra jsonb, edits int, match int, block int, name varchar(20), word text, id int NOT NULL);
ALTER TABLE parted ATTACH PARTITION parted_high DEFAULT;
INSERT INTO parted SELECT * FROM entries;
CREATE TABLE audit (place serial, id int);
VACUUM ANALYZE entries, parted;

-- What a statement returns and what it leaves, or its SQLSTATE.  It is rolled back.
CREATE FUNCTION effect(statement text, mode text, OUT rows text[], OUT nodes text) LANGUAGE plpgsql SET gpuext.mode = off SET gpuext.batch_rows = 300 AS $$
DECLARE
    line text;
BEGIN
    ALTER SEQUENCE audit_place_seq RESTART;
    BEGIN
        rows := CASE WHEN statement ~ 'RETURNING' THEN in_order(answer(statement, mode)) END;
        RAISE transaction_rollback;
    EXCEPTION WHEN transaction_rollback THEN
    END;
    PERFORM set_config('gpuext.mode', mode, true), setval('audit_place_seq', 1);
    FOR line IN EXECUTE 'EXPLAIN ANALYZE ' || statement LOOP
        nodes := concat_ws(', ', nullif(nodes, ''), substring(line FROM '\((Gpu\w+)\)|Fallback'), substring(line FROM 'Fallback'));
    END LOOP;
    SET LOCAL gpuext.mode = off;
    rows := rows || ARRAY(SELECT concat(tableoid::regclass, e) FROM entries e UNION ALL SELECT concat(tableoid::regclass, p) FROM parted p
                          UNION ALL SELECT a::text FROM audit a ORDER BY 1);
    RAISE transaction_rollback;
EXCEPTION WHEN transaction_rollback THEN
    nodes := coalesce(nullif(nodes, ''), 'core');
WHEN OTHERS THEN
    nodes := 'error ' || SQLSTATE;
    rows := ARRAY[nodes];
END $$;
CREATE FUNCTION written(statement text) RETURNS text LANGUAGE sql
    RETURN (SELECT CASE WHEN ours.rows = stock.rows THEN ours.nodes ELSE 'DIFFERS' END FROM effect(statement, 'off') stock, effect(statement, 'always') ours);

-- Of several matches, a loop's first is taken, as in the stock plan.
SELECT written(statement || ' RETURNING e.*') FROM unnest(ARRAY[
    'UPDATE entries e SET match = t.id, edits = levenshtein(e.word, t.word) FROM typed t WHERE levenshtein(e.word, t.word) <= 2',
    'UPDATE entries e SET match = o.id FROM entries o WHERE o.id < e.id AND levenshtein(o.word, e.word) <= 1',
    'UPDATE entries e SET edits = 1 FROM typed t WHERE e.block = t.block AND e.word % t.word',
    'UPDATE entries e SET match = t.n FROM (SELECT block, count(*) AS n FROM names, typed WHERE names.id = typed.id GROUP BY 1) t WHERE e.block = t.block',
    $$UPDATE entries e SET match = v.n FROM (VALUES ('abc', 1), ('abd', 2)) v (word, n) WHERE levenshtein(e.word, v.word) <= 2$$,
    'UPDATE entries e SET (match, edits) = (SELECT id, small FROM known WHERE id = t.id) FROM typed t WHERE levenshtein(e.word, t.word) = 1',
    'UPDATE entries e SET (match, edits) = (SELECT id, word <~> e.word AS d FROM typed ORDER BY d, id LIMIT 1) WHERE id < 30',
    $$UPDATE entries e SET edits = levenshtein(word, 'abcd') WHERE levenshtein(word, 'abcd') <= 2$$,
    $$DELETE FROM entries e WHERE word % 'abcd'$$,
    'DELETE FROM entries e USING entries o WHERE o.id < e.id AND levenshtein(o.word, e.word) <= 1',
    'DELETE FROM entries e WHERE NOT EXISTS (SELECT FROM typed t WHERE levenshtein(t.word, e.word) <= 2)',
    'UPDATE parted e SET match = t.id, id = e.id + 100 FROM typed t WHERE levenshtein(e.word, t.word) = 1',
    'DELETE FROM parted e USING typed t WHERE e.id = t.id AND t.small > 0']) statement;
SELECT written(statement) FROM unnest(ARRAY[
    'MERGE INTO entries e USING typed t ON e.id = t.id + 300 WHEN MATCHED AND t.small = 1 THEN UPDATE SET word = t.word WHEN NOT MATCHED THEN INSERT (id, word) VALUES (t.id + 900, t.word)',
    'MERGE INTO parted e USING typed t ON e.id = t.id AND levenshtein(e.word, t.word) < 9 WHEN MATCHED THEN DELETE',
    'WITH gone AS (DELETE FROM entries e USING entries o WHERE o.id < e.id AND levenshtein(o.word, e.word) <= 1 RETURNING e.*),
          moved AS (INSERT INTO parted SELECT * FROM gone) SELECT count(*) FROM gone',
    'WITH unread AS (UPDATE entries e SET match = t.id FROM typed t WHERE levenshtein(e.word, t.word) <= 1 RETURNING e.id) SELECT id * 0 FROM unread LIMIT 1',
    'WITH pairs AS MATERIALIZED (SELECT e.id, min(t.id) AS other FROM entries e JOIN typed t ON levenshtein(e.word, t.word) <= 1 GROUP BY 1)
     UPDATE entries e SET match = other FROM pairs WHERE pairs.id = e.id RETURNING e.id']) statement;

-- The errors are PostgreSQL's: a row that MERGE matches twice, and a constraint.
SELECT written(statement) FROM unnest(ARRAY[
    'MERGE INTO entries e USING typed t ON levenshtein(e.word, t.word) <= 2 WHEN MATCHED THEN UPDATE SET match = t.id',
    'UPDATE entries e SET id = NULL FROM typed t WHERE levenshtein(e.word, t.word) <= 2 RETURNING 1']) statement;

-- Where an index spares a row that would raise one, the device declines before anything is written.
CREATE TABLE guarded AS SELECT i AS id FROM generate_series(1, 3000) i;
CREATE INDEX ON guarded (id);
ANALYZE guarded;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SELECT written(format('DELETE FROM entries e USING guarded g WHERE g.id = e.id AND e.block = 1 AND 100 / (g.id - %s) < 5 RETURNING e.id', zero))
FROM unnest(ARRAY[0, 2000, (SELECT min(id) FROM entries WHERE block = 1)]) zero;
RESET enable_hashjoin;
RESET enable_mergejoin;
DROP TABLE guarded;

-- Whether a key is free, a sequence's values and a trigger all depend on the order of the rows.
SELECT written(statement) FROM unnest(ARRAY[
    'UPDATE entries e SET id = e.id - 1 FROM known k WHERE k.id = e.id RETURNING 1',
    $$UPDATE entries e SET match = nextval('audit_place_seq') FROM typed t WHERE levenshtein(e.word, t.word) <= 1 RETURNING 1$$,
    $$MERGE INTO entries e USING typed t ON e.id = t.id WHEN MATCHED THEN UPDATE SET match = nextval('audit_place_seq')$$]) statement;
CREATE FUNCTION note_change() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit (id) VALUES (OLD.id); RETURN CASE WHEN OLD.id % 3 > 0 THEN NEW END; END';
CREATE TRIGGER noted BEFORE UPDATE ON entries FOR EACH ROW EXECUTE FUNCTION note_change();
SELECT written(format('UPDATE entries e SET match = t.id FROM typed t WHERE %s RETURNING e.id', condition))
FROM unnest(ARRAY['levenshtein(e.word, t.word) <= 1', 'e.block = t.block']) condition;
DROP TRIGGER noted ON entries;

-- A policy hides rows from the write, and checks the new ones.
CREATE ROLE regress_writer;
GRANT ALL ON entries, parted, audit, typed TO regress_writer;
ALTER TABLE audit OWNER TO regress_writer;
ALTER TABLE entries ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON entries USING (block > 2) WITH CHECK (edits < 5);
SET ROLE regress_writer;
SELECT written(format('UPDATE entries e SET edits = %s FROM typed t WHERE levenshtein(e.word, t.word) <= 1 RETURNING e.id', edits)) FROM unnest('{1,7}'::int[]) edits;
RESET ROLE;

-- A cursor's row, and rows that are locked, are PostgreSQL's to find.
BEGIN;
DECLARE place CURSOR FOR SELECT id FROM entries WHERE id > 5 FOR UPDATE;
FETCH place;
UPDATE entries SET edits = levenshtein(word, 'abc') WHERE CURRENT OF place RETURNING id;
SELECT ran('UPDATE entries e SET edits = 1 FROM (SELECT word FROM typed FOR SHARE) t WHERE levenshtein(e.word, t.word) <= 1');
ROLLBACK;

DROP TABLE entries, parted, audit;
DROP FUNCTION written, effect, note_change;
DROP OWNED BY regress_writer;
DROP ROLE regress_writer;
