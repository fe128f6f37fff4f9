//! Renders a report for the terminal. Urgent sections come first, and resources with identical changes are grouped.

use std::collections::{BTreeMap, HashMap};

use super::entries::{Entry, Heading, Item};
use super::{BOLD, DIM, by_cause, counted, outside, paint, style_of, tallies, thousands};
use crate::cli::args::Detail;
use crate::document::printable;
use crate::kinds::resources::Type;
use crate::model::report::noun;
use crate::model::{Effect, Place, Report, Status, TagCounts, UnavailableType};

const NAMES_SHOWN: usize = 5;
pub const GROUPED: &str = "This is grouped by cause, because it is long. To list every resource, add --full.";

/// Resources that are printed together. Each entry (a change or a note) applies to exactly these resources.
pub struct ResourceGroup<'a> {
    /// The resources' account and region, or `None` if the whole report is for a single place.
    pub place: Option<&'a Place>,
    pub kind: &'static str,
    pub ids: Vec<&'a str>,
    pub entries: Vec<Entry>,
}

impl ResourceGroup<'_> {
    pub fn subject(&self) -> String {
        match self.ids[..] {
            [id] => format!("{} {id}", noun(self.kind)),
            _ if Type::named(self.kind).is_some() => format!("{} of {}", self.ids.len(), self.kind),
            _ => counted(self.ids.len(), &noun(self.kind)),
        }
    }

    /// Lists the IDs, shortening a long list. Resources that lose data or a backup are always listed in full.
    pub fn names(&self, heading: Heading, detail: Detail) -> String {
        if detail.full || heading <= Heading::StopsBackups || self.ids.len() <= NAMES_SHOWN + 1 {
            return self.ids.join(", ");
        }
        format!("{} and {} more", self.ids[..NAMES_SHOWN].join(", "), self.ids.len() - NAMES_SHOWN)
    }
}

/// The resources that share the same change or note, apart from per-resource details such as their names.
struct Sharers<'a> {
    order: usize,
    /// The exact change or note, if it is identical for all of these resources. Otherwise `None`.
    same: Option<Item<'a>>,
    ids: Vec<&'a str>,
}

pub fn grouped(report: &Report, detail: Detail) -> BTreeMap<Heading, Vec<ResourceGroup<'_>>> {
    let mut sharers = HashMap::new();
    for outcome in &report.resources {
        let place = report.spans_places.then_some(&*outcome.place);
        for item in Item::all_of(outcome).filter(|item| item.heading().is_shown(detail)) {
            let order = sharers.len();
            let key = (item.heading(), place, outcome.kind, item.generalized(detail));
            let shared = sharers.entry(key).or_insert(Sharers { order, same: Some(item), ids: Vec::new() });
            shared.same.take_if(|first| !first.prints_same_as(item));
            shared.ids.push(outcome.id.as_str());
        }
    }
    let mut sharers = Vec::from_iter(sharers);
    sharers.sort_by_key(|(_, shared)| shared.order);
    let mut sections = BTreeMap::<_, Vec<ResourceGroup>>::new();
    let mut indexes = HashMap::new();
    for ((heading, place, kind, generalized), Sharers { same, ids, .. }) in sharers {
        let entry = same.map_or(generalized, Item::exact);
        let groups = sections.entry(heading).or_default();
        let index = *indexes.entry((heading, place, kind, ids.clone())).or_insert_with(|| {
            groups.push(ResourceGroup { place, kind, ids, entries: Vec::with_capacity(1) });
            groups.len() - 1
        });
        groups[index].entries.push(entry);
    }
    for groups in sections.values_mut() {
        groups.sort_by_key(|group| (group.place, group.kind, std::cmp::Reverse(group.ids.len())));
    }
    sections
}

/// Returns a sentence that counts the unavailable types, or an empty string if there are none. The sentence starts with
/// a space, so that it can be appended to a summary.
pub fn unavailable_types(all: &[UnavailableType]) -> String {
    match UnavailableType::count(all) {
        0 => String::new(),
        count => format!(" {} unavailable in the region or to the account.", counted(count, "type")),
    }
}

pub fn summary(report: &Report) -> String {
    let word = |status: Status| if report.dry_run && status == Status::Changed { "to change" } else { status.word() };
    let counts =
        Status::ALL.into_iter().map(|status| (report.count(status), word(status))).filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, word)| format!("{} {word}", thousands(count))).collect();
    let mut text = if counts.is_empty() { "No resources.".into() } else { counts.join(", ") + "." };
    let TagCounts { added, overwritten, removed } = report.tag_counts();
    if added + overwritten + removed > 0 {
        let [added, overwritten, removed] = [added, overwritten, removed].map(thousands);
        text += &format!(" Tags: {added} added, {overwritten} overwritten, {removed} removed.");
    }
    let displaced = report.changes().filter(|change| change.effect == Effect::DisplacesTheirs).count();
    if displaced > 0 {
        text += &format!(" People lose {}.", counted(displaced, "value"));
    }
    if report.undecided() > 0 {
        text += &format!(" A rule is undecided on {}.", counted(report.undecided(), "resource"));
    }
    let left_to_terraform = report.resources.iter().filter(|outcome| outcome.terraform.is_some()).count();
    if left_to_terraform > 0 {
        text += &format!(" Terraform's source needs edits for {}.", counted(left_to_terraform, "resource"));
    }
    text += &unavailable_types(&report.unavailable);
    let deleting = report.resources.iter().filter(|outcome| outcome.deletes_data()).count();
    if deleting > 0 {
        text += &format!(" Starts deleting data on {}.", counted(deleting, "resource"));
    }
    let stopping = report.resources.iter().filter(|outcome| outcome.stops_a_backup()).count();
    if stopping > 0 {
        text += &format!(" Stops backups on {}.", counted(stopping, "resource"));
    }
    text
}

pub fn terminal(report: &Report, detail: Detail) -> String {
    let lead = if report.dry_run { "Plan: " } else { "" };
    let totals = paint(BOLD, &format!("{lead}{}", summary(report)));
    let mut out = sections_by_resource(report, detail);
    if is_too_long(&out, detail) {
        out = format!("{totals}\n{}\n{}", paint(DIM, GROUPED), sections_by_cause(report, detail));
    }
    out.extend(appendices(report, detail).iter().map(|(title, lines)| list(title, lines)));
    format!("{out}{totals}\n")
}

pub fn list(title: &str, lines: &[String]) -> String {
    let lines: String = lines.iter().map(|line| format!("  {}\n", printable(line))).collect();
    format!("{}\n{lines}", paint(BOLD, title))
}

fn is_too_long(text: &str, detail: Detail) -> bool {
    !detail.full && text.lines().count() > by_cause::MAX_LINES
}

/// Returns the extra lists that follow the report's sections, such as "Rules that matched nothing". Each list has a
/// title and lines of plain text.
pub fn appendices(report: &Report, detail: Detail) -> Vec<(&'static str, Vec<String>)> {
    const RULES_SHOWN: usize = 20;
    let rules = &report.unmatched_rules;
    let shown = if detail.full { rules.len() } else { rules.len().min(RULES_SHOWN) };
    let more = if shown < rules.len() { format!(" and {} more", rules.len() - shown) } else { String::new() };
    let mut all = Vec::new();
    if detail.summary {
        all.push((tallies::TITLE, tallies::by_rule_and_key(report)));
        all.push(("Skipped, by reason", tallies::skipped_by_reason(report)));
    }
    if shown > 0 {
        all.push(("Rules that matched nothing", vec![rules[..shown].join(", ") + &more]));
    }
    all.push((outside::TERRAFORM, outside::source_edits(report, detail)));
    all.push((outside::DEPENDENTS, outside::dependents(&report.dependents, report.spans_places)));
    all.retain(|(_, lines)| !lines.is_empty());
    all
}

/// Renders the report's sections without its totals.
pub fn sections(report: &Report, detail: Detail) -> String {
    let text = sections_by_resource(report, detail);
    if is_too_long(&text, detail) { sections_by_cause(report, detail) } else { text }
}

fn sections_by_cause(report: &Report, detail: Detail) -> String {
    let mut out = String::new();
    for (heading, lines) in by_cause::sections(report, detail) {
        out += &format!("{}\n", heading.painted_title());
        for (sign, text) in lines {
            out += &match sign {
                '#' => format!("  {}\n", paint(BOLD, &text)),
                _ => format!("    {}\n", painted_line(sign, &text)),
            };
        }
    }
    out
}

fn painted_line(sign: char, text: &str) -> String {
    if sign == ' ' { printable(text) } else { paint(style_of(sign), &format!("{sign} {text}")) }
}

fn sections_by_resource(report: &Report, detail: Detail) -> String {
    let mut out = String::new();
    for (heading, groups) in grouped(report, detail) {
        out += &format!("{}\n", heading.painted_title());
        let mut last_place = None;
        for group in groups {
            if let Some(place) = group.place.filter(|place| last_place.replace(*place) != Some(place)) {
                out += &format!(" {}\n", paint(BOLD.underline(), &place.in_words()));
            }
            let subject = paint(BOLD, &group.subject());
            let several = group.ids.len() > 1;
            let lead = if several { format!("    {subject}: ") } else { "    ".into() };
            out += &format!("  {}\n", if several { paint(BOLD, &group.names(heading, detail)) } else { subject });
            for entry in &group.entries {
                let mut cause = entry.cause.as_ref().map(|cause| format!("  {}", paint(DIM, &format!("({cause})"))));
                for (sign, text) in &entry.lines {
                    let line = painted_line(*sign, text);
                    out += &format!("{lead}{line}{}\n", cause.take().unwrap_or_default());
                }
            }
        }
    }
    out
}
