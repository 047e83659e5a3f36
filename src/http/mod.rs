//! The HTTP API: one file for each resource. This is the only module that names axum.

mod advice;
mod docs;
mod extract;
mod guard;
mod jobs;
mod listener;
mod observe;
mod operations;
mod plan;
mod problem;
mod signed;
mod splits;
mod stream;
mod upload;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::from_fn_with_state;
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::sync::Semaphore;
use tower_http::CompressionLevel;
use tower_http::compression::predicate::{DefaultPredicate, NotForContentType};
use tower_http::compression::{CompressionLayer, Predicate};
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

pub(crate) use self::listener::serve;
use crate::jobs::Jobs;
use crate::model::parse_size;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Serving")]
pub(crate) struct HttpSettings {
    /// Where to listen. Anywhere but loopback needs --token or --no-auth
    #[arg(long, env = "SPLITPLAN_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = parse_address)]
    pub(crate) listen: SocketAddr,
    /// The bearer token that requests must carry. Prefer the variable, which `ps` does not show
    #[arg(long, env = "SPLITPLAN_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Serve anyone who can connect, under any host name
    #[arg(long, env = "SPLITPLAN_NO_AUTH", value_parser = clap::builder::BoolishValueParser::new())]
    no_auth: bool,
    /// Largest request body
    #[arg(long, env = "SPLITPLAN_MAX_BODY", value_name = "SIZE", default_value = "256m", value_parser = parse_size)]
    max_body: u64,
    /// Longest that `?wait=` holds a request
    #[arg(long, env = "SPLITPLAN_MAX_WAIT", value_name = "TIME", default_value = "5m", value_parser = humantime::parse_duration)]
    max_wait: Duration,
    /// How long a client may send or accept nothing before it is cut off
    #[arg(long, env = "SPLITPLAN_IO_TIMEOUT", value_name = "TIME", default_value = "1m", value_parser = humantime::parse_duration)]
    io_timeout: Duration,
    /// How long running jobs and downloads get to finish after SIGTERM
    #[arg(long, env = "SPLITPLAN_DRAIN_TIMEOUT", value_name = "TIME", default_value = "20s", value_parser = humantime::parse_duration)]
    drain_timeout: Duration,
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let first = std::net::ToSocketAddrs::to_socket_addrs(text).ok().and_then(Iterator::min);
    first.ok_or_else(|| "give a host and a port, such as 127.0.0.1:8080".into())
}

impl HttpSettings {
    /// Refuses to be open to the network by accident.
    pub(crate) fn check(&self) -> Result<(), String> {
        match &self.token {
            Some(token) if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err("The token is empty, or has spaces or characters that a header cannot carry. Use one such as `openssl rand -hex 32` prints.".into())
            }
            Some(_) if self.no_auth => Err("Both a token and --no-auth are set. Keep one.".into()),
            None if !self.no_auth && !self.listen.ip().is_loopback() => Err(format!(
                "Listening on {} opens the server to the network. Set SPLITPLAN_TOKEN or --token, or say --no-auth if anyone who can connect may use it.",
                self.listen
            )),
            _ => Ok(()),
        }
    }
}

struct Server {
    settings: HttpSettings,
    jobs: Arc<Jobs>,
    metrics: PrometheusHandle,
    /// One for each large download, since each holds buffers.
    downloads: Arc<Semaphore>,
}

type App = Arc<Server>;

fn api() -> OpenApiRouter<App> {
    OpenApiRouter::with_openapi(docs::Api::openapi())
        .merge(plan::routes())
        .merge(jobs::routes())
        .merge(splits::routes())
        .merge(advice::routes())
        .merge(operations::routes())
}

fn router(app: App) -> Router {
    let (routes, description) = api().split_for_parts();
    // Files' own bytes and staging files keep their exact length.
    let compressible = DefaultPredicate::new().and(NotForContentType::const_new("application/octet-stream"));
    routes
        .merge(docs::routes(&description))
        .fallback(problem::no_route)
        .method_not_allowed_fallback(problem::wrong_method)
        .layer(from_fn_with_state(app.clone(), observe::around_request))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest).compress_when(compressible))
        .with_state(app)
}
