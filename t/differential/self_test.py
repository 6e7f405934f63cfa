"""Plants each fault that the comparison has to catch, and each outcome that must not count as the device's."""

from compare import OTHER_ERROR
from expressions import Term
from query import Query
from trial import Trial

TABLES = """
CREATE EXTENSION gpuext;
CREATE TABLE stale WITH (fillfactor = 50, autovacuum_enabled = off) AS SELECT 1 AS id, 1 AS k;
INSERT INTO stale SELECT i, i FROM generate_series(2, 900) i;
CREATE TABLE plain AS SELECT i AS id, i % 100 AS k, i * repeat('7', 600)::numeric AS wide
FROM generate_series(1, 900) i;
CREATE TABLE pair AS SELECT i AS id FROM generate_series(1, 2) i;
CREATE INDEX ON plain (id);
VACUUM ANALYZE stale, plain, pair;
SELECT gpuext_prewarm('stale');
CREATE FUNCTION fails(id int, code text, message text) RETURNS int LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF current_setting('gpuext.mode') = 'off' AND id <> 2 THEN
        RAISE 'first' USING ERRCODE = '22012';
    END IF;
    RAISE '%', CASE current_setting('gpuext.mode') WHEN 'off' THEN 'second' ELSE message END
        USING ERRCODE = CASE current_setting('gpuext.mode') WHEN 'off' THEN '22003' ELSE code END;
END $$;
CREATE SEQUENCE calls;
CREATE FUNCTION fails_later() RETURNS int LANGUAGE sql RETURN 1 / (nextval('calls') = 1)::int"""


def trial_of(session, sql, settings=None, **properties):
    settings = {"gpuext.test_cache": "normal", "max_parallel_workers_per_gather": "0", **(settings or {})}
    return Trial(session, Query(sql, [Term("c0", "int")], 900, **properties), settings, "always")


def stale_cache_checks(session):
    """The cache misses a write."""
    trusting = {"gpuext.test_cache": "trust_doubtful"}
    trials = {
        "a wrong value": trial_of(session, "SELECT k FROM stale WHERE id + 0 < 9", trusting),
        "a wrong order": trial_of(session, "SELECT id FROM stale ORDER BY k", trusting, keys=[0]),
        "a missing error": trial_of(session, "SELECT sum(1 / k) FROM stale", trusting),
    }
    before = {name: trial.run() for name, trial in trials.items()}
    session.keep("UPDATE stale SET k = 0 WHERE id = 5")
    return {f"{name} is caught": not before[name] and bool(trial.run()) for name, trial in trials.items()}


def error_checks(session):
    """In stock, the two rows fail with "first" and "second".  With gpuext on, they fail as the arguments say."""

    def raising(code, message):
        return trial_of(session, f"SELECT fails(id, '{code}', '{message}') FROM pair")

    later = raising("22003", "second")
    return {
        "the same error passes": not raising("22012", "first").run(),
        "the error of a later row passes": not later.run() and later.counts[OTHER_ERROR] == 1,
        "an error with another SQLSTATE is caught": bool(raising("22008", "first").run()),
        "an error with another message is caught": bool(raising("22012", "third").run()),
        "an error that a serial plan raises only at times is caught": bool(
            trial_of(session, "SELECT fails_later()").run()
        ),
    }


def device_checks(session):
    def outcome(sql, **properties):
        trial = trial_of(session, sql, {"random_page_cost": "0.1"}, **properties)
        if trial.run() or "(Gpu" not in "".join(session.rows(f"SET gpuext.mode = always; EXPLAIN {sql}")):
            return None
        return [name for name in ("on the device", "handed back", "stock plan") if trial.counts[name]]

    dividing = "SELECT a.id AS c0 FROM plain a JOIN plain b ON a.k = b.k WHERE 9999 / (a.id + b.id) > 0"
    spared = "SELECT a.id FROM plain a JOIN plain b ON b.id = a.k AND b.id % 9 = a.id WHERE a.id < 9 AND 9 / b.k > 0"
    total = "SELECT sum(k) AS c0 FROM plain"
    return {
        "a join counts as the device's": outcome(dividing) == ["on the device"],
        "so does an aggregate in a function": outcome(total, early_stop="into") == ["on the device"],
        "a fallback does not": outcome("SELECT id FROM plain ORDER BY wide") == ["handed back"],
        "nor does a restart after an error": outcome(spared) == ["stock plan"],
        "nor one for a caller that stops early": outcome(dividing, early_stop="loop") == ["stock plan"],
    }


def self_checks(session, database):
    """Gives each check's name, and whether it has passed."""
    session.keep(f"CREATE DATABASE {database} TEMPLATE template0")
    session.connect(database, "UTF8")
    session.keep(TABLES)
    return stale_cache_checks(session) | error_checks(session) | device_checks(session)
