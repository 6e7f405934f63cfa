"""Compares damerau_levenshtein and the Jaro similarities with RapidFuzz, as SQL functions and on a device.

It needs a server with gpuext that psql reaches.  scripts/test provides one.
"""

import csv
import io
import random
import subprocess
import sys

from rapidfuzz.distance import DamerauLevenshtein, Jaro, JaroWinkler

PAIRS = 20000
ALPHABETS = ["ab", "abcde", "abcdefghijklmnopqrstuvwxyz ", "aéĩДҔж語😀"]
LENGTHS = [1, 3, 6, 10, 20, 40, 70, 250]


def mistyped(rng, string, alphabet):
    letters = list(string)
    for _ in range(rng.randrange(5)):
        place = rng.randrange(len(letters) + 1)
        if rng.random() < 0.5:
            letters[place : place + 2] = letters[place : place + 2][::-1]
        else:
            letters[place : place + rng.randrange(2)] = rng.choices(alphabet, k=rng.randrange(2))
    return "".join(letters)


def random_pair(rng):
    alphabet = rng.choice(ALPHABETS)
    longest = rng.choice(LENGTHS)
    a, b = ("".join(rng.choices(alphabet, k=rng.randint(0, longest))) for _ in range(2))
    return a, mistyped(rng, a, alphabet) if rng.random() < 0.6 else b


def main():
    rng = random.Random(1)
    pairs = [random_pair(rng) for _ in range(PAIRS)]
    data = io.StringIO()
    csv.writer(data, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows((i, *pair) for i, pair in enumerate(pairs))
    failed = False
    for function, oracle in [
        ("damerau_levenshtein", DamerauLevenshtein.distance),
        ("jaro_winkler_similarity", JaroWinkler.similarity),
        ("jaro_similarity", Jaro.similarity),
        ("jaccard", lambda a, b: len({*a} & {*b}) / len({*a, *b}) if a or b else 1),
    ]:
        expected = [oracle(a, b) for a, b in pairs]
        for mode in ["off", "always"]:
            query = f"SELECT id, {function}(a, b) FROM pairs"
            script = f"""
                CREATE TEMP TABLE pairs (id int, a text, b text);
                COPY pairs FROM STDIN (FORMAT csv);\n{data.getvalue()}\\.
                SET gpuext.mode = {mode};
                EXPLAIN ANALYZE {query};
                \\echo ---
                {query};"""
            output = subprocess.run(
                ["psql", "-XqAt", "-vON_ERROR_STOP=1"],
                input=script,
                encoding="utf-8",
                stdout=subprocess.PIPE,
                check=True,
            )
            plan, rows = output.stdout.split("---\n")
            got = [value for _, value in sorted(tuple(map(float, row.split("|"))) for row in rows.splitlines())]
            wrong = [(*pair, x, y) for pair, x, y in zip(pairs, got, expected, strict=True) if abs(x - y) > 1e-12]
            on_device = "Device Output" in plan and "Fallback" not in plan and "Rows Left to Core" not in plan
            ok = not wrong and on_device == (mode == "always")
            print(f"{'ok' if ok else 'not ok'} - {function} with gpuext.mode = {mode}", *wrong[:3])
            failed |= not ok
    return failed


if __name__ == "__main__":
    sys.exit(main())
