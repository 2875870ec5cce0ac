//! Random orthogonal matrices.

use tapeless_kernels::random::Distribution;
use tapeless_kernels::{DType, Layout, Sizes};

use crate::device::RawDevice;
use crate::executor::Executor;
use crate::raw::{RawTensor, Unwritten};
use crate::tensor::{read, transfer};
use crate::{Result, Rng};

/// `sizes` has two axes or more, and none is empty.
pub(super) fn draw(
    on: &Executor,
    sizes: Sizes,
    dtype: DType,
    gain: f64,
    rng: &mut Rng,
) -> Result<RawTensor> {
    let host = Executor::new(RawDevice::Cpu, on.blame);
    let (rows, columns) = (sizes[0], sizes.count() / sizes[0]);
    let wide = Sizes::new(&[rows.min(columns), rows.max(columns)]);
    let noise = rng.sample(&host, wide, DType::F64, Distribution::StandardNormal)?;
    let mut matrix = host.allocate(wide, DType::F64)?;
    matrix.storage.upload(on.blame, |bytes| {
        read(&noise, on.blame, |noise| bytes.copy_from_slice(noise))?;
        let values: &mut [f64] = bytemuck::cast_slice_mut(bytes);
        orthonormalize(values, wide[1]);
        values.iter_mut().for_each(|value| *value *= gain);
        Ok(())
    })?;
    let layout = match rows > columns {
        true => Layout::contiguous(wide).transposed(0, 1),
        false => Layout::contiguous(wide),
    };
    let matrix = host.copied(&matrix.written().view(layout), dtype)?;
    transfer(&Unwritten { sizes, ..matrix }.written(), on)
}

/// Gram-Schmidt on rows of this length. A second pass removes what rounding left of the first.
fn orthonormalize(values: &mut [f64], length: usize) {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for start in (0..values.len()).step_by(length) {
        let (done, rest) = values.split_at_mut(start);
        let row = &mut rest[..length];
        for earlier in done.chunks(length).chain(done.chunks(length)) {
            let overlap = dot(earlier, row);
            for (value, along) in row.iter_mut().zip(earlier) {
                *value -= overlap * along;
            }
        }
        let norm = dot(row, row).sqrt();
        row.iter_mut().for_each(|value| *value /= norm);
    }
}
