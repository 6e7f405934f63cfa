"""Queries in the shapes of TPC-H's, with its usual parameters.  The results are not TPC-H results."""

import re

from queries import Query

REVENUE = "l_extendedprice * (1 - l_discount)"

STATEMENTS = {
    1: f"""SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum({REVENUE}),
            sum({REVENUE} * (1 + l_tax)), avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
        FROM tpch.lineitem WHERE l_shipdate <= date '1998-12-01' - interval '90 days' GROUP BY 1, 2 ORDER BY 1, 2""",
    3: f"""SELECT l_orderkey, sum({REVENUE}) AS revenue, o_orderdate, o_shippriority
        FROM tpch.customer JOIN tpch.orders ON o_custkey = c_custkey JOIN tpch.lineitem ON l_orderkey = o_orderkey
        WHERE c_mktsegment = 'BUILDING' AND o_orderdate < date '1995-03-15' AND l_shipdate > date '1995-03-15'
        GROUP BY 1, 3, 4 ORDER BY revenue DESC, o_orderdate LIMIT 10""",
    5: f"""SELECT n_name, sum({REVENUE}) AS revenue
        FROM tpch.customer JOIN tpch.orders ON o_custkey = c_custkey JOIN tpch.lineitem ON l_orderkey = o_orderkey
            JOIN tpch.supplier ON s_suppkey = l_suppkey AND s_nationkey = c_nationkey
            JOIN tpch.nation ON n_nationkey = s_nationkey JOIN tpch.region ON r_regionkey = n_regionkey
        WHERE r_name = 'ASIA'
            AND o_orderdate >= date '1994-01-01' AND o_orderdate < date '1994-01-01' + interval '1 year'
        GROUP BY 1 ORDER BY revenue DESC""",
    6: """SELECT sum(l_extendedprice * l_discount) FROM tpch.lineitem
        WHERE l_shipdate >= date '1994-01-01' AND l_shipdate < date '1994-01-01' + interval '1 year'
            AND l_discount BETWEEN 0.06 - 0.01 AND 0.06 + 0.01 AND l_quantity < 24""",
    10: f"""SELECT c_custkey, c_name, sum({REVENUE}) AS revenue, c_acctbal, n_name, c_address, c_phone, c_comment
        FROM tpch.customer JOIN tpch.orders ON o_custkey = c_custkey JOIN tpch.lineitem ON l_orderkey = o_orderkey
            JOIN tpch.nation ON n_nationkey = c_nationkey
        WHERE l_returnflag = 'R'
            AND o_orderdate >= date '1993-10-01' AND o_orderdate < date '1993-10-01' + interval '3 months'
        GROUP BY 1, 2, 4, 5, 6, 7, 8 ORDER BY revenue DESC LIMIT 20""",
    12: """SELECT l_shipmode,
            sum(CASE WHEN o_orderpriority = '1-URGENT' OR o_orderpriority = '2-HIGH' THEN 1 ELSE 0 END),
            sum(CASE WHEN o_orderpriority <> '1-URGENT' AND o_orderpriority <> '2-HIGH' THEN 1 ELSE 0 END)
        FROM tpch.orders JOIN tpch.lineitem ON l_orderkey = o_orderkey
        WHERE l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate AND l_shipdate < l_commitdate
            AND l_receiptdate >= date '1994-01-01' AND l_receiptdate < date '1994-01-01' + interval '1 year'
        GROUP BY 1 ORDER BY 1""",
    14: f"""SELECT 100.00 * sum(CASE WHEN p_type LIKE 'PROMO%' THEN {REVENUE} ELSE 0 END) / sum({REVENUE})
        FROM tpch.lineitem JOIN tpch.part ON p_partkey = l_partkey
        WHERE l_shipdate >= date '1995-09-01' AND l_shipdate < date '1995-09-01' + interval '1 month'""",
    18: """SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity)
        FROM tpch.customer JOIN tpch.orders ON o_custkey = c_custkey JOIN tpch.lineitem ON l_orderkey = o_orderkey
        WHERE o_orderkey IN (SELECT l_orderkey FROM tpch.lineitem GROUP BY 1 HAVING sum(l_quantity) > 300)
        GROUP BY 1, 2, 3, 4, 5 ORDER BY o_totalprice DESC, o_orderdate LIMIT 100""",
}

# Without it, stock PostgreSQL's plan for the LIMIT reads all line items again for each of the 100 orders.
STOCK_INDEXES = {18: "tpch.lineitem (l_orderkey)"}

TPCH = {
    f"tpch_{number}": Query(
        sql,
        tuple(sorted(set(re.findall(r"tpch\.\w+", sql)))),
        "Gpu",
        stock_index=STOCK_INDEXES.get(number, ""),
        stock_runs=1,
    )
    for number, sql in STATEMENTS.items()
}
