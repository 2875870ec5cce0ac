//! The `--device` option of the examples.
//!
//! A device is a type, so a program that chooses one as it runs is generic over `D: Device`, and
//! has one `match` that calls it with either.

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DeviceName {
    Cpu,
    Cuda,
}
