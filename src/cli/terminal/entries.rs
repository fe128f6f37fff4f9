//! The parts of a printed report: its sections, and the changes and notes that go in them.

use super::{BOLD, RED, YELLOW, paint, tallies};
use crate::cli::args::Detail;
use crate::model::{Change, DiffLine, Effect, Note, Outcome, Side, Urgency};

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

    /// True for the sections that a large plan shows in full, however long it becomes.
    pub fn is_never_left_out(self) -> bool {
        matches!(self, Self::Deletes | Self::StopsBackups | Self::Held | Self::NotRestored | Self::Failed)
    }

    pub fn painted_title(self) -> String {
        let style = match self {
            Self::Deletes | Self::StopsBackups | Self::Failed => RED,
            _ if self.urgent() => YELLOW,
            _ => return paint(BOLD, self.title()),
        };
        paint(style.bold().invert(), &format!("!! {} !!", self.title()))
    }

    pub fn is_shown(self, detail: Detail) -> bool {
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
pub enum Item<'a> {
    Change(&'a Change),
    Note(&'a Note),
}

impl<'a> Item<'a> {
    pub fn all_of(outcome: &'a Outcome) -> impl Iterator<Item = Self> {
        outcome.changes.iter().map(Self::Change).chain(outcome.notes.iter().map(Self::Note))
    }

    pub fn heading(self) -> Heading {
        match self {
            Self::Change(change) => Heading::of_change(change),
            Self::Note(note) => Heading::of_note(note),
        }
    }

    pub fn exact(self) -> Entry {
        match self {
            Self::Change(change) => Entry::of_change(change),
            Self::Note(note) => Entry::of_note(note),
        }
    }

    pub fn prints_same_as(self, other: Self) -> bool {
        match (self, other) {
            (Self::Note(one), Self::Note(other)) => one == other,
            (Self::Change(one), Self::Change(other)) => one.effect != Effect::Renames || one.lines() == other.lines(),
            _ => false,
        }
    }

    /// Removes the details that differ between resources, so that similar entries can be grouped. A note loses the
    /// resource's name. A tag rename shows "…" in place of the tag's value, unless `detail.full` is set.
    pub fn generalized(self, detail: Detail) -> Entry {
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
