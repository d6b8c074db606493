//! The instructions that common idioms become, as text in and text out.

use std::fmt::Write;

use terna_codegen::{Backend, Line};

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

#[test]
fn a_small_loop_keeps_its_registers_in_a_crowded_nest() {
    let params: String = (0..20).map(|k| format!(", k{k}: i64")).collect();
    let busy: String = (0..20).map(|k| format!("t{}: i64 = xor t{k}, k{k}\n", k + 1)).collect();
    let text = format!(
        "fn nest(a: ptr, n: i64{params}) {{
            jump -> outer(0:i64, 0:i64)
        outer(row: i64, t0: i64):
            {busy}
            jump -> inner(row, t20)
        inner(i: i64, total: i64):
            p: ptr = offset a, i
            x: i64 = load p
            scaled: i64 = mul x, k3
            sum: i64 = add total, scaled
            next: i64 = add i, k7
            more: bool = lt next, n
            branch more -> inner(next, sum), after
        after:
            again: bool = lt sum, k0
            branch again -> outer(next, sum), done
        done:
            return sum
        }}"
    );
    for backend in [Backend::Avx2].into_iter().filter(|backend| backend.is_available()) {
        let lines = compile(&text, backend).disassemble();
        let target = |line: &Line| {
            u32::from_str_radix(line.text.strip_prefix('j')?.split_once("0x")?.1, 16).ok()
        };
        let back = |line: &Line| {
            target(line).filter(|&top| top < line.offset).map(|top| top..=line.offset)
        };
        let inner =
            lines.iter().filter_map(back).min_by_key(|span| span.end() - span.start()).unwrap();
        let body = lines.iter().filter(|line| inner.contains(&line.offset));
        let mnemonics: Vec<&str> = body.filter_map(|line| line.text.split(' ').next()).collect();
        assert_eq!(mnemonics, ["mov", "imul", "lea", "lea", "cmp", "jl"]);
        assert!(
            lines.iter().all(|line| !inner.contains(&line.offset) || !line.text.contains("rsp"))
        );
    }
}
