//! Who may ask: the bearer token or, without one, only this machine's own clients.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::app::Server;
use super::signed;
use crate::model::{Code, Error, Result};

pub(super) fn admit(server: &Server, request: &Request) -> Result<()> {
    let path = request.uri().path();
    if matches!(path, "/" | "/docs" | "/openapi.json" | "/healthz" | "/readyz") || path.starts_with("/docs/") {
        return Ok(());
    }
    match &server.settings.token {
        Some(token) => {
            check_token(token, request).or_else(|refusal| signed::check(request.uri()).unwrap_or(Err(refusal)))
        }
        None => check_origin(request, server.settings.no_auth),
    }
}

fn header<'a>(request: &'a Request, name: &axum::http::HeaderName) -> Option<&'a str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

fn check_token(token: &str, request: &Request) -> Result<()> {
    let bearer = header(request, &AUTHORIZATION)
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let detail = match bearer {
        // Digests have one length, so not even the token's length shows in the time taken.
        Some((_, given)) if Sha256::digest(given.trim()).ct_eq(&Sha256::digest(token)).into() => return Ok(()),
        Some(_) => "The bearer token is not this server's. Send the one that it was started with.",
        None => {
            "This server needs a token. Send `Authorization: Bearer TOKEN`, set SPLITPLAN_TOKEN for the command line, or press Authorize in /docs."
        }
    };
    Err(Error::new(Code::Unauthorized, detail))
}

/// A page on another site can make a browser send requests here, directly or by pointing its own
/// name at 127.0.0.1. The first shows in `Origin`, and the second in `Host`.
fn check_origin(request: &Request, any_host: bool) -> Result<()> {
    let host = header(request, &HOST);
    if !any_host && host.is_some_and(|host| !is_loopback(host)) {
        let detail = "Without a token, this server answers only under the names localhost and 127.0.0.1. Use one of those, or start it with --token or --no-auth.";
        return Err(Error::new(Code::ForbiddenOrigin, detail));
    }
    let is_own = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, origin)| host.is_some_and(|host| host.eq_ignore_ascii_case(origin)))
    };
    if header(request, &ORIGIN).is_some_and(|origin| !is_own(origin)) {
        return Err(Error::new(
            Code::ForbiddenOrigin,
            "A page on another origin may not use this server. Use /docs, or a client that is not a browser.",
        ));
    }
    Ok(())
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}
