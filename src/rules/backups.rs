//! Keeps a change of tags from taking a resource out of whatever backs it up.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Glob, TagPlan, TagRules, Terms, names};
use crate::calls::CallResult;
use crate::model::{Hold, Note, Release, Taggable, Tags};

/// Which resources something backs up: those that fit `arns` or `any`, if either is given, and `all`.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// For people, within a sentence.
    pub name: String,
    pub only_type: Option<&'static str>,
    pub arns: Vec<Glob>,
    pub not_arns: Vec<Glob>,
    pub any: Vec<Clause>,
    pub all: Vec<Clause>,
}

#[derive(Clone, Debug)]
pub struct Clause {
    pub key: String,
    pub value: Glob,
    pub negated: bool,
}

impl Clause {
    fn holds(&self, tags: &Tags) -> bool {
        tags.get(&self.key).is_some_and(|value| self.value.matches(value)) != self.negated
    }
}

impl Selection {
    fn takes(&self, subject: &Subject, tags: &Tags) -> bool {
        let is_among = |globs: &[Glob]| globs.iter().any(|glob| glob.matches(subject.arn));
        let is_candidate = self.arns.is_empty() && self.any.is_empty()
            || is_among(&self.arns)
            || self.any.iter().any(|clause| clause.holds(tags));
        self.only_type.is_none_or(|name| name == subject.taggable.name)
            && is_candidate
            && !is_among(&self.not_arns)
            && self.all.iter().all(|clause| clause.holds(tags))
    }

    /// The keys whose change from `before` to `after` takes the resource out. Keys that are only added are not
    /// among them.
    fn lost_through(&self, subject: &Subject, before: &Tags, after: &Tags) -> BTreeSet<&str> {
        if !self.takes(subject, before) || self.takes(subject, after) {
            return BTreeSet::new();
        }
        let broken = self.any.iter().chain(&self.all).filter(|clause| clause.holds(before) && !clause.holds(after));
        broken.map(|clause| clause.key.as_str()).filter(|key| before.contains_key(*key)).collect()
    }
}

/// All of a place's selections, or why they could not be read.
pub type Backups = CallResult<Rc<[Selection]>>;

/// What a plan `wants` when it needs them.
pub const BACKUPS: &str = "backups";

pub struct Subject<'a> {
    pub taggable: &'a Taggable,
    pub id: &'a str,
    pub arn: &'a str,
}

impl TagPlan {
    /// Whether the selections must be known before this is written.
    pub fn may_stop_backups(&self, terms: &Terms, rules: &TagRules, subject: &Subject) -> bool {
        rules.spares_backups
            && subject.taggable.can_be_backed_up
            && !self.displaced().is_empty()
            && !names(&terms.stop_backups, subject.id, subject.arn)
    }

    /// Holds each key that a backup rests on. It has held something if there are notes.
    pub fn spare_backups(&mut self, subject: &Subject, backups: &Backups) -> Vec<Note> {
        let selections = match backups {
            Ok(selections) => selections,
            Err(error) => {
                let keys = self.displaced();
                keys.iter().for_each(|key| self.hold(key));
                let kept =
                    format!("no tag is overwritten or removed until the backups can be read: {}", keys.join(", "));
                return vec![error.clone().into(), Note::Info(kept)];
            }
        };
        let (before, mut notes) = (self.current().clone(), Vec::new());
        // A key that stays may be one whose new value another selection was counting on.
        loop {
            let after = self.after();
            let mut losses = selections.iter().map(|each| (each, each.lost_through(subject, &before, &after)));
            let Some((selection, keys)) = losses.find(|(_, keys)| !keys.is_empty()) else { break };
            keys.iter().for_each(|key| self.hold(key));
            notes.push(held(subject, selection, keys));
        }
        // A selection may take the resource both before and after, and yet not between the removals and the rest.
        let (after, mut between) = (self.after(), before.clone());
        between.retain(|key, _| after.contains_key(key));
        for key in selections.iter().flat_map(|each| each.lost_through(subject, &before, &between)) {
            self.remove_late(key);
        }
        notes
    }
}

fn held(subject: &Subject, selection: &Selection, keys: BTreeSet<&str>) -> Note {
    let keys = Vec::from_iter(keys).join(" and ");
    Note::Held(Hold {
        danger: format!("changing {keys} would take it out of {}, and stop those backups", selection.name),
        release: Release::WithName {
            before: "add `stop_backups: [".into(),
            name: Glob::escape(subject.id),
            after: "]` to the table".into(),
        },
    })
}
