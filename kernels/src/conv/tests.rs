//! The direct method against unfolding, on small integers, whose sums are exact in any order.

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Convolve, Direction, Geometry, WeightGradient, cpu, direct};
use crate::cpu::isa::Isa;
use crate::matmul::cpu::tabled::HasRoutines;
use crate::sweep::Sweep;
use crate::{Input, Layout, Output, Sizes, random};

fn draw(seed: u64, number: usize, limit: usize) -> usize {
    random::block(seed, number as u64)[0] as usize % limit
}

/// A geometry whose channels and windows end part-way through vectors, strips and tiles.
fn geometry(seed: u64) -> Option<Geometry> {
    let mut drawn = 0..;
    let mut up_to = |most| 1 + draw(seed, drawn.next().unwrap(), most);
    let (axes, groups, batch) = (up_to(3), up_to(2), up_to(5));
    let [mut images, mut results] = [(); 2].map(|()| vec![batch, groups * (8 + up_to(40))]);
    let (mut sweeps, is_strided) = ([Sweep::UNIT; 3], up_to(3) == 1);
    for sweep in &mut sweeps[3 - axes..] {
        *sweep = Sweep {
            kernel: up_to(if axes == 3 { 2 } else { 4 }),
            stride: if is_strided { up_to(3) } else { 1 },
            padding: [up_to(3) - 1, up_to(3) - 1],
            dilation: up_to(2),
        };
        let size = up_to([400, 22, 6][axes - 1]);
        images.push(size);
        results.push(sweep.windows(size)?);
    }
    let [images, results] = [images, results].map(|sizes| Sizes::new(&sizes));
    Some(Geometry {
        images,
        results,
        sweeps,
        groups,
    })
}

struct Integers<T>(Vec<T>, Layout);

impl<T: HasRoutines> Integers<T> {
    fn new(count: usize, seed: u64) -> Self {
        let values = (0..count).map(|number| T::rounded(draw(seed, number, 9) as f64 - 4.0));
        Self(values.collect(), Layout::contiguous(Sizes::new(&[count])))
    }

    fn input(&self) -> Input<'_> {
        Input::on_host(cast_slice(&self.0), T::DTYPE, &self.1)
    }

    fn written(&self, write: impl FnOnce(Output<'_>)) -> Vec<T> {
        let mut values = vec![T::rounded(f64::NAN); self.0.len()];
        write(Output::on_host(cast_slice_mut(&mut values), T::DTYPE));
        values
    }
}

/// Returns how many of the three kernels the direct method suits.
fn compare<T: HasRoutines>(geometry: Geometry) -> usize {
    let counts = [
        geometry.images,
        geometry.results,
        geometry.weight_matrices().sizes,
    ];
    let [images, results, weight] =
        [0, 1, 2].map(|at| Integers::<T>::new(counts[at].count(), at as u64));
    let mut compared = 0;
    for (direction, from, to) in [
        (Direction::Forward, &images, &results),
        (Direction::Transposed, &results, &images),
    ] {
        let Some(plan) = direct::Plan::new(&geometry, direction) else {
            continue;
        };
        let bias = Integers::<T>::new(geometry.towards(direction).2.channels, 3);
        let convolved = |method: &dyn Fn(Convolve<'_>)| {
            to.written(|output| {
                method(Convolve {
                    geometry,
                    direction,
                    input: from.input(),
                    weight: weight.input(),
                    bias: Some(bias.input()),
                    output,
                });
            })
        };
        let expected = convolved(&cpu::convolve_in::<T>);
        for isa in Isa::available() {
            let found = convolved(&|launch| direct::convolve::<T>(launch, &plan, isa));
            assert!(found == expected, "{direction:?} on {isa:?}: {geometry:?}");
        }
        compared += 1;
    }
    if let Some(plan) = direct::Plan::new(&geometry, Direction::Forward) {
        let gradient = |method: &dyn Fn(WeightGradient<'_>)| {
            weight.written(|output| {
                method(WeightGradient {
                    geometry,
                    images: images.input(),
                    results: results.input(),
                    output,
                });
            })
        };
        let expected = gradient(&cpu::weight_gradient_in::<T>);
        for isa in Isa::available() {
            let found = gradient(&|launch| direct::weight_gradient::<T>(launch, &plan, isa));
            assert!(
                found == expected,
                "the weight's gradient on {isa:?}: {geometry:?}"
            );
        }
        compared += 1;
    }
    compared
}

#[test]
fn the_direct_method_equals_unfolding() {
    let geometries = (0..150).filter_map(geometry);
    let compared: usize = geometries
        .map(|it| compare::<f32>(it) + compare::<f64>(it))
        .sum();
    assert!(
        compared > 400,
        "the direct method ran only {compared} times"
    );
}

/// One channel lies past the last whole vector, and is computed on its own. Chance gives neither
/// case: more terms than are summed at a time, and a weight's gradient whose taps lie close together.
#[test]
fn a_lone_channel_is_summed_in_several_steps() {
    let window = Sweep {
        kernel: 3,
        ..Sweep::UNIT
    };
    for (batch, size) in [(2, 20), (800, 4)] {
        let geometry = Geometry {
            images: Sizes::new(&[batch, 49, size, size]),
            results: Sizes::new(&[batch, 49, size - 2, size - 2]),
            sweeps: [Sweep::UNIT, window, window],
            groups: 1,
        };
        assert_eq!(compare::<f32>(geometry) + compare::<f64>(geometry), 6);
    }
}
