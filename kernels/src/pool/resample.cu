// A weighted sum of the elements of a box, or of the results whose boxes hold an element.

extern "C" __global__ void resample(const Parameters p) {
    Index own = p.grid.thread();
    if (own >= p.count) return;
    // One running sum would drift over a large box, so each 256 terms have their own.
    Real total = 0, sum = 0;
    u32 terms = 0;
    auto add = [&](Index offset, Index, Real weight) INLINE {
        sum += convert<Real>(p.input[offset]) * weight;
        if (++terms % 256 == 0) total += sum, sum = 0;
    };
    if (BACKWARD) p.boxes.for_each_reader(own, add);
    else p.boxes.for_each_element(own, add);
    p.output[own] = convert<Element>(total + sum);
}
