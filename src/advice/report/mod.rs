//! A plan as one self-contained page. It has no script and makes no request, and maud escapes
//! every name.

mod charts;
mod files;
mod pick;

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::explain::{Explanation, explain};
use super::words::{percent, setting_value};
use crate::model::{Plan, Setting, SettingOrigin, Warning, counted, human_size, printable};

const STYLE: &str = include_str!("style.css");

/// Allows the page's own style sheet, and nothing else.
pub(crate) fn content_security_policy() -> &'static str {
    static POLICY: LazyLock<String> = LazyLock::new(|| {
        let hash = BASE64_STANDARD.encode(Sha256::digest(STYLE));
        format!("default-src 'none'; style-src 'sha256-{hash}'; base-uri 'none'; form-action 'none'")
    });
    &POLICY
}

pub(crate) fn report(plan: &Plan) -> String {
    let explanation = explain(plan);
    let title = plan.name.as_deref().map_or("Split plan".into(), |name| format!("Split plan for {}", shown(name)));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(content_security_policy());
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (title) }
                p.lead { (explanation.headline) }
                (figures(&explanation))
                (warnings(&explanation.warnings))
                (files::section(plan))
                (reasons(&explanation))
                (charts::sizes(plan, explanation.sizes))
                (charts::hosts(plan, explanation.locality))
                (settings(&explanation.settings))
            }
        }
    };
    page.into_string()
}

/// A user's text, with nothing invisible in it, and its middle left out if it is very long.
fn shown(text: &str) -> String {
    const END: usize = 120;
    match (text.char_indices().nth(END), text.char_indices().nth_back(END)) {
        (Some((head, _)), Some((tail, _))) if head < tail => printable(&format!("{}…{}", &text[..head], &text[tail..])),
        _ => printable(text),
    }
}

/// `1,234,567`.
fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

fn figures(Explanation { summary, sizes, locality, .. }: &Explanation) -> Markup {
    let mut figures = vec![
        ("tasks", grouped(summary.splits)),
        ("files", grouped(summary.files)),
        ("input", human_size(summary.bytes)),
    ];
    if let Some(sizes) = sizes {
        figures.extend([("median task", human_size(sizes.p50)), ("longest task", human_size(sizes.max))]);
    }
    if let Some(locality) = locality {
        let share = percent(locality.remote_bytes, locality.located_bytes);
        let share = if locality.remote_bytes > 0 && share < 1.0 { "under 1%".into() } else { format!("{share:.0}%") };
        figures.push(("from other hosts", share));
    }
    html! { dl.figures { @for (name, value) in figures { div { dt { (name) } dd { (value) } } } } }
}

/// Text in which backticks mark names.
fn with_names(text: &str) -> Markup {
    html! { @for (position, part) in printable(text).split('`').enumerate() { @if position % 2 == 1 { code { (part) } } @else { (part) } } }
}

fn examples(paths: &[String]) -> Markup {
    html! { span.note { "For example: " @for (position, path) in paths.iter().enumerate() { @if position > 0 { ", " } code { (shown(path)) } } } }
}

fn warnings(warnings: &[Warning]) -> Markup {
    html! {
        h2 { "Warnings" }
        @if warnings.is_empty() { p { "None: nothing in this plan is likely to hurt." } }
        @for warning in warnings {
            p.warning {
                strong title=(warning.code.title()) { (warning.code.name()) } br; (with_names(&warning.message))
                @if warning.examples.len() > 1 { br; (examples(&warning.examples)) }
            }
        }
    }
}

fn reasons(Explanation { decisions, whole, skipped, .. }: &Explanation) -> Markup {
    html! {
        h2 { "Why these splits" }
        @for decision in decisions {
            p.formula { @for (step, text) in decision.formula.split(" = ").enumerate() { @if step > 0 { @if step > 1 { br; } " = " } (text) } }
            p.note { "Decided by " code { (decision.decided_by) } ", for " (counted(decision.files, "file")) "." }
        }
        @for files in whole {
            p { strong { (counted(files.count, "file")) " left whole" } " (" (human_size(files.bytes)) "): " (files.why) "." br; (examples(&files.examples)) }
        }
        @for paths in skipped {
            p { strong { (counted(paths.count, "path")) " skipped" } ": " (paths.why) "." br; (examples(&paths.examples)) }
        }
    }
}

fn settings(settings: &[Setting]) -> Markup {
    html! {
        h2 { "Settings" }
        table {
            tr { th { "Key" } th { "Value" } th { "From" } }
            @for setting in settings {
                tr.default[setting.origin == SettingOrigin::Default] {
                    td { code { (setting.key) } }
                    td { (shown(&setting_value(setting))) }
                    td { (shown(setting.origin.name())) @if setting.ignored { ", but " strong { "ignored for this job" } } }
                }
            }
        }
    }
}
