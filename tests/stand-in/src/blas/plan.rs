//! Judges whether cuBLASLt's descriptors, taken together, describe a product that it supports.

use super::descriptors::{Layout, Operation};
use super::product::{Factor, Matrix, Product};
use super::types::{Compute, format, is_transposed};
use super::{Objects, Result, Status};
use crate::driver::Handle;
use crate::finding::require;
use crate::refusal::LibraryStatus;
use crate::rounding::Format;
use crate::settings::SETTINGS;

const EPILOGUE_DEFAULT: i64 = 1;
const EPILOGUE_BIAS: i64 = 4;
const EPILOGUE_BGRADA: i64 = 256;
const EPILOGUE_BGRADB: i64 = 512;

fn matrix(name: &str, layout: Layout) -> Result<Matrix> {
    let Layout {
        order,
        rows,
        columns,
        leading,
        batch_stride,
        ..
    } = layout;
    require!(
        matches!(order, 0 | 1),
        Status::NotSupported,
        "{name} has unknown order {order}"
    );
    require!(
        rows != 0 && columns != 0,
        Status::InvalidValue,
        "{name} is empty"
    );
    let fits = [rows, columns, leading]
        .iter()
        .all(|size| (0..=i32::MAX.into()).contains(size));
    require!(
        fits,
        Status::NotSupported,
        "{name}'s sizes are negative or past 32 bits"
    );
    let (rows, columns, format) = (rows as usize, columns as usize, format(layout.data_type)?);
    let matrix = Matrix {
        address: 0,
        format,
        rows,
        columns,
        row_major: order == 1,
        leading,
        batch_stride,
    };
    // A leading dimension of 0 broadcasts C.
    if name != "C" || leading != 0 {
        matrix.check_leading(name)?;
    }
    Ok(matrix)
}

/// The vector that the epilogue reads or writes.
fn vector(operation: &Operation, d: Matrix) -> Result<Option<Matrix>> {
    let rows = match operation.epilogue {
        EPILOGUE_DEFAULT => return Ok(None),
        EPILOGUE_BIAS | EPILOGUE_BGRADA => d.rows,
        EPILOGUE_BGRADB => d.columns,
        other => return Err(Status::NotSupported.because(format!("unknown epilogue {other}"))),
    };
    require!(
        !d.row_major,
        Status::NotSupported,
        "the bias epilogue needs a column-major D"
    );
    let same_type = operation.bias_type == -1 || format(operation.bias_type)? == d.format;
    require!(
        same_type,
        Status::NotSupported,
        "the bias must have D's type"
    );
    let (address, batch_stride) = (operation.bias as u64, operation.bias_batch_stride);
    Ok(Some(Matrix {
        address,
        rows,
        columns: 1,
        leading: 0,
        batch_stride,
        ..d
    }))
}

/// The factor whose sums are the bias's gradient, if the epilogue makes them.
///
/// The documentation does not say which kernels exist. This has those that a weight's gradient
/// needs, and a caller must cope with any answer, so a refusal is not a finding.
fn summed_factor(operation: &Operation, a: Matrix, b: Matrix) -> Result<Option<Factor>> {
    let factor = match operation.epilogue {
        EPILOGUE_BGRADA => Some((Factor::A, !a.row_major)),
        EPILOGUE_BGRADB => Some((Factor::B, b.row_major)),
        _ => None,
    };
    let exists =
        factor.is_none_or(|(_, strided)| strided && a.columns > 1 && a.format != Format::F64);
    require!(
        exists && (SETTINGS.epilogues || operation.epilogue == EPILOGUE_DEFAULT),
        Status::NotSupported,
        ""
    );
    Ok(factor.map(|it| it.0))
}

impl Objects {
    /// The product still lacks its scalars, its workspace and the addresses of A to D.
    pub(super) fn plan(&mut self, operation: Handle, layouts: [Handle; 4]) -> Result<Product> {
        let operation = *self.operations.get(operation)?;
        let batches = self.layouts.get(layouts[3])?.batches;
        require!(
            batches > 0,
            Status::InvalidValue,
            "the batch count is {batches}"
        );
        let mut operand = |name: &str, handle| {
            let layout = *self.layouts.get(handle)?;
            require!(
                layout.batches == batches,
                Status::InvalidValue,
                "{name} and D differ in batch count"
            );
            matrix(name, layout)
        };
        let a = operand("A", layouts[0])?.transposed_if(is_transposed(operation.transpose_a)?);
        let b = operand("B", layouts[1])?.transposed_if(is_transposed(operation.transpose_b)?);
        let (c, d) = (operand("C", layouts[2])?, operand("D", layouts[3])?);

        let shapes = [a, b, c, d].map(|matrix| (matrix.rows, matrix.columns));
        let (m, n, k) = (d.rows, d.columns, a.columns);
        require!(
            shapes == [(m, k), (k, n), (m, n), (m, n)],
            Status::InvalidValue,
            "the shapes of op(A), op(B), C and D do not fit: {shapes:?}"
        );
        require!(
            operation.transpose_c == 0,
            Status::NotSupported,
            "C cannot be transposed"
        );
        require!(
            (c.format, c.row_major) == (d.format, d.row_major),
            Status::NotSupported,
            "C and D differ in type or order"
        );
        require!(
            operation.pointer_mode == 0,
            Status::NotSupported,
            "the stand-in takes alpha and beta from the host only"
        );
        let compute = Compute::new(operation.compute_type, [a.format, b.format], d.format)?;
        let scale = compute.scale();
        require!(
            format(operation.scale_type)? == scale,
            Status::NotSupported,
            "the scale type must be {scale:?}"
        );
        let (vector, batches) = (vector(&operation, d)?, batches as usize);
        let summed = summed_factor(&operation, a, b)?;
        Ok(Product {
            compute,
            alpha: 1.0,
            beta: 0.0,
            batches,
            a,
            b,
            c,
            d,
            bias: vector.filter(|_| summed.is_none()),
            bias_gradient: summed.zip(vector),
            workspace: (0, 0),
        })
    }
}
