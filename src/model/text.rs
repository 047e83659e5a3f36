//! Users' text: reading it, and speaking of it in messages.

use std::borrow::Cow;

/// UTF-8, or the encoding that a byte-order mark names. `None` if the bytes are neither.
pub(crate) fn decode_text(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed).then_some(text)
}

/// `text` in backticks, shortened so that a message stays readable.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(400) {
        Some((cut, _)) => format!("`{}…`", &text[..cut]),
        None => format!("`{text}`"),
    }
}

/// The name that `typed` most resembles, whatever its letter case.
pub(crate) fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.chars().take(200).collect::<String>().to_lowercase();
    let scored = names.into_iter().map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name));
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, name)| name)
}
