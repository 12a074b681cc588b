"""Element-wise ops, reductions and ranking."""

import numpy as np
import tensorflow as tf

from ops.oracle import (
    FLOATS,
    INTEGERS,
    REALS,
    SIGNED,
    SINGLE,
    SPECIALS,
    TYPES,
    T,
    f32,
    i32,
    i64,
    suite,
)

WIDE = [tf.float32, tf.float64]


def words(text):
    return text.split()


@suite
def unary(c):
    for op in words("""
        Abs Neg Sign Square Sqrt Rsqrt Reciprocal Inv Floor Ceil Rint Exp Expm1 Log Log1p
        Sigmoid Erf Erfc Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Lgamma
        Invert LogicalNot PopulationCount IsNan IsInf IsFinite"""):
        c(op, T(22, low=-2, high=2, edges=True))
    c("Round", T(22, edges=True), types=FLOATS)
    # TensorFlow's kernel gives zeros for integers, which tf.round() avoids by not calling it.
    c("Round", T(5), types=SIGNED, expected=tf.round)
    c("Abs", T(0, 3))
    c("Neg", T())
    c("CheckNumerics", T(5), message="")
    c("CheckNumericsV2", T(5), message="")


@suite
def conversions(c):
    for target in TYPES:
        c("Cast", T(19, low=0, high=100), DstT=target)
    for target in [*FLOATS, tf.bool]:
        c("Cast", T(4, edges=True), DstT=target, types=REALS)
    for target in SIGNED:
        c("Cast", T(19, low=-100, high=100), DstT=target, types=FLOATS)
    for target in INTEGERS:
        c("Cast", T(4, edges=True), DstT=target, types=INTEGERS)
    for target in (tf.bfloat16, tf.float16):
        c("Cast", T(40), DstT=target, Truncate=True, types=SINGLE, slack=0)
        c("Cast", T(40), DstT=target, types=SINGLE, slack=0)
    c("Bitcast", T(3, 2), type=tf.uint8)
    c("Bitcast", T(3, 2), type=tf.int64, types=[tf.float32, tf.int32])
    c("Bitcast", i32([[1 << 30, 1 << 29]]), type=tf.complex64)
    c("Bitcast", np.arange(8, dtype=np.uint8).reshape(2, 4), type=tf.int32)


@suite
def binary(c):
    for op in words("""
        Add AddV2 Sub Mul Minimum Maximum SquaredDifference MulNoNan DivNoNan Xdivy Xlogy Xlog1py
        Atan2 BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift LogicalAnd LogicalOr Equal
        NotEqual Less LessEqual Greater GreaterEqual"""):
        c(op, T(6, edges=True), T(6, edges=True))
    for op in words("Div RealDiv TruncateDiv FloorDiv Mod TruncateMod FloorMod"):
        c(op, T(37, low=-50, high=50), T(37, low=-7, high=7, nonzero=True))
        c(op, f32(SPECIALS)[:, None], f32(SPECIALS))
    c("Pow", f32(SPECIALS)[:, None], f32(SPECIALS))
    c("Pow", T(9, low=-100, high=100), T(9, low=0, high=70), types=INTEGERS)
    c("ClipByValue", T(3, edges=True), T(values=1), T(values=3), types=REALS)
    c("FloorDiv", i32([-(2**31), 2**31 - 1, -(2**31)]), i32([2, -1, 2**31 - 1]))
    c("FloorMod", i64([-(2**63), 2**63 - 1, 5]), i64([3, -2, -(2**63)]))
    c("Pow", T(21, low=0), T(21, low=0))
    c("Pow", T(6, edges=True), T(6, edges=True), types=FLOATS)
    for exponent in (2, 3, 0.5, -1):
        c("Pow", T(9), T(values=exponent).const, types=FLOATS)
    c("NextAfter", T(6, edges=True), T(6, edges=True), slack=0)
    c("ApproximateEqual", T(30), T(30), tolerance=2.0, types=FLOATS)
    c("Equal", T(3), T(4), incompatible_shape_error=False)
    c("NotEqual", T(3), T(4), incompatible_shape_error=False)
    c("AddV2", T(2, 1, 3, 1, 2, 3), T(3, 1, 2, 2, 3), types=SINGLE)
    c("Sub", T(5, 1), T(7))
    c("Mul", T(3, 0), T(1, 1))
    c("Select", np.array([True, False, True]), T(3, 2), T(3, 2))
    c("Select", np.array([[True, False]]), T(1, 2), T(1, 2))
    c("Select", np.array(False), T(3), T(3))
    c("SelectV2", np.array([True, False, True]), T(2, 1), T())
    c("ClipByValue", T(19), T(values=1), T(values=3), types=REALS)
    c("ClipByValue", T(19), T(19, high=1), T(19, low=2), types=REALS)
    c("AddN", [T(3, 2), T(3, 2), T(3, 2)])
    c("AccumulateNV2", [T(3), T(3)], shape=[3], types=SINGLE, expected=tf.add_n)
    c("Cross", T(4, 3), T(4, 3))


@suite
def special_functions(c):
    c("Digamma", T(30, low=0.01, high=40))
    c("Digamma", T(values=[-0.3, -2.7, -10.25, -3, 0, 1e-4, 1e4]))
    c("Erfinv", T(30, low=-1, high=1))
    c("Erfinv", T(values=[0, 1, -1, 0.999, 0.01]))
    c("Ndtri", T(values=[0, 1, 0.5, 1e-30, 1e-7, 0.01, 0.3, 0.51, 0.8, 0.9999]))
    for op in words("BesselI0 BesselI1 BesselI0e BesselI1e"):
        c(op, T(60, low=-30, high=30))
    c("Zeta", T(20, low=1.1, high=12), T(20, low=0.2, high=20))
    c("Zeta", T(values=[1, 0.5, 2, 3, 2]), T(values=[2, 2, -1, -1, -0.5]))
    c("Polygamma", T(values=[[0], [1], [2], [5]]), T(9, low=0.2, high=20))
    for op in ("Igamma", "Igammac"):
        c(op, T(6, 1, low=0.1, high=30), T(7, low=0, high=30), types=WIDE)
        c(op, T(values=[1, -1, 2, 2]), T(values=[0, 1, -1, np.inf]), types=WIDE)
    c("Betainc", T(30, low=0.2, high=9), T(30, low=0.2, high=9), T(30, low=0, high=1))
    c("Betainc", T(values=2), T(values=3), T(values=[0, 1, 0.5]))


@suite
def complex_numbers(c):
    c("Complex", T(3, 1), T(4), types=SINGLE)
    for op in words("Real Imag Angle ComplexAbs Conj"):
        c(op, T(11), types=[tf.complex64])
    c("ComplexAbs", np.array([0, 3e30 + 4e30j, 3e-30 + 4e-30j, np.inf], np.complex64))
    c("Sqrt", np.array([0, -4, 4, complex(-4, -0.0)], np.complex64))
    for op in words("Mul RealDiv Pow"):
        c(op, T(3, 1, low=-2, high=2), T(5, low=-2, high=2), types=[tf.complex64])


@suite
def fourier(c):
    one = {"types": [tf.complex64]}
    for length in (1, 8, 12, 37):
        c("FFT", T(2, length), **one)
    c("IFFT", T(20), **one)
    c("FFT", T(0, 4), **one)
    c("FFT2D", T(2, 4, 3), **one)
    c("IFFT2D", T(5, 4), **one)
    c("FFT3D", T(2, 3, 4), **one)
    c("IFFT3D", T(2, 2, 3, 2), **one)
    for length in (2, 9, 16, 400):
        c("RFFT", T(3, length + 2), [length], types=SINGLE)
        c("IRFFT", T(3, length // 2 + 1), [length], **one)
    c("RFFT2D", T(2, 5, 6), [4, 6], types=SINGLE)
    c("RFFT3D", T(3, 4, 5), [3, 4, 5], types=SINGLE)
    c("IRFFT2D", T(2, 4, 3), [4, 5], **one)
    c("IRFFT3D", T(3, 2, 3), [3, 2, 4], **one)


@suite
def reductions(c):
    for op in words("Sum Prod Min Max Mean All Any EuclideanNorm"):
        c(op, T(3, 4, 5, low=-2, high=2), [0, -1])
        c(op, T(2, 19, low=-1, high=1), 1, keep_dims=True)
        c(op, T(3, 0), [1], types=[*REALS, tf.bool])
    c("Sum", T(2, 3, 1, 2, 3, 2), [1, 3, 5], types=SINGLE)
    c("Sum", T(3), [], types=SINGLE)
    c("Sum", T(5, edges=True), 0, types=INTEGERS)
    c("Cumsum", f32([1, np.inf, 2, -np.inf, 3]), 0, exclusive=True)
    c("Mean", i32([2**31 - 1, 2**31 - 3]), 0)
    c("Max", f32([[1, np.nan, 2], [-np.inf, -np.inf, -np.inf]]), 1)
    c("Min", f32([[1, np.nan, 2], [np.inf, 3, 1]]), 1)
    for op in ("ArgMin", "ArgMax"):
        c(op, T(3, 21, 2), 1)
        c(op, f32([[np.nan, 1, 2], [1, np.nan, 2], [np.nan] * 3, [-np.inf, np.inf, np.inf]]), 1)
        c(op, T(values=[[1, 0, 1, 0], [1, 1, 1, 1]]), -1, output_type=tf.int32)
    for op in words("Cumsum Cumprod CumulativeLogsumexp"):
        c(op, T(2, 7, low=-2, high=2), 1)
        c(op, T(5, 3, low=-2, high=2), 0, exclusive=True, reverse=True)
    c("CumulativeLogsumexp", f32([-np.inf, -np.inf, -200, 0, 300, 299]), 0)


@suite
def ranking(c):
    ties = [[3, 1, 3, 2, 3, 0], [0, 0, 0, 0, 0, 0]]
    c("TopKV2", T(values=ties), 4)
    c("TopKV2", T(2, 2, 40), 40, index_type=tf.int64, types=SINGLE)
    c("TopKV2", T(3, 5), 0)
    c("ApproxTopK", T(2, 9), k=3, types=SINGLE, expected=lambda x: tf.math.top_k(x, 3))
    c("NthElement", T(3, 9), 2)
    c("NthElement", T(9), 3, reverse=True)
    scores = f32([*ties, [1, 2, np.nan, 0, 0, 0], [1, 2, 3, 4, 5, 6], [6, 5, 4, 3, 2, 1]])
    c("InTopK", scores, i32([3, 5, 1, 6, 1]), k=3)
    c("InTopKV2", scores, i64([3, 5, 1, -1, 4]), i64(4))
    for op in ("LowerBound", "UpperBound"):
        c(op, T(values=[[0, 1, 1, 1, 3], [0, 0, 2, 2, 2]]), T(values=[[0, 1, 2, 3, 4]] * 2))
    c("Bucketize", T(20, edges=True), boundaries=[-2.0, -0.5, 0.0, 1.0, 1.0, 3.0])
    c("Bucketize", T(3), boundaries=[])
    c("Bincount", i32([1, 1, 9, 0, 3]), 4, T(5))
    c("Bincount", i32([[1, 1], [0, 3]]), 5, T(0))
    c("DenseBincount", i64([[1, 1, 7], [0, 3, 2]]), 4, T(2, 3))
    c("DenseBincount", i32([1, 1, 3]), 4, T(0), binary_output=True)
    c("HistogramFixedWidth", T(3, 17), T(values=[1, 4]), 5)
