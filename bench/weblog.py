"""A month of a web analytics service's page views, and queries on their users, pages and search phrases."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from queries import Query
from server import CORES, CopyToPeer, at_once, psql, read_into_buffers
from suite import Suite

COLUMNS = """id int, seen_at timestamp, seen_on date, site int, user_id bigint, address int, region int2, country int2,
    language text, browser text, browser_version int2, system text, is_mobile bool, phone text, screen_width int2,
    screen_height int2, age int2, gender int2, has_cookies bool, url text, title text, referrer text, phrase text,
    engine int2, source text, campaign int2, status int2, is_refresh bool, is_robot bool, dns_ms int2, connect_ms int2,
    response_ms int2, render_ms int2, load_ms int2, dwell_seconds int2, scroll_percent int2, clicks int2, bytes int,
    revenue numeric(8,2), week int2"""

HOST = r"regexp_replace({}, '^https?://(?:www\.)?([^/]+)/.*$', '\1')"
SEARCHES = "FROM views WHERE phrase <> ''"
PAGE_VIEWS = "site < 30 AND seen_on BETWEEN '2024-03-04' AND '2024-03-17' AND NOT is_refresh"
TOP = "LIMIT 10"

QUERIES = {
    "totals": "SELECT count(*), sum(bytes), sum(revenue), max(load_ms) FROM views WHERE NOT is_robot",
    "users": "SELECT count(DISTINCT user_id) FROM views",
    "phrases": "SELECT count(DISTINCT phrase) FROM views",
    "pages": "SELECT count(DISTINCT url) FROM views",
    "users_by_region": f"""SELECT region, count(DISTINCT user_id), sum(clicks) FROM views
        GROUP BY 1 ORDER BY 2 DESC, 1 {TOP}""",
    "users_by_phone": f"""SELECT system, phone, count(DISTINCT user_id) FROM views WHERE phone <> ''
        GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 {TOP}""",
    "users_by_phrase": f"SELECT phrase, count(DISTINCT user_id) {SEARCHES} GROUP BY 1 ORDER BY 2 DESC, 1 {TOP}",
    "top_phrases": f"SELECT engine, phrase, count(*) {SEARCHES} GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 {TOP}",
    "top_users": f"SELECT user_id, count(*) FROM views GROUP BY 1 ORDER BY 2 DESC, 1 {TOP}",
    "top_user_phrases": f"SELECT user_id, phrase, count(*) FROM views GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 {TOP}",
    "top_urls": f"SELECT url, count(*) FROM views GROUP BY 1 ORDER BY 2 DESC, 1 {TOP}",
    "top_titles": f"SELECT title, count(*) FROM views WHERE {PAGE_VIEWS} GROUP BY 1 ORDER BY 2 DESC, 1 {TOP}",
    "like": "SELECT count(*) FROM views WHERE url LIKE '%shonet%'",
    "ilike": "SELECT count(*) FROM views WHERE title ILIKE '%ДОРВИ%'",
    "like_phrases": f"""SELECT phrase, min(url), count(*) {SEARCHES}
        AND title LIKE '%лантон%' AND url NOT LIKE '%.com/%' GROUP BY 1 ORDER BY 3 DESC, 1 {TOP}""",
    "like_rows": f"""SELECT id, seen_at, url, title FROM views WHERE url LIKE '%/checkout/%ton%'
        ORDER BY seen_at DESC, id {TOP}""",
    "regex": "SELECT count(*) FROM views WHERE url ~ '/(news|blog)/[a-z-]+[?]id=[0-9]*7$'",
    "regex_browsers": """SELECT browser, count(*) FROM views WHERE title ~ '(^| )(ка|ми)[а-я]*нет ' AND system ~ 'OS$'
        GROUP BY 1 ORDER BY 1""",
    "hosts": f"""SELECT {HOST.format("referrer")}, count(*), sum(length(referrer)) FROM views WHERE referrer <> ''
        GROUP BY 1 ORDER BY 2 DESC, 1 {TOP}""",
    "users_by_host": f"""SELECT split_part(url, '/', 3), count(DISTINCT user_id) FROM views
        GROUP BY 1 ORDER BY 2 DESC, 1 {TOP}""",
    "url_lengths": f"""SELECT site, count(*), sum(length(url)) FROM views
        GROUP BY 1 HAVING count(*) > 100 ORDER BY avg(length(url)) DESC, 1 {TOP}""",
    "hours": f"SELECT date_trunc('hour', seen_at), count(*) FROM views WHERE {PAGE_VIEWS} GROUP BY 1 ORDER BY 1",
}


def as_query(sql: str) -> Query:
    """DuckDB's ~ wants all of the string to match."""
    for_duckdb = re.sub(r"(\w+) ~ ('[^']*')", r"regexp_matches(\1, \2)", sql)
    return Query(sql, ("views",), "Gpu", duckdb_sql=for_duckdb, warms_peers=True)


def load_views(scale: float, copy_to_peer: CopyToPeer | None) -> None:
    """A first run loads the expressions that a query needs."""

    def copy_part(part: int) -> None:
        path = Path(folder, f"{part:03}.tsv")
        with path.open("wb") as file:
            subprocess.run([os.environ["WEBLOG"], f"{scale:g}", str(part), str(CORES)], stdout=file, check=True)
        psql(f"\\copy views FROM '{path}'")

    psql(f"CREATE TABLE views ({COLUMNS})")
    with tempfile.TemporaryDirectory() as folder:
        at_once(copy_part, range(CORES))
        if copy_to_peer:
            options = "FORMAT csv, DELIMITER '\t', QUOTE '', HEADER false, NULLSTR '\\N'"
            copy_to_peer("views", COLUMNS, f"'{folder}/*.tsv' ({options})", scale)
    read_into_buffers("views")
    psql("ALTER TABLE views ADD PRIMARY KEY (id); VACUUM ANALYZE views")
    for sql in QUERIES.values():
        psql(f"SET gpuext.mode = always; {sql}")
    print("weblog: loaded and cached", flush=True)


WEBLOG = Suite("weblog", {f"weblog_{name}": as_query(sql) for name, sql in QUERIES.items()}, load_views)
