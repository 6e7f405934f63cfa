"""sparse_dot_topn, in this process and on all cores, with the companies' trigrams as a sparse matrix.

It finds pairs by their cosine.  Those that reach a similarity of t have a cosine of 2t / (1 + t) or more, so its pairs
would still have to be checked.  It keeps only some for each row.
"""

import time

import numpy
from scipy.sparse import csr_matrix
from server import CORES, psql
from sparse_dot_topn import sp_matmul_topn

COLUMNS = 1 << 22
KEPT_PAIRS = 100


class SparseProduct:
    def __init__(self) -> None:
        lines = psql(f"""SET gpuext.mode = off;
            SELECT (SELECT string_agg((hashtext(t) & {COLUMNS - 1})::text, ' ') FROM unnest(show_trgm(name)) t)
            FROM companies ORDER BY id""")
        sizes = numpy.array([line.count(" ") + 1 for line in lines.splitlines()])
        weights = numpy.repeat(sizes**-0.5, sizes).astype(numpy.float32)
        columns = numpy.fromstring(lines, dtype=numpy.int32, sep=" ")
        self.rows = csr_matrix((weights, columns, numpy.append(0, sizes.cumsum())), shape=(len(sizes), COLUMNS))
        self.lists = self.rows.T.tocsr()

    def seconds_of_part(self, threshold: float, step: int) -> float:
        part = self.rows[step // 2 :: step]
        started = time.perf_counter()
        sp_matmul_topn(part, self.lists, top_n=KEPT_PAIRS, threshold=2 * threshold / (1 + threshold), n_threads=CORES)
        return time.perf_counter() - started
