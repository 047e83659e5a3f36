use std::sync::LazyLock;

use regex::Regex;

use super::keys;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)secret|passw|passphrase|pwd|token($|[^i]|i[^sz])|credential|endpoint|authorization|connection.?string|(access|account|private|api|encryption|shared).?key|(^|[._-])(key|sas)$|\.sas\.",
    )
});

/// A password inside a URL, a connection string or JVM options.
static SECRET_VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)://[^/@\s:]+:[^@\s]+@|(secret|passw|token|accountkey|access.key)[\w.]*=|[?&]sig="));

/// Whether a `conf` entry looks like a credential or an endpoint. Those never act, and are not kept.
pub(crate) fn is_secret(name: &str, value: &str) -> bool {
    keys::find(name).is_none() && !value.is_empty() && (SECRET_NAME.is_match(name) || SECRET_VALUE.is_match(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_credentials_from_settings() {
        for name in [
            "fs.s3a.secret.key",
            "fs.s3a.access.key",
            "fs.s3a.endpoint",
            "fs.s3a.session.token",
            "fs.azure.account.key.lake.dfs.core.windows.net",
            "fs.azure.sas.box.lake.blob.core.windows.net",
            "fs.gs.auth.service.account.private.key",
            "javax.jdo.option.ConnectionPassword",
            "fs.s3n.awsAccessKeyId",
        ] {
            assert!(is_secret(name, "x"), "{name}");
        }
        assert!(is_secret("db.url", "jdbc:postgresql://db/x?user=a&password=b"));
        assert!(is_secret("proxy", "http://a:b@proxy"));
        assert!(!is_secret("mapreduce.job.output.key.class", "org.apache.hadoop.io.Text"));
        assert!(!is_secret("wordcount.tokenizer", "whitespace"));
        assert!(!is_secret("warehouse", "abfs://box@lake.dfs.core.windows.net/x"));
    }
}
