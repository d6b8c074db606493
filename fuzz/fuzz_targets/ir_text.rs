//! Any text is refused, or is a function whose printed form reads back as itself.
#![no_main]

use terna_ir::Function;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(function) = text.parse::<Function>()
        && function.verify().is_ok()
    {
        let printed = format!("{function:#}");
        let again: Function = printed.parse().expect("printed text is read");
        assert_eq!(format!("{again:#}"), printed);
    }
});
