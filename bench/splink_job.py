"""One job of Splink's on PostgreSQL, without and with gpuext, and on DuckDB."""

import logging
import sys
import time
from dataclasses import dataclass
from importlib.metadata import version
from io import BytesIO
from typing import Any

import pyarrow.csv
from linkage import make_people
from live import count_scans
from report import figure, markdown
from server import psql
from splink import DuckDBAPI, Linker, SettingsCreator, block_on
from splink.backends.postgres import PostgresAPI
from splink.comparison_library import ExactMatch, LevenshteinAtThresholds
from splink.internals.misc import to_pyarrow_if_list_tuple_or_dict
from sqlalchemy import create_engine

ROWS = 200_000
SAMPLED_PAIRS = 1e6
LEAST_PROBABILITY = 0.9

RECORDS = """CREATE TABLE records AS
    SELECT id AS unique_id, split_part(name, ' ', 1) AS given, split_part(name, ' ', 2) AS family,
           split_part(address, ' ', 1) AS house, split_part(address, ' ', 2) AS street
    FROM people;
    VACUUM ANALYZE records"""
NAME, ADDRESS = block_on("given", "family"), block_on("house", "street")


class SocketAPI(PostgresAPI):  # type: ignore[misc]
    def _table_registration(self, rows: Any, name: str) -> None:
        """Splink's own way downloads an extension of DuckDB's, and needs a TCP port."""
        to_pyarrow_if_list_tuple_or_dict(rows).to_pandas().to_sql(name, self._engine, index=False, if_exists="replace")


@dataclass(frozen=True)
class Job:
    predicting_seconds: float
    seconds: float
    pairs: int
    clusters: dict[int, int]


def run_job(api: Any, records: Any) -> Job:
    words = [LevenshteinAtThresholds(field, [1, 2]) for field in ("given", "family", "street")]
    settings = SettingsCreator(
        link_type="dedupe_only",
        comparisons=[*(word.configure(term_frequency_adjustments=True) for word in words), ExactMatch("house")],
        blocking_rules_to_generate_predictions=[
            NAME,
            ADDRESS,
            block_on("family", "street"),
            block_on("given", "house"),
        ],
    )
    linker = Linker(api.register(records), settings, log_level=logging.ERROR)
    started = time.perf_counter()
    linker.training.estimate_probability_two_random_records_match([block_on("given", "family", "street")], recall=0.6)
    linker.training.estimate_u_using_random_sampling(SAMPLED_PAIRS, seed=1)
    for rule in (NAME, ADDRESS):
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    trained = time.perf_counter()
    pairs = linker.inference.predict()
    predicted = time.perf_counter()
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, LEAST_PROBABILITY)
    ended = time.perf_counter()
    (counted,) = linker.misc.query_sql(f"SELECT count(*) AS pairs FROM {pairs.physical_name}").as_record_list()
    members = {row["unique_id"]: row["cluster_id"] for row in clusters.as_record_list()}
    return Job(predicted - trained, ended - started, counted["pairs"], members)


def run_on_postgres(mode: str) -> Job:
    options = f"-c gpuext.mode={mode} -c search_path=splink,public"
    engine = create_engine("postgresql+psycopg2://", connect_args={"options": options})
    job = run_job(SocketAPI(engine), "records")
    engine.dispose()
    psql("SET client_min_messages = warning; DROP SCHEMA splink CASCADE")
    return job


def compare_back_ends(scale: float) -> str:
    make_people(rows := round(ROWS * scale))
    psql(RECORDS)
    stock = run_on_postgres("off")
    scans = count_scans()
    ours = run_on_postgres("auto")
    scans = count_scans() - scans
    if (ours.pairs, ours.clusters) != (stock.pairs, stock.clusters):
        sys.exit("splink: the pairs or the clusters differ from stock PostgreSQL's")
    records = pyarrow.csv.read_csv(BytesIO(psql("COPY records TO STDOUT (FORMAT csv, HEADER)").encode()))
    jobs = [stock, ours, run_job(DuckDBAPI(), records)]
    psql("DROP TABLE people, records")
    table = markdown(
        ["Seconds", "PostgreSQL", "With gpuext", f"DuckDB {version('duckdb')}"],
        [
            ["predicting", *(figure(job.predicting_seconds) for job in jobs)],
            ["the whole job", *(figure(job.seconds) for job in jobs)],
        ],
    )
    found = f"{ours.pairs:,} pairs of {rows:,} people, who form {len(set(ours.clusters.values())):,} clusters"
    return f"Splink {version('splink')} scores {found}. The device runs {scans} scans.\n\n{table}"
