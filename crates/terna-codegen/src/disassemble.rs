//! Machine code as text.

/// The offset and the text of each instruction.
#[cfg(target_arch = "x86_64")]
pub fn decode(bytes: &[u8]) -> Vec<(u32, String)> {
    use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_rip_relative_addresses(true);
    options.set_space_after_operand_separator(true);
    let line = |instruction: iced_x86::Instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        (instruction.ip() as u32, text)
    };
    Decoder::new(64, bytes, DecoderOptions::NONE).into_iter().map(line).collect()
}

/// The offset and the text of each instruction.
#[cfg(not(target_arch = "x86_64"))]
pub fn decode(bytes: &[u8]) -> Vec<(u32, String)> {
    use yaxpeax_arch::{Decoder, U8Reader};

    let decoder = yaxpeax_arm::armv8::a64::InstDecoder::default();
    let text = |word: &[u8; 4]| match decoder.decode(&mut U8Reader::new(word)) {
        Ok(instruction) => instruction.to_string(),
        Err(_) => format!(".inst {:#010x}", u32::from_le_bytes(*word)),
    };
    (0..).step_by(4).zip(bytes.as_chunks().0.iter().map(text)).collect()
}
