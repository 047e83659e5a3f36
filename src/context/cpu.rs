//! Runs CPU work off the async threads.

use std::sync::Arc;

use super::job::JobContext;
use crate::model::Result;

/// [`blocking`], unless the work `is_quick`: quicker than a hand-over to another thread.
pub(crate) async fn compute<T: Send + 'static>(
    is_quick: bool,
    context: &Arc<JobContext>,
    work: impl FnOnce(&JobContext) -> Result<T> + Send + 'static,
) -> Result<T> {
    if is_quick { work(context) } else { blocking(context, work).await }
}

/// If the caller stops waiting, `context` is cancelled.
pub(crate) async fn blocking<T: Send + 'static>(
    context: &Arc<JobContext>,
    work: impl FnOnce(&JobContext) -> Result<T> + Send + 'static,
) -> Result<T> {
    let abandoned = context.cancellation().drop_guard_ref();
    let (context, span) = (context.clone(), tracing::Span::current());
    let done =
        tokio::task::spawn_blocking(move || span.in_scope(|| context.check().and_then(|()| work(&context)))).await;
    abandoned.disarm();
    done?
}
