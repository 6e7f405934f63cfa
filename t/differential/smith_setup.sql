-- Prepares a database of the generator's tables for SQLsmith.

-- It writes no GROUP BY, ORDER BY or fuzzy join, but builds on views that have them.
CREATE VIEW totals AS
    SELECT small, b, count(*) AS id, sum(price) AS price, avg(f8) AS f8, max(word) AS word, min(tz) AS tz FROM plain GROUP BY 1, 2;
CREATE VIEW windows AS
    SELECT date_trunc('month', ts) AS ts, count(DISTINCT k) AS k, variance(n) AS n, bool_or(b) AS b FROM ranged GROUP BY 1;
CREATE VIEW joined_totals AS
    SELECT a.dom, max(b.d) AS d, sum(a.i8 * b.i2) AS i8, min(b.s) AS s FROM parent a JOIN hashed b USING (k) GROUP BY 1;
CREATE VIEW grand_total AS SELECT count(*)::int AS id, max(name) AS name, sum(n_wide) AS n, min(t) AS t FROM large;
CREATE VIEW kinds AS SELECT DISTINCT c6, small FROM few;
CREATE VIEW latest AS SELECT DISTINCT ON (dom) * FROM listed ORDER BY dom, tz DESC;
CREATE VIEW sorted AS SELECT * FROM few ORDER BY name, f8_edge DESC;
CREATE VIEW leading_rows AS SELECT * FROM unlogged ORDER BY price DESC, id LIMIT 20;
CREATE VIEW ranked AS SELECT id, k, word, n, rank() OVER (PARTITION BY small ORDER BY n) FROM few;
CREATE VIEW matched AS SELECT a.*, b.id AS other, b.long AS remark FROM few a LEFT JOIN indexed b ON a.word = b.word;
CREATE VIEW merged AS SELECT i2, a.word, b.name, a.u, b.d_edge, b.y FROM tiny a FULL JOIN few b USING (i2);
CREATE VIEW unmatched AS SELECT * FROM few a WHERE NOT EXISTS (SELECT FROM large b WHERE a.u = b.u AND a.k = b.k);
CREATE VIEW looked_up AS SELECT * FROM plain WHERE i8 = ANY (ARRAY(SELECT generate_series(0, 20)));
CREATE VIEW near AS SELECT *, levenshtein(word, 'abcd') AS distance FROM plain WHERE levenshtein(word, 'abcd') <= 3;
CREATE VIEW pairs AS
    SELECT a.id, b.k, a.word, b.name, b.f4, a.ts, a.word <~> b.word AS distance FROM few a JOIN indexed b ON a.word <~> b.word <= 1;
CREATE VIEW nearest AS
    SELECT a.*, m.distance, m.other FROM tiny a,
    LATERAL (SELECT damerau_levenshtein(a.name, b.name) AS distance, b.id AS other FROM few b ORDER BY 1, 2 LIMIT 2) m;

CREATE ROLE smith LOGIN;
GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO smith;
ALTER ROLE smith SET gpuext.mode = always;
ALTER ROLE smith SET jit = off;
ALTER ROLE smith SET temp_file_limit = '1GB';

-- The plans in the log tell which statements reached the device.
ALTER ROLE smith SET session_preload_libraries = auto_explain;
ALTER ROLE smith SET auto_explain.log_min_duration = 0;
ALTER ROLE smith SET auto_explain.log_analyze = on;
ALTER ROLE smith SET auto_explain.log_timing = off;
