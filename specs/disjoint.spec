# Two serializable transactions read and write rows of their own through an index.  Both must commit, which
# they could not if a device's scan locked the whole table.  Session a has made its plans before its transaction.

setup
{
    CREATE TABLE ledger (id int PRIMARY KEY, name text, amount int);
    INSERT INTO ledger SELECT i, md5(i::text), 1 FROM generate_series(1, 20000) i;
    CREATE INDEX ON ledger USING gin (name gin_trgm_ops);
    CREATE TABLE notes AS SELECT generate_series(1, 100) AS id;
}
setup { VACUUM ANALYZE ledger, notes; }
teardown { DROP TABLE ledger, notes; }

session a
setup
{
    SET gpuext.mode = always;
    PREPARE total AS SELECT sum(amount) FROM ledger WHERE id BETWEEN 100 AND 300;
}
step a_plan { EXECUTE total; }
step a_plan_search
{
    PREPARE search AS SELECT id FROM ledger WHERE name % md5('200') ORDER BY name <-> md5('200');
    EXECUTE search;
}
step a_search { EXECUTE search; }
step a_table_locks { SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock' AND locktype = 'relation' AND relation = 'ledger'::regclass; }
step a_begin { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_read { EXECUTE total; }
step a_write { UPDATE ledger SET amount = 2 WHERE id = 100; }
step a_join { SELECT count(*) FROM ledger l LEFT JOIN notes USING (id) WHERE l.amount = 7; }
step a_locks { SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock' AND relation = 'notes'::regclass; }
step a_commit { COMMIT; }
teardown { DEALLOCATE ALL; }

session b
setup { SET gpuext.mode = always; BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_read { SELECT count(*) FROM ledger WHERE id BETWEEN 15000 AND 15200 AND levenshtein(name, 'smith') > 1; }
step b_write { UPDATE ledger SET amount = 2 WHERE id = 15000; }
step b_commit { COMMIT; }

session watcher
setup { CREATE TEMP TABLE before AS SELECT sum(scans + pipelines) AS runs FROM gpuext_stat; }
step report { SELECT sum(scans + pipelines) - (SELECT runs FROM before) AS device_runs FROM gpuext_stat; }
teardown { DROP TABLE before; }

permutation a_plan report a_begin a_read b_read a_write b_write a_commit b_commit report

# The stock plan of this search is made only once a transaction needs it.
permutation a_plan_search report a_begin a_search a_table_locks a_commit report a_search report b_commit

# A join's second table is not read, and so not locked, if the first gives no row.
permutation a_begin a_join a_locks a_commit report b_commit
