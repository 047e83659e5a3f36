//! The flags of `splitplan serve` that concern HTTP.

use std::net::SocketAddr;
use std::time::Duration;

use crate::model::parse_size;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Serving")]
pub(crate) struct HttpSettings {
    /// Where to listen. Anywhere but loopback needs --token or --no-auth
    #[arg(long, env = "SPLITPLAN_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = parse_address)]
    pub(crate) listen: SocketAddr,
    /// The bearer token that requests must carry. Prefer the variable, which `ps` does not show
    #[arg(long, env = "SPLITPLAN_TOKEN", hide_env_values = true)]
    pub(super) token: Option<String>,
    /// Serve anyone who can connect, under any host name
    #[arg(long, env = "SPLITPLAN_NO_AUTH", value_parser = clap::builder::BoolishValueParser::new())]
    pub(super) no_auth: bool,
    /// Largest request body
    #[arg(long, env = "SPLITPLAN_MAX_BODY", value_name = "SIZE", default_value = "256m", value_parser = parse_size)]
    pub(super) max_body: u64,
    /// Longest that `?wait=` holds a request
    #[arg(long, env = "SPLITPLAN_MAX_WAIT", value_name = "TIME", default_value = "5m", value_parser = humantime::parse_duration)]
    pub(super) max_wait: Duration,
    /// How long a client may send or accept nothing before it is cut off
    #[arg(long, env = "SPLITPLAN_IO_TIMEOUT", value_name = "TIME", default_value = "1m", value_parser = humantime::parse_duration)]
    pub(super) io_timeout: Duration,
    /// How long running jobs and downloads get to finish after SIGTERM
    #[arg(long, env = "SPLITPLAN_DRAIN_TIMEOUT", value_name = "TIME", default_value = "20s", value_parser = humantime::parse_duration)]
    pub(super) drain_timeout: Duration,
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
