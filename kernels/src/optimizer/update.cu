// One pass over a parameter, its gradient, and the MOMENTS arrays that an optimizer keeps for it.

struct Trained {
    Map map;
    const Slope* gradient;
    Element* weights;
    // The weights themselves, unless they have a half type.
    Real* master;
    Real* moments[3];
    f64 host_factor;
    // May be null.
    const f64* device_factor;
    Word<Real> decay;

    // Calls `rule(weight, gradient, moments)`, which updates the first and the last.
    template <class Rule> DEVICE void update(Rule rule) const {
        Real factor = device_factor ? host_factor * *device_factor : host_factor;
        map.each([&](Index position, int width) INLINE {
            constexpr Real SMALLEST_NORMAL = same<Real, f32> ? 0x1p-126 : 0x1p-1022;
            auto gradients = convert<Real>(load<WIDTH>(gradient + position, width));
            auto exact = load<WIDTH>(master + position, width);
            Pack<Real, WIDTH> kept[3];
            UNROLL for (int kind = 0; kind < MOMENTS; kind++) {
                kept[kind] = load<WIDTH>(moments[kind] + position, width);
            }

            UNROLL for (int element = 0; element < width; element++) {
                Real own[3], slope = factor * gradients[element];
                // Skipped at zero, where it would turn an infinite weight into NaN.
                if (decay != 0) slope += decay * exact[element];
                UNROLL for (int kind = 0; kind < MOMENTS; kind++) own[kind] = kept[kind][element];
                rule(exact[element], slope, own);
                UNROLL for (int kind = 0; kind < MOMENTS; kind++) {
                    kept[kind][element] = fabs(own[kind]) < SMALLEST_NORMAL ? 0 : own[kind];
                }
            }

            store(master + position, exact, width);
            if constexpr (is_half<Element>) store(weights + position, exact, width);
            UNROLL for (int kind = 0; kind < MOMENTS; kind++) {
                store(moments[kind] + position, kept[kind], width);
            }
        });
    }
};
