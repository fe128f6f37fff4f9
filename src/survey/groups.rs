//! A group of spellings of one key or value: how the winning spelling is chosen, and which groups may be typos of others.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::spelling::plain;
use crate::rules::accents::composed;

/// Only this many of the most common groups are considered as the right spelling for a typo.
const MOST_TARGETS: usize = 2000;
const TYPO_LENGTHS: std::ops::RangeInclusive<usize> = 4..=40;

#[derive(Default)]
pub struct Group {
    /// The comparable form that all the spellings share.
    pub form: String,
    pub winner: String,
    pub resources: usize,
    /// Each spelling, with the number of resources that use it. The most used comes first.
    pub spellings: Vec<(String, usize)>,
    /// The spellings of other groups that may be typos of this one.
    pub similar: Vec<(String, usize)>,
    /// The winner of the group that this one may be a typo of.
    pub similar_to: Option<String>,
    /// The last resource that was counted. A resource may have several spellings, but counts once.
    last_resource: Option<usize>,
}

impl Group {
    pub fn with_form(form: String) -> Self {
        Self { form, spellings: Vec::with_capacity(1), ..Self::default() }
    }

    pub fn count(&mut self, spelling: &str, resource: usize) {
        self.resources += usize::from(self.last_resource.replace(resource) != Some(resource));
        match self.spellings.iter_mut().find(|(known, _)| known == spelling) {
            Some((_, count)) => *count += 1,
            None => self.spellings.push((spelling.into(), 1)),
        }
    }

    /// Makes a group of each spelling, for spellings that must not be merged after all.
    pub fn split(self) -> impl Iterator<Item = Self> {
        self.spellings.into_iter().map(move |(spelling, resources)| Self {
            winner: spelling.clone(),
            resources,
            spellings: vec![(spelling, resources)],
            ..Self::with_form(self.form.clone())
        })
    }

    /// The winner is `demanded`, or else the most used spelling that `is_allowed`. An abbreviation wins only if nobody
    /// writes the word out.
    pub fn choose_winner(&mut self, demanded: Option<&str>, is_allowed: impl Fn(&str) -> bool) {
        self.spellings.sort_by(|one, other| (other.1, &one.0).cmp(&(one.1, &other.0)));
        self.winner = match (demanded, &self.spellings[..]) {
            (Some(demanded), _) => demanded.into(),
            (None, [(only, _)]) => only.clone(),
            (None, all) => {
                let flaws = |(text, _): &&(String, usize)| {
                    (!is_allowed(text.trim()), plain(text) != plain(&self.form), has_odd_spaces(text))
                };
                let best = all.iter().min_by_key(flaws).map_or("", |(text, _)| text.trim());
                composed(best).replace(|c: char| c.is_whitespace() && !c.is_control(), " ")
            }
        };
    }

    /// The spellings other than the winner.
    pub fn losers(&self) -> impl Iterator<Item = &(String, usize)> {
        self.spellings.iter().filter(|(spelling, _)| *spelling != self.winner)
    }
}

/// True for outer spaces, double spaces, and look-alikes such as the no-break space.
fn has_odd_spaces(text: &str) -> bool {
    Vec::from_iter(text.split_whitespace()).join(" ") != text
}

/// Sorts groups with the most used first.
pub fn by_use(group: &Group) -> (Reverse<usize>, &str) {
    (Reverse(group.resources), &group.winner)
}

/// Marks each group that is one typo away from a more common group. `groups` must be sorted by use. A typo is at most a
/// `1 / rarity` part as common as the right spelling.
pub fn guess_typos(mut groups: Vec<&mut Group>, rarity: usize) {
    // Two texts that are one typo apart become equal if at most one letter is dropped from each. Indexing those
    // shortened texts avoids comparing every pair.
    let mut targets = HashMap::<String, Vec<usize>>::new();
    let mut target_lengths = BTreeSet::new();
    for index in 0..groups.len() {
        let length = groups[index].form.chars().count();
        let is_near_a_target = target_lengths.range(length.saturating_sub(1)..=length + 1).next().is_some();
        let may_be_a_target = index < MOST_TARGETS && groups[index].resources > 1 && TYPO_LENGTHS.contains(&length);
        if !is_near_a_target && !may_be_a_target {
            continue;
        }
        let shortened = with_a_letter_dropped(&groups[index].form);
        let near = shortened.iter().filter_map(|text| targets.get(text)).flatten().copied();
        match near.filter(|target| is_typo_of(groups[index], groups[*target], rarity)).min() {
            Some(target) => {
                groups[index].similar_to = Some(groups[target].winner.clone());
                let spellings = groups[index].spellings.clone();
                groups[target].similar.extend(spellings);
            }
            None if may_be_a_target => {
                target_lengths.insert(length);
                shortened.into_iter().for_each(|text| targets.entry(text).or_default().push(index));
            }
            None => {}
        }
    }
}

/// The text itself, and the text without each one of its letters.
fn with_a_letter_dropped(text: &str) -> Vec<String> {
    let letters = text.char_indices().filter(|(_, c)| c.is_alphabetic());
    letters.map(|(at, c)| [&text[..at], &text[at + c.len_utf8()..]].concat()).chain([text.into()]).collect()
}

fn is_typo_of(typo: &Group, right: &Group, rarity: usize) -> bool {
    // A different letter is often on purpose, as in `team-a` and `team-b`, so it must be rarer to count as a typo.
    let has_another_letter = strsim::hamming(&typo.form, &right.form) == Ok(1);
    let rarity = if has_another_letter { rarity.max(10) } else { rarity };
    typo.resources * rarity <= right.resources && strsim::osa_distance(&typo.form, &right.form) == 1
}
