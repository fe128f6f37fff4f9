//! Renders an audit as one HTML file. Its Content Security Policy allows only the inline style and script, and blocks
//! all network requests.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use crate::audit::results::{Audit, Breakdown, Finding, Tally};
use crate::cli::terminal::Failure;
use crate::document::printable;
use crate::model::UnavailableType;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const TITLES: [&str; 9] = ["Account", "Region", "Type", "Resource", "Rule", "Problem", "Key", "Detail", "Apply fixes"];
/// The indexes in `TITLES` of the columns that have a drop-down filter.
const FILTERED: [usize; 5] = [0, 2, 5, 6, 8];
const ROWS: usize = 15;

pub fn html(audit: &Audit, place: &str) -> Result<String, Failure> {
    let hash = |text: &str| STANDARD.encode(Sha256::digest(text));
    let policy =
        format!("default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'", hash(STYLE), hash(SCRIPT));
    let place = printable(place);
    let rows: Vec<_> = audit.findings.iter().map(|finding| Finding::cells(finding).map(printable)).collect();
    // Escape `<`, so that a tag value such as `</script>` cannot close the element that holds this JSON.
    let findings = serde_json::to_string(&rows)?.replace('<', "\\u003c");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Tag audit: " (place) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { "Tag audit" }
                p.quiet { (place) " · " (audit.time.format("%Y-%m-%d %H:%M UTC")) " · Counts resources, not costs." }
                (headlines(audit))
                (legend())
                div.charts { @for breakdown in audit.breakdowns() { (chart(&breakdown)) } }
                h2 { "Findings" }
                @if audit.findings.is_empty() {
                    p { "None." }
                } @else {
                    (table())
                    script #findings type="application/json" { (PreEscaped(findings)) }
                    script { (PreEscaped(SCRIPT)) }
                }
            }
        }
    };
    Ok(page.into_string())
}

fn headlines(audit: &Audit) -> Markup {
    let Audit { total, backups, .. } = audit;
    html! {
        div.headlines {
            @if total.resources == 0 {
                p { b { "0" } "resources have a requirement to meet" }
            } @else {
                p { b { (total.percent()) "%" } (total.compliant) " of " (total.resources) " resources are compliant" }
            }
            p { b { (audit.findings.len()) } "findings, of which apply fixes " (audit.fixed_by_apply()) }
            @if backups.resources > 0 {
                p { b { (backups.breaking()) } "of " (backups.resources) " resources have no backup" }
            }
            @if total.unknown > 0 { p { b { (total.unknown) } "could not be judged" } }
            @for (reason, resources) in &audit.left_out {
                p { b { (resources.len()) } "left out: " (printable(reason)) }
            }
            @if !audit.unavailable.is_empty() {
                p { b { (UnavailableType::count(&audit.unavailable)) } "types that AWS does not offer here" }
            }
            @if audit.without_parent > 0 { p { b { (audit.without_parent) } "lack a parent that a rule needs" } }
        }
    }
}

/// Draws the legend. The three parts of a bar have different patterns, so that they can be read without colour.
fn legend() -> Markup {
    let parts = [("compliant", "compliant"), ("breaking", "not compliant"), ("unknown", "unknown")];
    html! {
        svg.patterns width="0" height="0" aria-hidden="true" {
            pattern #stripes width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
                rect width="6" height="6" fill="#fff" {}
                rect width="2" height="6" fill="#b3401f" {}
            }
        }
        p.legend {
            @for (class, meaning) in parts {
                span {
                    svg width="22" height="14" aria-hidden="true" { rect class=(class) width="100%" height="100%" {} }
                    (meaning)
                }
            }
        }
    }
}

fn chart(Breakdown { title, rows }: &Breakdown) -> Markup {
    let (first, rest) = rows.split_at(rows.len().min(ROWS));
    html! {
        section {
            h2 { (printable(title)) }
            (bars(first))
            @if !rest.is_empty() { details { summary { "and " (rest.len()) " more" } (bars(rest)) } }
        }
    }
}

fn bars(rows: &[(&str, Tally)]) -> Markup {
    let share = |part: usize, tally: &Tally| format!("{:.2}%", 100.0 * part as f64 / tally.resources as f64);
    html! {
        table.bars {
            @for (name, tally) in rows {
                tr {
                    th scope="row" { (printable(name)) }
                    td.bar {
                        svg width="100%" height="16" aria-hidden="true" {
                            rect.unknown width="100%" height="100%" {}
                            rect.breaking width=(share(tally.resources - tally.unknown, tally)) height="100%" {}
                            rect.compliant width=(share(tally.compliant, tally)) height="100%" {}
                        }
                    }
                    td.percent { (tally.percent()) "%" }
                    td.quiet {
                        (tally.compliant) " of " (tally.resources)
                        @if tally.unknown > 0 { ", " (tally.unknown) " unknown" }
                    }
                }
            }
        }
    }
}

fn table() -> Markup {
    html! {
        noscript { p { "The table needs JavaScript. " code { "tagwright audit --csv" } " gives the same findings." } }
        div.controls {
            label { "Search" input #search type="search"; }
            @for column in FILTERED {
                label { (TITLES[column]) select data-column=(column) { option value="" { "all" } } }
            }
        }
        p.paging {
            span #count role="status" {}
            button #previous { "Previous" }
            button #next { "Next" }
        }
        table #table {
            thead { tr { @for title in TITLES { th scope="col" { button { (title) } } } } }
            tbody {}
        }
    }
}
