"""Settings that make the stock planner use the nodes that a device plan has to restate, or that start workers."""

NO_HASHING = {"enable_hashjoin": "off", "enable_hashagg": "off"}
NO_SORTING = {"enable_sort": "off"}
WORKERS = {"max_parallel_workers_per_gather": "2", "cpu_tuple_cost": "1"}
STREAMERS = {"gpuext.load_workers": "2", "min_parallel_table_scan_size": "0", "parallel_leader_participation": "off"}

# Each has the chance of its use.
STYLES = {
    "merge joins": (0.1, {"enable_hashjoin": "off", "enable_nestloop": "off"}),
    "loops, with parameters and Memoize": (0.1, {"enable_hashjoin": "off", "enable_mergejoin": "off"}),
    "index scans": (0.15, {"enable_seqscan": "off", "enable_bitmapscan": "off"}),
    "bitmap scans": (0.05, {"enable_seqscan": "off", "enable_indexscan": "off"}),
    "orders of indexes, and incremental sorts": (0.08, NO_HASHING | NO_SORTING),
    "partitionwise": (0.08, {"enable_partitionwise_join": "on", "enable_partitionwise_aggregate": "on"}),
    "workers": (0.08, WORKERS),
    "workers that stream a table to a device": (0.1, STREAMERS),
}

DEFAULTS = {
    "enable_mergejoin": "on",
    "enable_indexscan": "on",
    "enable_bitmapscan": "on",
    "enable_sort": "on",
    "cpu_tuple_cost": "0.01",
    "gpuext.load_workers": "-1",
    "min_parallel_table_scan_size": "8",
    "parallel_leader_participation": "on",
}


def stock_plan_settings(rng):
    """The caller has a value for each setting that has none among the defaults here."""
    settings = dict(DEFAULTS)
    for chance, style in STYLES.values():
        if rng.random() < chance:
            settings |= style
    return settings
