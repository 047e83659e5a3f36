//! Who is asking: users and their tokens, and the signed passes that stand in for a token.

mod config;
mod passes;
mod users;

pub(crate) use config::{Role, check_admin, check_name};
pub(crate) use passes::{JobPass, Signer};
pub(crate) use users::{User, Users};
