//! PostgreSQL: one database, for any number of replicas.

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, PgConnection, PgPool};

use super::migrate::{migrator, too_new};
use super::statement::unless_silent;
use crate::model::{Code, Error};

const MIGRATIONS: &[(&str, &str)] = &[("jobs", include_str!("../migrations/postgres/0001_jobs.sql"))];
const READERS: u32 = 10;
/// The pool goes on trying a database that is down for this long, before the caller gets 503.
const WAIT_FOR_CONNECTION: Duration = Duration::from_secs(2);

pub(in crate::store) struct Postgres {
    pub(in crate::store) readers: PgPool,
    options: PgConnectOptions,
}

impl Postgres {
    /// No message repeats `url`, which can hold a password.
    pub(super) async fn open(url: &str) -> Result<(Self, PgConnection), String> {
        let options = parse(url)?
            .application_name("splitplan")
            // A replica that is paused inside a transaction must not keep its row locks.
            .options([("idle_in_transaction_session_timeout", "5s")])
            .disable_statement_logging();
        let database = options.get_database().unwrap_or(options.get_username());
        let name = format!("{database} on {}:{}", options.get_host(), options.get_port());
        let failed = |cause: &dyn std::fmt::Display| {
            format!(
                "The database {name} cannot be opened: {cause}. Check --database-url, and that PostgreSQL is up and lets this user create tables."
            )
        };
        let mut writer = unless_silent(options.connect()).await.map_err(|cause| failed(&cause))?;
        // The migrator holds an advisory lock, so replicas that start at once take turns.
        migrator(MIGRATIONS)
            .run(&mut writer)
            .await
            .map_err(|cause| too_new(&name, "--database-url", &cause).unwrap_or_else(|| failed(&cause)))?;
        let readers = PgPoolOptions::new().max_connections(READERS).acquire_timeout(WAIT_FOR_CONNECTION);
        Ok((Self { readers: readers.connect_lazy_with(options.clone()), options }, writer))
    }

    pub(super) async fn connect(&self) -> sqlx::Result<PgConnection> {
        unless_silent(self.options.connect()).await
    }
}

fn parse(url: &str) -> Result<PgConnectOptions, String> {
    // With a bare `/`, `?` or `#` in the password, part of it would pass for the host or the database.
    let is_whole = |url: &reqwest::Url| {
        [Some(url.path()), url.query(), url.fragment()].into_iter().flatten().all(|part| !part.contains('@'))
    };
    let url = reqwest::Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "postgres" | "postgresql"));
    url.filter(is_whole).and_then(|url| PgConnectOptions::from_url(&url).ok()).ok_or_else(|| {
        "--database-url is not valid. Write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, with any `@`, `/`, `?` or `#` in the password percent-encoded.".into()
    })
}

pub(super) fn failure(cause: &sqlx::Error) -> Error {
    let state = cause.as_database_error().and_then(sqlx::error::DatabaseError::code);
    let is_passing = match (cause, state.as_deref()) {
        (_, Some("53100")) => {
            tracing::error!(%cause, "the database failed");
            let detail =
                "The database's disk is full, so nothing new can be stored. Delete old jobs, or free disk space.";
            return Error::new(Code::DiskFull, detail);
        }
        // By class: connection, read-only standby or timed-out transaction, login, missing database,
        // deadlock, resources, lock, shutdown, I/O.
        (_, Some(state)) => {
            ["08", "25", "28", "3D", "40", "53", "55", "57", "58"].iter().any(|class| state.starts_with(class))
        }
        (sqlx::Error::Decode(_) | sqlx::Error::ColumnDecode { .. } | sqlx::Error::ColumnNotFound(_), _) => false,
        _ => true,
    };
    if !is_passing {
        return Error::internal(cause);
    }
    tracing::warn!(%cause, "the database is not available");
    Error::new(
        Code::NotReady,
        "The server's database is not available. Try again in a moment: the server reconnects by itself.",
    )
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn no_part_of_a_password_passes_for_a_host_or_a_database() {
        for url in ["postgres://u:12/x@h/d", "postgres://u:12?x@h/d", "postgres://u:12#x@h/d", "mysql://u:x@h/d", "h"] {
            assert!(parse(url).is_err(), "{url}");
        }
        let options = parse("postgresql://u:12%2Fx@h:6543/d?sslmode=require").unwrap();
        assert_eq!((options.get_host(), options.get_port(), options.get_database()), ("h", 6543, Some("d")));
    }
}
