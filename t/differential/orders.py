"""Random queries whose stock plans rely on the order of an index, and sort nothing."""

import re
from dataclasses import replace

from expressions import Term, column_name
from query import Query, listed
from stock_plans import NO_SORTING
from subqueries import Subqueries
from values import Range


class Orders(Subqueries):
    def index_key(self, source, definition):
        """The term of a key such as "lower(word) DESC", and its direction."""
        expression, _, direction = definition.partition(" ")
        column = next(term for term in source.scope if re.search(rf"\b{column_name(term)}\b", expression))
        return replace(column, sql=re.sub(rf"\b{column_name(column)}\b", column.sql, expression)), direction

    def join_in_order(self, source, keys):
        """Joins that keep the order.  A key may be replaced by the column that a join makes equal to it."""
        for _ in range(self.rng.choice([0, 1, 1, 1, 2])):
            place, form = self.rng.randrange(len(keys)), self.rng.choice(["key", "key", "key", "any", "lateral"])
            if form == "any":
                source = self.join(source, fuzzy=False)
            elif form == "lateral":
                source.sql += (
                    f" CROSS JOIN generate_series(0, {self.column(source.scope, 'int').sql} % 2) {self.alias()}"
                )
            else:
                right = self.table(self.most_rows * 4 * keys[place].distinct / source.rows)
                is_id = keys[place].kind == "int" and self.chance(0.6)
                other = right.scope[0] if is_id else self.counterpart(keys[place], right.scope)
                how = self.rng.choice(["JOIN", "JOIN", "JOIN", "LEFT JOIN"])
                source.sql += f" {how} {right.sql} ON {other.sql} = {keys[place].sql}"
                source.rows *= max(right.rows / max(other.distinct, keys[place].distinct), 1)
                keys[place] = other if how == "JOIN" and "." in other.sql and self.chance(0.6) else keys[place]
        return source

    def merged_branches(self):
        """A union in the order of its ids.  What its first branch says of its columns is not true of the second."""
        branches = []
        for _ in range(2):
            source = self.table(300)
            id, other = source.scope[0].sql, self.column(source.scope, "int", Range.TAME).sql
            source.conditions += [f"{id} = {other}"] if self.chance(0.2) else []
            first = self.rng.choice([id, "1", f"{other}::int", f"{other}::int"])
            branches.append(f"SELECT {first} AS c0, {id} AS c1 {source.clauses()}")
        sql = f"SELECT * FROM ({' UNION ALL '.join(branches)}) {self.alias()} ORDER BY 2"
        return Query(sql, [Term("c0", "int"), Term("c1", "int")], 600, keys=[1], settings=NO_SORTING)

    def in_index_order(self):
        if self.chance(0.1):
            return self.merged_branches()
        table = self.rng.choice([table for table in self.tables if table.orders])
        source = self.scan(table)
        definitions = max(self.rng.choices(table.orders, k=3), key=len)
        keys, directions = (list(part) for part in zip(*(self.index_key(source, d) for d in definitions), strict=True))
        source = self.join_in_order(source, keys)
        if self.chance(0.4):
            source.conditions.append(self.narrowing(source.scope) if self.chance(0.4) else self.filter(source.scope))
        if self.chance(0.15):
            source.conditions.append(self.membership(source) if self.chance(0.5) else self.correlated_test(source))
        is_fixed = len(keys) > 1 and keys[0].kind == "int" and self.chance(0.15)
        source.conditions += [f"{keys[0].sql} = {self.bound('int', '2')}"] if is_fixed else []
        used = slice(is_fixed, self.rng.choice([len(keys), len(keys), self.rng.randint(1 + is_fixed, len(keys))]))
        query = self.reader_of_order(source, keys[used], directions[used])
        query.settings = NO_SORTING
        return query

    def reader_of_order(self, source, keys, directions):
        terms, columns = list(keys), list(range(len(keys)))
        order = ", ".join(f"{key.sql} {direction}" for key, direction in zip(keys, directions, strict=True))
        form = self.rng.choice(["order", "order", "order", "incremental", "group", "distinct", "window"])
        start, ending, chosen = "SELECT", "", set(columns)
        if form == "group":
            terms.append(Term("count(*)", "int"))
            ending = " GROUP BY " + ", ".join(key.sql for key in keys)
        elif form == "distinct":
            start = "SELECT DISTINCT"
        elif form == "window":
            terms.append(Term(f"rank() OVER (ORDER BY {order})", "int"))
        elif form == "incremental":
            terms.append(self.pick([term for term in source.scope if "::" not in term.sql]))
            order, columns = f"{order}, {len(terms)}", [*columns, len(keys)]
        else:
            terms += [self.any_term(source.scope)] * self.chance(0.5)
        sql = f"{start} {listed(terms)} {source.clauses()}{ending} ORDER BY {order}"
        if self.chance(0.25):
            return Query(f"{sql} LIMIT {self.rng.choice([5, 150])}", terms, source.rows, columns, chosen, unlimited=sql)
        return Query(sql, terms, source.rows, columns, chosen)
