use tapeless::prelude::*;

type Tokens<const C: usize> = Tensor<shape![Dyn, 16, { C }], f32, Cpu>;

#[differentiable]
fn attend(x: &Tokens<64>, shared: &Tokens<24>) -> Tokens<64> {
    let queries = x.split_heads(Const::<8>);
    let keys = shared.split_heads(Const::<3>).repeat_heads(queries);
    queries.causal_attention(keys, keys).merge_heads()
}

fn main() {}
