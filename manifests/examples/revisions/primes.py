"""Counts primes with a sieve. Change it, commit, and compare.toml shows what that did."""

import math
import time

LIMIT = 1_000_000


def main() -> None:
    start = time.perf_counter()
    is_prime = [False, False] + [True] * (LIMIT - 2)
    writes = 0
    for prime in range(2, math.isqrt(LIMIT) + 1):
        if is_prime[prime]:
            multiples = range(prime * prime, LIMIT, prime)
            for multiple in multiples:
                is_prime[multiple] = False
            writes += len(multiples)
    print(f"primes: {sum(is_prime)}")
    print(f"writes: {writes}")
    print(f"time: {(time.perf_counter() - start) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
