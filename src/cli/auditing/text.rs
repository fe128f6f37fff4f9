//! Renders an audit for the terminal: the money, bars that show compliance, then the findings with the worst first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::progress::Comparison;
use crate::audit::results::{Audit, Breakdown, Finding, Spend, Tally};
use crate::cli::terminal::{BOLD, DIM, GREEN, RED, YELLOW, counted, paint, render};
use crate::document::printable;
use crate::model::Problem;

const DEAREST: usize = 5;
const BAR_WIDTH: usize = 20;
const ROWS: usize = 12;
const GAPS: usize = 10;
const EXAMPLES: usize = 3;

pub fn report(audit: &Audit, comparison: Option<&Comparison>, place: &str, is_full: bool) -> String {
    let limit = |usual| if is_full { usize::MAX } else { usual };
    let breakdowns = audit.breakdowns();
    let names =
        breakdowns.iter().flat_map(|each| each.rows.iter().take(limit(ROWS))).map(|(name, _)| name.chars().count());
    let width = names.max().unwrap_or_default().min(40);
    let mut out = format!("{}\n", paint(DIM, place));
    if let Some(spend) = &audit.spend {
        out += &(money(spend) + &to_fix_first(audit, spend));
    }
    out.extend(breakdowns.iter().map(|breakdown| coverage(breakdown, audit.spend.as_ref(), width, limit(ROWS))));
    let gaps = gaps(audit);
    if !gaps.is_empty() {
        out += &format!("\n{}\n", paint(BOLD, "Gaps, the worst first"));
        out.extend(gaps.iter().take(limit(GAPS)).map(|findings| gap(findings, limit(EXAMPLES))));
        out += &more("  ", gaps.len(), limit(GAPS));
        out += "\n";
    }
    out.extend(comparison.map(|comparison| progress(audit, comparison, limit(GAPS))));
    out += &left_out(audit, is_full);
    if !is_full && (gaps.len() > GAPS || gaps.iter().any(|findings| findings.len() > EXAMPLES)) {
        out += &format!(
            "{}\n",
            paint(DIM, "To see every finding, add --full or --csv, or write a page with --html FILE.")
        );
    }
    out + &paint(BOLD, &format!("Audit: {}", verdict(audit))) + "\n"
}

fn money(spend: &Spend) -> String {
    let title = format!("{}: {} of usage (amortized)", spend.month_in_words(), spend.money(spend.total));
    let mut out = format!("{}\n", paint(BOLD, &title));
    for part in spend.parts() {
        let figures = format!("  {:14} {:>12} {:3}%", part.label, spend.money(part.amount), spend.percent(part.amount));
        out += &if part.remark.is_empty() {
            format!("{}\n", printable(&figures))
        } else {
            format!("{}   {}\n", printable(&figures), paint(DIM, &part.remark))
        };
    }
    if spend.other != 0.0 {
        let other = format!("Tax, credits, fees and unused commitments come to {} more.", spend.money(spend.other));
        out += &format!("  {}\n", paint(DIM, &other));
    }
    out + "\n"
}

fn to_fix_first(audit: &Audit, spend: &Spend) -> String {
    let lines = audit.to_fix_first(DEAREST).into_iter().map(|(resource, findings)| {
        let cost = spend.money(resource.cost.get().unwrap_or_default());
        let subject = format!("{} {}", resource.kind, resource.id);
        let problems = Vec::from_iter(findings.iter().map(|finding| finding.headline())).join(", ");
        let words = [Some(&subject), resource.name.as_ref(), resource.account_name.as_ref(), Some(&problems)];
        printable(&format!("  {cost:>9}  {}", Vec::from_iter(words.into_iter().flatten().cloned()).join("  "))) + "\n"
    });
    let lines: String = lines.collect();
    if lines.is_empty() { lines } else { format!("{}\n{lines}\n", paint(BOLD, "Fix first (apply cannot)")) }
}

fn progress(audit: &Audit, comparison: &Comparison, limit: usize) -> String {
    let new: Vec<_> = audit.findings.iter().filter(|finding| finding.is_new == Some(true)).collect();
    let title = format!("Since {}: {} fixed, {} new", comparison.since(), comparison.fixed.len(), new.len());
    let mut out = format!("{}\n", paint(BOLD, &title));
    for finding in new.iter().take(limit) {
        let text = format!("{} {}: {}", finding.resource.kind, finding.resource.id, finding.headline());
        out += &format!("  {}   {}\n", paint(RED, "new"), printable(&text));
    }
    out += &more("  ", new.len(), limit);
    for finding in comparison.fixed.iter().take(limit) {
        let text = format!("{} {}: {}", finding.kind, finding.id, finding.problem.headline(finding.key.as_deref()));
        out += &format!("  {} {}\n", paint(GREEN, "fixed"), printable(&text));
    }
    out + &more("  ", comparison.fixed.len(), limit) + "\n"
}

fn left_out(audit: &Audit, is_full: bool) -> String {
    let mut out = String::new();
    for (reason, resources) in &audit.left_out {
        out += &format!("  {}: {}\n", counted(resources.len(), "resource"), printable(reason));
        for resource in resources.iter().filter(|_| is_full) {
            out += &format!("    {} {}\n", resource.kind, printable(&resource.id));
        }
    }
    let hint = if is_full { String::new() } else { paint(DIM, "  (--full names them)") };
    if out.is_empty() { out } else { format!("{}{hint}\n{out}\n", paint(BOLD, "Left out")) }
}

pub fn verdict(audit: &Audit) -> String {
    let total @ Tally { resources, compliant, unknown, .. } = audit.total;
    let mut text = match resources {
        0 => "no resource is under a requirement.".into(),
        _ => format!("{compliant} of {} compliant ({}%).", counted(resources, "resource"), total.percent()),
    };
    if unknown > 0 {
        text += &format!(" {unknown} unknown.");
    }
    if !audit.findings.is_empty() {
        text += &format!(
            " {}, of which `apply` fixes {}.",
            counted(audit.findings.len(), "finding"),
            audit.fixed_by_apply()
        );
    }
    if audit.left_out_count() > 0 {
        text += &format!(" {} left out.", audit.left_out_count());
    }
    text += &render::unavailable_types(&audit.unavailable);
    if audit.without_parent > 0 {
        text += &format!(" {} had no parent, which a rule needs.", counted(audit.without_parent, "resource"));
    }
    text
}

fn coverage(Breakdown { title, rows }: &Breakdown, spend: Option<&Spend>, width: usize, limit: usize) -> String {
    let lines = rows.iter().take(limit).map(|(name, tally)| {
        let filled = tally.percent() * BAR_WIDTH / 100;
        let percent = tally.percent();
        let bar = paint(GREEN, &"█".repeat(filled)) + &paint(DIM, &"░".repeat(BAR_WIDTH - filled));
        let unknown = if tally.unknown > 0 { format!(", {} unknown", tally.unknown) } else { String::new() };
        let cost = spend.and_then(|spend| spend.of_tally(tally)).map(|text| paint(DIM, &format!("  {text}")));
        format!(
            "  {:width$}  {bar} {percent:3}%  {} of {}{unknown}{}\n",
            printable(name),
            tally.compliant,
            tally.resources,
            cost.unwrap_or_default()
        )
    });
    format!("{}\n{}{}", paint(BOLD, title), lines.collect::<String>(), more("  ", rows.len(), limit))
}

/// Groups the findings that have the same problem, tag key and rule. Missing backups come first, then checks that could
/// not be made, then tag problems. Within each of those three, larger groups come first.
fn gaps(audit: &Audit) -> Vec<Vec<&Finding>> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for finding in &audit.findings {
        alike.entry((finding.breach.problem, finding.subject.key(), &finding.rule)).or_default().push(finding);
    }
    let mut gaps = Vec::from_iter(alike.into_values());
    gaps.sort_by_key(|findings| (findings[0].breach.problem.min(Problem::Missing), Reverse(findings.len())));
    gaps
}

fn gap(findings: &[&Finding], limit: usize) -> String {
    let first = findings[0];
    let title = paint(if first.breach.problem < Problem::Missing { RED.bold() } else { YELLOW }, &first.headline());
    let fixed = findings.iter().filter(|finding| finding.breach.apply_mends).count();
    let fixed = if fixed > 0 { format!("; `apply` fixes {fixed}") } else { String::new() };
    let rule = first.rule.as_ref().map(|rule| paint(DIM, &format!("  (rule {rule})"))).unwrap_or_default();
    let examples = findings.iter().take(limit).map(|finding| {
        let Finding { resource, breach, .. } = finding;
        let source =
            finding.terraform_address().map(|address| format!(" (in Terraform: {address})")).unwrap_or_default();
        printable(&format!("    {} {}: {}{source}", resource.kind, resource.id, breach.detail)) + "\n"
    });
    let count = counted(findings.len(), "resource");
    let examples = examples.collect::<String>();
    format!("  {title}: {count}{fixed}{rule}\n{examples}{}", more("    ", findings.len(), limit))
}

fn more(indent: &str, count: usize, shown: usize) -> String {
    if count > shown { format!("{indent}and {} more\n", count - shown) } else { String::new() }
}
