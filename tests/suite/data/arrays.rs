//! .npy and IDX files.

use tapeless::data::Array;
use tapeless::prelude::*;
use tapeless::{ErrorKind, Result};

use super::{bomb, file, gzipped};
use crate::support::{Outcome, on_each_device};

pub fn npy(descr: &str, shape: &str, elements: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}  \n");
    with_header(&header, elements)
}

fn with_header(header: &str, elements: &[u8]) -> Vec<u8> {
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\0", &length[..], header.as_bytes(), elements].concat()
}

pub fn idx(code: u8, sizes: &[u32], elements: &[u8]) -> Vec<u8> {
    let mut bytes = vec![0, 0, code, sizes.len() as u8];
    bytes.extend(sizes.iter().flat_map(|size| size.to_be_bytes()));
    [&bytes, elements].concat()
}

fn read(bytes: &[u8]) -> Result<Array> {
    Array::read(file(bytes))
}

#[test]
fn every_element_type_is_read_in_each_byte_order_and_format() -> Outcome {
    // NumPy's type, IDX's, and an element with its most significant byte first.
    let cases: [(_, _, &[u8], _, f64); 12] = [
        ("b1", None, &[1], "bool", 1.0),
        ("u1", Some(0x08), &[0xfe], "u8", 254.0),
        ("i1", Some(0x09), &[0xfe], "i8", -2.0),
        ("u2", None, &[0xff, 0xfe], "u16", 65534.0),
        ("i2", Some(0x0b), &[0xff, 0xfe], "i16", -2.0),
        ("u4", None, &(!1u32).to_be_bytes(), "u32", 4294967294.0),
        ("i4", Some(0x0c), &(-2i32).to_be_bytes(), "i32", -2.0),
        (
            "u8",
            None,
            &(1u64 << 63).to_be_bytes(),
            "u64",
            9223372036854775808.0,
        ),
        ("i8", None, &(-2i64).to_be_bytes(), "i64", -2.0),
        ("f2", None, &[0xbe, 0], "f16", -1.5),
        ("f4", Some(0x0d), &(-1.5f32).to_be_bytes(), "f32", -1.5),
        ("f8", Some(0x0e), &0.1f64.to_be_bytes(), "f64", 0.1),
    ];
    for (descr, code, big, dtype, value) in cases {
        let little: Vec<_> = big.iter().rev().copied().collect();
        let mut files = vec![
            npy(&format!("<{descr}"), "(1,)", &little),
            gzipped(&npy(&format!(">{descr}"), "(1,)", big)),
        ];
        files.extend(code.map(|code| idx(code, &[1], big)));
        for bytes in files {
            let array = read(&bytes)?;
            assert_eq!((array.dtype(), array.to_vec()?), (dtype, vec![value]));
        }
    }
    Ok(())
}

#[test]
fn orders_versions_and_edge_shapes() -> Outcome {
    let header = r#"{"shape":(2L,3L,2L),"fortran_order":True,"descr":"|u1"}"#;
    let columns = read(&with_header(
        header,
        &[0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11],
    ))?;
    assert_eq!(columns.sizes(), [2, 3, 2]);
    assert_eq!(columns.to_vec::<u8>()?, (0..12).collect::<Vec<_>>());

    let mut later = npy("|u1", "()", &[7]);
    later.splice(10..10, [0, 0]);
    for version in [2, 3] {
        later[6] = version;
        let scalar = read(&later)?;
        assert_eq!((scalar.sizes(), scalar.to_vec()?), (&[][..], vec![7u8]));
    }
    let empty = read(&idx(0x08, &[u32::MAX, u32::MAX, u32::MAX, 0], &[]))?;
    assert!(empty.to_vec::<u8>()?.is_empty());
    Ok(())
}

#[test]
fn an_element_that_does_not_fit_is_named() -> Outcome {
    let ending_in = |last: f64| {
        read(&npy(
            "<f8",
            "(1, 2)",
            [1.0, last].map(f64::to_le_bytes).as_flattened(),
        ))
    };
    let errors = [
        (ending_in(1.5)?.to_vec::<i32>().err(), "1.5, which i32"),
        (ending_in(256.0)?.to_vec::<u8>().err(), "256.0, which u8"),
        (ending_in(2.0)?.to_vec::<bool>().err(), "2.0, which bool"),
        (ending_in(f64::NAN)?.to_vec::<u8>().err(), "NaN, which u8"),
        (ending_in(1e39)?.to_vec::<f32>().err(), "1e39, which f32"),
    ];
    for (error, fault) in errors {
        let ending = format!("the element at [0, 1] is {fault} cannot hold");
        assert!(error.expect(fault).to_string().ends_with(&ending));
    }
    assert_eq!(
        ending_in(f64::INFINITY)?.to_vec::<f32>()?,
        [1.0, f32::INFINITY]
    );
    let large = read(&npy("<i8", "(1,)", &i64::MAX.to_le_bytes()))?;
    assert_eq!(large.to_vec::<i64>()?, [i64::MAX]);
    Ok(())
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let good = npy("|u1", "(3,)", &[1, 2, 3]);
    let mut flipped = gzipped(&good);
    let checksum = flipped.len() - 8;
    flipped[checksum] ^= 1;
    let cases: [(&[u8], &str); 21] = [
        (&[], "the file is empty"),
        (b"<html>", "not a .npy or IDX file"),
        (b"PK\x03\x04", ".npz"),
        (&good[..20], "ends inside its header"),
        (&good[..good.len() - 1], "take 3 bytes, and it has 2"),
        (&[&good[..], &[0]].concat(), "more data than the 3 bytes"),
        (&flipped, "gzip data is damaged"),
        (b"\x93NUMPY\x04\0", "version 4.0"),
        (
            b"\x93NUMPY\x02\0\xff\xff\xff\xff",
            "claims 4294967295 bytes",
        ),
        (&npy("|O", "(1,)", &[]), "pickled"),
        (&npy("<U5", "(1,)", &[]), "type \"<U5\""),
        (&npy("=f4", "(1,)", &[]), "no byte order"),
        (&with_header("{'descr': [('x', '<f4')]}", &[]), "records"),
        (&npy("|u1", "(-1,)", &[]), "malformed"),
        (&npy("|u1", "(1,), 'shape': (1,)", &[0]), "malformed"),
        (
            &npy("|u1", &format!("({})", "1,".repeat(65)), &[0]),
            "65 axes",
        ),
        (
            &npy("<f8", "(4294967296, 4294967296)", &[]),
            "limit of 2147483648",
        ),
        (&idx(0x0a, &[1], &[0]), "0x0a is no element type"),
        (&idx(0x08, &[1 << 31], &[0]), "cut short"),
        (&bomb(&good, 0), "more data than the 3 bytes"),
        (
            &bomb(&idx(0x08, &[100_000; 2], &[]), 0),
            "more than the limit",
        ),
    ];
    for (bytes, fault) in cases {
        let file = file(bytes);
        let error = Array::read(&file).expect_err(fault);
        assert_eq!(
            (error.kind(), error.location().file()),
            (ErrorKind::InvalidFile, file!())
        );
        let (text, path) = (error.to_string(), file.path().to_string_lossy());
        assert!(text.contains(fault) && text.contains(&*path), "{text}");
    }
    assert_eq!(Array::read("absent.npy").unwrap_err().kind(), ErrorKind::Io);
    assert!(Array::read_within(file(&good), 2).is_err());
    assert!(Array::read_within(file(&good), 3).is_ok());
}

fn a_tensor_must_have_the_files_sizes<D: Device>(device: D) -> Outcome {
    let array = read(&idx(0x08, &[1, 2], &[3, 4]))?;
    let tensor = |rows, columns| array.to_tensor::<_, f32, D>((Dyn(rows), Dyn(columns)), device);
    assert_eq!(tensor(1, 2)?.to_vec()?, [3.0, 4.0]);
    let error = tensor(2, 1).unwrap_err().to_string();
    assert!(error.ends_with("its sizes are [1, 2], not [2, 1]"));
    Ok(())
}

on_each_device!(a_tensor_must_have_the_files_sizes);
