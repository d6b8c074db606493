//! The back end for every other CPU, which hands legalised IR to Cranelift.

mod scalar;
mod translate;
mod vector;

use std::sync::LazyLock;

use cranelift_codegen::Context;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use terna_ir::{Function, Origin, Target};

use crate::code::Image;
use crate::{Error, LARGEST_FRAME};

static ISA: LazyLock<Option<OwnedTargetIsa>> = LazyLock::new(|| {
    let mut flags = settings::builder();
    let verifies = if cfg!(debug_assertions) { "true" } else { "false" };
    let choices = [
        ("opt_level", "speed"),
        ("enable_verifier", verifies),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
    ];
    choices.into_iter().try_for_each(|(name, value)| flags.set(name, value)).ok()?;
    cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()
});

/// Whether Cranelift has instructions here for all that legalised IR needs.
pub fn is_available() -> bool {
    cfg_select! {
        target_arch = "x86_64" => is_x86_feature_detected!("sse4.2") && is_x86_feature_detected!("ssse3"),
        _ => cfg!(all(target_arch = "aarch64", target_endian = "little")),
    }
}

pub fn compile(function: &Function, target: &Target) -> Result<Image, Error> {
    let isa = ISA.as_deref().ok_or(Error::Unavailable("cranelift"))?;
    let (translated, endings) = translate::translate(function, target, isa.default_call_conv())?;
    let mut context = Context::for_function(translated);
    let compiled = (context.compile(isa, &mut Default::default()))
        .map_err(|error| Error::Internal(format!("{:?}", error.inner)))?;
    let buffer = &compiled.buffer;
    if !buffer.relocs().is_empty() {
        return Err(Error::Internal("Cranelift asked for a library routine".into()));
    }
    let frame = buffer.frame_layout().map_or(0, |layout| layout.frame_to_fp_offset as usize);
    if frame > LARGEST_FRAME {
        return Err(Error::FrameTooLarge(frame));
    }
    let places = buffer.get_srclocs_sorted();
    // Constants follow the instructions.
    let end = places.last().map_or(buffer.data().len(), |place| place.end as usize);
    let origin = |bits: u32| if bits == u32::MAX { Origin::NONE } else { Origin(bits) };
    let origins = places.iter().map(|place| (place.start, origin(place.loc.bits()))).collect();
    Ok(Image { bytes: buffer.data().to_vec(), instructions: 0..end, endings, origins })
}
