//! Why a command could not be carried out.

use std::io;

use crate::model::Error;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// The message names the cause and the fix.
    #[error("{0}")]
    Message(String),
    #[error("The output could not be written: {0}. Check where it goes.")]
    Output(#[from] io::Error),
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Message(message)
    }
}

impl From<Error> for Failure {
    fn from(Error { code, detail, field }: Error) -> Self {
        let code = serde_json::json!(code);
        let place = field.map(|field| format!(" at {field}")).unwrap_or_default();
        Self::Message(format!("{detail} [{}{place}]", code.as_str().unwrap_or_default()))
    }
}

pub(super) type Outcome<T = ()> = Result<T, Failure>;
