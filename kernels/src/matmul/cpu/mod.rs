//! Matrix products on the CPU.
//!
//! [`batch`] checks the operands, and [`split`] divides the work between threads. Each thread then
//! runs [`dot`] or [`blocked`], which feeds the micro-kernel in [`tile`] and has [`pack`] rearrange
//! operands where that pays. [`lookahead`] fetches what comes next meanwhile, and [`lone`] takes a
//! last column or two. Half types pass through [`widened`] first. Only [`lanes`] names instructions.

mod batch;
mod blocked;
mod dot;
mod lanes;
mod lone;
mod lookahead;
mod pack;
mod product;
mod split;
pub(crate) mod tabled;
#[cfg(test)]
mod tests;
mod tile;
mod widened;

use half::{bf16, f16};

use self::batch::Batch;
use self::lanes::Lanes;
use self::product::Product;
use self::tabled::HasRoutines;
use super::MatMul;
use crate::DType;
use crate::cpu::isa::{Isa, Level};
use crate::cpu::threads;

/// Decides how many parts to split work into, as [`threads::parts_for`] does.
type PartsFor<'a> = &'a dyn Fn(usize) -> usize;

pub(super) fn run(launch: MatMul) {
    run_on_isa(launch, Isa::best(), &threads::parts_for);
}

/// For a kernel that has already shared its work out between threads.
pub(crate) fn run_on_this_thread(launch: MatMul) {
    run_on_isa(launch, Isa::best(), &|_| 1);
}

/// Adds one product of matrices in `T` to what `output` holds. It has no bias.
pub(crate) fn add_on_this_thread<T: HasRoutines>(launch: MatMul) {
    let batch = Batch::<T>::new(launch);
    assert!(batch.count == 1 && batch.first.depth > 0 && batch.first.addend.is_none());
    // SAFETY: The product is valid, and has no empty axis.
    unsafe { T::routines(Isa::best()).multiply_matrices(&batch.first.accumulating()) }
}

fn run_on_isa(launch: MatMul, isa: Isa, parts_for: PartsFor) {
    use lanes::*;
    // SAFETY: An `Isa` exists only for instructions that this processor has.
    unsafe {
        match isa.level() {
            Level::Baseline => run_on_lanes::<BaselineF32, BaselineF64>(launch, parts_for),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => run_on_lanes::<Avx2F32, Avx2F64>(launch, parts_for),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => run_on_lanes::<Avx512F32, Avx512F64>(launch, parts_for),
        }
    }
}

/// # Safety
/// The processor has the instructions of both lane types.
unsafe fn run_on_lanes<Single, Double>(launch: MatMul, parts_for: PartsFor)
where
    Single: Lanes<Element = f32>,
    Double: Lanes<Element = f64>,
{
    use split::run;
    use widened::multiply as widened;
    // SAFETY: Each routine computes any valid product, given the instructions.
    unsafe {
        match launch.output.dtype {
            DType::F32 => run(&Batch::new(launch), multiply::<Single>, parts_for),
            DType::F64 => run(&Batch::new(launch), multiply::<Double>, parts_for),
            DType::F16 => run(&Batch::new(launch), widened::<f16, Single>, parts_for),
            DType::BF16 => run(&Batch::new(launch), widened::<bf16, Single>, parts_for),
            other => panic!("cannot multiply matrices of {other:?}"),
        }
    }
}

/// Computes one product on this thread.
///
/// # Safety
/// `product` is valid and has no empty axis, and the processor has the instructions of `V`.
unsafe fn multiply<V: Lanes>(product: &Product<V::Element>) {
    // Vectors run along the output's rows, so a single column would use one lane of each.
    let as_row = product.column_as_row();
    let product = as_row.as_ref().unwrap_or(product);
    // SAFETY: The caller's promises carry over to the same product, transposed or not.
    unsafe {
        if dot::suits::<V>(product) {
            dot::multiply::<V>(product);
        } else {
            blocked::multiply::<V>(product);
        }
    }
}
