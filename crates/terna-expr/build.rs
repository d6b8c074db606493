//! Compiles the rewrite rules into a decision tree.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let rules = terna_rulegen::read(Path::new("rules"))?;
    terna_rulegen::lint(&rules).inspect_err(|faults| eprintln!("{faults}"))?;
    let out = PathBuf::from(env::var("OUT_DIR")?).join("rules.rs");
    Ok(fs::write(out, terna_rulegen::matcher(&rules))?)
}
