//! Tests of the legaliser and of every back end that this machine can run.

#![allow(unsafe_code)]

mod generated;
mod operators;
mod runtime;
#[cfg(all(target_arch = "x86_64", unix))]
mod shape;
mod support;
