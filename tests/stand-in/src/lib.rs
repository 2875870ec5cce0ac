//! A stand-in for `libcuda` and NVIDIA's libraries, for tests on machines with no GPU.
//!
//! A kernel travels through `ptx` (text to syntax), `decode` (syntax to steps) and
//! `machine` (steps run a warp at a time). `driver` holds the devices' state and defers their
//! work. `api`, `blas`, `dnn` and `nccl` are the exported C functions.
#![cfg(target_os = "linux")]

mod api;
mod blas;
mod decode;
mod dnn;
mod driver;
mod finding;
mod machine;
mod nccl;
mod ptx;
mod refusal;
mod rounding;
mod settings;
