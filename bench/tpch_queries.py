"""Prints TPC-H's queries, each after a line with its name.  They come from DuckDB's tpch extension."""

from importlib.resources import files

import duckdb

database = duckdb.connect(config={"autoinstall_known_extensions": False})
extension = files("duckdb_extension_tpch") / f"extensions/v{duckdb.__version__}/tpch.duckdb_extension"
database.load_extension(str(extension))
for number, text in database.execute("SELECT query_nr, query FROM tpch_queries() ORDER BY query_nr").fetchall():
    print(f"-- name: q{number:02}\n{text.strip()}\n")
