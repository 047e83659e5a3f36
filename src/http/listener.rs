//! Accepts connections, cuts off those that stall, and drains on a signal.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;
use tokio_util::task::TaskTracker;

use super::app::{App, Server};
use super::operations;
use super::router::router;
use super::settings::HttpSettings;
use crate::jobs::Jobs;

/// A burst of workers must not be turned away by the kernel.
const BACKLOG: u32 = 4096;
/// Leaves file descriptors for the store and for listings.
const SPARE_DESCRIPTORS: u64 = 256;
const MAX_CONNECTIONS: u64 = 16_384;
const MEMORY_PER_DOWNLOAD: u64 = 2 << 20;
const LINGER: Duration = Duration::from_secs(5);

/// Serves until `stop`, calling `ready` with the address once connections are taken.
pub(crate) async fn serve(
    settings: HttpSettings,
    max_memory: u64,
    open_jobs: impl Future<Output = Result<Arc<Jobs>, String>>,
    ready: impl FnOnce(std::net::SocketAddr),
    stop: impl Future<Output = ()>,
) -> Result<(), String> {
    let metrics = operations::install_metrics()?;
    // Before any job is taken up, so that a port in use costs none of them an attempt.
    let bound = bind(&settings).and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) = bound.map_err(|cause| {
        format!("Cannot listen on {}: {cause}. Choose another address with --listen.", settings.listen)
    })?;
    let downloads = Arc::new(Semaphore::new((max_memory / MEMORY_PER_DOWNLOAD).clamp(16, MAX_CONNECTIONS) as usize));
    let app = Arc::new(Server { settings, jobs: open_jobs.await?, metrics, downloads });
    let connections = TaskTracker::new();
    let accepting = accept(listener, &app, &connections);
    ready(address);
    tokio::select! {
        () = accepting => {}
        () = stop => tracing::info!("draining"),
    }
    connections.close();
    let grace = app.settings.drain_timeout;
    let _ = tokio::join!(app.jobs.drain(grace), timeout(grace, connections.wait()));
    app.jobs.close().await;
    Ok(())
}

fn bind(settings: &HttpSettings) -> std::io::Result<TcpListener> {
    let socket = if settings.listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(settings.listen)?;
    socket.listen(BACKLOG)
}

async fn accept(listener: TcpListener, app: &App, connections: &TaskTracker) {
    let descriptors = rlimit::increase_nofile_limit(MAX_CONNECTIONS + SPARE_DESCRIPTORS).unwrap_or(1024);
    let places =
        Arc::new(Semaphore::new(descriptors.saturating_sub(SPARE_DESCRIPTORS).clamp(16, MAX_CONNECTIONS) as usize));
    let router = router(app.clone());
    while let Ok(place) = places.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let serving = connection(stream, router.clone(), app.clone());
                connections.spawn(async move {
                    serving.await;
                    drop(place);
                });
            }
            Err(cause) => {
                tracing::warn!(%cause, "a connection could not be accepted");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn connection(mut stream: TcpStream, router: Router, app: App) {
    let _ = stream.set_nodelay(true);
    let patience = app.settings.io_timeout;
    let mut io = TimeoutWriter::new(&mut stream);
    io.set_timeout(Some(patience));
    let served = {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(patience);
        let mut serving = pin!(http.serve_connection(TokioIo::new(Box::pin(io)), TowerToHyperService::new(router)));
        if let Some(served) = app.jobs.stopping.run_until_cancelled(serving.as_mut()).await {
            served
        } else {
            serving.as_mut().graceful_shutdown();
            serving.await
        }
    };
    // Closing on a refused upload would reset the connection before its sender had read the refusal.
    if served.is_ok() {
        app.jobs
            .stopping
            .run_until_cancelled(timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())))
            .await;
    }
}
