//! Hadoop's glob syntax: `GlobExpander` for braces that hold a `/`, then `GlobPattern` for each name.

use std::sync::Arc;

use regex::Regex;

/// The most memory that the expansions of one glob may take, whatever the number of patterns.
const MAX_EXPANDED_BYTES: usize = 16 << 20;

/// A glob that matches `literal` and nothing else.
pub(crate) fn escape_glob(literal: &str) -> String {
    let mut glob = String::with_capacity(literal.len());
    for c in literal.chars() {
        if matches!(c, '\\' | '*' | '?' | '[' | ']' | '{' | '}') {
            glob.push('\\');
        }
        glob.push(c);
    }
    glob
}

/// Spells out every brace group that holds a `/`. `None` if that gives more than `limit` patterns.
pub(crate) fn expand_braces(glob: &str, limit: u64) -> Option<Vec<String>> {
    let (mut done, mut pending, mut bytes) = (Vec::new(), vec![glob.to_owned()], 0);
    while let Some(pattern) = pending.pop() {
        let Some(Group { before, alternatives, after }) = first_group_with_slash(&pattern) else {
            done.push(pattern);
            continue;
        };
        for alternative in alternatives.iter().rev() {
            let expanded = [before, alternative, after].concat();
            bytes += expanded.len() + memchr::memchr_iter(b'/', expanded.as_bytes()).count() * size_of::<Segment>();
            pending.push(expanded);
            if (done.len() + pending.len()) as u64 > limit || bytes > MAX_EXPANDED_BYTES {
                return None;
            }
        }
    }
    Some(done)
}

struct Group<'a> {
    before: &'a str,
    alternatives: Vec<String>,
    after: &'a str,
}

fn first_group_with_slash(pattern: &str) -> Option<Group<'_>> {
    let (mut start, mut depth, mut has_slash) = (0, 0_usize, false);
    let (mut alternatives, mut current) = (Vec::new(), String::new());
    let mut chars = pattern.char_indices();
    while let Some((at, c)) = chars.next() {
        match (c, depth) {
            // Hadoop uses up one level of escaping as it expands.
            ('\\', _) => current.push(chars.next()?.1),
            ('{', 0) => {
                (start, depth, has_slash) = (at, 1, false);
                alternatives.clear();
                current.clear();
            }
            (_, 0) => {}
            (',', 1) => alternatives.push(std::mem::take(&mut current)),
            ('}', 1) if has_slash => {
                alternatives.push(current);
                return Some(Group { before: &pattern[..start], alternatives, after: &pattern[at + 1..] });
            }
            _ => {
                depth = depth + usize::from(c == '{') - usize::from(c == '}');
                has_slash |= c == '/';
                current.push(c);
            }
        }
    }
    None
}

/// The part of a glob between two slashes.
#[derive(Clone, Debug)]
pub(crate) enum Segment {
    Name(String),
    Wildcard(Arc<Wildcard>),
}

/// Valid, but not compiled: that costs a thousand times its text, and waits until a listing needs it.
#[derive(Debug)]
pub(crate) struct Wildcard {
    /// What every match starts with, so that a store can list less.
    pub(crate) prefix: String,
    pub(crate) text: String,
}

impl Segment {
    /// The error says what is wrong with the text.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let mut literal = String::new();
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' => literal.push(chars.next().ok_or(LONE_BACKSLASH)?),
                '*' | '?' | '[' | '{' => {
                    if !has_only_stars(text) {
                        regex_syntax::parse(&translate(text)?).map_err(|_| NOT_VALID)?;
                    }
                    // Beside a wildcard an escape can be a class, as `\d` is.
                    literal.truncate(text.find('\\').unwrap_or(usize::MAX).min(literal.len()));
                    return Ok(Self::Wildcard(Arc::new(Wildcard { prefix: literal, text: text.into() })));
                }
                _ => literal.push(c),
            }
        }
        Ok(Self::Name(literal))
    }
}

impl Wildcard {
    /// About what it takes once compiled.
    pub(crate) fn compiled_bytes(&self) -> usize {
        if has_only_stars(&self.text) { 16 * self.text.len() } else { (32 << 10) + 1024 * self.text.len() }
    }

    /// Whether it holds `**`, which other tools take to cross folders.
    pub(crate) fn has_double_star(&self) -> bool {
        self.text.replace(r"\\", "_").replace(r"\*", "_").contains("**")
    }
}

fn has_only_stars(glob: &str) -> bool {
    !glob.contains(['\\', '?', '[', ']', '{', '}'])
}

/// A glob on one name, ready to match.
#[derive(Clone, Debug)]
pub(crate) enum NameGlob {
    /// The texts before, between and after its stars.
    Stars(Vec<String>),
    Regex(Regex),
}

impl NameGlob {
    /// The error says what is wrong with the text.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        if has_only_stars(text) {
            let mut parts: Vec<_> = text.split('*').map(str::to_owned).collect();
            parts.dedup_by(|a, b| a.is_empty() && b.is_empty());
            if text.contains('*') && parts.len() == 1 {
                parts.push(String::new());
            }
            return Ok(Self::Stars(parts));
        }
        Regex::new(&translate(text)?).map(Self::Regex).map_err(|error| match error {
            regex::Error::CompiledTooBig(_) => "it is too complex",
            _ => NOT_VALID,
        })
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        match self {
            Self::Regex(regex) => regex.is_match(name),
            Self::Stars(parts) => match &parts[..] {
                [first, between @ .., last] => {
                    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
                    let find_all =
                        |middle| between.iter().try_fold(middle, |rest: &str, part| Some(rest.split_once(part)?.1));
                    middle.and_then(find_all).is_some()
                }
                literal => literal == [name],
            },
        }
    }
}

const NOT_VALID: &str = "a range, an escape or the nesting in it is not valid";
const LONE_BACKSLASH: &str = "a `\\` has nothing to escape";
const UNCLOSED_CLASS: &str = "a `[` is never closed";

/// The regular expression that Hadoop builds, respelled where RE2/J and the regex crate differ.
fn translate(glob: &str) -> Result<String, &'static str> {
    let mut regex = String::from("(?s)^(?:");
    let (mut braces, mut in_class, mut previous) = (0_usize, false, '\0');
    // Where the members of the expression's open class start. It outlasts Hadoop's if its first member is `]`.
    let mut members = None;
    let mut chars = glob.chars();
    while let Some(c) = chars.next() {
        let is_first_member = members == Some(regex.len());
        match c {
            '\\' => push_escape(&mut regex, chars.next().ok_or(LONE_BACKSLASH)?),
            '*' => regex.push_str(".*"),
            '?' => regex.push('.'),
            '{' => {
                braces += 1;
                regex.push_str("(?:");
            }
            ',' if braces > 0 => regex.push('|'),
            '}' if braces > 0 => {
                braces -= 1;
                regex.push(')');
            }
            '[' if in_class => return Err(UNCLOSED_CLASS),
            '[' => {
                in_class = true;
                regex.push_str(if members.is_some() { r"\[" } else { "[" });
                members = members.or(Some(regex.len()));
            }
            ']' => {
                in_class = false;
                regex.push_str(if is_first_member { r"\]" } else { "]" });
                members = members.filter(|_| is_first_member);
            }
            '!' | '^' if in_class && previous == '[' => {
                regex.push('^');
                members = members.map(|start| start + usize::from(is_first_member));
            }
            '-' if members.is_some() && !is_first_member && (previous != '-' || regex.ends_with(r"\-")) => {
                regex.push('-');
            }
            _ => push_literal(&mut regex, c),
        }
        previous = c;
    }
    match (in_class, braces) {
        (true, _) => Err(UNCLOSED_CLASS),
        (_, 1..) => Err("a `{` is never closed"),
        _ => Ok(regex + ")$"),
    }
}

/// Java's classes hold only ASCII.
pub(crate) fn push_escape(regex: &mut String, c: char) {
    match c {
        'd' => regex.push_str("[0-9]"),
        'D' => regex.push_str("[^0-9]"),
        'w' => regex.push_str("[0-9A-Za-z_]"),
        'W' => regex.push_str("[^0-9A-Za-z_]"),
        's' => regex.push_str(r"[\t\n\f\r ]"),
        'S' => regex.push_str(r"[^\t\n\f\r ]"),
        _ if c.is_ascii_alphanumeric() => regex.extend(['\\', c]),
        _ => push_literal(regex, c),
    }
}

fn push_literal(regex: &mut String, c: char) {
    regex.push_str(&regex::escape(c.encode_utf8(&mut [0; 4])));
}

/// The order of glob matches: Hadoop compares the percent-encoded paths as Java strings.
pub(crate) fn sort_key(path: &str) -> Vec<u16> {
    let mut key = Vec::with_capacity(path.len());
    for c in path.chars() {
        if c.is_control() || c.is_whitespace() || "\"#%<>?[\\]^`{|}".contains(c) {
            key.extend(
                c.encode_utf8(&mut [0; 4])
                    .bytes()
                    .flat_map(|byte| percent_encoding::percent_encode_byte(byte).encode_utf16()),
            );
        } else {
            key.extend_from_slice(c.encode_utf16(&mut [0; 2]));
        }
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(glob: &str, name: &str) -> bool {
        match Segment::parse(glob).unwrap() {
            Segment::Name(literal) => literal == name,
            Segment::Wildcard(wildcard) => {
                name.starts_with(&wildcard.prefix) && NameGlob::parse(glob).unwrap().matches(name)
            }
        }
    }

    #[test]
    fn names_match_as_in_hadoop() {
        let cases = [
            ("**", "a\nb", ""),
            ("ab*ba", "abba", "aba"),
            ("*a**b*a", "xabba", "xbaa"),
            ("a?c", "a日c", "ac"),
            ("[a-c]x", "bx", "dx"),
            ("[!a]", "b", "a"),
            ("[^a]", "^", "a"),
            ("[a&&b]", "&", "c"),
            ("[][a-]", "[", "b"),
            ("[!]a]", "b", "]"),
            ("[--0]", ".", "a"),
            ("{a,b{c,d},}x", "bdx", "bx"),
            ("{a,}x", "x", "aax"),
            ("a}*", "a}b", "ab"),
            ("a.(b)+|$^*", "a.(b)+|$^", "ax(b)+|$^"),
            (r"p\d*", "p7x", "pd"),
            (r"\d", "d", "7"),
            (r"x\[1\]*", "x[1].csv", "x1.csv"),
            (r"{a\,b}", "a,b", "a"),
        ];
        for (glob, hit, miss) in cases {
            assert!(matches(glob, hit), "{glob} {hit}");
            assert!(miss.is_empty() || !matches(glob, miss), "{glob} {miss}");
        }
    }

    #[test]
    fn broken_globs_are_refused() {
        for glob in ["[a", "{a,b", "a\\", "[z-a]", "[]", "[[a]]"] {
            assert!(Segment::parse(glob).is_err(), "{glob}");
        }
    }

    #[test]
    fn only_braces_with_a_slash_are_spelled_out() {
        let expand = |glob| expand_braces(glob, 100).unwrap();
        assert_eq!(expand("/{a,b}/c"), ["/{a,b}/c"]);
        assert_eq!(expand("/{x,y}/{a/b,c{d,e},{f/g,h}}"), ["/{x,y}/a/b", "/{x,y}/c{d,e}", "/{x,y}/f/g", "/{x,y}/h"]);
        assert_eq!(expand_braces(&"{a/,b/}".repeat(64), 10_000), None);
    }

    #[test]
    fn an_escaped_name_matches_itself() {
        let name = r"a*?[1]{x,y}\d";
        assert!(matches!(Segment::parse(&escape_glob(name)), Ok(Segment::Name(literal)) if literal == name));
    }

    #[test]
    fn matches_sort_by_their_encoded_paths() {
        let mut paths = ["a/f", "a b", "a-b/f", "a!", "a[", "a0"];
        paths.sort_by_key(|path| sort_key(path));
        assert_eq!(paths, ["a!", "a b", "a[", "a-b/f", "a/f", "a0"]);
    }
}
