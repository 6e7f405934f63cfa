# A write whose rows a device has found meets another transaction's changes as the stock plan does.
#
# Each permutation runs twice, with gpuext off and on.  Under READ COMMITTED a changed row is rechecked against the
# row that it was joined to: 1 still matches, 2 no longer does, 3 matches only another, and 4 is gone.

setup
{
    CREATE TABLE people (id int, name text, link int) PARTITION BY RANGE (id);
    CREATE TABLE people_low PARTITION OF people FOR VALUES FROM (1) TO (3);
    CREATE TABLE people_high PARTITION OF people DEFAULT;
    INSERT INTO people SELECT i, CASE WHEN i <= 5 THEN 'smith' ELSE md5(i::text) END FROM generate_series(1, 500) i;
    CREATE TABLE terms AS SELECT * FROM (VALUES (10, 'smyth'), (20, 'jones')) t (id, term);
    ANALYZE people, terms;
}
teardown { DROP TABLE people, terms; }

session other
step change
{
    BEGIN;
    UPDATE people SET name = (ARRAY['smythe', 'brown', 'jonas'])[id] WHERE id <= 3;
    DELETE FROM people WHERE id = 4;
    UPDATE terms SET id = id + 1;
}
step commit { COMMIT; }

session writer
setup { CREATE TEMP TABLE before AS SELECT sum(scans + pipelines) AS runs FROM gpuext_stat; }
step off { SET gpuext.mode = off; }
step on { SET gpuext.mode = always; }
step repeatable { SET default_transaction_isolation = 'repeatable read'; }
step serializable { SET default_transaction_isolation = serializable; }
step update { UPDATE people SET link = t.id FROM terms t WHERE levenshtein(name, term) <= 1; }
step delete { WITH gone AS (DELETE FROM people USING terms WHERE left(name, 2) = left(term, 2) AND levenshtein(name, term) <= 1 RETURNING 1) SELECT count(*) FROM gone; }
step search { UPDATE people SET link = levenshtein(name, 'smyth') WHERE levenshtein(name, 'smyth') <= 1; }
step merge { MERGE INTO people USING terms t ON levenshtein(name, term) <= 1 WHEN MATCHED THEN UPDATE SET link = t.id WHEN NOT MATCHED THEN INSERT VALUES (-t.id, term); }
step show
{
    SET gpuext.mode = off;
    SELECT string_agg(people::text, ' ' ORDER BY id) AS rows, (SELECT sum(scans + pipelines) > min(runs) FROM gpuext_stat, before) AS on_device
    FROM people WHERE id <= 5;
}
teardown { DROP TABLE before; RESET default_transaction_isolation; }

permutation off change update commit show
permutation on change update commit show
permutation off change delete commit show
permutation on change delete commit show
permutation off change search commit show
permutation on change search commit show
permutation off change merge commit show
permutation on change merge commit show
permutation repeatable off change update commit show
permutation repeatable on change update commit show
permutation serializable off change update commit show
permutation serializable on change update commit show
