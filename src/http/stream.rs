//! Sends chunks that take CPU time to make, without holding a thread while the client reads.

use axum::body::Body;
use futures::{StreamExt, stream};
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::spawn_blocking;

use super::Server;
use crate::manifest::{CHUNK_BYTES, Chunks};
use crate::model::{Code, Error, Result};
use crate::source::ByteStream;

/// `held` is dropped when the last byte is sent or the client goes away. If making a chunk fails,
/// the body ends without its closing chunk, which every HTTP client reports as an error.
pub(super) fn body(server: &Server, mut chunks: Chunks, held: impl Send + 'static) -> Result<Body> {
    let first = chunks.next().unwrap_or_default();
    if first.len() < CHUNK_BYTES {
        return Ok(first.into());
    }
    Ok(Body::from_stream(stream::iter([Ok(first)]).chain(rest(chunks, (held, download_turn(server)?)))))
}

/// Passes on `length` bytes from storage.
pub(super) fn passed_on(server: &Server, length: u64, bytes: ByteStream) -> Result<Body> {
    let turn = (length >= CHUNK_BYTES as u64).then(|| download_turn(server)).transpose()?;
    Ok(Body::from_stream(bytes.inspect(move |_| {
        let _held = &turn;
    })))
}

fn download_turn(server: &Server) -> Result<OwnedSemaphorePermit> {
    server.downloads.clone().try_acquire_owned().map_err(|_| {
        Error::new(Code::TooBusy, "Too many large downloads are open. Try again in a moment, or raise --max-memory.")
    })
}

fn rest(chunks: Chunks, held: impl Send + 'static) -> impl futures::Stream<Item = Result<Vec<u8>>> {
    let make = |mut chunks: Chunks| spawn_blocking(move || chunks.next().map(|chunk| (chunk, chunks)));
    // The next chunk is made while this one is sent.
    stream::try_unfold((make(chunks), held), move |(making, held)| async move {
        Ok(making.await?.map(|(chunk, chunks)| (chunk, (make(chunks), held))))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_body_that_breaks_off_is_an_error_to_the_client() {
        let breaking = || -> Chunks {
            Box::new((0..3).map(|chunk| if chunk < 2 { b"{}\n".repeat(1000) } else { panic!("injected") }))
        };
        let app = axum::Router::new().fallback(move || async move { Body::from_stream(rest(breaking(), ())) });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, app.layer(tower_http::compression::CompressionLayer::new())).into_future());
        for encoding in ["identity", "gzip"] {
            let request =
                reqwest::Client::builder().no_proxy().build().unwrap().get(&url).header("accept-encoding", encoding);
            assert!(async { request.send().await?.bytes().await }.await.is_err(), "{encoding}");
        }
    }
}
