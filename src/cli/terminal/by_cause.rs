//! The short form of a large plan. It groups changes and notes by their cause, across accounts, regions and types.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::entries::{Heading, Item};
use super::{counted, tallies, thousands};
use crate::cli::args::Detail;
use crate::model::report::noun;
use crate::model::{Change, DiffLine, Note, Outcome, Report, Side};

/// A plan that would be longer than this is shown by cause.
pub const MAX_LINES: usize = 140;
/// Leaves room for the totals and the other lines round the sections.
const LINES_FOR_SECTIONS: usize = MAX_LINES - 5;
const EXAMPLES: usize = 2;
const EXAMPLES_OF_HARM: usize = 5;
const VALUES_SHOWN: usize = 3;

/// The changes or notes that have one cause, such as one rule and tag key.
struct Cause<'a> {
    items: Vec<Item<'a>>,
    resources: Vec<&'a Outcome>,
}

/// Returns each section's lines. A line that starts with `#` says which resources the lines below it are about.
pub fn sections(report: &Report, detail: Detail) -> Vec<(Heading, Vec<DiffLine>)> {
    let all: Vec<(Heading, Vec<Cause>)> = causes(report, detail).into_iter().collect();
    let mut shown: Vec<Vec<DiffLine>> = vec![Vec::new(); all.len()];
    let mut counts = vec![0; all.len()];
    // Each section needs a title, and perhaps a line that counts what is left out.
    let mut used = 2 * all.len();
    for (index, (heading, causes)) in all.iter().enumerate().filter(|(_, (heading, _))| heading.is_never_left_out()) {
        shown[index] = causes.iter().flat_map(|cause| cause.lines(*heading, report)).collect();
        counts[index] = causes.len();
        used += shown[index].len();
    }
    // The other sections take turns, so that one long section cannot crowd out the rest.
    for turn in 0..LINES_FOR_SECTIONS {
        for (index, (heading, causes)) in all.iter().enumerate() {
            let Some(cause) = causes.get(turn).filter(|_| counts[index] == turn) else { continue };
            let lines = cause.lines(*heading, report);
            if used + lines.len() <= LINES_FOR_SECTIONS {
                used += lines.len();
                shown[index].extend(lines);
                counts[index] += 1;
            }
        }
    }
    for (index, (_, causes)) in all.iter().enumerate() {
        let left_out = &causes[counts[index]..];
        if !left_out.is_empty() {
            let items = thousands(left_out.iter().map(|cause| cause.items.len()).sum());
            let more = counted(left_out.len(), "more cause");
            shown[index].push(('#', format!("{items} not shown, from {more}; --full shows them")));
        }
    }
    all.into_iter().map(|(heading, _)| heading).zip(shown).collect()
}

/// Each section's causes, with the most common first.
fn causes(report: &Report, detail: Detail) -> BTreeMap<Heading, Vec<Cause<'_>>> {
    let mut indexes = HashMap::new();
    let mut sections = BTreeMap::<Heading, Vec<Cause>>::new();
    for outcome in &report.resources {
        for item in Item::all_of(outcome).filter(|item| item.heading().is_shown(detail)) {
            let causes = sections.entry(item.heading()).or_default();
            let index = *indexes.entry((item.heading(), identity(item, outcome))).or_insert_with(|| {
                causes.push(Cause { items: Vec::new(), resources: Vec::new() });
                causes.len() - 1
            });
            let cause = &mut causes[index];
            cause.items.push(item);
            if !cause.resources.last().is_some_and(|last| std::ptr::eq(*last, outcome)) {
                cause.resources.push(outcome);
            }
        }
    }
    for causes in sections.values_mut() {
        causes.sort_by_key(|cause| Reverse(cause.resources.len()));
    }
    sections
}

/// A text that is the same for the items that have one cause.
fn identity(item: Item, outcome: &Outcome) -> String {
    match item {
        Item::Change(change) if change.is_of_tag() => {
            format!("{} {}", tallies::cause(change), without_values(change).1)
        }
        Item::Change(change) => format!("{} {:?}", tallies::cause(change), change.lines()),
        // AWS's messages name the caller, the resource and the request, so only the call and the code are compared.
        Item::Note(Note::CallFailed(error)) if error.code.is_some() => format!("{} {:?}", error.call, error.code),
        Item::Note(note @ (Note::Info(_) | Note::Undecided(_))) => {
            // These notes end by quoting the resource's own values.
            let text = note.text();
            text.split('`').next().and_then(|start| start.split("differ:").next()).unwrap_or(&text).into()
        }
        Item::Note(note) => without_ids(&note.for_any_resource().text(), outcome),
    }
}

/// Drops the words that name the resource, its account or region, or anything else that has an AWS id.
fn without_ids(text: &str, outcome: &Outcome) -> String {
    let is_an_id = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        word == outcome.id
            || word.contains(&outcome.place.region)
            || word.split(|c: char| !c.is_ascii_hexdigit()).any(|digits| digits.len() >= 8)
    };
    Vec::from_iter(text.split(' ').filter(|word| !is_an_id(word))).join(" ")
}

fn without_values(change: &Change) -> DiffLine {
    let key = &change.key;
    match (&change.before, &change.after) {
        (Side::Absent, _) => ('+', format!("{key}=… added")),
        (_, Side::Absent) => ('-', format!("{key}=… removed")),
        _ => ('~', format!("{key}=… changed")),
    }
}

impl Cause<'_> {
    fn lines(&self, heading: Heading, report: &Report) -> Vec<DiffLine> {
        let mut lines = match self.items[0] {
            Item::Change(change) => self.lines_of_changes(change),
            Item::Note(note) if self.resources.len() == 1 => vec![(' ', note.text())],
            Item::Note(note) => {
                let text = note.for_any_resource().text();
                let is_same =
                    |item: &Item| matches!(item, Item::Note(other) if other.for_any_resource().text() == text);
                vec![(' ', if self.items.iter().all(is_same) { text } else { format!("for the first: {text}") })]
            }
        };
        lines.insert(0, ('#', self.subjects(heading, report)));
        lines
    }

    fn lines_of_changes(&self, first: &Change) -> Vec<DiffLine> {
        let mut lines = first.lines();
        let mut counts = BTreeMap::<String, usize>::new();
        for item in self.items.iter().filter(|_| first.is_of_tag()) {
            let Item::Change(change) = item else { continue };
            for (_, text) in change.lines() {
                *counts.entry(text[change.key.len() + 1..].into()).or_default() += 1;
            }
        }
        if counts.len() > 1 {
            let mut common = Vec::from_iter(&counts);
            common.sort_by_key(|(_, count)| Reverse(**count));
            let each =
                common.iter().take(VALUES_SHOWN).map(|(value, count)| format!("{value} ({})", thousands(**count)));
            let others = counts.len().saturating_sub(VALUES_SHOWN);
            let more = (others > 0).then(|| format!("and {}", counted(others, "other value")));
            lines = vec![(
                without_values(first).0,
                format!("{}={}", first.key, Vec::from_iter(each.chain(more)).join(", ")),
            )];
        }
        if let Some((_, text)) = lines.first_mut() {
            *text += &format!("  ({})", tallies::cause(first));
        }
        lines
    }

    fn subjects(&self, heading: Heading, report: &Report) -> String {
        let limit = if heading <= Heading::StopsBackups { EXAMPLES_OF_HARM } else { EXAMPLES };
        let example = |outcome: &&Outcome| {
            let place = &outcome.place;
            let resource = format!("{} {}", noun(outcome.kind), outcome.id);
            if report.spans_places {
                format!("{resource} in {} {}", place.account_in_words(), place.region)
            } else {
                resource
            }
        };
        let count = self.resources.len();
        // Take examples from across the list, so that they show more than the first account and type.
        let examples = Vec::from_iter(self.resources.iter().step_by(count.div_ceil(limit)).map(example)).join(", ");
        if count <= limit {
            return examples;
        }
        let accounts: BTreeSet<_> = self.resources.iter().map(|outcome| &outcome.place.account_id).collect();
        let spread = if accounts.len() > 1 { format!(" in {} accounts", accounts.len()) } else { String::new() };
        format!("{} resources{spread}, such as {examples}", thousands(count))
    }
}
