//! Renders an audit as one HTML file: the money first, then what to fix first, the trend, and the detail. Its Content
//! Security Policy allows only the inline style and script, and blocks all network requests.

mod charts;
mod tables;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::progress::Comparison;
use crate::audit::results::{Audit, Spend};
use crate::cli::terminal::{Failure, thousands};
use crate::document::printable;
use crate::model::UnavailableType;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const DEAREST: usize = 10;

pub fn html(audit: &Audit, comparison: Option<&Comparison>, place: &str) -> Result<String, Failure> {
    let hash = |text: &str| STANDARD.encode(Sha256::digest(text));
    let policy =
        format!("default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'", hash(STYLE), hash(SCRIPT));
    let place = printable(place);
    let spend = audit.spend.as_ref();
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
                (charts::patterns())
                h1 { "Tag audit" }
                p.quiet { (place) " · " (audit.time.format("%Y-%m-%d %H:%M UTC")) }
                @if let Some(spend) = spend { (money(spend)) (to_fix_first(audit, spend)) }
                @if let Some(comparison) = comparison { (progress(audit, comparison)) }
                h2 { "Resources" }
                @if spend.is_some() {
                    p.quiet { "These percentages count resources, not money." }
                } @else {
                    p.quiet { "Every resource counts the same here. " code { "--costs" } " weighs them by the bill." }
                }
                (headlines(audit))
                (charts::legend())
                div.charts { @for breakdown in audit.breakdowns() { (charts::breakdown(&breakdown, spend)) } }
                noscript { p { "The tables need JavaScript. " code { "tagwright audit --csv" } " gives the findings." } }
                (tables::findings(audit, comparison.is_some())?)
                @if !audit.evidence.is_empty() { (tables::evidence(audit)?) }
                @if let Some(comparison) = comparison.filter(|each| !each.fixed.is_empty()) { (tables::fixed(comparison)?) }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    Ok(page.into_string())
}

fn money(spend: &Spend) -> Markup {
    let figure = |amount: f64, meaning: &str| html! { p { b { (spend.percent(amount)) "%" } (meaning) " (" (spend.money(amount)) ")" } };
    html! {
        section #spend {
            h2 { "Spend in " (spend.month_in_words()) }
            div.figures {
                p { b { (spend.money(spend.total)) } "of usage, amortized" }
                (figure(spend.compliant, "meets the standard now"))
                (figure(spend.compliant_after_apply, "will meet it after the automatic fixes"))
            }
            (charts::parts(spend))
            p.quiet {
                "The costs are from the bill, and the tags are as they are now. Percentages are rounded down."
                @if spend.other != 0.0 {
                    " Tax, credits, fees and unused commitments come to " (spend.money(spend.other)) " more."
                }
            }
            @if !spend.by_key.is_empty() { (charts::spend_by_key(spend)) }
        }
    }
}

fn to_fix_first(audit: &Audit, spend: &Spend) -> Markup {
    let dearest = audit.to_fix_first(DEAREST);
    let sum: f64 = dearest.iter().filter_map(|(resource, _)| resource.cost.get()).sum();
    html! {
        @if !dearest.is_empty() {
            section #fix-first {
                h2 { "Fix first" }
                p.quiet {
                    "The most expensive resources that need a person. Together they cost " (spend.money(sum)) ", or "
                    (spend.percent(sum)) "% of the usage."
                }
                table.plain {
                    thead { tr { th.number { "Cost" } th { "Resource" } th.optional { "Account" } th { "Problem" } } }
                    @for (resource, findings) in &dearest {
                        tr {
                            td.number { b { (spend.money(resource.cost.get().unwrap_or_default())) } }
                            td {
                                (printable(resource.name.as_ref().unwrap_or(&resource.id)))
                                small { (resource.kind) @if resource.name.is_some() { " " (printable(&resource.id)) } }
                            }
                            td.optional { (printable(&resource.account())) small { (resource.place.region) } }
                            td { (printable(&Vec::from_iter(findings.iter().map(|each| each.headline())).join(", "))) }
                        }
                    }
                }
            }
        }
    }
}

fn progress(audit: &Audit, comparison: &Comparison) -> Markup {
    let new = audit.findings.iter().filter(|finding| finding.is_new == Some(true)).count();
    html! {
        section #progress {
            h2 { "Progress" }
            p {
                "Findings since " (printable(comparison.since())) ": " b { (thousands(comparison.fixed.len())) " fixed" }
                " and " b { (thousands(new)) " new" } "."
            }
            (charts::trend(&comparison.points))
        }
    }
}

fn headlines(audit: &Audit) -> Markup {
    let Audit { total, backups, .. } = audit;
    html! {
        div.headlines {
            @if total.resources == 0 {
                p { b { "0" } "resources have a requirement to meet" }
            } @else {
                p { b { (total.percent()) "%" } (thousands(total.compliant)) " of " (thousands(total.resources)) " resources are compliant" }
            }
            p { b { (thousands(audit.findings.len())) } "findings, " (thousands(audit.fixed_by_apply())) " with an automatic fix" }
            @if backups.resources > 0 {
                p { b { (thousands(backups.breaking())) } "without a backup, of " (thousands(backups.resources)) " checked" }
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
