//! A report for people: what needs attention first, and identical changes once.

use std::collections::{BTreeMap, HashMap};

use super::{BOLD, DIM, RED, YELLOW, counted, paint, style_of};
use crate::document::printable;
use crate::kinds::resources::Type;
use crate::model::report::noun;
use crate::model::{DiffLine, Note, Outcome, Report, Status, Urgency};

const NAMES_SHOWN: usize = 5;

/// In the order shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Heading {
    Deletes,
    Held,
    Warnings,
    Failed,
    Changes,
    Deferred,
    Notes,
    Skipped,
}

impl Heading {
    pub fn title(self) -> &'static str {
        match self {
            Self::Deletes => "DELETES DATA",
            Self::Held => "HELD",
            Self::Warnings => "WARNINGS",
            Self::Failed => "FAILED",
            Self::Changes => "Changes",
            Self::Deferred => "Deferred",
            Self::Notes => "Notes",
            Self::Skipped => "Skipped",
        }
    }

    pub fn urgent(self) -> bool {
        self < Self::Changes
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Names {
    Some,
    All,
}

/// A change or a note, and the rule behind it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Entry {
    pub lines: Vec<DiffLine>,
    pub cause: Option<String>,
}

impl Entry {
    fn of_note(note: &Note) -> Self {
        Self { lines: vec![(' ', note.text())], cause: None }
    }
}

/// The entries that exactly these resources have in common.
pub struct Group<'a> {
    pub kind: &'static str,
    pub ids: Vec<&'a str>,
    pub entries: Vec<Entry>,
}

impl Group<'_> {
    pub fn subject(&self) -> String {
        match self.ids[..] {
            [id] => format!("{} {id}", noun(self.kind)),
            _ if Type::named(self.kind).is_some() => format!("{} of {}", self.ids.len(), self.kind),
            _ => counted(self.ids.len(), &noun(self.kind)),
        }
    }

    /// Every resource that loses data is named, however many there are.
    pub fn names(&self, heading: Heading, names: Names) -> String {
        if names == Names::All || heading == Heading::Deletes || self.ids.len() <= NAMES_SHOWN + 1 {
            return self.ids.join(", ");
        }
        format!("{} and {} more", self.ids[..NAMES_SHOWN].join(", "), self.ids.len() - NAMES_SHOWN)
    }
}

/// Each with its heading, and with its note if it is one.
fn entries(outcome: &Outcome) -> impl Iterator<Item = (Heading, Entry, Option<&Note>)> {
    let changes = outcome.changes.iter().map(|change| {
        let cause = Some(change.rule.as_ref().map_or("no rule gives it".into(), |rule| format!("rule {rule}")));
        (
            if change.deletes_data { Heading::Deletes } else { Heading::Changes },
            Entry { lines: change.lines(), cause },
            None,
        )
    });
    changes.chain(outcome.notes.iter().map(|note| {
        let heading = match note.urgency() {
            Urgency::Failed => Heading::Failed,
            Urgency::Deferred => Heading::Deferred,
            Urgency::Held => Heading::Held,
            Urgency::Warning => Heading::Warnings,
            Urgency::Skipped => Heading::Skipped,
            Urgency::Info => Heading::Notes,
        };
        // A line that names its resource would keep each in a group of its own.
        (heading, Entry::of_note(&note.for_any_resource()), Some(note))
    }))
}

pub fn grouped(report: &Report) -> BTreeMap<Heading, Vec<Group<'_>>> {
    let mut holders = HashMap::new();
    for outcome in &report.resources {
        for (heading, entry, note) in entries(outcome) {
            let order = holders.len();
            let (.., ids) = holders.entry((heading, outcome.kind, entry)).or_insert((order, note, Vec::new()));
            ids.push(outcome.id.as_str());
        }
    }
    let mut holders = Vec::from_iter(holders);
    holders.sort_by_key(|(_, (order, ..))| *order);
    let (mut sections, mut places) = (BTreeMap::<_, Vec<Group>>::new(), HashMap::new());
    for ((heading, kind, entry), (_, note, ids)) in holders {
        let entry = note.filter(|_| ids.len() == 1).map_or(entry, Entry::of_note);
        let groups = sections.entry(heading).or_default();
        let place = *places.entry((heading, kind, ids.clone())).or_insert_with(|| {
            groups.push(Group { kind, ids, entries: Vec::with_capacity(1) });
            groups.len() - 1
        });
        groups[place].entries.push(entry);
    }
    for groups in sections.values_mut() {
        groups.sort_by_key(|group| (group.kind, std::cmp::Reverse(group.ids.len())));
    }
    sections
}

pub fn summary(report: &Report) -> String {
    let word = |status: Status| if report.dry_run && status == Status::Changed { "to change" } else { status.word() };
    let counts =
        Status::ALL.into_iter().map(|status| (report.count(status), word(status))).filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, word)| format!("{count} {word}")).collect();
    let mut text = if counts.is_empty() { "No resources.".into() } else { counts.join(", ") + "." };
    if report.undecided() > 0 {
        text += &format!(" A rule is undecided on {}.", counted(report.undecided(), "resource"));
    }
    let deleting = report.resources.iter().filter(|outcome| outcome.deletes_data()).count();
    if deleting > 0 {
        text += &format!(" Starts deleting data on {}.", counted(deleting, "resource"));
    }
    text
}

pub fn terminal(report: &Report) -> String {
    let lead = if report.dry_run { "Plan: " } else { "" };
    format!("{}{}\n", sections(report, Names::Some), paint(BOLD, &format!("{lead}{}", summary(report))))
}

pub fn sections(report: &Report, names: Names) -> String {
    let mut out = String::new();
    for (heading, groups) in grouped(report) {
        let title = match heading {
            Heading::Deletes | Heading::Failed => paint(RED.bold().invert(), &format!("!! {} !!", heading.title())),
            _ if heading.urgent() => paint(YELLOW.bold().invert(), &format!("!! {} !!", heading.title())),
            _ => paint(BOLD, heading.title()),
        };
        out += &format!("{title}\n");
        for group in groups {
            let (subject, several) = (paint(BOLD, &group.subject()), group.ids.len() > 1);
            let lead = if several { format!("    {subject}: ") } else { "    ".into() };
            out += &format!("  {}\n", if several { paint(BOLD, &group.names(heading, names)) } else { subject });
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
