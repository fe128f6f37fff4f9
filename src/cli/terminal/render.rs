//! Renders a report for the terminal. Urgent sections come first, and resources with identical changes are grouped.

use std::collections::{BTreeMap, HashMap};

use super::{BOLD, DIM, RED, YELLOW, counted, paint, style_of, tallies};
use crate::cli::args::Detail;
use crate::document::printable;
use crate::kinds::resources::Type;
use crate::model::report::noun;
use crate::model::{Change, DiffLine, Effect, Note, Place, Report, Side, Status, TagCounts, UnavailableType, Urgency};

const NAMES_SHOWN: usize = 5;

/// The sections of a report, in the order in which they are printed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Heading {
    Deletes,
    StopsBackups,
    Held,
    NotRestored,
    Warnings,
    Failed,
    Displaces,
    Renames,
    Changes,
    Deferred,
    Notes,
    Skipped,
}

impl Heading {
    pub fn title(self) -> &'static str {
        match self {
            Self::Deletes => "DELETES DATA",
            Self::StopsBackups => "STOPS BACKUPS",
            Self::Held => "HELD",
            Self::NotRestored => "NOT RESTORED",
            Self::Warnings => "WARNINGS",
            Self::Failed => "FAILED",
            Self::Displaces => "OVERWRITES OR REMOVES PEOPLE'S VALUES",
            Self::Renames => "Renames",
            Self::Changes => "Changes",
            Self::Deferred => "Deferred",
            Self::Notes => "Notes",
            Self::Skipped => "Skipped",
        }
    }

    pub fn urgent(self) -> bool {
        self < Self::Renames
    }

    fn of_note(note: &Note) -> Self {
        match note.urgency() {
            _ if matches!(note, Note::BackupStops(_)) => Self::StopsBackups,
            _ if matches!(note, Note::NotRestored { .. }) => Self::NotRestored,
            Urgency::Failed => Self::Failed,
            Urgency::Deferred => Self::Deferred,
            Urgency::Held => Self::Held,
            Urgency::Warning => Self::Warnings,
            Urgency::Skipped => Self::Skipped,
            Urgency::Info => Self::Notes,
        }
    }

    fn of_change(change: &Change) -> Self {
        match change.effect {
            _ if change.deletes_data => Self::Deletes,
            Effect::DisplacesTheirs => Self::Displaces,
            Effect::Renames => Self::Renames,
            Effect::Plain | Effect::Restores | Effect::Bookkeeping => Self::Changes,
        }
    }

    fn is_shown(self, detail: Detail) -> bool {
        !detail.summary || self < Self::Displaces
    }
}

/// The text of one change or note. For a change, `cause` says why it is made, such as "rule NAME".
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Entry {
    pub lines: Vec<DiffLine>,
    pub cause: Option<String>,
}

impl Entry {
    fn of_note(note: &Note) -> Self {
        Self { lines: vec![(' ', note.text())], cause: None }
    }

    fn of_change(change: &Change) -> Self {
        Self { lines: change.lines(), cause: Some(tallies::cause(change)) }
    }
}

#[derive(Clone, Copy)]
enum Item<'a> {
    Change(&'a Change),
    Note(&'a Note),
}

impl Item<'_> {
    fn heading(self) -> Heading {
        match self {
            Self::Change(change) => Heading::of_change(change),
            Self::Note(note) => Heading::of_note(note),
        }
    }

    fn exact(self) -> Entry {
        match self {
            Self::Change(change) => Entry::of_change(change),
            Self::Note(note) => Entry::of_note(note),
        }
    }

    fn prints_same_as(self, other: Self) -> bool {
        match (self, other) {
            (Self::Note(one), Self::Note(other)) => one == other,
            (Self::Change(one), Self::Change(other)) => one.effect != Effect::Renames || one.lines() == other.lines(),
            _ => false,
        }
    }

    /// Removes the details that differ between resources, so that similar entries can be grouped. A note loses the
    /// resource's name. A tag rename shows "…" in place of the tag's value, unless `detail.full` is set.
    fn generalized(self, detail: Detail) -> Entry {
        match self {
            Self::Note(note) => Entry::of_note(&note.for_any_resource()),
            Self::Change(change) if change.effect == Effect::Renames && !detail.full => {
                let any = || Side::Text("…".into());
                match (&change.before, &change.after) {
                    (Side::Absent, _) => Entry::of_change(&Change { after: any(), ..change.clone() }),
                    (_, Side::Absent) => Entry::of_change(&Change { before: any(), ..change.clone() }),
                    _ => self.exact(),
                }
            }
            Self::Change(_) => self.exact(),
        }
    }
}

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
        let all = outcome.changes.iter().map(Item::Change).chain(outcome.notes.iter().map(Item::Note));
        for item in all.filter(|item| item.heading().is_shown(detail)) {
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
    let counts: Vec<_> = counts.map(|(count, word)| format!("{count} {word}")).collect();
    let mut text = if counts.is_empty() { "No resources.".into() } else { counts.join(", ") + "." };
    let TagCounts { added, overwritten, removed } = report.tag_counts();
    if added + overwritten + removed > 0 {
        text += &format!(" Tags: {added} added, {overwritten} overwritten, {removed} removed.");
    }
    let displaced = report.changes().filter(|change| change.effect == Effect::DisplacesTheirs).count();
    if displaced > 0 {
        text += &format!(" People lose {}.", counted(displaced, "value"));
    }
    if report.undecided() > 0 {
        text += &format!(" A rule is undecided on {}.", counted(report.undecided(), "resource"));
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
    let mut out = sections(report, detail);
    for (title, lines) in appendices(report, detail) {
        out += &format!("{}\n", paint(BOLD, title));
        out.extend(lines.iter().map(|line| format!("  {}\n", printable(line))));
    }
    let lead = if report.dry_run { "Plan: " } else { "" };
    format!("{out}{}\n", paint(BOLD, &format!("{lead}{}", summary(report))))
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
        all.push(("Changes by rule and key", tallies::by_rule_and_key(report)));
        all.push(("Skipped, by reason", tallies::skipped_by_reason(report)));
    }
    if shown > 0 {
        all.push(("Rules that matched nothing", vec![rules[..shown].join(", ") + &more]));
    }
    all.retain(|(_, lines)| !lines.is_empty());
    all
}

pub fn sections(report: &Report, detail: Detail) -> String {
    let mut out = String::new();
    for (heading, groups) in grouped(report, detail) {
        let title = match heading {
            Heading::Deletes | Heading::StopsBackups | Heading::Failed => {
                paint(RED.bold().invert(), &format!("!! {} !!", heading.title()))
            }
            _ if heading.urgent() => paint(YELLOW.bold().invert(), &format!("!! {} !!", heading.title())),
            _ => paint(BOLD, heading.title()),
        };
        out += &format!("{title}\n");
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
                    let line = match sign {
                        ' ' => printable(text),
                        _ => paint(style_of(*sign), &format!("{sign} {text}")),
                    };
                    out += &format!("{lead}{line}{}\n", cause.take().unwrap_or_default());
                }
            }
        }
    }
    out
}
