//! The profile's lines, counts and bytes.

use std::panic::catch_unwind;
use std::time::Duration;

use tapeless::cuda::{CudaKernel, Grid};
use tapeless::prelude::*;
use tapeless::{Pass, Profile, ProfileRow};

use super::{Scalar, line_marked, vector};
use crate::support::{Outcome, gpu, on_each_device};

/// A row without its file and time: line, pass, ops, kernels, bytes allocated and bytes saved.
type Counts = (u32, Option<Pass>, String, usize, usize, usize);

fn counts(profile: &Profile) -> Vec<Counts> {
    let count = |row: &ProfileRow| {
        assert_eq!(row.file, file!());
        let (ops, allocated) = (row.ops.join(" "), row.allocated_bytes);
        (
            row.line,
            row.pass,
            ops,
            row.kernels,
            allocated,
            row.saved_bytes,
        )
    };
    profile.rows().iter().map(count).collect()
}

fn marked(mark: &str) -> u32 {
    line_marked(include_str!("profile.rs"), mark)
}

#[differentiable(wrt(weight))]
fn loss<D: Device>(
    weight: &Tensor<shape![4, 8], f32, D>,
    x: &Tensor<shape![16, 4], f32, D>,
) -> Scalar<f32, D> {
    let product = x.matmul(weight); // product
    let shifted = product + 1.0;
    let hidden = (2.0 * shifted).tanh(); // fused
    hidden.sum() // total
}

fn both_passes_are_counted_by_line<D: Device>(device: D) -> Outcome {
    let weight = Tensor::ones((Const, Const), device)?;
    let x = Tensor::ones((Const, Const), device)?;
    let (result, profile) = Profile::record(|| loss::value_and_grad(&weight, &x)); // step
    assert_eq!(result?.0.item()?, 128.0);

    let (forward, backward) = (Some(Pass::Forward), Some(Pass::Backward));
    let row = |mark, pass, ops: &str, allocated, saved| {
        (marked(mark), pass, ops.to_owned(), 1, allocated, saved)
    };
    // The gradient of the sum is a view, and so has no row.
    let expected = [
        row("product", forward, "matmul", 512, 256),
        row("fused", forward, "add mul tanh", 512, 512),
        row("total", forward, "sum", 4, 0),
        row("step", backward, "value_and_grad", 4, 0),
        row("fused", backward, "tanh mul add", 512, 0),
        row("product", backward, "matmul", 128, 0),
    ];
    assert_eq!(counts(&profile), expected);
    let busy: Duration = profile.rows().iter().map(|row| row.time).sum();
    assert!(busy <= profile.elapsed());

    let table = profile.to_string();
    let place = format!("{}:{}", file!(), marked("fused"));
    let line = table.lines().find(|line| line.ends_with("add, mul, tanh"));
    let columns: Vec<_> = line.expect(&table).split_whitespace().collect();
    assert_eq!(
        columns[2..9],
        ["1", "512", "B", "512", "B", "forward", &place]
    );
    assert_eq!(table.lines().count(), expected.len() + 2);

    let (_, plain) = Profile::record(|| [loss(&weight, &x), loss(&weight, &x)]);
    let twice = (marked("product"), forward, "matmul".to_owned(), 2, 1024, 0);
    assert_eq!((plain.rows().len(), &counts(&plain)[0]), (3, &twice));
    Ok(())
}

fn a_layer_counts_at_its_caller_and_other_work_in_no_pass<D: Device>(device: D) -> Outcome {
    let layer = Linear::<2, 3, f32, D>::new(&mut Rng::new(0), device)?;
    let (result, profile) = Profile::record(|| {
        let x = Tensor::new([1.0, 2.0], device)?; // uploads
        let y = layer.forward(&x); // layer
        y.to_vec() // downloads
    });
    assert_eq!(result?.len(), 3);
    let [upload, linear, download] = &counts(&profile)[..] else {
        panic!("{profile}");
    };
    assert_eq!(
        *upload,
        (marked("uploads"), None, "Tensor::new".to_owned(), 1, 8, 0)
    );
    assert_eq!(
        (linear.0, &*linear.2, linear.4),
        (marked("layer"), "linear", 12)
    );
    assert_eq!(
        *download,
        (marked("downloads"), None, "to_vec".to_owned(), 1, 0, 0)
    );
    Ok(())
}

fn profiles_nest_and_keep_to_their_thread<D: Device>(device: D) -> Outcome {
    let x = vector(&[1.0_f32, 2.0], device)?;
    let (inner, outer) = Profile::record(|| {
        drop(x.exp());
        let (_, inner) = Profile::record(|| x.sin());
        assert!(catch_unwind(|| Profile::record(|| panic!("on purpose"))).is_err());
        std::thread::scope(|scope| drop(scope.spawn(|| x.log())));
        drop(x.cos());
        inner
    });
    let ops = |profile| {
        counts(profile)
            .into_iter()
            .map(|row| row.2)
            .collect::<Vec<_>>()
    };
    assert_eq!(ops(&inner), ["sin"]);
    assert_eq!(ops(&outer), ["exp", "sin", "cos"]);
    Ok(())
}

#[differentiable(wrt(x))]
fn hooked<D: Device>(x: &Scalar<f32, D>) -> Scalar<f32, D> {
    x.map_gradient(|gradient| gradient.tanh()) // hook
}

fn work_in_a_hook_belongs_to_the_backward_pass<D: Device>(device: D) -> Outcome {
    let (x, upstream) = (Tensor::new(1.0, device)?, Tensor::new(0.0, device)?);
    let (result, profile) = Profile::record(|| hooked::vjp(&x, &upstream));
    assert_eq!(result?.1.item()?, 0.0);
    let row = (
        marked("hook"),
        Some(Pass::Backward),
        "tanh".to_owned(),
        1,
        4,
        0,
    );
    assert_eq!(counts(&profile), [row]);
    Ok(())
}

#[test]
fn a_kernel_of_the_users_is_counted() -> Outcome {
    const SOURCE: &str = r#"extern "C" __global__ void one(float* y) { *y = 1; }"#;
    let Some(gpu) = gpu() else { return Ok(()) };
    let (kernel, grid) = (CudaKernel::new("one", SOURCE), Grid::new([1; 3], [1; 3]));
    // SAFETY: one thread writes the one element.
    let launch = || unsafe { kernel.launch(gpu, grid, &[], ()) }; // launches
    let (result, profile) = Profile::record::<tapeless::Result<Scalar<f32, _>>>(launch);
    assert_eq!(result?.item()?, 1.0);
    let row = (marked("launches"), None, "one".to_owned(), 1, 4, 0);
    assert_eq!(counts(&profile), [row]);
    Ok(())
}

on_each_device!(
    work_in_a_hook_belongs_to_the_backward_pass,
    both_passes_are_counted_by_line,
    a_layer_counts_at_its_caller_and_other_work_in_no_pass,
    profiles_nest_and_keep_to_their_thread,
);
