//! The bodies of a fused group's two loops.

use proc_macro2::{Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

use crate::backward::{Pullback, Share};
use crate::fusion::{Group, Node};

pub(super) fn type_name(group: usize) -> Ident {
    format_ident!("__Group{group}")
}

fn value(node: usize) -> Ident {
    format_ident!("v{node}", span = Span::mixed_site())
}

fn gradient(node: usize) -> Ident {
    format_ident!("g{node}", span = Span::mixed_site())
}

pub(super) fn group(id: usize, group: &Group<'_>, pullback: &Pullback<'_>) -> TokenStream {
    let (name, last) = (type_name(id), group.nodes.len() - 1);
    let values: Vec<_> = group
        .nodes
        .iter()
        .enumerate()
        .map(|(position, node)| define(position, node))
        .collect();
    let (inner, result, upstream) = (&values[..last], value(last), gradient(last));
    let define_result = match pullback.saves_result {
        true => quote_spanned!(Span::mixed_site()=> let #result = at.result();),
        false => values[last].clone(),
    };
    let gradients = (0..last)
        .rev()
        .map(|node| sum_shares(node, &pullback.shares[node]));
    let reads = pullback.reads.iter().map(|reads| match reads {
        Some(reads) => quote!(::core::option::Option::Some(#reads)),
        None => quote!(::core::option::Option::None),
    });
    let pass_through = pullback.pass_through;
    quote_spanned! {Span::mixed_site()=>
        struct #name;

        impl __tapeless::Forward for #name {
            #[inline(always)]
            fn forward<N: __tapeless::Nodes>(at: &N) -> __tapeless::Real<N::Lane> {
                #(#values)*
                #result
            }
        }

        impl __tapeless::Backward for #name {
            const READS: &'static [::core::option::Option<u64>] = &[#(#reads),*];
            const PASS_THROUGH: u64 = #pass_through;

            #[inline(always)]
            fn backward<N: __tapeless::Nodes>(at: &mut N) {
                #(#inner)*
                #define_result
                let #upstream = at.upstream();
                #(#gradients)*
            }
        }
    }
}

fn define(position: usize, node: &Node<'_>) -> TokenStream {
    let (name, number) = (value(position), Literal::usize_unsuffixed(position));
    let Node::Op { rule, operands, .. } = node else {
        return quote_spanned!(Span::mixed_site()=> let #name = at.given(#number););
    };
    let (op, operands) = (&rule.name, operands.iter().copied().map(value));
    let formula = quote!(__tapeless::formulas::#op::value(#(#operands),*));
    quote_spanned!(Span::mixed_site()=> let #name = at.computed(#number, #formula);)
}

fn sum_shares(node: usize, shares: &[Share<'_>]) -> TokenStream {
    let (name, number) = (gradient(node), Literal::usize_unsuffixed(node));
    let zero = quote_spanned!(Span::mixed_site()=> at.constant(0.0));
    let share = |share: &Share<'_>| {
        let (op, function) = (&share.rule.name, format_ident!("share_{}", share.position));
        let (upstream, result) = (gradient(share.user), value(share.user));
        let operands = share.operands.iter().copied().map(value);
        let formula =
            quote!(__tapeless::formulas::#op::#function(#upstream, #result, #(#operands),*));
        match share.formula.scales() {
            true => quote!(__tapeless::formulas::zero_with(#upstream, #formula)),
            false => formula,
        }
    };
    let sum = shares
        .iter()
        .map(share)
        .reduce(|sum, share| quote!(#sum + #share))
        .unwrap_or(zero);
    quote_spanned!(Span::mixed_site()=> let #name = at.gradient(#number, #sum);)
}
