//! Rules as they have been read, and the terms that hold for a whole table.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::{Matcher, Template};
use crate::model::{Note, Owner, Tags};

#[derive(Debug)]
pub struct Terms {
    pub owner: Owner,
    pub dry_run: bool,
    pub prune: bool,
    pub allow_ignore_tag: bool,
}

impl Terms {
    /// Why a resource with these tags is left alone, if it is.
    pub fn exemption(&self, tags: &Tags) -> Option<Note> {
        let says_no = |value: &str| ["false", "no", "0", ""].iter().any(|no| value.trim().eq_ignore_ascii_case(no));
        let (key, value) = tags.iter().find(|(key, value)| self.owner.is_ignore_key(key) && !says_no(value))?;
        self.allow_ignore_tag.then(|| Note::Skipped(format!("it is tagged {key} = {value}")))
    }
}

/// The rules for one kind of taggable resource.
#[derive(Debug)]
pub struct TagRules {
    pub list: Vec<Rule>,
    /// The names of the facts that they read, so that nothing else is fetched.
    pub facts: BTreeSet<&'static str>,
    pub reads_tags: bool,
    /// The keys that dry rules give and no live rule does.
    pub dry_keys: HashMap<String, usize>,
}

#[derive(Debug)]
pub struct Rule {
    pub name: Rc<str>,
    pub matcher: Matcher,
    pub dry_run: bool,
    pub tags: Vec<(String, TagAction)>,
}

#[derive(Debug)]
pub enum TagAction {
    Enforce(Template),
    IfMissing(Template),
    Remove,
}

impl Rule {
    pub fn always_applies(&self) -> bool {
        self.matcher.is_empty() && !self.dry_run
    }

    pub fn dry_note(&self, would: &str) -> Note {
        Note::Info(format!("rule {} is a dry run; it would {would}", self.name))
    }
}

/// What dry rules give and no live rule does, with the index of the first that gives it.
pub fn only_dry<'a, I>(rules: &[Rule], gives: impl Fn(usize) -> I) -> HashMap<String, usize>
where
    I: Iterator<Item = &'a str>,
{
    let (dry, live): (Vec<_>, Vec<_>) = (0..rules.len()).rev().partition(|index| rules[*index].dry_run);
    let given = dry.into_iter().flat_map(|index| gives(index).map(move |name| (name.to_owned(), index)));
    let mut found: HashMap<_, _> = given.collect();
    for name in live.into_iter().flat_map(&gives) {
        found.remove(name);
    }
    found
}
