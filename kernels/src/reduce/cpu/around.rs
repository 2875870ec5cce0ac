//! The blocks of a sum whose terms depend on each element's distance from a centre.

use std::ops::Range;

use super::view::View;
use crate::Input;
use crate::cpu::compute::Compute;
use crate::cpu::isa::Isa;
use crate::cpu::scratch::Scratch;
use crate::cpu::slices::{self, BLOCK};
use crate::reduce::Term;

/// Which terms to sum, and the centre of each output.
#[derive(Clone, Copy)]
pub(super) struct Around<'a> {
    pub(super) term: Term,
    pub(super) centres: Input<'a>,
}

impl Around<'_> {
    /// Sums at most one block of `terms` for the group of the view that starts at output `first`.
    pub(super) fn sum<T: Compute>(
        &self,
        isa: Isa,
        view: &View<'_>,
        (first, terms): (usize, Range<usize>),
        totals: &mut [T],
    ) {
        let centres = &self.centres.host::<T>()[first..][..totals.len()];
        let block = Block {
            view,
            start: view.first_term(first),
            terms,
            centres,
        };
        isa.run(
            #[inline(always)]
            |isa| match self.term {
                Term::Square => block.sum(
                    isa,
                    totals,
                    #[inline(always)]
                    |x, centre| (x - centre) * (x - centre),
                ),
                Term::Exponential => block.sum(
                    isa,
                    totals,
                    #[inline(always)]
                    |x, centre| {
                        let distance = if x == centre { T::ZERO } else { x - centre };
                        distance.probability_on(isa)
                    },
                ),
            },
        );
    }
}

struct Block<'a, T> {
    view: &'a View<'a>,
    start: usize,
    terms: Range<usize>,
    centres: &'a [T],
}

impl<T: Compute> Block<'_, T> {
    #[inline(always)]
    fn sum(self, isa: Isa, totals: &mut [T], term: impl Fn(T, T) -> T) {
        let Self {
            view,
            start,
            terms,
            centres,
        } = self;
        let mut spare = Scratch::<T>::new(BLOCK);
        if view.width == 1 {
            let mut mapped = Scratch::<T>::new(terms.len());
            let end = start + (totals.len() - 1) * view.terms + terms.end;
            let values = view.source.read(isa, start + terms.start..end, &mut spare);
            for (row, (total, &centre)) in totals.iter_mut().zip(centres).enumerate() {
                let row = &values[row * view.terms..][..terms.len()];
                slices::map_into(
                    row,
                    &mut mapped,
                    #[inline(always)]
                    |x| term(x, centre),
                );
                *total = slices::sum(&mapped);
            }
            return;
        }
        totals.fill(T::ZERO);
        for row in terms.map(|term| start + term * view.width) {
            let values = view.source.read(isa, row..row + totals.len(), &mut spare);
            for ((total, &x), &centre) in totals.iter_mut().zip(values).zip(centres) {
                *total = *total + term(x, centre);
            }
        }
    }
}
