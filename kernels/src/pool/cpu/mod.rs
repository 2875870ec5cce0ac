//! Pooling on the CPU. Threads share out the planes, and take small ones many at a time.

pub(super) mod max;
pub(super) mod resample;

use crate::cpu::compute::Compute;
use crate::cpu::isa::Isa;
use crate::cpu::scratch::{Scratch, TILE, tiles};
use crate::cpu::sink::{Divisible, Rows, Sink, share_out};
use crate::cpu::source::Source;
use crate::{Input, Output};

/// Calls `compute(first plane, input, output, extra)` on whole planes, each with its part of `extra`.
///
/// The input and the output both have elements.
fn for_each_chunk<T: Compute, Extra: Divisible>(
    input: Input<'_>,
    mut output: Output<'_>,
    extra: Extra,
    compute: impl Fn(usize, &[T], &mut [T], Extra) + Sync,
) {
    let (isa, sizes) = (Isa::best(), input.layout.sizes);
    assert_eq!(input.dtype, output.dtype);
    let (source, sink, planes) = (
        Source::new(input),
        Sink::new(&mut output),
        sizes[0] * sizes[1],
    );
    let (from, to) = (sizes.count() / planes, sink.len() / planes);
    let together = (8 * TILE / from.max(to)).clamp(1, planes);
    let (nanoseconds, mut outputs) = (planes * (from + to), (Rows(sink, to), extra));
    share_out(
        &mut outputs,
        planes,
        nanoseconds,
        |own, (Rows(sink, _), extra)| {
            let [mut read, mut written] = [from, to].map(|len| Scratch::new(together * len));
            for chunk in tiles(0..own.len(), together) {
                let first = own.start + chunk.start;
                let input = source.read(isa, first * from..(first + chunk.len()) * from, &mut read);
                let extra = extra.take_front(chunk.len());
                sink.produce(
                    isa,
                    chunk.start * to..chunk.end * to,
                    &mut written,
                    |output| {
                        compute(first, input, output, extra);
                    },
                );
            }
        },
    );
}
