-- Tables that are taken a few pieces at a time, as those of over 32 GB are.
\pset format unaligned
\pset tuples_only on
CREATE TABLE visits (id int, site int, page text COLLATE "und-x-icu", cost numeric(8, 2), share float8, tag bit(2)) PARTITION BY RANGE (id);
CREATE TABLE visits_1 PARTITION OF visits FOR VALUES FROM (0) TO (9000);
CREATE TABLE visits_2 PARTITION OF visits FOR VALUES FROM (9000) TO (9001);
CREATE UNLOGGED TABLE visits_3 PARTITION OF visits FOR VALUES FROM (9001) TO (MAXVALUE);
INSERT INTO visits SELECT i, nullif(pick(i, 1, 40), 0), spell(i, 1 + pick(i, 2, 3), 'aBcé'), pick(i, 3, 100000) / 100.0, pick(i, 4, 4096) / 64.0, '01'
FROM generate_series(1, 16000) i WHERE i <> 9000;
CREATE TABLE sites AS SELECT i AS site, i % 7 AS region, spell(i, 3, 'aBcé') AS name FROM generate_series(1, 30) i;
VACUUM ANALYZE visits, sites;
SELECT layered('visits_1');

-- Like piped(), and says if there were several waves.
CREATE FUNCTION waved(query text) RETURNS text LANGUAGE sql SET gpuext.test_wave_pieces = 1 AS $$
    SELECT piped(query) || CASE WHEN max((n->>'Waves')::int) > 2 THEN ', in waves' ELSE '' END FROM nodes(query) n
$$;

-- Groups that are merged.
SELECT waved('SELECT count(*), count(site), sum(id), avg(cost), max(share), bit_or(id), stddev(site) FROM visits');
SELECT waved('SELECT count(*), sum(cost), min(page) FROM visits WHERE id % 2 > 1');
SELECT waved('SELECT site, page, count(*), sum(cost * id) FROM visits WHERE id % 3 = 0 GROUP BY 1, 2 HAVING count(*) > 1 ORDER BY 2, 1');
SELECT waved('SELECT DISTINCT site FROM visits');
SELECT waved('SELECT region, max(cost), min(page) FROM visits LEFT JOIN sites USING (site) GROUP BY 1');
SELECT waved('SELECT count(*) FROM visits v JOIN sites s ON levenshtein(v.page COLLATE "C", s.name) <= 1');
SELECT waved('SELECT site, page, sum(cost) FROM visits GROUP BY ROLLUP (site, page)');

-- Rows that are stored.
SELECT waved('SELECT site, sum(share), count(DISTINCT page), percentile_disc(0.5) WITHIN GROUP (ORDER BY cost) FROM visits GROUP BY 1');
SELECT waved('SELECT site, count(DISTINCT page) FROM visits GROUP BY ROLLUP (site)');
SELECT waved('SELECT DISTINCT ON (site) site, id FROM visits ORDER BY site, cost, id');
SELECT waved('SELECT id, page FROM visits WHERE cost < 100 ORDER BY page DESC, id');
SELECT waved('SELECT id, rank() OVER (PARTITION BY site ORDER BY cost) FROM visits');
SELECT waved('WITH c AS MATERIALIZED (SELECT id, site FROM visits WHERE cost < 9) SELECT count(*) FROM c a JOIN c b USING (site)');

-- Each wave keeps its first rows.
SELECT waved('SELECT id, page, cost FROM visits ORDER BY page, cost DESC, id LIMIT 7 OFFSET 3');

-- A join stores the sides that it must hold whole.
CREATE FUNCTION held(query text) RETURNS text LANGUAGE sql SET gpuext.test_wave_pieces = 1 AS $$
    SELECT piped(query) || ', ' || count(*) || ' in waves' FROM nodes(query) n WHERE n->>'Custom Plan Provider' LIKE '%Join' AND (n->>'Waves')::int > 1
$$;
SELECT held('SELECT a.id, b.page FROM visits a JOIN visits b ON a.id = b.id + 1 AND a.cost < b.cost WHERE b.site = 3');
SELECT held('SELECT a.site, count(*), sum(b.cost) FROM visits a LEFT JOIN visits b ON a.site = b.id AND b.share < 32 GROUP BY 1');
SELECT held('SELECT count(*), count(region), max(page) FROM visits FULL JOIN sites USING (site)');
SELECT held('SELECT a.id, b.one FROM visits a FULL JOIN (SELECT id * 2 AS id, 1 AS one FROM visits) b USING (id)');
SELECT held('SELECT count(*) FROM visits a WHERE NOT EXISTS (SELECT FROM visits b WHERE b.id = a.id + 2 AND b.site > a.site)');
SELECT held('SELECT id FROM visits a WHERE lower(page) IN (SELECT lower(page) FROM visits WHERE cost < 1)');
SELECT held('SELECT s.site, v.id FROM sites s LEFT JOIN visits v ON levenshtein(v.page COLLATE "C", s.name) < 1');
CREATE TABLE sparse WITH (fillfactor = 10) AS SELECT id, cost, page, repeat('x', 100) AS pad FROM visits;
VACUUM ANALYZE sparse;
SELECT held('SELECT s.site, v.* FROM sites s, LATERAL (SELECT id, cost FROM sparse ORDER BY levenshtein(page COLLATE "C", s.name), id LIMIT 2) v');

-- The probing side needs no storing, and a device cannot store bit strings.
SELECT held('SELECT id, region FROM sites JOIN visits USING (site)');
SELECT held('SELECT a.id, b.tag FROM visits a LEFT JOIN visits b ON a.site = b.id');
SELECT waved('SELECT id, tag FROM visits ORDER BY cost, id LIMIT 3');

-- Errors are PostgreSQL's, and EXPLAIN counts the rows of all waves.
SET gpuext.test_wave_pieces = 1;
SELECT piped('SELECT sum(1 / (id - 15000)) FROM visits');
SELECT n->>'Custom Plan Provider', n->>'Actual Rows' FROM nodes('SELECT site, count(*) FROM visits WHERE id % 2 = 0 GROUP BY 1') n;
RESET gpuext.test_wave_pieces;
DROP TABLE visits, sites, sparse;
