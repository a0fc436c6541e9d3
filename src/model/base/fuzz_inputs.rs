//! Input for fuzzing a parser: good samples, cut, spliced and corrupted. `PROPTEST_CASES` asks for
//! more than 256.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

const AWKWARD: [&[u8]; 14] = [
    b"\0",
    b"\n",
    b"\x1b",
    b"\xff",
    b"\"",
    b"(",
    b"-",
    b" ",
    b"1e999",
    b"99999999999999999999",
    b"NaN",
    "日".as_bytes(),
    b"\xef\xbb\xbf",
    b"\xff\xfe",
];

/// Gives `parse` one mutant after another. A panic is shrunk to a small input.
pub fn fuzz(samples: &[&[u8]], parse: impl Fn(&[u8])) {
    let samples: Vec<_> = samples.iter().map(|sample| sample.to_vec()).collect();
    let edits = prop::collection::vec(
        (
            0..5_u8,
            any::<Index>(),
            0..24_usize,
            any::<Index>(),
            any::<u8>(),
        ),
        0..6,
    );
    let mutants =
        (select(samples.clone()), select(samples), edits).prop_map(|(mut bytes, other, edits)| {
            for (kind, at, length, from, byte) in edits {
                let at = at.index(bytes.len() + 1);
                let from = from.index(other.len());
                let span = at..bytes.len().min(at + length);
                let piece = &other[from..other.len().min(from + length)];
                let (replaced, replacement) = match kind {
                    0 => (span, piece.to_vec()),
                    1 => (at..at, piece.repeat(1 + usize::from(byte % 40))),
                    2 => (at..at, AWKWARD[usize::from(byte) % AWKWARD.len()].to_vec()),
                    3 => (at..bytes.len().min(at + 1), vec![byte]),
                    _ => (span, Vec::new()),
                };
                bytes.splice(replaced, replacement);
            }
            bytes
        });
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    TestRunner::new(config)
        .run(&mutants, |bytes| {
            parse(&bytes);
            Ok(())
        })
        .unwrap();
}
