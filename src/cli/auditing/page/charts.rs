//! The page's charts, as inline SVG. The parts of a bar have different patterns, so that they can be read without colour.

use maud::{Markup, html};

use crate::audit::results::{Breakdown, Spend, Tally};
use crate::cli::auditing::progress::Point;
use crate::cli::terminal::thousands;
use crate::document::printable;

const ROWS: usize = 15;
/// The most audits that get a label on the trend. More would overlap on a narrow screen.
const MOST_LABELS: usize = 4;

pub fn patterns() -> Markup {
    html! {
        svg.patterns width="0" height="0" aria-hidden="true" {
            pattern #stripes width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
                rect width="6" height="6" fill="#fff" {}
                rect width="2" height="6" fill="#b3401f" {}
            }
        }
    }
}

fn swatch(class: &str) -> Markup {
    html! { svg.swatch width="22" height="14" aria-hidden="true" { rect class=(class) width="100%" height="100%" {} } }
}

pub fn legend() -> Markup {
    let parts = [("compliant", "compliant"), ("breaking", "not compliant"), ("unknown", "unknown")];
    html! { p.legend { @for (class, meaning) in parts { span { (swatch(class)) (meaning) } } } }
}

fn share(part: f64, whole: f64) -> String {
    format!("{:.2}%", if whole > 0.0 { (100.0 * part / whole).clamp(0.0, 100.0) } else { 0.0 })
}

/// The bill's total as one bar, with a row for each part.
pub fn parts(spend: &Spend) -> Markup {
    let parts = spend.parts();
    let starts = parts.iter().scan(0.0, |end, part| Some(std::mem::replace(end, *end + part.amount.max(0.0))));
    html! {
        svg.whole width="100%" height="30" aria-hidden="true" {
            @for (part, start) in parts.iter().zip(starts) {
                rect class=(part.class) x=(share(start, spend.total)) width=(share(part.amount, spend.total)) height="100%" {}
            }
        }
        table.parts {
            @for part in &parts {
                tr {
                    th scope="row" { span { (swatch(part.class)) (part.label) } }
                    td.number { (spend.money(part.amount)) }
                    td.number { (spend.percent(part.amount)) "%" }
                    td.quiet.optional { @if part.class != "compliant" { (printable(&part.remark)) } }
                }
            }
        }
    }
}

pub fn spend_by_key(spend: &Spend) -> Markup {
    html! {
        h3 { "Share of the usage that has each tag" }
        p.legend { span { (swatch("compliant")) "now" } span { (swatch("coming")) "after the automatic fixes" } }
        table.bars {
            @for (key, cost) in &spend.by_key {
                tr {
                    th scope="row" { (printable(key)) }
                    td.bar {
                        svg width="100%" height="16" aria-hidden="true" {
                            rect.coming width=(share(cost.after_apply, spend.total)) height="100%" {}
                            rect.compliant width=(share(cost.now, spend.total)) height="100%" {}
                        }
                    }
                    td.percent { (spend.percent(cost.now)) "%" }
                    td.quiet { (spend.money(cost.now)) @if cost.after_apply > cost.now { small { (spend.percent(cost.after_apply)) "% after the fixes" } } }
                }
            }
        }
    }
}

pub fn breakdown(Breakdown { title, rows }: &Breakdown, spend: Option<&Spend>) -> Markup {
    let (first, rest) = rows.split_at(rows.len().min(ROWS));
    html! {
        section {
            h3 { (printable(title)) }
            (bars(first, spend))
            // A fact such as the id has a row for every resource, which would make the page slow.
            @if !rest.is_empty() { details { summary { "and " (thousands(rest.len())) " more" } (bars(&rest[..rest.len().min(1000)], spend)) } }
        }
    }
}

fn bars(rows: &[(String, Tally)], spend: Option<&Spend>) -> Markup {
    let width = |part: usize, tally: &Tally| share(part as f64, tally.resources as f64);
    html! {
        table.bars {
            @for (name, tally) in rows {
                tr {
                    th scope="row" { (printable(name)) }
                    td.bar {
                        svg width="100%" height="16" aria-hidden="true" {
                            rect.unknown width="100%" height="100%" {}
                            rect.breaking width=(width(tally.resources - tally.unknown, tally)) height="100%" {}
                            rect.compliant width=(width(tally.compliant, tally)) height="100%" {}
                        }
                    }
                    td.percent { (tally.percent()) "%" }
                    td.quiet {
                        (thousands(tally.compliant)) " of " (thousands(tally.resources))
                        @if tally.unknown > 0 { ", " (thousands(tally.unknown)) " unknown" }
                        @if let Some(cost) = spend.and_then(|spend| spend.of_tally(tally)) { small { (cost) } }
                    }
                }
            }
        }
    }
}

/// Coverage over time. Positions across are percentages, so the chart fits any width without shrinking its text.
pub fn trend(points: &[Point]) -> Markup {
    let last = points.len() - 1;
    let x = |index: usize| format!("{:.2}%", 12.0 + 76.0 * index as f64 / last as f64);
    let y = |percent: f64| 170.0 - 1.5 * percent.clamp(0.0, 100.0);
    let has_a_label = |index: &usize| (last - index).is_multiple_of(points.len().div_ceil(MOST_LABELS));
    let series = |class: &str, value: fn(&Point) -> Option<f64>, other: fn(&Point) -> Option<f64>| {
        let known = Vec::from_iter(points.iter().enumerate().filter_map(|(index, point)| Some((index, value(point)?))));
        html! {
            g class=(class) {
                @for pair in known.windows(2) { line x1=(x(pair[0].0)) y1=(y(pair[0].1)) x2=(x(pair[1].0)) y2=(y(pair[1].1)) {} }
                @for (index, percent) in known {
                    circle cx=(x(index)) cy=(y(percent)) r="4" { title { (printable(&points[index].label)) ": " (percent) "%" } }
                    @let is_lower = other(&points[index]).is_some_and(|other| other > percent);
                    @if has_a_label(&index) { text x=(x(index)) y=(y(percent) + if is_lower { 18.0 } else { -9.0 }) { (percent) "%" } }
                }
            }
        }
    };
    html! {
        svg.trend width="100%" height="212" role="img" aria-label="The compliant share in each audit" {
            @for percent in [0.0, 50.0, 100.0] {
                line.grid x1="34" y1=(y(percent)) x2="100%" y2=(y(percent)) {}
                text.axis x="0" y=(y(percent) + 4.0) { (percent) "%" }
            }
            (series("of-resources", |point| point.resources, |point| point.spend))
            (series("of-spend", |point| point.spend, |point| point.resources))
            @for index in (0..=last).filter(has_a_label) { text x=(x(index)) y="206" { (printable(&points[index].label)) } }
        }
        p.legend {
            @if points.iter().any(|point| point.spend.is_some()) { span { (line_swatch("of-spend")) "compliant share of the usage" } }
            span { (line_swatch("of-resources")) "compliant share of the resources" }
        }
    }
}

fn line_swatch(class: &str) -> Markup {
    html! { svg width="26" height="14" aria-hidden="true" { g class=(class) { line x1="0" y1="7" x2="26" y2="7" {} } } }
}
