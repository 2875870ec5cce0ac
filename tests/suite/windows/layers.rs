//! The layers' types, initial values and errors.

use tapeless::ErrorKind;
use tapeless::prelude::*;

use super::ops::*;
use crate::support::{Outcome, assert_values, values};
use crate::trials::Layout;

dim!(Batch, Width);

#[test]
fn axes_know_their_sizes_at_compile_time() {
    assert_eq!(Every::<Const<7>, 2>::SIZE, Some(4));
    assert_eq!(Slid::<Slid<Const<28>, Tiles<2>>, Tiles<2>>::SIZE, Some(7));
    assert_eq!(
        Slid::<Const<16_000>, Window<400, 160, 2, 3>>::SIZE,
        Some(93)
    );
    assert_eq!(Slid::<Width, Tiles<2>>::SIZE, None);
}

#[test]
fn initial_values_fill_pytorchs_range() -> Outcome {
    let mut rng = Rng::new(0);
    let line = Conv1d::<8, 50, Same<2>, f32, _>::new(&mut rng, Cpu)?;
    let volume = Conv3d::<4, 50, Same<2>, f32, _, Groups<2>>::new(&mut rng, Cpu)?;
    let transposed = ConvTranspose2d::<50, 8, Same<2>, f32, _, Groups<2>>::new(&mut rng, Cpu)?;
    assert_eq!(volume.weight.sizes(), [50, 2, 2, 2, 2]);
    assert_eq!(transposed.weight.sizes(), [50, 4, 2, 2]);
    assert_eq!(transposed.parameter_count(), 808);
    // Each filter has 16 elements.
    for weight in [
        values(&line.weight),
        values(&volume.weight),
        values(&transposed.weight),
    ] {
        let largest = weight.iter().fold(0.0, |largest, it| it.abs().max(largest));
        assert!((0.24..=0.25).contains(&largest), "{largest}");
    }
    let x = Tensor::ones((Batch(1), Const, Width(3), Const::<1>, Width(2)), Cpu)?;
    assert_eq!(
        volume.to_dtype::<f64>()?.forward(&x).shape(),
        (Batch(1), Const::<50>, Width(3), Const, Width(2))
    );
    Ok(())
}

#[test]
fn a_transposed_layer_returns_to_the_type_of_a_skip_connection() -> Outcome {
    type Image<H, W> = Tensor<shape![Batch, 2, H, W], f64, Cpu>;

    #[derive(Module)]
    struct Hourglass {
        down: Conv2d<2, 4, Strided<1, 2>, f64, Cpu, Groups<2>>,
        up: ConvTranspose2d<4, 2, Strided<1, 2>, f64, Cpu, Groups<2>>,
    }

    #[differentiable]
    impl Hourglass {
        fn forward<H: Dim, W: Dim>(&self, x: &Image<H, W>) -> Image<H, W> {
            x + self
                .up
                .forward(self.down.forward(x), (x.dim::<2>(), x.dim::<3>()))
        }
    }

    let mut rng = Rng::new(0);
    let mut model = Hourglass {
        down: Conv2d::new(&mut rng, Cpu)?,
        up: ConvTranspose2d::new(&mut rng, Cpu)?,
    };
    model.down.weight = Param::new(Tensor::ones(model.down.weight.shape(), Cpu)?);
    model.up.weight = Param::new(Tensor::ones(model.up.weight.shape(), Cpu)?);
    (model.down.bias, model.up.bias) = (None, None);
    for width in [3, 4] {
        let x = Tensor::ones((Batch(1), Const, Const::<1>, Width(width)), Cpu)?;
        assert_values(&model.forward(&x), &[3.0, 1.0, 3.0, 1.0][..width].repeat(2));
    }
    Ok(())
}

#[test]
fn sizes_that_disagree_are_spelled_out() {
    let run = |op: Op<Cpu>, sizes: &[&[usize]]| {
        let zeros = |sizes: &&[usize]| Array(sizes.to_vec(), vec![0.0; sizes.iter().product()]);
        let arrays: Vec<_> = sizes.iter().map(zeros).collect();
        op.run(&arrays, Layout::Contiguous, Cpu)
    };
    let convolve = |x, weight, bias| {
        let op = conv2d::<f32, _, _, _>(Window::<3>, Groups::<2>);
        run(op, &[x, x, weight, bias])
    };
    let pool = max_pool1d::<f32, _, _>(Tiles::<5>);
    let transposed = conv_transpose2d::<f32, _, _, _>(Strided::<3, 2>, Ungrouped);
    let outcomes = [
        convolve(&[1, 3, 4, 4], &[2, 1, 3, 3], &[2]),
        convolve(&[1, 2, 4, 4], &[3, 1, 3, 3], &[3]),
        convolve(&[1, 2, 4, 4], &[2, 1, 3, 2], &[2]),
        convolve(&[1, 2, 4, 4], &[2, 1, 3, 3], &[5]),
        convolve(&[1, 2, 2, 4], &[2, 1, 3, 3], &[2]),
        run(pool, &[&[1, 1, 4], &[1, 1, 4]]),
        run(
            transposed,
            &[&[1, 1, 4, 5], &[1, 1, 2, 2], &[1, 1, 3, 3], &[1]],
        ),
        Conv2d::<3, 4, Same<3>, f32, _, Groups<2>>::new(&mut Rng::new(0), Cpu).map(|_| Vec::new()),
    ];
    let messages = [
        "the input `[1, 3, 4, 4]` has 3 channels, but the weight `[2, 1, 3, 3]` is for 2 groups of 1",
        "the weight `[3, 1, 3, 3]` has 3 filters, which do not make 2 equal groups",
        "the weight `[2, 1, 3, 2]` has 2 taps along axis 3, but the window has 3",
        "the bias has sizes [5], but the weight [2, 1, 3, 3] gives 2 channels",
        "a window that spans 3 does not fit axis 2 of `[1, 2, 2, 4]`, which has 2 positions with its padding",
        "a window that spans 5 does not fit axis 2 of `[1, 1, 4]`, which has 4 positions with its padding",
        "to give `[1, 1, 4, 5]` with the weight `[1, 1, 3, 3]`, axis 3 of `[1, 1, 2, 2]` must have size 3",
        "3 channels do not make 2 equal groups",
    ];
    for (outcome, message) in outcomes.into_iter().zip(messages) {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::SizeMismatch);
        let text = error.to_string();
        assert!(
            text.ends_with(message) && text.contains("suite/windows/"),
            "{text}"
        );
    }
}

#[test]
fn a_convolution_lists_its_graphs_as_a_derived_layer_does() {
    let plain = Conv2d::<1, 1, Same<3>, f32, Cpu>::FORWARD_GRAPH;
    let transposed = ConvTranspose2d::<1, 1, Same<3>, f32, Cpu>::FORWARD_GRAPH;
    for (graph, op, more) in [
        (plain, "conv2d", ""),
        (transposed, "conv_transpose2d", ", target"),
    ] {
        let (text, dot) = (graph.to_string(), graph.to_graphviz());
        let steps: Vec<_> = text.lines().flat_map(|it| it.split(" | ").nth(1)).collect();
        let call = format!("x.{op}(self.weight, self.bias, window, groups{more})");
        let pullback = format!("∂x, ∂self.weight, ∂self.bias += pullback of {call} at ∂result");
        assert_eq!(steps, [format!("result = {call}"), pullback]);
        for edge in ["\"self.bias\" -> forward0;", "backward0 -> \"∂self.bias\";"] {
            assert!(dot.contains(edge), "{dot}");
        }
    }
}
