//! A report for people: what needs attention first, and identical changes once.

use std::collections::{BTreeMap, HashMap};

use anstyle::Style;

use super::describe::{self, Line};
use super::output::{BOLD, DIM, GREEN, RED, YELLOW, counted, paint};
use crate::model::report::{Kind, Note, Report, Status};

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
        ["DELETES DATA", "HELD", "WARNINGS", "FAILED", "Changes", "Deferred", "Notes", "Skipped"][self as usize]
    }

    pub fn urgent(self) -> bool {
        self < Self::Changes
    }
}

/// A change or a note, and the rule behind it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Item {
    pub lines: Vec<Line>,
    pub cause: Option<String>,
}

/// The items that exactly these resources have in common.
pub struct Group<'a> {
    pub kind: Kind,
    pub ids: Vec<&'a str>,
    pub items: Vec<Item>,
}

impl Group<'_> {
    pub fn subject(&self) -> String {
        match self.ids[..] {
            [id] => format!("{} {id}", self.kind.noun()),
            _ => counted(self.ids.len(), self.kind.noun()),
        }
    }

    /// Every resource that loses data is named, however many there are.
    pub fn names(&self, heading: Heading, in_full: bool) -> String {
        match self.ids.len() {
            count if count > NAMES_SHOWN + 1 && heading != Heading::Deletes && !in_full => {
                format!("{} and {} more", self.ids[..NAMES_SHOWN].join(", "), count - NAMES_SHOWN)
            }
            _ => self.ids.join(", "),
        }
    }
}

pub fn grouped(report: &Report) -> BTreeMap<Heading, Vec<Group<'_>>> {
    // The line that releases a held rule names its bucket, which alone would keep each in a group of its own.
    const ANY_BUCKET: &str = "{buckets: \"NAME\"";
    let (mut order, mut holders) = (Vec::new(), HashMap::<_, Vec<&str>>::new());
    for outcome in &report.resources {
        let changes = outcome.changes.iter().map(|change| {
            let cause = Some(change.rule.as_ref().map_or("no rule gives it".into(), |rule| format!("rule {rule}")));
            (
                if change.deletes_data { Heading::Deletes } else { Heading::Changes },
                Item { lines: describe::lines(change), cause },
            )
        });
        let notes = outcome.notes.iter().map(|note| {
            let (heading, text) = match note {
                Note::Held(text) => {
                    (Heading::Held, text.replace(&format!("{{buckets: \"{}\"", outcome.id), ANY_BUCKET))
                }
                Note::Failed(text) => (Heading::Failed, text.clone()),
                Note::Warning(text) => (Heading::Warnings, text.clone()),
                Note::Deferred(text) => (Heading::Deferred, text.clone()),
                Note::Undecided(text) | Note::Info(text) => (Heading::Notes, text.clone()),
                Note::Skipped(text) | Note::Missing(text) => (Heading::Skipped, text.clone()),
            };
            (heading, Item { lines: vec![(' ', text)], cause: None })
        });
        for (heading, item) in changes.chain(notes) {
            let ids = holders.entry((heading, outcome.kind, item.clone())).or_default();
            if ids.is_empty() {
                order.push((heading, outcome.kind, item));
            }
            ids.push(&outcome.id);
        }
    }
    let (mut sections, mut places) = (BTreeMap::<_, Vec<Group>>::new(), HashMap::new());
    for key in order {
        let ids = holders.remove(&key).unwrap_or_default();
        let (heading, kind, mut item) = key;
        if let ([id], Heading::Held) = (&ids[..], heading) {
            item.lines[0].1 = item.lines[0].1.replace(ANY_BUCKET, &format!("{{buckets: \"{id}\""));
        }
        let groups = sections.entry(heading).or_default();
        let place = *places.entry((heading, kind, ids.clone())).or_insert_with(|| {
            groups.push(Group { kind, ids, items: Vec::new() });
            groups.len() - 1
        });
        groups[place].items.push(item);
    }
    sections
        .values_mut()
        .for_each(|groups| groups.sort_by_key(|group| (group.kind, std::cmp::Reverse(group.ids.len()))));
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
    let deleting =
        report.resources.iter().filter(|outcome| outcome.changes.iter().any(|change| change.deletes_data)).count();
    if deleting > 0 {
        text += &format!(" Starts deleting data on {}.", counted(deleting, "resource"));
    }
    text
}

pub fn terminal(report: &Report) -> String {
    let lead = if report.dry_run { "Plan: " } else { "" };
    format!("{}{}\n", sections(report), paint(BOLD, &format!("{lead}{}", summary(report))))
}

pub fn sections(report: &Report) -> String {
    listing(report, false)
}

/// With every resource named.
pub fn in_full(report: &Report) -> String {
    listing(report, true)
}

fn listing(report: &Report, in_full: bool) -> String {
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
            out += &format!("  {}\n", if several { paint(BOLD, &group.names(heading, in_full)) } else { subject });
            for item in &group.items {
                let mut cause = item.cause.as_ref().map(|cause| format!("  {}", paint(DIM, &format!("({cause})"))));
                for (sign, text) in &item.lines {
                    let style = [('+', GREEN), ('-', RED), ('~', YELLOW)].into_iter().find(|(known, _)| known == sign);
                    let line = style.map_or_else(
                        || paint(Style::new(), text),
                        |(_, style)| paint(style, &format!("{sign} {text}")),
                    );
                    out += &format!("{lead}{line}{}\n", cause.take().unwrap_or_default());
                }
            }
        }
    }
    out
}
