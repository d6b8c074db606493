//! The instructions that common idioms become, as text in and text out.

use std::fmt::Write;

use terna_codegen::Backend;

use crate::support::compile;

/// Each file in `shapes` has a snapshot for each tier. `INSTA_UPDATE=always` rewrites them.
#[test]
fn idioms() {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/machine/shapes");
    for path in std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        let (text, name) = (std::fs::read_to_string(&path).unwrap(), path.file_stem().unwrap());
        let tiers = if name == "scalars" {
            &[Backend::Avx2][..]
        } else {
            &[Backend::Avx2, Backend::Avx512]
        };
        for &backend in tiers.iter().filter(|backend| backend.is_available()) {
            let mut listing = String::new();
            for function in text.split_inclusive("}\n") {
                let heading =
                    function.trim_start().lines().take_while(|line| line.starts_with(';'));
                heading.for_each(|line| writeln!(listing, "{line}").unwrap());
                let lines = compile(function, backend).disassemble();
                lines.iter().for_each(|line| writeln!(listing, "{line}").unwrap());
                listing.push('\n');
            }
            insta::assert_snapshot!(format!("{}_{}", name.display(), backend.name()), listing);
        }
    }
}
