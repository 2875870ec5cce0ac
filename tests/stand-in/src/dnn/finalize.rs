//! Judges a descriptor's attributes together, and works out what they mean.

use std::sync::Arc;

use super::convolution::{Problem, Sweep, Tensor};
use super::descriptors::{Descriptor, kind};
use super::engines::{Choice, Engine};
use super::{Result, Status, call};
use crate::driver::counts::Count;
use crate::driver::{Driver, Handle};
use crate::finding::require;
use crate::refusal::LibraryStatus;
use crate::rounding::Format;

#[derive(Clone)]
pub(super) enum Meaning {
    Tensor(Tensor),
    /// With the type that it computes in.
    Windows(Vec<Sweep>, Format),
    Operation(Arc<Problem>),
    Graph(Arc<Problem>),
    /// With its mode.
    Heuristic(Arc<Problem>, i64),
    Configuration(Choice),
    Engine(&'static Engine),
    /// With its device, and a token that lasts as long as it does.
    Plan(Choice, usize, Arc<()>),
    /// Each tensor's id and address, and the workspace.
    Pack(Vec<(i64, u64)>, u64),
}

/// From a `cudnnDataType_t`.
fn format(data_type: i64) -> Result<Format> {
    Ok(match data_type {
        0 => Format::F32,
        1 => Format::F64,
        2 => Format::F16,
        9 => Format::Bf16,
        other => return Err(Status::NotSupported.because(format!("unknown data type {other}"))),
    })
}

fn tensor(it: &Descriptor) -> Result<Tensor> {
    let (format, alignment) = (format(it.one(901)?)?, it.one(900)?);
    let (sizes, strides) = (it.all(902)?, it.all(903)?);
    require!(
        sizes.len() == strides.len() && sizes.iter().chain(strides).all(|&number| number > 0),
        Status::BadParam,
        "sizes {sizes:?} and strides {strides:?} must be as many, and positive"
    );
    require!(
        alignment > 0 && alignment % format.bytes() as i64 == 0,
        Status::BadParam,
        "an alignment of {alignment} is not whole elements"
    );
    let packed = (1..=sizes.len()).map(|axis| sizes[axis..].iter().product::<i64>());
    require!(
        packed.eq(strides.iter().copied()) && sizes[0] * strides[0] <= i32::MAX.into(),
        Status::NotSupported,
        "the stand-in takes only packed row-major tensors, of fewer than 2^31 elements"
    );
    Ok(Tensor {
        id: it.one(906)?,
        format,
        alignment: alignment as u64,
        sizes: sizes.iter().map(|&size| size as usize).collect(),
    })
}

fn windows(it: &Descriptor) -> Result<Meaning> {
    let (axes, lists) = (
        it.one(106)?,
        [it.all(102)?, it.all(103)?, it.all(105)?, it.all(104)?],
    );
    require!(
        lists.iter().all(|list| list.len() as i64 == axes),
        Status::BadParam,
        "each of {lists:?} must have {axes} elements"
    );
    require!(
        matches!(axes, 2 | 3),
        Status::NotSupported,
        "a convolution has 2 or 3 axes, not {axes}"
    );
    require!(
        it.one(101)? == 1,
        Status::NotSupported,
        "the stand-in has only cross-correlation"
    );
    let sweep = |axis| {
        let [dilation, stride, before, after] = lists.map(|list: &[i64]| list[axis]);
        require!(
            dilation > 0 && stride > 0 && before >= 0 && after >= 0,
            Status::BadParam,
            "axis {axis} has a dilation, stride or padding out of range"
        );
        Ok(Sweep {
            dilation: dilation as usize,
            stride: stride as usize,
            padding: [before as usize, after as usize],
        })
    };
    let sweeps = (0..axes as usize).map(sweep).collect::<Result<_>>()?;
    Ok(Meaning::Windows(sweeps, format(it.one(100)?)?))
}

fn finalize(driver: &mut Driver, it: &Descriptor) -> Result<Meaning> {
    /// What an attribute's descriptor means, if it is of the right kind.
    macro_rules! part {
        ($attribute:expr, $pattern:pat => $value:expr) => {
            match driver.dnn.meaning(it.one($attribute)? as Handle)? {
                $pattern => $value,
                _ => {
                    let message = format!("attribute {} is another kind of descriptor", $attribute);
                    return Err(Status::BadParam.because(message));
                }
            }
        };
    }
    Ok(match it.kind {
        kind::TENSOR => Meaning::Tensor(tensor(it)?),
        kind::CONVOLUTION => windows(it)?,
        kind::FORWARD | kind::BACKWARD_DATA | kind::BACKWARD_FILTER => {
            // Each has alpha, beta, the convolution, w, x and y, in that order.
            let (first, written) = match it.kind {
                kind::FORWARD => (700, 2),
                kind::BACKWARD_DATA => (706, 0),
                _ => (712, 1),
            };
            let (sweeps, compute) =
                part!(first + 2, Meaning::Windows(sweeps, compute) => (sweeps, compute));
            let problem = Problem {
                tensors: [
                    part!(first + 4, Meaning::Tensor(x) => x),
                    part!(first + 3, Meaning::Tensor(w) => w),
                    part!(first + 5, Meaning::Tensor(y) => y),
                ],
                written,
                sweeps,
                scales: [it.one(first)?, it.one(first + 1)?]
                    .map(|bits| f64::from_bits(bits as u64)),
            };
            problem.check(compute)?;
            Meaning::Operation(Arc::new(problem))
        }
        kind::GRAPH => {
            driver.dnn.handles.get(it.one(800)? as Handle)?;
            Meaning::Graph(part!(801, Meaning::Operation(problem) => problem))
        }
        kind::HEURISTIC => {
            let mode = it.one(200)?;
            require!(
                (0..4).contains(&mode),
                Status::BadParam,
                "unknown mode {mode}"
            );
            Count::Heuristics.add_one();
            Meaning::Heuristic(part!(201, Meaning::Graph(problem) => problem), mode)
        }
        kind::PLAN => {
            let device = driver.dnn.handles.get(it.one(400)? as Handle)?.device;
            let choice = part!(401, Meaning::Configuration(choice) => choice);
            driver.refuse_uncapturable("finalising a plan")?;
            require!(choice.engine.builds, Status::NotSupported, "");
            Meaning::Plan(choice, device, Arc::default())
        }
        kind::PACK => {
            let (ids, addresses) = (it.all(1000)?, it.all(1001)?);
            require!(
                ids.len() == addresses.len(),
                Status::BadParam,
                "each id needs one pointer"
            );
            let pairs = ids.iter().zip(addresses).map(|(&id, &at)| (id, at as u64));
            Meaning::Pack(pairs.collect(), it.one(1003)? as u64)
        }
        _ => {
            return Err(
                Status::NotSupported.because("the stand-in's engines come only from a heuristic")
            );
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudnnBackendFinalize(handle: Handle) -> Status {
    call("cudnnBackendFinalize", |driver| {
        let descriptor = driver.dnn.descriptors.get(handle)?.clone();
        require!(
            descriptor.meaning.is_none(),
            Status::BadParam,
            "it is finalised already"
        );
        let meaning = finalize(driver, &descriptor)?;
        driver.dnn.descriptors.get(handle)?.meaning = Some(meaning);
        Ok(())
    })
}
