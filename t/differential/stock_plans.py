"""Settings that make the stock planner use the nodes that a device plan has to restate."""

NO_HASHING = {"enable_hashjoin": "off", "enable_hashagg": "off"}
NO_SORTING = {"enable_sort": "off"}
WORKERS = {"max_parallel_workers_per_gather": "2", "cpu_tuple_cost": "1"}

# Each has the chance of its use.
STYLES = {
    "merge joins": (0.1, {"enable_hashjoin": "off", "enable_nestloop": "off"}),
    "loops, with parameters and Memoize": (0.1, {"enable_hashjoin": "off", "enable_mergejoin": "off"}),
    "index scans": (0.15, {"enable_seqscan": "off", "enable_bitmapscan": "off"}),
    "bitmap scans": (0.05, {"enable_seqscan": "off", "enable_indexscan": "off"}),
    "orders of indexes, and incremental sorts": (0.08, NO_HASHING | NO_SORTING),
    "partitionwise": (0.08, {"enable_partitionwise_join": "on", "enable_partitionwise_aggregate": "on"}),
    "workers": (0.08, WORKERS),
}

DEFAULTS = {
    "enable_mergejoin": "on",
    "enable_indexscan": "on",
    "enable_bitmapscan": "on",
    "enable_sort": "on",
    "cpu_tuple_cost": "0.01",
}


def stock_plan_settings(rng):
    """The caller has a value for each setting that has none among the defaults here."""
    settings = dict(DEFAULTS)
    for chance, style in STYLES.values():
        if rng.random() < chance:
            settings |= style
    return settings
