//! Links that open one job's report for a short time. A browser cannot send the bearer token, and
//! the token must never be in a URL, where logs and histories would keep it.

use std::sync::LazyLock;

use axum::http::Uri;
use chrono::Utc;
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use sha2::Sha256;
use utoipa::IntoParams;
use uuid::Uuid;

use crate::model::{Code, Error, Result};

const LIFETIME_SECONDS: i64 = 10 * 60;

/// Random, so that a link tells nothing about the token and ends with the process.
static KEY: LazyLock<[u8; 32]> = LazyLock::new(|| {
    let halves = [Uuid::new_v4().into_bytes(), Uuid::new_v4().into_bytes()];
    std::array::from_fn(|index| halves.as_flattened()[index])
});

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Signature {
    /// From the status's `report_url`: when the link ends, in seconds since 1970.
    expires: Option<i64>,
    /// From the status's `report_url`. It stands in for the token.
    signature: Option<String>,
}

fn mac(id: Uuid, expires: i64) -> Hmac<Sha256> {
    let mac = Hmac::<Sha256>::new_from_slice(&*KEY).expect("HMAC takes a key of any length");
    mac.chain_update(id).chain_update(expires.to_be_bytes())
}

/// Where the job's report is. If the server `needs_token`, the link is signed.
pub(super) fn report_url(id: Uuid, needs_token: bool) -> String {
    let query = if needs_token { query(id, Utc::now().timestamp() + LIFETIME_SECONDS) } else { String::new() };
    format!("/v1/jobs/{id}/report{query}")
}

fn query(id: Uuid, expires: i64) -> String {
    format!("?expires={expires}&signature={}", hex::encode(mac(id, expires).finalize().into_bytes()))
}

/// Whether the link is good; `None` if `uri` is not a signed link to a report.
pub(super) fn check(uri: &Uri) -> Option<Result<()>> {
    let id = uri.path().strip_prefix("/v1/jobs/")?.strip_suffix("/report")?.parse().ok()?;
    let Signature { expires, signature } = axum::extract::Query::try_from_uri(uri).ok()?.0;
    let (expires, signature) = (expires?, hex::decode(signature?).unwrap_or_default());
    let fault = match mac(id, expires).verify_slice(&signature) {
        Ok(()) if Utc::now().timestamp() <= expires => return Some(Ok(())),
        Ok(()) => "This link has expired",
        Err(_) => "This link was changed, or was made before the server last started",
    };
    Some(Err(Error::new(Code::Unauthorized, format!("{fault}. Get the job's status again for a fresh `report_url`."))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_ends_when_it_expires() {
        let (id, now) = (Uuid::new_v4(), Utc::now().timestamp());
        let open = |expires| check(&format!("/v1/jobs/{id}/report{}", query(id, expires)).parse().unwrap()).unwrap();
        assert_eq!(open(now + LIFETIME_SECONDS), Ok(()));
        assert!(open(now - 1).unwrap_err().detail.contains("expired"));
    }
}
