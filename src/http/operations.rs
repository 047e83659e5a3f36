//! Probes and metrics.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use metrics::gauge;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::app::App;
use crate::jobs;
use crate::model::{Code, Error, Result};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(check_health)).routes(routes!(check_readiness)).routes(routes!(get_metrics))
}

pub(super) fn install_metrics() -> Result<PrometheusHandle, String> {
    let builder = PrometheusBuilder::new().set_buckets(&[0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, 300.0]);
    let handle = builder.and_then(PrometheusBuilder::install_recorder).map_err(|cause| cause.to_string())?;
    let upkeep = handle.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(2)).await;
            upkeep.run_upkeep();
        }
    });
    Ok(handle)
}

/// The answer of a probe that passes.
#[derive(Serialize, ToSchema)]
struct Health {
    #[schema(example = "ok")]
    status: &'static str,
}

/// Check that the server is alive
#[utoipa::path(get, path = "/healthz", tag = "operations", security(()), responses((status = 200, description = "It is alive.", body = Health)))]
async fn check_health() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Check that the server can take jobs
///
/// Reads from the store, and checks that its disk has room.
#[utoipa::path(get, path = "/readyz", tag = "operations", security(()), responses(
    (status = 200, description = "It is ready.", body = Health),
    (status = 503, description = "The store fails, the disk is full, or the server is stopping."),
))]
async fn check_readiness(State(app): State<App>) -> Result<Json<Health>> {
    app.jobs.check_ready().await.map_err(|error| Error::new(Code::NotReady, error.detail))?;
    Ok(Json(Health { status: "ok" }))
}

/// Get metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "operations", responses(
    (status = 200, description = "Requests, jobs, planning time, memory and storage calls.", body = String, content_type = "text/plain"),
))]
async fn get_metrics(State(app): State<App>) -> Result<impl IntoResponse> {
    for (state, count) in app.jobs.counts().await? {
        gauge!("splitplan_jobs", "state" => state.name()).set(count as f64);
        if state == jobs::State::Prep {
            gauge!("splitplan_queue_depth").set(count as f64);
        }
    }
    gauge!("splitplan_memory_reserved_bytes").set(app.jobs.memory.used() as f64);
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], app.metrics.render()))
}
