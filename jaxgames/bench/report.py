"""`jaxgames bench`: run the cases and print their rates."""

import json
import statistics
import sys
from collections.abc import Sequence

from jaxgames.bench.cases import all_cases
from jaxgames.bench.timing import Stopwatch, hardware
from jaxgames.core.options import whole_number

SAMPLES = 5


def main(only: Sequence[str], games: int, as_json: bool) -> None:
    """Time the cases whose names hold one of the words in `only`, or all."""
    whole_number("games", games, 1, 2**20)
    cases = all_cases()
    for word in only:
        if not any(word in name for name in cases):
            raise ValueError(f"no benchmark is named like {word!r}; they are {', '.join(cases)}")
    lines = sys.stderr if as_json else sys.stdout
    print(f"{hardware()}; {games:,} games; median and range of {SAMPLES} samples", file=lines)
    results = []
    for name, (unit, prepare) in cases.items():
        if only and not any(word in name for word in only):
            continue
        watch = Stopwatch(prepare(games))
        rates = [watch.sample() for _ in range(SAMPLES)]
        rate, low, high = statistics.median(rates), min(rates), max(rates)
        first = watch.first_call_seconds
        results.append(
            {
                "name": name,
                "unit": unit,
                "rate": rate,
                "low": low,
                "high": high,
                "first_call": first,
            }
        )
        spread = f"({low / 1e6:.3g} to {high / 1e6:.3g})"
        text = f"{name:32}{rate / 1e6:7.3g}M {unit + '/s':14}{spread:22}first call {first:.1f} s"
        print(text, file=lines, flush=True)
    if as_json:
        print(json.dumps({"hardware": hardware(), "games": games, "results": results}))
