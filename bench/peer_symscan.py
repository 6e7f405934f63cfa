"""SymScan's self-join by symmetric deletion, in this process, on all cores."""

import symscan
from contenders import Outcome
from meter import Session
from peers import read_strings, repeat
from queries import Query


def as_ascii(words: list[str]) -> list[str]:
    """SymScan takes nothing else.  Each further character gets an unused code, so no distance changes."""
    used = {ord(character) for word in words for character in word}
    unused = [code for code in range(1, 128) if code not in used]
    codes = {code: unused.pop() for code in sorted(used) if code >= 128}
    return [word.translate(codes) for word in words]


class SymScan:
    name = family = "SymScan"

    def run(self, name: str, query: Query, meter: Session, scale: float) -> Outcome | None:
        if name != "fuzzy_dedupe":
            return None
        words = as_ascii(read_strings(query.tables[0], scale)[1])
        return repeat(lambda _run: [(len(symscan.get_neighbors_within(words, max_distance=2)[0]),)], meter)
