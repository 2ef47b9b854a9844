"""Trains a network with one hidden layer to tell two interleaved half-moons apart."""

import argparse
import math
import random

Example = tuple[list[float], int]


def moons(count: int, rng: random.Random) -> list[Example]:
    """Noisy points with their class. The constant third input stands in for a bias."""
    examples = []
    for index in range(count):
        label, angle = index % 2, rng.uniform(0, math.pi)
        side = 1 - 2 * label
        x, y = side * (math.cos(angle) - 0.5), side * (math.sin(angle) - 0.25)
        examples.append(([x + rng.gauss(0, 0.15), y + rng.gauss(0, 0.15), 1.0], label))
    return examples


def dot(a: list[float], b: list[float]) -> float:
    return sum(a[i] * b[i] for i in range(len(a)))


class Network:
    def __init__(self, width: int, rng: random.Random) -> None:
        self.hidden = [[rng.gauss(0, 1) for _ in range(3)] for _ in range(width)]
        self.output = [rng.gauss(0, 1 / width) for _ in range(width)]

    def forward(self, inputs: list[float]) -> tuple[list[float], float]:
        """The hidden activations, and the probability of class 1."""
        activations = [math.tanh(dot(weights, inputs)) for weights in self.hidden]
        return activations, 1 / (1 + math.exp(-dot(self.output, activations)))

    def learn(self, inputs: list[float], label: int, rate: float) -> float:
        """One step of SGD on the cross-entropy, which it returns."""
        activations, probability = self.forward(inputs)
        step = rate * (probability - label)
        for unit, activation in enumerate(activations):
            back = step * self.output[unit] * (1 - activation**2)
            self.output[unit] -= step * activation
            for index, value in enumerate(inputs):
                self.hidden[unit][index] -= back * value
        return -math.log(probability if label else 1 - probability)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--width", type=int, default=8)
    parser.add_argument("--epochs", type=int, default=6)
    options = parser.parse_args()

    # The data are the same for every seed; the first weights and the order are not.
    train, test = moons(400, random.Random(100)), moons(1000, random.Random(101))
    rng = random.Random(options.seed)
    network = Network(options.width, rng)
    for epoch in range(1, options.epochs + 1):
        rng.shuffle(train)
        loss = sum(network.learn(inputs, label, rate=0.1) for inputs, label in train) / len(train)
        print(f"epoch {epoch}: loss {loss:.4f}")
    right = sum(round(network.forward(inputs)[1]) == label for inputs, label in test)
    print(f"test accuracy: {right / len(test):.1%}")


if __name__ == "__main__":
    main()
