//! The ops that have no gradient, on strided operands with long and with empty axes.

use tapeless::data::GraphBatch;
use tapeless::prelude::*;

use crate::support::{Outcome, on_each_device};
use crate::trials::Layout;

on_each_device!(conversions_searches_and_draws, constructors_past_65535);

const LONG: usize = 66_000;

fn conversions_searches_and_draws<D: Device>(device: D) -> Outcome {
    for [rows, columns] in [[LONG, 1], [1, LONG], [5, 7], [0, 2]] {
        let (shape, rng) = ((Dyn(rows), Dyn(columns)), &mut Rng::new(0));
        // Each row has a single 1, and the last row has it last.
        let peak = |row: usize| (columns - 1 + (rows - 1 - row) * 3) % columns;
        let is_peak = |at: usize| at % columns == peak(at / columns);
        let peaks = Vec::from_iter((0..rows).map(peak));
        let bits = Vec::from_iter((0..rows * columns).map(|at| usize::from(is_peak(at))));
        let flags = Vec::from_iter(bits.iter().map(|&bit| bit == 1));
        let numbers = Vec::from_iter(bits.iter().map(|&bit| bit as f64));
        let x: Tensor<_, f32, D> = Layout::Reversed.floats(&numbers, shape, device)?;

        assert!(x.to_indices(Dyn(2))?.to_vec()? == bits);
        assert!(x.to_bins(0.0, 1.0, Dyn(2))?.to_vec()? == bits);
        assert!(x.argmax::<1>().to_vec()? == peaks);
        assert!(x.bernoulli(rng).to_vec()? == flags);

        let logits = Vec::from_iter(numbers.iter().map(|number| number.ln()));
        let logits: Tensor<_, f32, D> = Layout::Reversed.floats(&logits, shape, device)?;
        assert!(logits.categorical::<1>(rng).to_vec()? == peaks);

        let indices = Layout::Reversed.indices(&peaks, (shape.0,), columns, device)?;
        assert!(indices.one_hot::<bool>().to_vec()? == flags);

        let line = Layout::Reversed.tensor(&flags, true, (Dyn(flags.len()),), device)?;
        let offsets = Vec::from_iter((0..flags.len()).filter(|&at| flags[at]));
        assert!(line.nonzero().to_vec()? == offsets);
    }
    Ok(())
}

fn constructors_past_65535<D: Device>(device: D) -> Outcome {
    let in_order = Vec::from_iter(0..LONG);
    assert!(Tensor::arange(Dyn(LONG), device)?.to_vec()? == in_order);

    let mut shuffled = Tensor::randperm(Dyn(LONG), &mut Rng::new(0), device)?.to_vec()?;
    assert!(shuffled != in_order);
    shuffled.sort_unstable();
    assert!(shuffled == in_order);

    let drawn = Tensor::randint((Dyn(LONG),), Dyn(LONG), &mut Rng::new(0), device)?.to_vec()?;
    let on_cpu = Tensor::randint((Dyn(LONG),), Dyn(LONG), &mut Rng::new(0), Cpu)?.to_vec()?;
    assert!(drawn == on_cpu && (65_536..LONG).contains(drawn.iter().max().unwrap()));

    let batch = GraphBatch::<Dyn, Dyn, Dyn, D>::new(vec![(1, [[0, 0]]); LONG], device)?;
    assert!(batch.graphs.to_vec()? == in_order && batch.targets.to_vec()? == in_order);
    Ok(())
}
