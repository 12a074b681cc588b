#!/usr/bin/env python3
"""Fits the polynomials of runtime/elementary.h and prints their coefficients, highest degree first.

Each is a minimax fit of the relative error, found by reweighted least squares (Lawson's method).
Coefficients are rounded to float32 one at a time, and the rest are fitted again to make up for it.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]


def nodes(low: float, high: float) -> Values:
    angles = (np.arange(1500) + 0.5) * math.pi / 1500
    return np.asarray((low + high) / 2 - (high - low) / 2 * np.cos(angles))


def each(function: Callable[[float], float], x: Values) -> Values:
    return np.array([function(value) for value in x])


def minimax(basis: Values, wanted: Values) -> Values:
    weights = np.ones(len(wanted))
    norms = np.abs(basis).max(axis=0)
    for _ in range(150):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(basis / norms * root[:, None], wanted * root, rcond=None)[0]
        weights *= np.abs(basis / norms @ solution - wanted) + 1e-30
        weights /= weights.sum()
    return np.asarray(solution / norms)


def minimax_in_float32(basis: Values, wanted: Values) -> Values:
    fixed: list[float] = []
    for i in range(basis.shape[1]):
        fixed.append(float(np.float32(minimax(basis[:, i:], wanted)[0])))
        wanted = wanted - basis[:, i] * fixed[-1]
    return np.array(fixed)


def show(name: str, coefficients: Values, error: Values) -> None:
    listed = ", ".join(f"{np.float32(c)!s}f" for c in coefficients[::-1])
    print(f"{name}: {listed}  (error {np.abs(error).max() * 2**24:.2f} x 2^-24)")


def polynomial(name: str, x: Values, exact: Values, known: Values, powers: range) -> None:
    """Fits exact = known + the sum of c x^power."""
    basis = np.stack([x**power / exact for power in powers], axis=1)
    wanted = 1 - known / exact
    coefficients = minimax_in_float32(basis, wanted)
    show(name, coefficients, basis @ coefficients - wanted)


def rational(name: str, x: Values, exact: Values, above: range, below: range) -> None:
    """Fits exact = (the sum of p x^above) / (1 + the sum of q x^below)."""
    top = np.stack([x**power for power in above], axis=1)
    bottom = np.stack([x**power for power in below], axis=1)
    denominator = np.ones_like(x)
    for fit in [minimax] * 6 + [minimax_in_float32]:
        basis = np.hstack([top / exact[:, None], -bottom]) / denominator[:, None]
        p, q = np.split(fit(basis, 1 / denominator), [len(above)])
        denominator = 1 + bottom @ q
    error = top @ p / denominator / exact - 1
    show(f"{name} numerator", p, error)
    show(f"{name} denominator", np.append(1, q), error)


def two_over_pi_words() -> str:
    def arctan_of_inverse(n: int) -> int:
        return sum((-1) ** k * (2**400 // ((2 * k + 1) * n ** (2 * k + 1))) for k in range(100))

    bits = 2 ** (400 + 225) // (16 * arctan_of_inverse(5) - 4 * arctan_of_inverse(239))
    return ", ".join(f"{bits >> shift & 0xFFFFFFFF:#010x}" for shift in range(224, -1, -32))


def main() -> None:
    r = nodes(-0.3467, 0.3467)
    polynomial("exp", r, np.exp(r), np.ones_like(r), range(1, 6))
    polynomial("expm1", r, np.expm1(r), r, range(2, 7))
    f = nodes(math.sqrt(0.5) - 1, math.sqrt(2) - 1)
    polynomial("log", f, np.log1p(f), f, range(2, 10))
    s = nodes(0, 0.1716)
    polynomial("pow", s, 2 * np.arctanh(s), 2 * s, range(3, 11, 2))
    r = nodes(0, 0.787)
    polynomial("sin", r, np.sin(r), r, range(3, 9, 2))
    polynomial("cos", r, np.cos(r), np.ones_like(r), range(2, 10, 2))
    x = nodes(0, 4)
    rational("erf", x, each(math.erf, x), range(1, 13, 2), range(2, 12, 2))
    x = nodes(0, 10.1)
    rational("erfc", x, each(math.erfc, x) * np.exp(x * x), range(5), range(1, 6))
    print("2/pi:", two_over_pi_words())


if __name__ == "__main__":
    main()
