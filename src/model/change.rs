//! One change to a resource: as JSON for the report and the log, and as lines of a diff for people.

use std::fmt;
use std::rc::Rc;

use serde::{Serialize, Serializer};
use serde_json::Value;

/// The `subject` of a change to a tag.
pub const TAG: &str = "tag";

/// Something other than a tag that tagwright sets, such as a lifecycle rule or a snapshot policy.
pub trait Setting: fmt::Debug {
    /// The setting as JSON in the AWS CLI's format, with enough detail to restore it.
    fn json(&self) -> Value;
    /// The setting as lines of text for a diff. Two settings that mean the same must produce the same lines.
    fn lines(&self) -> Vec<String>;
}

/// The value before or after a change.
#[derive(Clone, Debug)]
pub enum Side {
    Absent,
    /// Plain text, such as a tag's value.
    Text(String),
    /// A structured value, such as a lifecycle rule.
    Whole(Rc<dyn Setting>),
}

impl Serialize for Side {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Absent => serializer.serialize_none(),
            Self::Text(text) => text.serialize(serializer),
            Self::Whole(setting) => setting.json().serialize(serializer),
        }
    }
}

impl Side {
    fn lines(&self) -> Vec<String> {
        match self {
            Self::Absent => Vec::new(),
            Self::Text(text) if text.is_empty() || text.trim() != text => vec![format!("\"{text}\"")],
            Self::Text(text) => vec![text.clone()],
            Self::Whole(setting) => setting.lines(),
        }
    }
}

/// One tag or setting of a resource that is added, changed or removed.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// The sort of thing that changes, such as a tag or a lifecycle rule.
    #[serde(rename = "kind")]
    pub subject: &'static str,
    /// Identifies the thing that changes, such as a tag's key or a lifecycle rule's ID.
    pub key: String,
    pub before: Side,
    pub after: Side,
    /// The name of the rule that asks for the change. None if there is no such rule, as in an undo, or when tagwright
    /// removes a tag that the table no longer sets.
    pub rule: Option<Rc<str>>,
    /// True if the change makes AWS start deleting objects or snapshots, or delete more of them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deletes_data: bool,
    #[serde(skip)]
    pub effect: Effect,
    /// For a rename, the old key that the value comes from.
    #[serde(skip)]
    pub source: Option<Rc<str>>,
}

/// How a change to a tag affects values that tagwright did not write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// An ordinary change, which fits none of the other variants.
    Plain,
    /// The change is part of a rename, either of a key (`env` to `Env`) or of a value (`production` to `prod`).
    Renames,
    /// The change overwrites or removes a value that tagwright did not write.
    DisplacesTheirs,
    /// An undo restores an earlier value.
    Restores,
    /// The change is to the marker, the tag in which tagwright records the keys that it added.
    Bookkeeping,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TagCounts {
    pub added: usize,
    pub overwritten: usize,
    pub removed: usize,
}

impl TagCounts {
    /// Adds a tag change to the counts. Ignores changes to the marker tag, and changes to anything that is not a tag.
    pub fn add(&mut self, change: &Change) {
        if change.is_of_tag() && change.effect != Effect::Bookkeeping {
            self.add_whatever_it_sets(change);
        }
    }

    /// Adds any change to the counts, including the changes that `add` ignores.
    pub fn add_whatever_it_sets(&mut self, change: &Change) {
        match (&change.before, &change.after) {
            (Side::Absent, _) => self.added += 1,
            (_, Side::Absent) => self.removed += 1,
            _ => self.overwritten += 1,
        }
    }
}

/// One line of a diff: its sign (`+`, `-`, `~` or a space) and its text.
pub type DiffLine = (char, String);

impl Change {
    /// A change to a tag. `sides` is `[old value, new value]`, where `None` means that the tag is absent.
    pub fn of_tag(key: &str, sides: [Option<&String>; 2], rule: Option<&Rc<str>>) -> Self {
        let [before, after] = sides.map(|value| value.cloned().map_or(Side::Absent, Side::Text));
        Self {
            subject: TAG,
            key: key.into(),
            before,
            after,
            rule: rule.cloned(),
            deletes_data: false,
            source: None,
            effect: Effect::Plain,
        }
    }

    /// A change to a setting. `sides` is `[old value, new value]`, where `None` means that the setting is absent.
    pub fn of<T>(subject: &'static str, key: &str, sides: [Option<Rc<T>>; 2], rule: Option<&Rc<str>>) -> Self
    where
        T: Setting + 'static,
    {
        let [before, after] = sides.map(|side| side.map_or(Side::Absent, |setting| Side::Whole(setting)));
        Self {
            subject,
            key: key.into(),
            before,
            after,
            rule: rule.cloned(),
            deletes_data: false,
            source: None,
            effect: Effect::Plain,
        }
    }

    pub fn is_of_tag(&self) -> bool {
        self.subject == TAG
    }

    pub fn lines(&self) -> Vec<DiffLine> {
        let Self { subject, key, .. } = self;
        let old = self.before.lines();
        let new = self.after.lines();
        let differing_lines = |prefix: &str| {
            let removed_lines =
                old.iter().filter(|line| !new.contains(line)).map(|line| ('-', format!("{prefix}{line}")));
            let added_lines =
                new.iter().filter(|line| !old.contains(line)).map(|line| ('+', format!("{prefix}{line}")));
            removed_lines.chain(added_lines).collect::<Vec<_>>()
        };
        let sign = match (&old[..], &new[..]) {
            ([old], [new]) if self.is_of_tag() => return vec![('~', format!("{key}={old} -> {new}"))],
            _ if self.is_of_tag() => return differing_lines(&format!("{key}=")),
            ([] | [_], [] | [_]) => return differing_lines(&format!("{subject} {key}: ")),
            ([], _) => '+',
            (_, []) => '-',
            _ => '~',
        };
        [vec![(sign, format!("{subject} {key}"))], differing_lines("  ")].concat()
    }
}
