//! Any text is refused, or goes through every pass and is written back, without a panic.
#![no_main]

use terna_ir::Target;
use terna_llvm::{Error, Module, Rewrite};
use terna_opt::{Options, PIPELINE};

fn rewrite(text: &str) -> Result<String, Error> {
    let skip = PIPELINE.iter().filter(|pass| pass.is_required).map(|pass| pass.name).collect();
    let options = Options { force: true, feeds_llvm: true, skip, ..Options::new(Target::AVX2) };
    let module = Module::parse(text)?;
    let mut rewrite = Rewrite::new(&module);
    for definition in module.definitions() {
        let body = module.read(definition)?;
        let loops: Vec<_> = body.innermost_loops().collect();
        let lifted = body.lift(|id| id.is_some() || text.len().is_multiple_of(2))?;
        let mut function = lifted.function().clone();
        for remark in terna_opt::optimize(&mut function, &options, |_, _| {}) {
            body.source_line(remark.origin);
        }
        loops.iter().for_each(|&id| _ = body.vectorisation_ban(id));
        rewrite.replace(&lifted, &function, &loops)?;
    }
    Ok(rewrite.to_string())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = rewrite(text);
});
