"""Runs one query under random settings, with gpuext off and on."""

import re
from collections import Counter

from compare import compare
from expressions import ZONES
from readers import cursor_script, early_stop_script
from session import FIELD, NULL, SUCCESS
from stock_plans import stock_plan_settings
from witness import stock_raises

TIMED_OUT = "57014"
FALLBACK = re.compile("continues without its device|is tried again")
STOCK_SECONDS, DEVICE_SECONDS = 5, 60

# These have the plan of each statement that follows sent to the client, also from within a function.
SHOW_PLANS = """LOAD 'auto_explain';
SET auto_explain.log_analyze = on; SET auto_explain.log_timing = off; SET auto_explain.log_nested_statements = on;
SET auto_explain.log_level = warning; SET auto_explain.log_min_duration = 0;
"""
HIDE_PLANS = "RESET auto_explain.log_min_duration"

# The first value of each is the usual one.
SETTINGS = {
    "gpuext.batch_rows": (0.4, ["65536", "100", "100", "257"]),
    "gpuext.join_algorithm": (0.6, ["auto", "hash", "partitioned", "sparse", "sweep", *["segments", "prefixes"] * 2]),
    "pg_trgm.similarity_threshold": (0.3, ["0.3", "0.1", "0.5", "1"]),
    "gpuext.test_nesting": (0.15, ["on", "off"]),
    "gpuext.test_wave_pieces": (0.15, ["0", "1", "1", "2"]),
    "gpuext.test_room": (0.25, ["0", "4kB", "16kB", "64kB"]),
    "gpuext.test_cache": (0.25, ["normal", "by_log", "by_pages"]),
    "gpuext.cpu_help": (0.1, ["auto", "off", "forced"]),
    "TimeZone": (0.7, ZONES),
    "plan_cache_mode": (0.7, ["auto", "force_generic_plan"]),
    "work_mem": (0.1, ["4MB", "64kB"]),
    "enable_partitionwise_join": (0.1, ["off", "on"]),
    "enable_partitionwise_aggregate": (0.1, ["off", "on"]),
    "enable_hashagg": (0.05, ["on", "off"]),
    "enable_hashjoin": (0.05, ["on", "off"]),
    "enable_nestloop": (0.1, ["on", "off"]),
    "enable_material": (0.05, ["on", "off"]),
    "enable_seqscan": (0.03, ["on", "off"]),
    "random_page_cost": (0.4, ["4", "1.1", "0.1"]),
    "join_collapse_limit": (0.1, ["8", "1"]),
    "max_parallel_workers_per_gather": (0.02, ["0", "2"]),
}


def random_settings(rng):
    drawn = {name: rng.choice(values[1:]) if rng.random() < p else values[0] for name, (p, values) in SETTINGS.items()}
    return drawn | stock_plan_settings(rng)


def device_nodes(plan):
    """Those that ran, by the text of EXPLAIN ANALYZE."""
    return set(re.findall(r"Custom Scan \((Gpu(?!Replay)\w+)\).*\(actual ", plan))


def device_failures(messages):
    """The warnings of a fallback, but for those of a limit on memory or on a session's scans."""
    return [
        line for line in messages.splitlines() if FALLBACK.search(line) and not re.search("memory|scans open", line)
    ]


class Trial:
    def __init__(self, session, query, settings, mode):
        self.session, self.query, self.mode = session, query, mode
        settings = settings | query.settings
        if query.observes_order:
            settings["max_parallel_workers_per_gather"] = "0"
        self.settings = "SELECT " + ", ".join(f"set_config('{n}', '{v}', false)" for n, v in settings.items())
        self.counts = Counter(queries=1)

    def script(self, mode, sql, explain="", whole=False):
        script = self.statements(mode, sql, explain, whole)
        return f"BEGIN; {script};\nROLLBACK" if self.query.writes else script

    def statements(self, mode, sql, explain, whole):
        seconds = STOCK_SECONDS if mode == "off" else DEVICE_SECONDS
        script = f"SET gpuext.mode = {mode}\\; SET statement_timeout = '{seconds}s';\n"
        if self.query.observes_order:
            script += "CALL start_over();\n"
        if self.query.fetches and not explain:
            return script + cursor_script(sql, self.query.fetches)
        if self.query.early_stop and not (explain or whole):
            return script + early_stop_script(sql, len(self.query.terms), self.query.early_stop)
        if not self.query.parameters:
            return script + explain + sql
        types, literals = (", ".join(part) for part in zip(*self.query.parameters, strict=True))
        return f"{script}DEALLOCATE ALL;\nPREPARE query({types}) AS {sql};\n{explain}EXECUTE query({literals})"

    def unlimited(self):
        return self.session.ask(self.script("off", self.query.unlimited, whole=True))

    def serial(self):
        script = self.script("off", self.query.sql)
        return self.session.ask(f"BEGIN; SET LOCAL max_parallel_workers_per_gather = 0; {script};\nROLLBACK")

    def can_raise(self, error):
        return stock_raises(self.session, self.script("off", self.query.sql), error)

    def sometimes_raises(self, error):
        """Only a parallel plan's outcome can vary."""
        plan = self.session.ask(self.script("off", self.query.sql, "EXPLAIN "))
        runs = (self.session.ask(self.script("off", self.query.sql)) for _ in range(10))
        return "Gather" in "".join(plan.rows) and any(run.error == error for run in runs)

    def unfetched_rows_fail(self):
        """EXPLAIN ANALYZE reads the rows that a cursor leaves."""
        script = self.script("off", self.query.sql, "EXPLAIN ANALYZE ")
        return self.query.fetches and self.session.ask(script).sqlstate != SUCCESS

    def reproduction(self):
        runs = (self.script(mode, self.query.sql) for mode in ("off", self.mode))
        return "".join(f"{script};\n" for script in (self.settings, *runs))

    def run(self):
        """Returns what is wrong, if anything is."""
        ask, query, counts = self.session.ask, self.query, self.counts
        self.session.rows(self.settings)
        expected = ask(self.script("off", query.sql))
        if expected.sqlstate == TIMED_OUT:
            counts["too slow"] += 1
            return None
        got = ask(self.script(self.mode, query.sql))
        counts["with rows"] += bool(expected.rows)
        counts[f"error {expected.sqlstate}"] += expected.sqlstate != SUCCESS
        verdict = compare(query, expected, got, self)
        if not verdict:
            return describe(expected, got)
        counts[verdict] += 1

        messages = got.messages
        if got.sqlstate == SUCCESS:
            # The service's counters are of all sessions, so only a further run can tell what this query did.
            plan = ask(self.script(self.mode, query.sql, "EXPLAIN (ANALYZE, VERBOSE, TIMING OFF) "))
            may_fail = query.early_stop or expected.sqlstate != SUCCESS
            if plan.sqlstate != SUCCESS and not (may_fail or self.unfetched_rows_fail()):
                return f"EXPLAIN ANALYZE fails: {plan.messages}"
            messages += plan.messages
            is_read_in_part = query.fetches or query.early_stop
            self.count_outcome(self.readers_plans() if is_read_in_part else "\n".join(plan.rows), messages)
        counts["fell back"] += bool(FALLBACK.search(messages))
        return "\n".join(device_failures(messages))

    def readers_plans(self):
        """EXPLAIN reads all rows at once, so it may run a plan that a cursor or a function gives up."""
        plans = self.session.ask(SHOW_PLANS + self.script(self.mode, self.query.sql)).messages
        self.session.rows(HIDE_PLANS)
        return plans

    def count_outcome(self, plan, messages):
        """After a restart with the stock plan, that is the plan that is shown."""
        nodes = device_nodes(plan)
        if "Fallback: " in plan or FALLBACK.search(messages):
            self.counts["handed back"] += 1
        elif nodes:
            self.counts.update(["on the device", *(f"node {node}" for node in nodes)])
        else:
            self.counts["stock plan"] += 1


def describe(expected, got):
    def summary(answer, other):
        if answer.sqlstate != SUCCESS:
            return f"error {answer.sqlstate}, {answer.messages.strip()[:300]}"
        own = list((Counter(answer.rows) - Counter(other.rows)).elements())
        own = own or [row for row, theirs in zip(answer.rows, other.rows, strict=False) if row != theirs]
        return f"{len(answer.rows)} rows, with {[r.replace(FIELD, '|').replace(NULL, 'NULL')[:200] for r in own[:3]]}"

    return f"stock:  {summary(expected, got)}\ngpuext: {summary(got, expected)}"
