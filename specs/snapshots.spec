# Sessions with different snapshots share one cache.

setup
{
    CREATE TABLE people (id int, name text);
    INSERT INTO people SELECT i, CASE WHEN i % 20000 = 0 THEN 'smith' ELSE md5(i::text) END FROM generate_series(1, 60000) i;
}
setup { VACUUM people; }
setup { SELECT gpuext_prewarm('people'); }
teardown { DROP TABLE people; }

session reader
setup { SET gpuext.mode = always; SET gpuext.batch_rows = 100; }
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step search { SELECT id, name FROM people WHERE levenshtein(name, 'smith') <= 1; }
step open { DECLARE c CURSOR FOR SELECT id, name FROM people WHERE levenshtein(name, 'smith') <= 1; FETCH 1 FROM c; }
step fetch { FETCH ALL FROM c; }
step commit { COMMIT; }

session writer
setup { SET gpuext.mode = always; CREATE TEMP TABLE before AS SELECT sum(scans) AS scans FROM gpuext_stat; }
step dirty { DELETE FROM people WHERE id % 200 = 1; }
step write { DELETE FROM people WHERE id = 40000; UPDATE people SET name = 'smyth' WHERE id = 50000; }
step vacuum { VACUUM people; }
step evict { SELECT gpuext_evict('people') > 0 AS evicted; }
step own_search { SELECT id, name FROM people WHERE levenshtein(name, 'smith') <= 1; }
step report { SELECT sum(scans) - (SELECT scans FROM before) AS device_scans FROM gpuext_stat; }
teardown { DROP TABLE before; }

# An old snapshot keeps its rows while a newer one reloads the cache.
permutation begin search write vacuum own_search search commit vacuum search report

# The same when the cache is first loaded after the write.
permutation begin search evict write vacuum own_search search commit report

# A scan in progress keeps the segment that it pinned, while another replaces it.
permutation dirty begin open write vacuum evict own_search fetch commit report
