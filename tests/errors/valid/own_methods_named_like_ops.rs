use tapeless::prelude::*;

type Vector = Tensor<shape![2], f32, Cpu>;
type Rate = f64;

struct Grid(usize);

impl Grid {
    fn reshape(&mut self, sizes: [usize; 2]) {
        self.0 = sizes[0] * sizes[1];
    }

    fn softmax(&self) -> f64 {
        self.0 as f64
    }

    fn narrow(&mut self, by: usize) -> usize {
        self.0 -= by;
        self.0
    }

    fn flatten(self, layers: usize) -> usize {
        self.0 * layers
    }

    fn permute<const FROM: usize>(&self) -> &usize {
        &self.0
    }
}

#[differentiable]
fn cells(shared: &Grid, borrowed: &mut Grid) -> usize {
    let mut changed = Grid(5);
    changed.narrow(1);
    borrowed.narrow(2);
    let (moved, lent) = (Grid(2), shared.permute::<1>());
    let consumed = Grid(3);
    *lent + *changed.permute::<1>() + moved.flatten(10) + consumed.flatten(100) + Grid(1).flatten(1000)
}

#[differentiable]
fn rate(steps: usize) -> Rate {
    let mut total = 0.0;
    total += steps as f64;
    total
}

#[differentiable(wrt(x))]
fn loss(x: &Vector, switch: &str) -> Tensor<shape![], f32, Cpu> {
    let mut grid = Grid(0);
    grid.reshape([2, 3]);
    match switch.is_empty() {
        false if switch.starts_with("on") => x.sum() * grid.softmax() * rate(2),
        _ => x.sum(),
    }
}

fn main() -> tapeless::Result<()> {
    let (_, gradient) = loss::value_and_grad(&Tensor::new([1.0, 2.0], Cpu)?, "on")?;
    assert_eq!(gradient.to_vec()?, [12.0, 12.0]);
    let mut borrowed = Grid(9);
    assert_eq!(cells(&Grid(1), &mut borrowed), 1325);
    assert_eq!(borrowed.0, 7);
    Ok(())
}
