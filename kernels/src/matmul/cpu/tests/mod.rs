//! Runs products of many sizes and layouts through every instruction set and several part counts.

mod case;

use self::case::Order::{self, Columns, Rows};
use self::case::{Case, Route, check, layout};
use crate::cpu::isa::Isa;
use crate::{Kernel, Layout, Sizes};

#[test]
fn every_tile_shape() {
    for rows in 1..=14 {
        for columns in (1..=66).chain([127, 128, 129]) {
            let bias = (rows + columns) % 3 > 0;
            for order in [Rows, Columns] {
                let (left, right) = (Rows.layout(rows, 9), order.layout(9, columns));
                Case::<f32>::new(left, right, bias.then_some(1)).check(&[1]);
                Case::<f64>::new(left, right, bias.then_some(1)).check(&[1]);
            }
        }
    }
}

#[test]
fn every_pair_of_layouts() {
    let sizes = [
        (1, 1, 1),
        (1, 37, 21),
        (21, 37, 1),
        (9, 1, 19),
        (3, 101, 17),
        (19, 43, 70),
    ];
    let mut biases = [None, Some(1), Some(0), Some(1), Some(3)]
        .into_iter()
        .cycle();
    for (rows, depth, columns) in sizes {
        for left in Order::ALL.map(|order| order.layout(rows, depth)) {
            for right in Order::ALL.map(|order| order.layout(depth, columns)) {
                check(left, right, biases.next().unwrap(), &[1, 3]);
            }
        }
    }
}

#[test]
fn several_blocks_and_parts_along_each_axis() {
    let sizes = [
        (401, 19, 23),
        (14, 530, 420),
        (7, 3001, 5),
        (2, 300, 3100),
        (1, 50_000, 1),
        (1, 3100, 35),
        (50, 900, 120),
        (17, 2100, 50),
        (700, 300, 1),
    ];
    for (rows, depth, columns) in sizes {
        for (left, right, bias) in [
            (Rows, Columns, Some(1)),
            (Rows, Rows, None),
            (Columns, Rows, Some(2)),
        ] {
            check(
                left.layout(rows, depth),
                right.layout(depth, columns),
                bias,
                &[1, 2, 7],
            );
        }
    }
}

#[test]
fn a_column_or_two_past_the_last_vector() {
    // Alone, after narrow and full panels, beside a packed left operand, and as a block of their own.
    let sizes = [
        (24, 32, 2),
        (25, 35, 17),
        (65, 65, 65),
        (50, 47, 66),
        (31, 401, 130),
        (47, 384, 257),
    ];
    let mut biases = [None, Some(1), Some(3), Some(1)].into_iter().cycle();
    for (rows, depth, columns) in sizes {
        for left in Order::ALL.map(|order| order.layout(rows, depth)) {
            for right in [Rows, Columns].map(|order| order.layout(depth, columns)) {
                check(left, right, biases.next().unwrap(), &[1, 2]);
            }
        }
    }
}

#[test]
fn batches() {
    // Contiguous, repeated, repeated along one axis, and with the batch axes inside the rows.
    let lefts = |rows| {
        [
            [27 * rows, 9 * rows, 9, 1],
            [0, 0, 9, 1],
            [9 * rows, 0, 1, rows],
            [27, 9, 54, 1],
        ]
    };
    let rights = [
        [540, 180, 20, 1],
        [0, 0, 1, 9],
        [180, 0, 20, 1],
        [0, 180, 1, 9],
    ];
    for [outer, inner, rows] in [[2, 3, 7], [2, 3, 1], [2, 1, 13], [1, 1, 5]] {
        for left in lefts(rows).map(|strides| layout(&[outer, inner, rows, 9], &strides)) {
            for right in rights.map(|strides| layout(&[outer, inner, 9, 20], &strides)) {
                check(left, right, Some(1), &[1, 2, 4, 16]);
            }
        }
    }
}

#[test]
fn empty_axes() {
    let contiguous = |sizes: [usize; 3]| Layout::contiguous(Sizes::new(&sizes));
    for [batch, rows, depth, columns] in [
        [0, 3, 4, 5],
        [2, 0, 4, 5],
        [2, 3, 0, 5],
        [2, 3, 4, 0],
        [0; 4],
    ] {
        for bias in [None, Some(2)] {
            let (left, right) = ([batch, rows, depth], [batch, depth, columns]);
            check(contiguous(left), contiguous(right), bias, &[1, 3]);
        }
    }
}

#[test]
fn the_stride_of_a_single_element_is_ignored() {
    const ANY: usize = usize::MAX;
    for (left, right) in [
        (
            layout(&[1, 1, 40], &[ANY, ANY, 1]),
            layout(&[1, 40, 1], &[ANY, 1, ANY]),
        ),
        (layout(&[7, 1], &[1, ANY]), layout(&[1, 33], &[ANY, 1])),
        (layout(&[1, 9], &[ANY, 2]), layout(&[9, 32], &[32, 1])),
        (layout(&[7, 9], &[9, 1]), layout(&[9, 1], &[2, ANY])),
    ] {
        check(left, right, Some(1), &[1, 2]);
    }
}

#[test]
fn zero_times_infinity_is_nan_in_its_own_row_only() {
    for order in [Rows, Columns] {
        let mut case = Case::<f32>::new(Rows.layout(3, 99), order.layout(99, 11), None);
        case.left.memory[98] = f32::INFINITY;
        case.right.memory.fill(0.0);
        for route in Route::all() {
            let output = case.compute(33, |launch| route.run(launch, 1));
            assert!(output[..11].iter().all(|value| value.is_nan()));
            assert_eq!(output[11..], [0.0; 22]);
        }
    }
}

#[test]
fn inexact_sums_are_accurate_and_repeat_their_bits_under_contention() {
    let mut case = Case::<f32>::new(Columns.layout(20, 9000), Rows.layout(9000, 24), Some(1));
    for value in &mut case.left.memory {
        *value = (*value + 2.0).sqrt();
    }
    let expected = case.reference();
    let compute = || {
        case.compute(expected.len(), |launch| {
            Route::Native(Isa::best()).run(launch, 4)
        })
    };
    let first = compute();
    for output in [
        &first,
        &case.compute(expected.len(), |launch| launch.run_on_cpu()),
    ] {
        assert!(
            output
                .iter()
                .zip(&expected)
                .all(|(a, b)| (a - b).abs() < 1e-3)
        );
    }
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..10).for_each(|_| assert!(compute() == first)));
        }
    });
}

#[test]
fn operands_that_break_the_rules_panic() {
    let breakages: [fn(&mut Case<f32>, &mut usize); 8] = [
        |case, _| _ = case.left.memory.pop(),
        |case, _| _ = case.right.memory.pop(),
        |case, _| _ = case.bias.as_mut().unwrap().memory.pop(),
        |case, _| case.bias.as_mut().unwrap().layout.sizes[0] -= 1,
        |case, _| case.right.layout.sizes[0] -= 1,
        // Twice this wraps around to zero.
        |case, _| case.left.layout.strides[0] = 1 << (usize::BITS - 1),
        |case, _| case.left.layout = layout(&[1, 3, 4], &[12, 4, 1]),
        |_, length| *length -= 1,
    ];
    for breakage in breakages {
        let mut case = Case::new(Rows.layout(3, 4), Rows.layout(4, 5), Some(1));
        let mut length = 15;
        breakage(&mut case, &mut length);
        let run = || case.compute(length, |launch| launch.run_on_cpu());
        assert!(std::panic::catch_unwind(run).is_err());
    }
}
