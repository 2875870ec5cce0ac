//! An op that leaves its work to its only use gives the same bits as one that does not.

use tapeless::prelude::*;
use tapeless::{ErrorKind, Profile, Result};

use crate::support::{Outcome, on_each_device, values};

on_each_device!(
    rows_taken_into_segments,
    relu_before_a_max_pool,
    totals_of_formulas,
    a_second_use_sees_the_real_value,
    mistakes_are_reported_by_the_op_that_makes_them,
    gathered_rows_are_never_stored,
);

type Matrix<E, D> = Tensor<shape![Dyn, Dyn], E, D>;
type Ids<D> = Tensor<shape![Dyn], Index<Dyn>, D>;
type Images<D> = Tensor<shape![Dyn, 2, Dyn, Dyn], f32, D>;

/// Keeps an op from its sequel.
#[differentiable]
fn apart<S: Shape, E: Float, D: Device>(x: Tensor<S, E, D>) -> Tensor<S, E, D> {
    x
}

fn bits<S: Shape, E: Float, D: Device>(tensor: &Tensor<S, E, D>) -> Vec<u64> {
    let canonical = |value: f64| if value.is_nan() { f64::NAN } else { value };
    values(tensor)
        .into_iter()
        .map(|value| canonical(value).to_bits())
        .collect()
}

/// Fails unless `$first.$sequel` has the value and the gradient that it has with `apart` between.
macro_rules! assert_same {
    ([$($generics:tt)*] ($x:ident: $type:ty $(, $other:ident: $other_type:ty)*) -> $result:ty,
        ($($first:tt)*) . $($sequel:tt)*) => {{
        #[differentiable(wrt($x))]
        fn joined<$($generics)*>($x: &$type $(, $other: $other_type)*) -> $result {
            let between = $($first)*;
            between.$($sequel)*
        }

        #[differentiable(wrt($x))]
        fn separate<$($generics)*>($x: &$type $(, $other: $other_type)*) -> $result {
            apart($($first)*).$($sequel)*
        }

        let (plain, what) = (joined(&$x $(, $other)*), stringify!($($sequel)*));
        let upstream = Tensor::normal(plain.shape(), &mut Rng::new(9), plain.device())?;
        let (value, gradient) = joined::vjp(&$x $(, $other)*, &upstream)?;
        let expected = separate::vjp(&$x $(, $other)*, &upstream)?;
        assert!(bits(&plain) == bits(&expected.0), "{what}: the plain value");
        assert!(bits(&value) == bits(&expected.0), "{what}: the value");
        assert!(bits(&gradient) == bits(&expected.1), "{what}: the gradient");
    }};
}

fn ids<D: Device>(count: usize, bound: usize, rng: &mut Rng, device: D) -> Result<Ids<D>> {
    let picks: Vec<_> = (0..count).map(|_| rng.next_u64() % bound as u64).collect();
    Tensor::from_indices(&picks, (Dyn(count),), Dyn(bound), device)
}

fn segments_of<E: Float, D: Device>([rows, width, edges, bins]: [usize; 4], device: D) -> Outcome {
    let rng = &mut Rng::new(1);
    // Transposed, and with ties.
    let x = Matrix::<E, D>::normal((Dyn(width), Dyn(rows)), rng, device)?;
    let x = (x * 3.0).floor().transpose::<0, 1>();
    let (from, to) = (
        &ids(edges, rows, rng, device)?,
        &ids(edges, bins, rng, device)?,
    );
    macro_rules! each {
        ($($reduction:ident)*) => {$(assert_same!(
            [E: Float, D: Device] (x: Matrix<E, D>, from: &Ids<D>, to: &Ids<D>) -> Matrix<E, D>,
            (x.index_select::<0, _>(from)).$reduction(to)
        );)*};
    }
    each!(segment_sum segment_mean segment_max);
    Ok(())
}

fn rows_taken_into_segments<D: Device>(device: D) -> Outcome {
    for sizes in [
        [7, 3, 20, 9],
        [5, 1, 5, 4],
        [4, 2, 0, 3],
        [0, 2, 0, 3],
        [3, 0, 4, 2],
    ] {
        segments_of::<f32, D>(sizes, device)?;
    }
    segments_of::<bf16, D>([7, 3, 20, 9], device)
}

#[test]
fn many_rows_taken_into_segments_by_several_threads() -> Outcome {
    segments_of::<f32, _>([900, 37, 5000, 700], Cpu)?;
    segments_of::<f64, _>([900, 83, 5000, 700], Cpu)?;
    segments_of::<f16, _>([900, 83, 5000, 700], Cpu)
}

#[test]
fn the_last_row_of_a_long_segment_can_win() -> Outcome {
    for count in [256, 257] {
        let ascending: Vec<_> = (0..count).map(|row| row as f32).collect();
        let x = Matrix::from_slice(&ascending, (Dyn(count), Dyn(1)), Cpu)?;
        let from = Ids::from_indices(&Vec::from_iter(0..count), (Dyn(count),), Dyn(count), Cpu)?;
        let to = Ids::from_indices(&vec![0; count], (Dyn(count),), Dyn(1), Cpu)?;
        let (_, gradient) = messages::value_and_grad(&x, &from, &to)?;
        assert_eq!(
            values(&gradient),
            [vec![0.0; count - 1], vec![1.0]].concat()
        );
    }
    Ok(())
}

#[test]
fn edges_are_sorted_again_only_when_they_change() -> Outcome {
    crate::support::alone(|| {
        let x = Matrix::from_slice(&[1.0, 2.0, 4.0], (Dyn(3), Dyn(1)), Cpu)?;
        let ends = |nodes: [usize; 2]| Ids::from_indices(&nodes, (Dyn(2),), Dyn(3), Cpu);
        let step = |from: &Ids<Cpu>, to: &Ids<Cpu>| -> Result<_> {
            let (outcome, profile) = Profile::record(|| messages::value_and_grad(&x, from, to));
            let kernels: usize = profile.rows().iter().map(|row| row.kernels).sum();
            outcome.map(|(total, gradient)| ((values(&total)[0], values(&gradient)), kernels))
        };
        let held = Cpu.memory().live_bytes;
        let (from, to) = (ends([0, 1])?, ends([2, 2])?);
        let (first, kernels) = step(&from, &to)?;
        assert_eq!(first, (2.0, vec![0.0, 1.0, 0.0]));
        assert_eq!(step(&from, &to)?, (first, kernels - 2));
        assert_eq!(step(&ends([2, 1])?, &to)?.0, (4.0, vec![0.0, 0.0, 1.0]));
        assert_eq!(step(&from, &ends([0, 1])?)?.0, (3.0, vec![1.0, 1.0, 0.0]));
        assert_eq!(step(&from, &from)?.0, (3.0, vec![1.0, 1.0, 0.0]));
        drop((from, to));
        assert_eq!(Cpu.memory().live_bytes, held);
        Ok(())
    })
}

fn relu_before_a_max_pool<D: Device>(device: D) -> Outcome {
    let shape = (Dyn(3), Const, Dyn(6), Dyn(10));
    let mut elements = Images::normal(shape, &mut Rng::new(2), Cpu)?
        .floor()
        .to_vec()?;
    let edges = [f32::NAN, f32::NEG_INFINITY, f32::INFINITY, -0.0];
    (elements.iter_mut().step_by(23).zip(edges.iter().cycle())).for_each(|(to, &edge)| *to = edge);
    let x = Images::from_slice(&elements, shape, device)?;
    macro_rules! each {
        ($($window:expr),*) => {$(assert_same!(
            [D: Device] (x: Images<D>) -> Images<D>, (x.relu()).max_pool2d($window).retype()
        );)*};
    }
    // The last has windows that are all padding.
    each!(Tiles::<2>, Window::<3, 2, 1>, Window::<2, 1, 3>);
    Ok(())
}

fn totals_of<E: Float, D: Device>(sizes: [usize; 2], device: D) -> Outcome {
    let rng = &mut Rng::new(3);
    let x = Matrix::<E, D>::normal((Dyn(sizes[0]), Dyn(sizes[1])), rng, device)?;
    let row = &Tensor::normal((Dyn(sizes[1]),), rng, device)?;
    assert_same!(
        [E: Float, D: Device] (x: Matrix<E, D>, row: &Tensor<shape![Dyn], E, D>) -> Tensor<(), E, D>,
        ((x - row).square()).mean()
    );
    // This one's gradient reads its result.
    assert_same!([E: Float, D: Device] (x: Matrix<E, D>) -> Tensor<(), E, D>, (x.exp()).sum());
    Ok(())
}

fn totals_of_formulas<D: Device>(device: D) -> Outcome {
    totals_of::<f32, D>([0, 5], device)?;
    totals_of::<f32, D>([61, 67], device)
}

#[test]
fn totals_of_every_precision_by_several_threads() -> Outcome {
    totals_of::<f32, _>([1201, 307], Cpu)?;
    totals_of::<f64, _>([1201, 307], Cpu)?;
    totals_of::<bf16, _>([61, 67], Cpu)
}

fn a_second_use_sees_the_real_value<D: Device>(device: D) -> Outcome {
    #[differentiable]
    fn both<D: Device>(x: &Matrix<f32, D>, ids: &Ids<D>) -> [Matrix<f32, D>; 2] {
        let rows = x.index_select::<0, _>(ids);
        [rows.segment_sum(ids), rows]
    }

    let x = Matrix::from_slice(&[1.0, 2.0], (Dyn(2), Dyn(1)), device)?;
    let ids = Ids::from_indices(&[1, 1, 0], (Dyn(3),), Dyn(2), device)?;
    let [sums, rows] = both(&x, &ids).each_ref().map(values);
    assert_eq!((sums, rows), (vec![1.0, 4.0], vec![2.0, 2.0, 1.0]));
    Ok(())
}

#[differentiable(wrt(x))]
fn messages<D: Device>(x: &Matrix<f32, D>, from: &Ids<D>, to: &Ids<D>) -> Tensor<(), f32, D> {
    x.index_select::<0, _>(from).segment_max(to).sum()
}

fn mistakes_are_reported_by_the_op_that_makes_them<D: Device>(device: D) -> Outcome {
    let (rng, x) = (&mut Rng::new(4), Matrix::zeros((Dyn(4), Dyn(2)), device)?);
    for ([bound, edges], op) in [([5, 6], "`index_select`"), ([4, 7], "`segment_max`")] {
        let (from, to) = (ids(6, bound, rng, device)?, ids(edges, 3, rng, device)?);
        let error = messages::value_and_grad(&x, &from, &to).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::SizeMismatch);
        assert!(error.to_string().starts_with(op), "{error}");
    }
    Ok(())
}

fn gathered_rows_are_never_stored<D: Device>(device: D) -> Outcome {
    crate::support::alone(|| {
        let (rng, [edges, width]) = (&mut Rng::new(5), [500, 128]);
        let x = Matrix::normal((Dyn(4), Dyn(width)), rng, device)?;
        let (from, to) = (ids(edges, 4, rng, device)?, ids(edges, 4, rng, device)?);
        let _ = messages::value_and_grad(&x, &from, &to)?;
        assert!(device.memory().peak_bytes < edges * width * size_of::<f32>() / 4);
        Ok(())
    })
}

#[test]
fn a_users_method_of_the_same_name_sees_the_real_value() -> Outcome {
    trait Picks {
        fn sum(self, position: usize) -> f32;
    }

    impl Picks for Matrix<f32, Cpu> {
        fn sum(self, position: usize) -> f32 {
            values(&self)[position] as f32
        }
    }

    #[differentiable]
    fn second_square(x: &Matrix<f32, Cpu>) -> f32 {
        let squares: Matrix<f32, Cpu> = x.detach().square();
        squares.sum(1)
    }

    let x = Matrix::ones((Dyn(100), Dyn(100)), Cpu)? * 3.0;
    assert_eq!(second_square(&x), 9.0);
    Ok(())
}

#[test]
fn anomaly_mode_may_start_before_a_recomputation_or_in_its_first_run() -> Outcome {
    #[differentiable(recompute)]
    fn pooled(x: &Images<Cpu>) -> Tensor<(), f32, Cpu> {
        x.relu().max_pool2d(Tiles::<2>).sum()
    }

    #[differentiable(wrt(x))]
    fn watched(x: &Images<Cpu>) -> Tensor<(), f32, Cpu> {
        pooled(x).inspect_gradient(|_| {
            tapeless::detect_anomalies(true);
        })
    }

    #[differentiable(wrt(x), recompute)]
    fn midway(x: &Images<Cpu>) -> Tensor<(), f32, Cpu> {
        let pooled = x.relu().max_pool2d(Tiles::<2>);
        tapeless::detect_anomalies(true);
        pooled.sum()
    }

    crate::support::alone(|| {
        let shape = (Dyn(1), Const, Dyn(2), Dyn(2));
        let x = Images::from_slice(&[1.0, 4.0, 2.0, 3.0, -1.0, -2.0, -3.0, -4.0], shape, Cpu)?;
        for value_and_grad in [watched::value_and_grad, midway::value_and_grad] {
            let (_, gradient) = value_and_grad(&x)?;
            assert_eq!(values(&gradient), [0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
            assert!(tapeless::detect_anomalies(false));
        }
        Ok(())
    })
}
