# Write skew: each transaction looks for similar names, finds none, and adds one.
# One must fail, whether its scan was served by the cache or streamed.

setup
{
    CREATE TABLE people (name text);
    INSERT INTO people SELECT md5(i::text) FROM generate_series(1, 1000) i;
}
setup { VACUUM people; }
setup { SELECT gpuext_prewarm('people'); }
teardown { DROP TABLE people; }

session a
setup { SET gpuext.mode = always; BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_search { SELECT count(*) FROM people WHERE levenshtein(name, 'smith') <= 1; }
step a_add { INSERT INTO people VALUES ('smith'); }
step a_commit { COMMIT; }

session b
setup { SET gpuext.mode = always; BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_search { SELECT count(*) FROM people WHERE levenshtein(name, 'smyth') <= 1; }
step b_add { INSERT INTO people VALUES ('smyth'); }
step b_commit { COMMIT; }

session watcher
setup { CREATE TEMP TABLE before AS SELECT sum(scans) AS scans, sum(rows_streamed) AS streamed FROM gpuext_stat; }
step report { SELECT sum(scans) - (SELECT scans FROM before) AS device_scans, sum(rows_streamed) > (SELECT streamed FROM before) AS streamed FROM gpuext_stat; }
teardown { DROP TABLE before; }

# Both read only the cache, so only their predicate locks can show the conflict.
permutation a_search b_search a_add b_add a_commit b_commit report

# b streams the block that holds a's uncommitted row.
permutation a_search a_add b_search b_add a_commit b_commit report
