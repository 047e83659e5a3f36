//! Brings a database's schema up to date.

use sqlx::SqlSafeStr;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};

/// `scripts` are the names and the SQL of versions 1, 2 and so on. A released script never changes.
pub(super) fn migrator(scripts: &[(&'static str, &'static str)]) -> Migrator {
    let migration = |(version, &(name, sql)): (i64, &(&'static str, &'static str))| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    };
    Migrator::with_migrations((1..).zip(scripts).map(migration).collect())
}

/// The message for a database that a later version has migrated, if that is the `cause`.
pub(super) fn too_new(database: &str, flag: &str, cause: &MigrateError) -> Option<String> {
    let MigrateError::VersionMissing(version) = cause else { return None };
    Some(format!(
        "The database {database} was written by a newer splitplan (schema {version}). Run that version, or give this one another {flag}."
    ))
}
