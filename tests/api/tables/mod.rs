//! Delta and Iceberg tables, and filters.

mod bucket;
mod cases;
mod delta;
mod filters;
mod helpers;
mod iceberg;
mod since_job;
