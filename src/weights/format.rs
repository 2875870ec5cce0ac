//! What the reader and the writer both know of safetensors.

use safetensors::Dtype;

use crate::__private::DType;

/// The most bytes in a header or in an index of shards: enough for about 100,000 tensors. Parsing
/// takes a multiple of this in memory.
pub(super) const LONGEST_HEADER: u64 = 16 << 20;

/// The bytes that give the length of the header.
pub(super) const PREFIX: usize = size_of::<u64>();

const DTYPES: [(DType, Dtype); 9] = [
    (DType::F16, Dtype::F16),
    (DType::BF16, Dtype::BF16),
    (DType::F32, Dtype::F32),
    (DType::F64, Dtype::F64),
    (DType::Bool, Dtype::BOOL),
    (DType::U8, Dtype::U8),
    (DType::U32, Dtype::U32),
    (DType::I32, Dtype::I32),
    (DType::I64, Dtype::I64),
];

pub(super) fn in_files(dtype: DType) -> Dtype {
    let pair = DTYPES.iter().find(|pair| pair.0 == dtype);
    pair.expect("safetensors has every dtype").1
}

pub(super) fn in_tensors(dtype: Dtype) -> Option<DType> {
    let pair = DTYPES.iter().find(|pair| pair.1 == dtype);
    pair.map(|pair| pair.0)
}
