"""Writes TPC-DS's tables, their definitions and its queries to a folder.  They come from DuckDB's tpcds extension."""

import json
import sys
from importlib.resources import files
from pathlib import Path

import duckdb

factor, folder = float(sys.argv[1]), Path(sys.argv[2])
database = duckdb.connect(folder / "tables.db", config={"autoinstall_known_extensions": False})
database.execute("SET enable_progress_bar = false")
extension = files("duckdb_extension_tpcds") / f"extensions/v{duckdb.__version__}/tpcds.duckdb_extension"
database.load_extension(str(extension))

# The generator's rows would break its foreign keys, so the keys are read off empty tables.
database.execute(f"CALL dsdgen(sf = {factor}); CREATE SCHEMA empty; CALL dsdgen(sf = 0, schema = 'empty', keys = true)")
tables = {}
for name, key in database.execute(
    "SELECT table_name, constraint_column_names FROM duckdb_constraints() WHERE constraint_type = 'PRIMARY KEY'"
).fetchall():
    columns = [" ".join(column[:2]) for column in database.execute(f"DESCRIBE main.{name}").fetchall()]
    tables[name] = {"columns": ", ".join(columns), "key": ", ".join(key)}
    database.execute(f"COPY main.{name} TO '{folder / name}.csv' (HEADER)")
queries = {f"tpcds_{number:02}": text for number, text in database.execute("FROM tpcds_queries()").fetchall()}
(folder / "suite.json").write_text(json.dumps({"tables": tables, "queries": queries}))
