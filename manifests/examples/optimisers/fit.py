"""Fits a polynomial to noisy samples of a sine wave, with one of three optimisers."""

import argparse
import json
import math
import random
from collections.abc import Callable

DEGREE, BATCH = 5, 16

Example = tuple[list[float], float]
# From one weight's gradient to the step that it takes. Each weight has its own, with its own state.
Optimiser = Callable[[float], float]


def sgd() -> Optimiser:
    return lambda gradient: 0.1 * gradient


def momentum() -> Optimiser:
    velocity = 0.0

    def step(gradient: float) -> float:
        nonlocal velocity
        velocity = 0.9 * velocity + gradient
        return 0.1 * velocity

    return step


def adam() -> Optimiser:
    mean, square, count = 0.0, 0.0, 0

    def step(gradient: float) -> float:
        nonlocal mean, square, count
        mean, square, count = (
            0.9 * mean + 0.1 * gradient,
            0.99 * square + 0.01 * gradient**2,
            count + 1,
        )
        return 0.03 * mean / (1 - 0.9**count) / (math.sqrt(square / (1 - 0.99**count)) + 1e-8)

    return step


OPTIMISERS = {"sgd": sgd, "momentum": momentum, "adam": adam}


def examples(count: int, rng: random.Random) -> list[Example]:
    places = [rng.uniform(-1, 1) for _ in range(count)]
    return [
        ([x**n for n in range(DEGREE + 1)], math.sin(3 * x) + rng.gauss(0, 0.02)) for x in places
    ]


def error(weights: list[float], example: Example) -> float:
    powers, target = example
    return sum(weights[n] * power for n, power in enumerate(powers)) - target


def loss(weights: list[float], data: list[Example]) -> float:
    return sum(error(weights, example) ** 2 for example in data) / len(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--optimiser", choices=OPTIMISERS, default="sgd")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    # The data are the same for every seed; the first weights and the batches are not.
    train, test = examples(128, random.Random(100)), examples(256, random.Random(101))
    rng = random.Random(options.seed)
    weights = [rng.gauss(0, 0.5) for _ in range(DEGREE + 1)]
    optimisers = [OPTIMISERS[options.optimiser]() for _ in weights]
    for step in range(1, 601):
        batch = [(example[0], error(weights, example)) for example in rng.sample(train, BATCH)]
        for n, optimiser in enumerate(optimisers):
            weights[n] -= optimiser(2 * sum(powers[n] * miss for powers, miss in batch) / BATCH)
        if step % 10 == 0:
            print(json.dumps({"step": step, "loss": loss(weights, train)}))
    print(json.dumps({"test_error": math.sqrt(loss(weights, test))}))


if __name__ == "__main__":
    main()
