constexpr bool NESTEROV = FLAG;

struct Parameters {
    Trained parameter;
    Word<Real> rate, momentum;
};

extern "C" __global__ void sgd(const Parameters p) {
    p.parameter.update([&](Real& weight, Real direction, Real* velocity) {
        if (MOMENTS == 1) {
            *velocity = p.momentum * *velocity + direction;
            direction = NESTEROV ? direction + p.momentum * *velocity : *velocity;
        }
        weight -= p.rate * direction;
    });
}
