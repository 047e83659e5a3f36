//! The stored encoding of a plan.

pub(crate) mod encoding;
