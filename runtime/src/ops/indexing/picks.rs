//! The two launches that indexing is made of. Each is the other's pullback.
//!
//! Indices are a vector, which picks whole slices along an axis, or else have the rank of the
//! tensor, and pick single elements. The caller has checked them against it.

use tapeless_kernels::indexing::{Combine, Merge, Picks, Take, Taken};
use tapeless_kernels::{DType, Sizes};

use crate::Result;
use crate::executor::Executor;
use crate::raw::{RawTensor, Unwritten};

/// `sizes` as `[outer, axis, inner]`.
pub(super) fn around(sizes: &Sizes, axis: usize) -> [usize; 3] {
    let product = |sizes: &[usize]| sizes.iter().product();
    [
        product(&sizes[..axis]),
        sizes[axis],
        product(&sizes[axis + 1..]),
    ]
}

pub(super) fn bound(indices: &RawTensor) -> usize {
    indices.bound().expect("indices have a bound")
}

/// The sizes of what `indices` pick from a tensor of these sizes.
pub(super) fn picked_sizes(table: &Sizes, axis: usize, indices: &RawTensor) -> Sizes {
    match **indices.sizes() {
        [picks] => table.replaced(axis, picks),
        _ => *indices.sizes(),
    }
}

fn picks<'a>(indices: &'a RawTensor, picked: &Sizes, axis: usize) -> Picks<'a> {
    let [outer, picks, inner] = around(picked, axis);
    Picks {
        indices: indices.input(),
        outer,
        length: bound(indices),
        picks,
        inner,
    }
}

/// What `indices` name in `table`. With `winners`, a pick that did not win gives zero.
pub(super) fn take(
    on: &Executor,
    table: &RawTensor,
    axis: usize,
    indices: &RawTensor,
    winners: Option<&RawTensor>,
) -> Result<RawTensor> {
    let sizes = picked_sizes(table.sizes(), axis, indices);
    let (table, indices) = (on.contiguous(table)?, on.contiguous(indices)?);
    let mut result = on.allocate(sizes, table.dtype())?;
    on.launch(Take {
        picks: picks(&indices, &sizes, axis),
        table: table.input(),
        winners: winners.map(RawTensor::input),
        output: result.output(),
    })?;
    Ok(result.written_below(table.bound()))
}

/// Values on their way to the positions along `axis` that `indices` name.
pub(super) struct Scatter<'a> {
    values: &'a RawTensor,
    axis: usize,
    indices: &'a RawTensor,
    /// The rows of `values` to take first, and the winners to take them with.
    taken: Option<(&'a RawTensor, Option<&'a RawTensor>)>,
}

impl<'a> Scatter<'a> {
    pub(super) fn new(values: &'a RawTensor, axis: usize, indices: &'a RawTensor) -> Self {
        Self {
            values,
            axis,
            indices,
            taken: None,
        }
    }

    /// What [`take`] would give along axis 0, on its way to the rows that `indices` name. Only on
    /// a GPU.
    pub(super) fn of_rows(
        table: &'a RawTensor,
        (rows, winners): (&'a RawTensor, Option<&'a RawTensor>),
        indices: &'a RawTensor,
    ) -> Self {
        Self {
            taken: Some((rows, winners)),
            ..Self::new(table, 0, indices)
        }
    }

    /// The values merged into `base`, or into zeros.
    pub(super) fn merged(
        &self,
        on: &Executor,
        merge: Merge,
        base: Option<&RawTensor>,
    ) -> Result<RawTensor> {
        self.launch(on, merge, base, None)
    }

    /// The values merged into zeros, and the pick that won each element.
    pub(super) fn contested(&self, on: &Executor, merge: Merge) -> Result<(RawTensor, RawTensor)> {
        let mut winners = on.allocate(self.result_sizes(), DType::U32)?;
        let result = self.launch(on, merge, None, Some(&mut winners))?;
        Ok((result, winners.written()))
    }

    /// The values merged into zeros, and for `Max` the pick that won each element.
    pub(super) fn reduced(
        &self,
        on: &Executor,
        merge: Merge,
    ) -> Result<(RawTensor, Option<RawTensor>)> {
        if merge != Merge::Max {
            return Ok((self.merged(on, merge, None)?, None));
        }
        let (largest, winners) = self.contested(on, merge)?;
        Ok((largest, Some(winners)))
    }

    fn result_sizes(&self) -> Sizes {
        self.values.sizes().replaced(self.axis, bound(self.indices))
    }

    fn launch(
        &self,
        on: &Executor,
        merge: Merge,
        base: Option<&RawTensor>,
        winners: Option<&mut Unwritten>,
    ) -> Result<RawTensor> {
        let picked = picked_sizes(self.values.sizes(), self.axis, self.indices);
        // The kernels number the picks, and their end, in 32 bits.
        on.admit_bound(picked[self.axis] + 1)?;
        let rows = self
            .taken
            .map(|(rows, _)| on.contiguous(rows))
            .transpose()?;
        let taken = rows
            .as_ref()
            .zip(self.taken)
            .map(|(rows, (_, winners))| Taken {
                rows: rows.input(),
                length: self.values.sizes()[0],
                winners: winners.map(RawTensor::input),
            });
        let (values, indices) = (on.contiguous(self.values)?, on.contiguous(self.indices)?);
        let base = base.map(|base| on.contiguous(base)).transpose()?;
        let mut result = on.allocate(self.result_sizes(), values.dtype())?;
        on.launch(Combine {
            picks: picks(&indices, &picked, self.axis),
            merge,
            values: values.input(),
            taken,
            base: base.as_ref().map(RawTensor::input),
            output: result.output(),
            winners: winners.map(Unwritten::output),
        })?;
        Ok(result.written())
    }
}
