//! The rule table: every elementwise op, its value and its derivatives.

/// Hands the table to another macro, as `callback! { { arguments } entries.. }`.
///
/// The runtime makes a tensor method of each entry, and `#[differentiable]` builds fused forward
/// and backward loops from them, so a new op needs no other code. An entry reads
///
/// ```text
/// class name(operands) = value, [one gradient per operand];
/// ```
///
/// Formulas use the methods of [`Real`](super::Real). In a gradient, `g` is the gradient of the
/// result, `y` is the result, and `_` means that there is none. Prefer `y` to an operand: the next
/// op has usually saved it anyway. Where `g` is zero so is the gradient, whatever the formula says,
/// so that a branch that `select` did not take cannot leak a NaN.
///
/// Hygiene hides `y` and `g` from a `macro_rules!` callback. One that evaluates gradients passes a
/// word after its arguments, and gets `word(y, g)` before the entries.
#[macro_export]
macro_rules! with_elementwise_rules {
    ([$($callback:tt)*] { $($arguments:tt)* } $($names:ident)?) => { $($callback)*! { { $($arguments)* }
        $($names(y, g))?

        operator add(a, b) = a + b, [g, g];
        operator sub(a, b) = a - b, [g, -g];
        operator mul(a, b) = a * b, [g * b, g * a];
        operator div(a, b) = a / b, [g / b, -g * (y / b)];
        operator neg(x) = -x, [-g];
        operator bitand(a, b) = a.select(b, 0.0), [_, _];
        operator bitor(a, b) = a.select(1.0, b), [_, _];
        operator not(x) = x.eq(0.0), [_];

        /// The absolute value. Its gradient at 0 is 0.
        function abs(x) = x.abs(), [x.gt(0.0).select(g, x.lt(0.0).select(-g, 0.0))];
        /// -1, 0 or 1. Its gradient is 0.
        function sign(x) = x.gt(0.0) - x.lt(0.0), [0.0];
        /// Rounds down. Its gradient is 0.
        function floor(x) = x.floor(), [0.0];
        /// Rounds up. Its gradient is 0.
        function ceil(x) = -(-x).floor(), [0.0];
        /// `x * x`.
        function square(x) = x * x, [g * (2.0 * x)];
        /// The square root.
        function sqrt(x) = x.sqrt(), [g / (2.0 * y)];
        /// `1 / sqrt(x)`.
        function rsqrt(x) = 1.0 / x.sqrt(), [-0.5 * g * (y * y * y)];
        /// `1 / x`.
        function recip(x) = 1.0 / x, [-g * (y * y)];
        /// `e^x`.
        function exp(x) = x.exp(), [g * y];
        /// `e^x - 1`, accurate near 0.
        function expm1(x) = x.expm1(), [g * (y + 1.0)];
        /// The natural logarithm.
        function log(x) = x.log(), [g / x];
        /// `log(1 + x)`, accurate near 0.
        function log1p(x) = x.log1p(), [g / (x + 1.0)];
        /// The sine.
        function sin(x) = x.sin(), [g * x.cos()];
        /// The cosine.
        function cos(x) = x.cos(), [-g * x.sin()];
        /// The hyperbolic tangent.
        function tanh(x) = x.tanh(), [g * (1.0 - y * y)];
        /// The error function.
        function erf(x) = x.erf(), [g * (1.1283791670955126 * (-x * x).exp())];
        /// Raises to a power.
        function pow(x, exponent) = x.pow(exponent), [
            exponent.eq(0.0).select(0.0, g * (exponent * x.pow(exponent - 1.0))),
            x.eq(0.0).select(exponent.ge(0.0), 0.0).select(0.0, g * (y * x.log()))
        ];
        /// The larger of two values, or NaN if either is. A tie shares the gradient equally.
        function maximum(x, other) = x.ne(x).select(x, x.gt(other).select(x, other)), [
            x.eq(other).select(0.5 * g, x.lt(other).select(0.0, g)),
            x.eq(other).select(0.5 * g, x.gt(other).select(0.0, g))
        ];
        /// The smaller of two values, or NaN if either is. A tie shares the gradient equally.
        function minimum(x, other) = x.ne(x).select(x, x.lt(other).select(x, other)), [
            x.eq(other).select(0.5 * g, x.gt(other).select(0.0, g)),
            x.eq(other).select(0.5 * g, x.lt(other).select(0.0, g))
        ];
        /// Limits values to `low..=high`. On a limit, the gradient goes to that limit.
        function clamp(x, low, high) =
            x.lt(low).select(low.gt(high).select(high, low), x.gt(high).select(high, x)), [
            x.gt(low).select(x.lt(high).select(g, 0.0), 0.0),
            x.le(low).select(low.le(high).select(g, 0.0), 0.0),
            high.lt(low).select(g, x.le(low).select(0.0, x.ge(high).select(g, 0.0)))
        ];

        /// `1 / (1 + e^-x)`.
        function sigmoid(x) = x.sigmoid(), [g * (y * (1.0 - y))];
        /// `log(sigmoid(x))`, accurate far from 0 on both sides.
        function logsigmoid(x) = x.lt(0.0).select(x, 0.0) - (-x.abs()).exp().log1p(), [
            g * (-x).sigmoid()
        ];
        /// `max(x, 0)`. Its gradient at 0 is 0.
        function relu(x) = x.le(0.0).select(0.0, x), [y.le(0.0).select(0.0, g)];
        /// `x` where it is positive, and `slope * x` elsewhere.
        function leaky_relu(x, slope) = x.gt(0.0).select(x, x * slope), [
            x.gt(0.0).select(g, g * slope),
            x.gt(0.0).select(0.0, g * x)
        ];
        /// `x` where it is positive, and `e^x - 1` elsewhere.
        function elu(x) = x.gt(0.0).select(x, x.expm1()), [x.le(0.0).select(g * x.exp(), g)];
        /// `log(1 + e^x)`, taken to be `x` above 20.
        function softplus(x) = x.gt(20.0).select(x, x.exp().log1p()), [
            x.gt(20.0).select(g, g * x.sigmoid())
        ];
        /// `x * sigmoid(x)`, also called swish.
        function silu(x) = x * x.sigmoid(), [g * (x.sigmoid() * (1.0 + x * (1.0 - x.sigmoid())))];
        /// `x` times the standard normal distribution function of `x`.
        function gelu(x) = 0.5 * x * (1.0 + (0.7071067811865476 * x).erf()), [
            g * (0.5 * (1.0 + (0.7071067811865476 * x).erf())
                + 0.3989422804014327 * x * (-0.5 * x * x).exp())
        ];
        /// The approximation of [`gelu`](Self::gelu) by `tanh` that GPT-2 uses.
        function gelu_tanh(x) = {
            // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative `x`.
            x * (x * (1.5957691216057308 + 0.07135481627260025 * x * x)).sigmoid()
        }, [{
            let gate = (x * (1.5957691216057308 + 0.07135481627260025 * x * x)).sigmoid();
            let slope = 1.5957691216057308 + 0.21406444881780076 * x * x;
            g * (gate + gate * (1.0 - gate) * x * slope)
        }];

        /// Whether each element is less than `other`.
        comparison lt(x, other) = x.lt(other), [_, _];
        /// Whether each element is at most `other`.
        comparison le(x, other) = x.le(other), [_, _];
        /// Whether each element is greater than `other`.
        comparison gt(x, other) = x.gt(other), [_, _];
        /// Whether each element is at least `other`.
        comparison ge(x, other) = x.ge(other), [_, _];
        /// Whether each element equals `other`.
        comparison eq(x, other) = x.eq(other), [_, _];
        /// Whether each element differs from `other`. NaN differs from everything.
        comparison ne(x, other) = x.ne(other), [_, _];

        /// `chosen` where this mask is true, and `otherwise` elsewhere.
        ///
        /// The side that is not taken gets a gradient of 0, even where its own derivative is
        /// infinite or NaN.
        choice select(mask, chosen, otherwise) = mask.select(chosen, otherwise), [
            _,
            mask.select(g, 0.0),
            mask.select(0.0, g)
        ];
    } };
}
