//! CSV files.

use tapeless::data::{DecimalMark, Table, TableOptions};
use tapeless::{ErrorKind, Result};

use super::{bomb, file, gzipped};
use crate::support::Outcome;

const HEADER: &str = "Länge,mass,kind\n";
const ROWS: &str = "5.1,1400,oak\n-0.25,12000.5,oak\n6,870,“elm”\n7.5,2300,“elm”\n";

/// The header if there is one, and then each column. The last is read as classes.
pub fn contents(table: &Table) -> Result<String> {
    let mut text = table.names().map_or("-".into(), |names| names.join("|"));
    for column in 0..table.column_count() - 1 {
        text += &format!(" {:?}", table.numbers(column)?);
    }
    let classes = table.classes(table.column_count() - 1)?;
    Ok(format!(
        "{text} {} {:?}",
        classes.names.join("|"),
        classes.labels
    ))
}

fn read(bytes: &[u8]) -> Result<String> {
    contents(&Table::read(file(bytes))?)
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    let units = [0xfeff].into_iter().chain(text.encode_utf16());
    units.flat_map(bytes).collect()
}

/// The same table, as people and programs save it.
pub fn variants(clean: &str) -> Vec<Vec<u8>> {
    let each_line = |change: &dyn Fn(&str) -> String| -> String {
        clean.lines().map(|line| change(line) + "\n").collect()
    };
    let quote = |line: &str| format!("\"{}\"", line.replace(',', "\",\""));
    let german = clean.replace(',', ";").replace('.', ",");
    let tabs = clean.replace(',', "\t");
    let texts = [
        clean.into(),
        clean.trim_end().into(),
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace(',', ";"),
        clean.replace(',', "|"),
        clean.replace(',', " , "),
        clean.replace('-', "−").replace("870", "8.7E+02"),
        clean
            .replace("1400", "\"1,400\"")
            .replace("12000.5", "\"12,000.5\""),
        german.replace("1400", "1.400").replace("12000", "12.000"),
        german
            .replace("1400", "1\u{a0}400")
            .replace("12000", "12'000"),
        german.replace(';', "\t"),
        format!("\u{feff}sep=;\r\n{german}"),
        format!("Bäume, gemessen;;\n;;\n{german};;\n;;\n"),
        format!("Trees\n\n{clean}"),
        format!("# Measured in 2024, by hand\n{clean}"),
        each_line(&quote),
        each_line(&|line| quote(line).replace('.', ",")),
        each_line(&|line| quote(line).replace(',', ", ")),
        each_line(&|line| format!("{line},")),
        each_line(&|line| format!(",{line}")),
        each_line(&|line| format!("\n{line}\n  \n,,")),
        german,
    ];
    let windows = |letter| match letter {
        '“' => 0x93,
        '”' => 0x94,
        _ => letter as u8,
    };
    let encoded = [
        gzipped(clean.as_bytes()),
        clean.chars().map(windows).collect(),
        utf16(&tabs, u16::to_le_bytes),
        utf16(&tabs, u16::to_be_bytes),
    ];
    texts
        .into_iter()
        .map(String::into_bytes)
        .chain(encoded)
        .collect()
}

#[test]
fn a_table_as_people_save_it_is_the_clean_one() -> Outcome {
    let data = "[5.1, -0.25, 6.0, 7.5] [1400.0, 12000.5, 870.0, 2300.0] oak|“elm” [0, 0, 1, 1]";
    let mut with_header = variants(&format!("{HEADER}{ROWS}"));
    let titles = [
        "Trees, 2024\n",
        "Trees, measured, weighed, and named\n",
        "Exported:,2024-05-01\nRows:,4\n\n",
        "size,,wood\n",
        "# ",
    ];
    with_header.extend(titles.map(|title| format!("{title}{HEADER}{ROWS}").into_bytes()));
    for (files, names) in [(with_header, "Länge|mass|kind"), (variants(ROWS), "-")] {
        for bytes in files {
            let found = read(&bytes).map_err(|error| error.to_string());
            let shown = String::from_utf8_lossy(&bytes);
            assert_eq!(found, Ok(format!("{names} {data}")), "{shown}");
        }
    }
    Ok(())
}

#[test]
fn close_calls_are_read_rightly() -> Outcome {
    let cases = [
        (
            "1,10\n2,2.0\n3,2\n4,-0\n5,0",
            "- [1.0, 2.0, 3.0, 4.0, 5.0] 0|2|10 [2, 1, 1, 0, 0]",
        ),
        ("0,1,2,y\n4,5,6,1", "0|1|2|y [4.0] [5.0] [6.0] 1 [0]"),
        (
            "0,1,2,a\n4,5,6,a",
            "- [0.0, 4.0] [1.0, 5.0] [2.0, 6.0] a [0, 0]",
        ),
        (",x,y\n0,2,a", "|x|y [0.0] [2.0] a [0]"),
        ("1,5;2,5;a\n3,5;4,5;a", "- [1.5, 3.5] [2.5, 4.5] a [0, 0]"),
        ("1,a;b\n2,a;b", "- [1.0, 2.0] a;b [0, 0]"),
        ("x;y;z\n1,234;0,5;a", "x|y|z [1.234] [0.5] a [0]"),
        ("x\ty\n1,234,567\ta", "x|y [1234567.0] a [0]"),
        ("x,y\n1.234,a", "x|y [1.234] a [0]"),
        (
            "\"x\n(cm)\",y\n1,\"a, \"\"b\"\"\"",
            "x\n(cm)|y [1.0] a, \"b\" [0]",
        ),
        ("x,y\n1,a\n2,A\n3,7", "x|y [1.0, 2.0, 3.0] 7|A|a [2, 1, 0]"),
        ("y\na\nb", "y a|b [0, 1]"),
    ];
    for (text, expected) in cases {
        assert_eq!(read(text.as_bytes())?, expected);
    }
    Ok(())
}

#[test]
fn a_fault_is_named_with_its_row_and_column() {
    let cases: &[(&[u8], &str)] = &[
        (
            b"x,y\r\n\r\n1,a\r\n\r\n,b",
            "row 5, column 1 (\"x\"): the cell is empty",
        ),
        (
            b"sep=;\n;x;y\n;1;a\n;2;",
            "row 4, column 3 (\"y\"): the cell is empty",
        ),
        (
            b"\"x\nx\",y\n1,a\n12%,a",
            "row 4, column 1 (\"x\\nx\"): \"12%\" is not a number",
        ),
        (
            b"x,y\n1,a\nNaN,a",
            "row 3, column 1 (\"x\"): \"NaN\" is not a number",
        ),
        (b"x,y\n1,a\n1e999,a", "\"1e999\" is not a number"),
        (b"x;y\n1;a\n12,34,5;a", "\"12,34,5\" is not a number"),
        (
            b"x,y\nn/a,a\n1,a\n2,a",
            "row 2, column 1 (\"x\"): \"n/a\" is not",
        ),
        (
            b"n/a,a\n1,a\n2,a",
            "row 1, column 1: \"n/a\" is not a number",
        ),
        (b",a\n1,a\n2,b", "row 1, column 1: the cell is empty"),
        (b"1,2\n3,4,0\n5,6,1", "row 1, column 3: the cell is empty"),
        (
            b"x,z,y\ncm,cm,\n1,2,a",
            "row 2, column 1 (\"x\"): \"cm\" is not",
        ),
        (
            b"x,y\n1,a\n2,a\nx,y",
            "row 4, column 1 (\"x\"): \"x\" is not",
        ),
        (
            b"x,y\n1,a\n2,a\n3,a,4",
            "row 4, column 3: \"4\" is past the table's 2 columns",
        ),
        (
            b"x,y\n1,5,a\n2,5,b",
            "row 1, column 3: the header ends after 2 cells",
        ),
        (
            b"x,y\n1,\"a\n2,b\n",
            "row 2, column 2: a quote is never closed",
        ),
        (
            b"x,y\n1,\"a\n2,b\"\n",
            "row 2, column 2 (\"y\"): \"a\\n2,b\" has a line break",
        ),
        (
            b"x;y\n12;a\n1,234;b",
            "row 3, column 1 (\"x\"): \"1,234\" could be 1234 or 1.234",
        ),
        (b"x\ty\n1.234\ta", "\"1.234\" could be 1.234 or 1234"),
        (b"x,y\n\"1,234\",a", "\"1,234\" could be"),
        (
            b"x;y\n1.5;a\n2,5;a\n3,5;a",
            "row 2, column 1 (\"x\"): \"1.5\" needs a decimal point",
        ),
        (
            b"age,2020,1\n1,2,0\n3,4,1",
            "row 1, column 1: \"age\" is unlike the cells below",
        ),
        (
            b"400,410,kind\n1,2,a\n3,4,a",
            "row 1, column 3: \"kind\" is unlike",
        ),
        (
            b"0,1,2\n5,6,0\n7,8,1",
            "row 1, column 1: \"0\" starts a count",
        ),
        (
            b"x,y\n1,0\n2,1\n3,l",
            "row 4, column 2 (\"y\"): \"l\" is not a number",
        ),
        (
            b"x,y\n1,a\n2,N/A",
            "row 3, column 2 (\"y\"): \"N/A\" marks a missing value",
        ),
        (
            b"x,y\n1,oak\n2,Oak.",
            "row 3, column 2 (\"y\"): \"Oak.\" is almost the \"oak\" of row 2",
        ),
        (
            b"x,y\n1,\xc3\xa9\n2,\xe9",
            "row 3 has bytes that are not UTF-8",
        ),
        (b"x\0,\0y\0", "row 1 has a zero byte"),
        (b"\xff\xfex\0,", "UTF-16 text is damaged"),
        (b"PK\x03\x04", "a spreadsheet"),
        (b"x,y\n", "no rows of data"),
        (b" \n,,\n", "only blank rows"),
        (b"", "the file is empty"),
        (
            &gzipped(ROWS.as_bytes())[..30],
            "gzip data is damaged or cut short",
        ),
    ];
    for (bytes, fault) in cases {
        let error = read(bytes).expect_err(fault);
        assert!(error.to_string().contains(fault), "{fault}: {error}");
        assert_eq!(
            (error.kind(), error.location().file()),
            (ErrorKind::InvalidFile, file!())
        );
    }
}

#[test]
fn options_settle_what_the_file_leaves_open() -> Outcome {
    let doubtful = file(b"0;1;2\n1,234;5;0");
    let cases = [
        (true, DecimalMark::Comma, "0|1|2 [1.234] [5.0] 0 [0]"),
        (
            false,
            DecimalMark::Point,
            "- [0.0, 1234.0] [1.0, 5.0] 0|2 [1, 0]",
        ),
    ];
    for (header, decimal, expected) in cases {
        let options = TableOptions::new().header(header).decimal(decimal);
        assert_eq!(contents(&Table::read_with(&doubtful, options)?)?, expected);
    }
    Ok(())
}

#[test]
fn what_was_skipped_or_assumed_is_noted() -> Outcome {
    let notes = [
        "the text is not UTF-8, and is read as Windows-1252",
        "row 1, \"Bäume\", is skipped as a title",
        "row 3, column 1: \"1.234\" is read as 1234, since other cells have a decimal comma",
    ];
    let table = Table::read(file(b"B\xe4ume\nx;y\n1.234;0,5"))?;
    assert_eq!(table.notes(), notes);
    assert!(Table::read(file(ROWS.as_bytes()))?.notes().is_empty());
    Ok(())
}

#[test]
fn a_column_is_found_by_name_or_by_its_number_in_the_file() -> Outcome {
    let table = Table::read(file(b",a,A,Mass,b,b\n,1,2,3,4,5"))?;
    for (name, column) in [("a", 0), ("A", 1), (" mass", 2), ("6", 4)] {
        assert_eq!(table.column(name)?, column);
    }
    for (name, fault) in [
        ("b", "columns 5 and 6 are both"),
        ("c", "there are \"a\", "),
    ] {
        assert!(table.column(name).unwrap_err().to_string().contains(fault));
    }
    assert_eq!(
        table.numbers(5).unwrap_err().kind(),
        ErrorKind::IndexOutOfRange
    );
    Ok(())
}

#[test]
fn an_oversized_file_is_refused() {
    let sparse = file(b"x,y\n");
    sparse.as_file().set_len((1 << 28) + 1).unwrap();
    let error = Table::read(sparse).unwrap_err().to_string();
    assert!(error.ends_with("holds more than the limit of 268435456 bytes"));

    let options = TableOptions::new().limit(1000);
    let error = Table::read_with(file(&bomb(b"x,y\n", b',')), options).unwrap_err();
    assert!((error.to_string()).ends_with("unpacks to more than the limit of 1000 bytes"));
}
