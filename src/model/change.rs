//! One change to a resource: as JSON for the report and the log, and as lines of a diff for people.

use std::fmt;
use std::rc::Rc;

use serde::{Serialize, Serializer};
use serde_json::Value;

pub const TAG: &str = "tag";

/// Something other than a tag that a kind sets.
pub trait Setting: fmt::Debug {
    /// In the AWS CLI's shape, so that it can be put back.
    fn json(&self) -> Value;
    /// In words that are equal when the meanings are.
    fn lines(&self) -> Vec<String>;
}

#[derive(Clone, Debug)]
pub enum Side {
    Absent,
    Text(String),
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

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// What `key` names, such as a tag.
    #[serde(rename = "kind")]
    pub subject: &'static str,
    pub key: String,
    pub before: Side,
    pub after: Side,
    /// None when the change is pruning, which no rule asks for.
    pub rule: Option<Rc<str>>,
    /// The change starts or widens the deletion of objects or snapshots.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deletes_data: bool,
    #[serde(skip)]
    pub effect: Effect,
    /// The key whose value a rename brings here.
    #[serde(skip)]
    pub source: Option<Rc<str>>,
}

/// What a change of a tag means for people's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Plain,
    /// The value lives on, spelt anew or under another key.
    Renames,
    /// It overwrites or removes a value that tagwright did not write.
    DisplacesTheirs,
    /// It puts back what was there.
    Restores,
    /// It is the marker's.
    Bookkeeping,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TagCounts {
    pub added: usize,
    pub overwritten: usize,
    pub removed: usize,
}

impl TagCounts {
    pub fn add(&mut self, change: &Change) {
        if change.is_of_tag() && change.effect != Effect::Bookkeeping {
            self.add_whatever_it_sets(change);
        }
    }

    pub fn add_whatever_it_sets(&mut self, change: &Change) {
        match (&change.before, &change.after) {
            (Side::Absent, _) => self.added += 1,
            (_, Side::Absent) => self.removed += 1,
            _ => self.overwritten += 1,
        }
    }
}

/// `+`, `-`, `~` or a space, and the text.
pub type DiffLine = (char, String);

impl Change {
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
        let only = |lead: &str| {
            let gone = old.iter().filter(|line| !new.contains(line)).map(|line| ('-', format!("{lead}{line}")));
            let come = new.iter().filter(|line| !old.contains(line)).map(|line| ('+', format!("{lead}{line}")));
            gone.chain(come).collect::<Vec<_>>()
        };
        let sign = match (&old[..], &new[..]) {
            ([old], [new]) if self.is_of_tag() => return vec![('~', format!("{key}={old} -> {new}"))],
            _ if self.is_of_tag() => return only(&format!("{key}=")),
            ([] | [_], [] | [_]) => return only(&format!("{subject} {key}: ")),
            ([], _) => '+',
            (_, []) => '-',
            _ => '~',
        };
        [vec![(sign, format!("{subject} {key}"))], only("  ")].concat()
    }
}
