use std::borrow::Cow;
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

/// `://user:password@`. A password may hold a slash, so only its digits tell a port before a path with an `@`.
static URL_LOGIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"://[^/@\s:,\[]+:(\d+|/[^@\s,]*|\d*[^\d/@\s,][^@\s,]*)@"));

/// A `conf` entry's value as it may be kept. Credentials and endpoints never act, so they are blanked.
pub(crate) fn without_secret<'a>(name: &str, value: &'a str) -> Cow<'a, str> {
    let acts = keys::find(keys::canonical(name)).is_some();
    // Blank, a setting that acts would change the plan. Masked, it is refused as the whole one would be.
    let masked = if acts { URL_LOGIN.replace_all(value, "://***@") } else { Cow::Borrowed(value) };
    let is_secret = keys::find(name).is_none() && (SECRET_NAME.is_match(name) || SECRET_VALUE.is_match(&masked));
    if is_secret { Cow::Borrowed("") } else { masked }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_secret(name: &str, value: &str) -> bool {
        without_secret(name, value).is_empty()
    }

    #[test]
    fn a_setting_that_acts_loses_only_its_login() {
        for password in ["hunter2", "12345", "a/b+c", "/ab", "1a/b", "a:b"] {
            let inputs = format!("/a,s3a://AKIA:{password}@lake/b,/c@d");
            assert_eq!(without_secret("mapred.input.dir", &inputs), "/a,s3a://***@lake/b,/c@d");
        }
        for paths in ["hdfs://nn:8020/to=a@b", "hdfs://[::1]:8020/a@b", "hdfs://nn:8020,abfs://box@lake/x"] {
            assert_eq!(without_secret("mapred.input.dir", paths), paths);
        }
    }

    #[test]
    fn what_the_mask_misses_is_blanked_in_a_key_passed_through_spark() {
        for url in ["s3a://AKIA:12/x@lake", "s3a://AKIA:a,b@lake", "abfs://box@lake/?sig=x"] {
            assert!(is_secret("spark.hadoop.fs.defaultFS", url), "{url}");
        }
    }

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
