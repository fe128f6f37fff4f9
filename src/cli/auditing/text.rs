//! Renders an audit for the terminal: bars that show compliance, then the findings with the worst first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::audit::results::{Audit, Breakdown, Finding, Tally};
use crate::cli::terminal::{BOLD, DIM, GREEN, RED, YELLOW, counted, paint, render};
use crate::document::printable;
use crate::model::Problem;

const BAR_WIDTH: usize = 20;
const ROWS: usize = 12;
const GAPS: usize = 10;
const EXAMPLES: usize = 3;

pub fn report(audit: &Audit, place: &str, is_full: bool) -> String {
    let limit = |usual| if is_full { usize::MAX } else { usual };
    let breakdowns = audit.breakdowns();
    let names =
        breakdowns.iter().flat_map(|each| each.rows.iter().take(limit(ROWS))).map(|(name, _)| name.chars().count());
    let width = names.max().unwrap_or_default().min(40);
    let mut out = format!("{}\n", paint(DIM, place));
    out.extend(breakdowns.iter().map(|breakdown| coverage(breakdown, width, limit(ROWS))));
    let gaps = gaps(audit);
    if !gaps.is_empty() {
        out += &format!("\n{}\n", paint(BOLD, "Gaps, the worst first"));
        out.extend(gaps.iter().take(limit(GAPS)).map(|findings| gap(findings, limit(EXAMPLES))));
        out += &more("  ", gaps.len(), limit(GAPS));
        out += "\n";
    }
    out += &left_out(audit, is_full);
    if !is_full && (gaps.len() > GAPS || gaps.iter().any(|findings| findings.len() > EXAMPLES)) {
        out += &format!(
            "{}\n",
            paint(DIM, "To see every finding, add --full or --csv, or write a page with --html FILE.")
        );
    }
    out + &paint(BOLD, &format!("Audit: {}", verdict(audit))) + "\n"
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
    let total @ Tally { resources, compliant, unknown } = audit.total;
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

fn coverage(Breakdown { title, rows }: &Breakdown, width: usize, limit: usize) -> String {
    let lines = rows.iter().take(limit).map(|(name, tally)| {
        let filled = tally.percent() * BAR_WIDTH / 100;
        let percent = tally.percent();
        let bar = paint(GREEN, &"█".repeat(filled)) + &paint(DIM, &"░".repeat(BAR_WIDTH - filled));
        let unknown = if tally.unknown > 0 { format!(", {} unknown", tally.unknown) } else { String::new() };
        format!(
            "  {:width$}  {bar} {percent:3}%  {} of {}{unknown}\n",
            printable(name),
            tally.compliant,
            tally.resources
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
    let key = findings[0].subject.key().unwrap_or_default();
    let title = match first.breach.problem {
        Problem::NoBackup => paint(RED.bold(), "No backup"),
        Problem::Unknown => paint(RED.bold(), "Unknown"),
        Problem::Missing => paint(YELLOW, &format!("{key} is missing")),
        Problem::WrongValue => paint(YELLOW, &format!("{key} has a wrong value")),
        Problem::Conflict => paint(YELLOW, &format!("{key} cannot be renamed")),
    };
    let fixed = findings.iter().filter(|finding| finding.breach.apply_mends).count();
    let fixed = if fixed > 0 { format!("; `apply` fixes {fixed}") } else { String::new() };
    let rule = first.rule.as_ref().map(|rule| paint(DIM, &format!("  (rule {rule})"))).unwrap_or_default();
    let examples = findings.iter().take(limit).map(|Finding { resource, breach, .. }| {
        printable(&format!("    {} {}: {}", resource.kind, resource.id, breach.detail)) + "\n"
    });
    let count = counted(findings.len(), "resource");
    let examples = examples.collect::<String>();
    format!("  {title}: {count}{fixed}{rule}\n{examples}{}", more("    ", findings.len(), limit))
}

fn more(indent: &str, count: usize, shown: usize) -> String {
    if count > shown { format!("{indent}and {} more\n", count - shown) } else { String::new() }
}
