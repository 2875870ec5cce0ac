struct Parameters {
    Trained parameter;
    // As in `Update::adam_coefficients`.
    Word<Real> shrink, step_size, unbias, gain1, gain2, beta2, epsilon;
};

extern "C" __global__ void adam(const Parameters p) {
    p.parameter.update([&](Real& weight, Real gradient, Real* moments) {
        Real &first = moments[0], &second = moments[1];
        first += p.gain1 * (gradient - first);
        second = p.beta2 * second + p.gain2 * gradient * gradient;
        Real direction = first / (sqrt(second) * p.unbias + p.epsilon);
        weight = weight * p.shrink - p.step_size * direction;
    });
}
