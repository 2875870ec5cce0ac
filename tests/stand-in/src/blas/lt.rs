//! cuBLASLt's handle, heuristic and product.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Product, Result, Status, call, check_device, submit, uninitialised};
use crate::api::Out;
use crate::driver::Handle;
use crate::driver::counts::Count;
use crate::finding::require;
use crate::refusal::LibraryStatus;
use crate::settings::SETTINGS;

const WORKSPACE_ALIGNMENT: u64 = 256;
/// The heuristic asks for this much when it may, so that the caller has to supply it.
const WANTED_WORKSPACE: u64 = 4096;
/// The widest access that a kernel makes.
const BIAS_ALIGNMENT: u64 = 16;

pub struct CublasLt {
    device: usize,
}

/// `cublasLtMatmulAlgo_t`, whose 64 opaque bytes here hold what the heuristic was told.
#[repr(C)]
struct Algorithm {
    problem: u64,
    workspace: u64,
    /// Of A, B, C, D and the bias.
    alignments: [u64; 5],
    unused: u64,
}

/// `cublasLtMatmulHeuristicResult_t`
#[repr(C)]
struct Heuristic {
    algorithm: Algorithm,
    workspace: u64,
    state: Status,
    waves: f32,
    reserved: [i32; 4],
}

/// Identifies a plan, whatever its addresses.
fn fingerprint(plan: &Product) -> u64 {
    let mut hasher = DefaultHasher::new();
    let summed = plan.bias_gradient.map(|it| it.0);
    let bias = plan.vector().map(|bias| (bias.batch_stride, summed));
    (
        plan.compute,
        plan.batches,
        [plan.a, plan.b, plan.c, plan.d],
        bias,
    )
        .hash(&mut hasher);
    hasher.finish()
}

impl Algorithm {
    fn check(&self, plan: &Product, addresses: [u64; 4], workspace: u64) -> Result {
        require!(
            self.problem == fingerprint(plan),
            Status::NotSupported,
            "the algorithm was chosen for other descriptors"
        );
        require!(
            workspace >= self.workspace,
            Status::InvalidValue,
            "the algorithm needs a workspace of {} bytes",
            self.workspace
        );
        let addresses = addresses
            .into_iter()
            .chain(plan.vector().map(|bias| bias.address));
        let names = ["A", "B", "C", "D", "the bias"];
        for ((name, address), promised) in names.into_iter().zip(addresses).zip(self.alignments) {
            require!(
                address % promised == 0,
                Status::NotSupported,
                "{name} at {address:#x} lacks the {promised}-byte alignment that the heuristic saw"
            );
        }
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtGetVersion() -> usize {
    SETTINGS.cublas_version as usize
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtCreate(handle: Out<Handle>) -> Status {
    call("cublasLtCreate", |driver| {
        let device = driver.current().map_err(uninitialised)?;
        Ok(handle.set(driver.blas.lt_handles.add(CublasLt { device }))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtDestroy(handle: Handle) -> Status {
    call("cublasLtDestroy", |driver| {
        driver.blas.lt_handles.remove(handle).map_err(uninitialised)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtMatmulAlgoGetHeuristic(
    handle: Handle,
    operation: Handle,
    a: Handle,
    b: Handle,
    c: Handle,
    d: Handle,
    preference: Handle,
    requested: i32,
    first: Out<Heuristic>,
    found: Out<i32>,
) -> Status {
    call("cublasLtMatmulAlgoGetHeuristic", |driver| {
        driver.blas.lt_handles.get(handle).map_err(uninitialised)?;
        require!(
            requested > 0,
            Status::InvalidValue,
            "{requested} algorithms were requested"
        );
        Count::Heuristics.add_one();
        let plan = driver.blas.plan(operation, [a, b, c, d])?;
        let preference = *driver.blas.preferences.get(preference)?;
        // The bias has no preference: the heuristic looks at the pointer itself.
        let bias =
            1 << (plan.vector().map_or(0, |bias| bias.address) | BIAS_ALIGNMENT).trailing_zeros();
        let alignments = [
            preference.align_a,
            preference.align_b,
            preference.align_c,
            preference.align_d,
            bias,
        ]
        .map(|it| it as u64);
        let widths = [plan.a, plan.b, plan.c, plan.d, plan.d].map(|matrix| matrix.format.bytes());
        require!(
            alignments
                .iter()
                .zip(widths)
                .all(|(&align, width)| align.is_power_of_two() && align >= width),
            Status::NotSupported,
            "each alignment in {alignments:?} must be a power of two, and at least one element"
        );
        let workspace = WANTED_WORKSPACE.min(preference.max_workspace as u64);
        let algorithm = Algorithm {
            problem: fingerprint(&plan),
            workspace,
            alignments,
            unused: 0,
        };
        first.set(Heuristic {
            algorithm,
            workspace,
            state: Status::Success,
            waves: 1.0,
            reserved: [0; 4],
        })?;
        Ok(found.set(1)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cublasLtMatmul(
    handle: Handle,
    operation: Handle,
    alpha: *const u8,
    a: u64,
    a_layout: Handle,
    b: u64,
    b_layout: Handle,
    beta: *const u8,
    c: u64,
    c_layout: Handle,
    d: u64,
    d_layout: Handle,
    algorithm: Option<&Algorithm>,
    workspace: u64,
    workspace_bytes: usize,
    stream: Handle,
) -> Status {
    call("cublasLtMatmul", |driver| {
        let device = driver
            .blas
            .lt_handles
            .get(handle)
            .map_err(uninitialised)?
            .device;
        check_device(driver, device)?;
        let mut product = driver
            .blas
            .plan(operation, [a_layout, b_layout, c_layout, d_layout])?;
        require!(
            workspace.is_multiple_of(WORKSPACE_ALIGNMENT)
                && (workspace != 0 || workspace_bytes == 0),
            Status::InvalidValue,
            "the workspace at {workspace:#x} is null or not aligned to {WORKSPACE_ALIGNMENT} bytes"
        );
        require!(
            c != d || product.c == product.d,
            Status::InvalidValue,
            "in place, C and D need the same layout"
        );
        // Without an algorithm, the library consults the heuristic with the real addresses.
        if let Some(algorithm) = algorithm {
            algorithm.check(&product, [a, b, c, d], workspace_bytes as u64)?;
        }
        // SAFETY: the caller promises values of the scale type.
        (product.alpha, product.beta) = unsafe {
            (
                product.compute.scalar(alpha)?,
                product.compute.scalar(beta)?,
            )
        };
        [
            product.a.address,
            product.b.address,
            product.c.address,
            product.d.address,
        ] = [a, b, c, d];
        product.workspace = (workspace, workspace_bytes);
        submit(driver, stream, product)
    })
}
