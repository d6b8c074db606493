//! Tests of the legaliser and of every back end that this machine can run.

#![allow(unsafe_code)]

mod generated;
mod operators;
mod support;
