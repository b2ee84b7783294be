//! Tables as they are really saved.

use hal_test_support::{Tally, damage, seeds};

use super::*;

/// The shape and the numbers as text, or the message.
fn read(file: impl AsRef<[u8]>, columns: &[&str], mark: Option<DecimalMark>) -> String {
    match decode(file.as_ref(), columns, mark) {
        Ok(Table { array, data, .. }) => {
            let numbers = array.numbers().unwrap();
            let values: Vec<_> = numbers.values(&data).map(|number| number.to_string()).collect();
            format!("{:?} {}", numbers.shape, values.join(" "))
        }
        Err(message) => message,
    }
}

const SPELLINGS: [&str; 20] = [
    "1.5,-2\n3,4000\n",
    "1.5,-2\r\n3,4000",
    "1.5,-2\r3,4000\r\u{1a}",
    "\u{feff}1.5, -2\n\n 3 , 4e3\n\n",
    "x,y\n1.5,-2\n+3,4000\n",
    "Readings\n\n\"x, in m\",\"y\nin s\"\n\"1.5\",\"-2\"\n\"3\", \"4000\"\n",
    "# 2 rows, \"quoted\n1.500000e+00 -2.000000e+00\n3.000000e+00 4.000000e+03\n",
    "   1.5    -2\n     3  4000\n",
    "1.5\t-2\n3\t4,000\n",
    "1.5|-2|\n3|4000|\n",
    "x;y\n1,5;\u{2212}2\n3;4.000\n",
    "sep=;\n1,5;-2\n3;4\u{a0}000\n;\n;\n",
    "\"1,5\",-2\n3,4000\n",
    "1.5,-2\n3,\"4,000.00\"\n",
    ",,\n,x,y\n,1.5,-2\n,3,4000\n",
    ",x,y\n0,1.5,-2\n1,3,4000\n",
    ",0,1\n0,1.5,-2\n1,3,4000\n",
    "\"\",\"x\",\"y\"\n\"1\",1.5,-2\n\"2\",3,4000\n",
    "x\ty\n1\t1.5\t-2\n2\t3\t4000\n",
    "1,5 -2\n3 4000,0\n",
];

#[test]
fn every_way_of_saving_gives_the_same_numbers() {
    let expected = "[2, 2] 1.5 -2.0 3.0 4000.0";
    for text in SPELLINGS {
        assert_eq!(read(text, &[], None), expected, "{text:?}");
    }
    let units = "\u{feff}Größe\ty\r\n1.5\t-2\r\n3\t4000\r\n".encode_utf16();
    assert_eq!(read(units.flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &[], None), expected);
    assert_eq!(read(b"Gr\xf6\xdfe,y\n1.5,-2\n3,4000\n", &[], None), expected);
}

#[test]
fn integers_stay_exact_and_one_row_or_column_has_one_axis() {
    for (text, expected) in [
        ("9007199254740993\n-1\n", "[2] 9007199254740993 -1"),
        ("18446744073709551615,0", "[2] 18446744073709551615 0"),
        ("flag\nTRUE\nFalse\n", "[2] 1 0"),
        ("nan,-inf,-0", "[3] NaN -inf -0.0"),
        ("1.234\n5.678\n", "[2] 1.234 5.678"),
        ("0\n0.5\n", "[2] 0.0 0.5"),
        ("7", "[1] 7"),
    ] {
        assert_eq!(read(text, &[], None), expected);
    }
}

#[test]
fn columns_are_chosen_by_name() {
    let text = "Towns\nname,x,y,note\nOslo,1,2,cold\nSan Jose,3,4,\n";
    assert_eq!(read(text, &["y"], None), "[2] 2 4");
    assert_eq!(read(text, &["y", "x"], None), "[2, 2] 2 1 4 3");
    assert_eq!(read(text, &["z"], None), "no line names the columns `z`");
    assert_eq!(read("x,x\n1,2", &["x"], None), "line 1 names several columns `x`");
    assert!(read("x\n1,5", &["x"], None).contains("line 2 has more cells"));
}

#[test]
fn a_stated_mark_settles_what_is_ambiguous() {
    for (text, with_point, with_comma) in [
        ("1.234;5", "[2] 1.234 5.0", "[2] 1234 5"),
        ("1,234\t5", "[2] 1234 5", "[2] 1.234 5.0"),
        ("Wert\n1,5\n2,5\n", "[2, 2] 1 5 2 5", "[2] 1.5 2.5"),
    ] {
        assert!(read(text, &[], None).contains("--decimal"), "{text}");
        assert_eq!(read(text, &[], Some(DecimalMark::Point)), with_point);
        assert_eq!(read(text, &[], Some(DecimalMark::Comma)), with_comma);
    }
}

#[test]
fn what_is_wrong_is_named_with_its_line() {
    for (text, cause) in [
        ("", "no number"),
        ("x,y\n", "no number"),
        ("1,2\n\n# gap\n3\n", "line 4 has a length of 1, and line 1 of 2"),
        ("1,2,3\r4,,6\r", "line 2, column 2: `` is a missing value"),
        (",2\n3,4\n", "line 1, column 1: `` is a missing value"),
        ("1\n\"\"\n3\n", "line 2, column 1: `` is a missing value"),
        ("1\n#DIV/0!\n3\n", "line 2, column 1: `#DIV/0!` is a missing value"),
        ("NA\n2\n", "line 1, column 1: `NA` is a missing value"),
        ("1.2.3\n2\n", "line 1, column 1: `1.2.3` is not a number"),
        ("1,x\n3,4\n", "line 1, column 2: `x` is not a number"),
        ("1,2\nTotal,2\n", "line 2, column 1: `Total` is not a number"),
        ("x\nabout 1\n2\n", "line 2, column 1: `about 1` is not a number"),
        ("x,y,z\n1,2,\n3,4,\n", "line 1 names 3 columns, and line 2 has numbers in 2"),
        ("0,1\n0.5,2.5\n", "line 1 may be the numbers of the columns"),
        ("0\n0.5\n2.0\n", "line 1 may be the numbers of the columns"),
        ("1\n50%\n", "`50%` is not a number"),
        ("1\n1e999\n", "`1e999` is not a number"),
        ("1.5;2,5", "`2,5` has another decimal mark"),
        ("0.5,9007199254740993", "would change as an f64"),
        ("1\0,\x002\0", "UTF-16"),
    ] {
        let message = read(text, &[], None);
        assert!(message.contains(cause), "{text:?}: {message}");
    }
}

#[test]
fn a_damaged_table_gives_an_error_or_a_whole_array() {
    let mut tally = Tally::default();
    for seed in seeds(0..4000) {
        let text = SPELLINGS[seed as usize % SPELLINGS.len()];
        let file = damage(text.as_bytes(), &mut fastrand::Rng::with_seed(seed));
        let columns: &[&str] = if seed % 5 == 0 { &["y"] } else { &[] };
        let decoded = decode(&file, columns, None);
        tally.record(decoded.is_ok());
        if let Ok(table) = decoded {
            assert_eq!(table.array.bytes(), table.data.len(), "seed {seed}");
        }
    }
    tally.assert_at_least_percent(10.0);
}
