//! Counts the tags that exist, groups their spellings, and drafts a rules table that merges them. Nothing here calls AWS
//! or prints. `cli/surveying` does both.

pub mod draft;
mod groups;
mod protecting;
mod spelling;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

pub use groups::Group;
use groups::{by_use, guess_typos};
use spelling::{is_hidden, is_owned, is_placeholder, key_form, value_form};

use crate::model::{Characters, Owner, Place, Taggable, Tags, tags};
use crate::table::KindId;
use crate::table::tag_policy::{PolicyKey, TagPolicy};

/// A key needs this many resources before a large number of different values shows that it holds identifiers.
const ENOUGH_TO_JUDGE: usize = 20;
/// The most resources that the draft excludes by their ARNs, for one reason.
const MOST_EXCLUDED: usize = 500;
/// A value counts as a possible typo only if the right value is this many times as common.
const RARITY_OF_TYPOS: usize = 3;

/// One resource and its tags.
pub struct Surveyed {
    pub place: Rc<Place>,
    pub kind: KindId,
    pub id: String,
    pub tags: Tags,
}

pub struct Survey {
    pub resources: Vec<Surveyed>,
    pub untagged: usize,
    /// The most used key comes first.
    pub keys: Vec<Key>,
    /// True if tagwright has already added tags to some of the resources.
    pub has_markers: bool,
    /// The positions in `resources` of those that Terraform manages, among those that the draft would change.
    pub left_to_terraform: BTreeSet<usize>,
    /// The positions of the resources on which the tag policy would refuse a renamed tag. The draft excludes them.
    refused_by_policy: BTreeSet<usize>,
    /// The positions of the buckets whose tags decide access, and would get a new value. The draft excludes them.
    pub with_abac: BTreeSet<usize>,
    /// The position in `keys` of each spelling.
    by_spelling: HashMap<String, usize>,
}

pub struct Key {
    pub group: Group,
    /// The most used value comes first.
    pub values: Vec<Value>,
    /// True for a key that a controller or an AWS service owns.
    pub is_owned: bool,
    /// True if most resources have a value of their own, as with `Name`.
    pub is_mostly_unique: bool,
    /// True if the draft changes neither the key nor its values.
    pub is_left_alone: bool,
    /// The old spellings that the draft copies from and keeps. They are trimmed and in lower case, because a rename
    /// cannot tell apart the spellings that differ only in those ways.
    kept_spellings: BTreeSet<String>,
    /// Sentences that say why the draft does less than merge everything.
    pub cautions: Vec<String>,
    /// Maps each value that the draft renames to its new spelling.
    renamed_values: BTreeMap<String, String>,
}

pub struct Value {
    pub group: Group,
    pub is_placeholder: bool,
}

/// What the draft would do to one key, over all resources.
#[derive(Clone, Default)]
pub struct Effect {
    pub changed: usize,
    /// The positions in `Survey::resources` of the resources whose spellings of the key have different values.
    pub conflicts: Vec<usize>,
}

impl Surveyed {
    pub fn taggable(&self) -> Option<Taggable> {
        self.kind.spec().taggable
    }

    pub fn arn(&self) -> String {
        self.taggable().map_or(self.id.clone(), |taggable| taggable.arn(&self.place, &self.id))
    }

    pub fn sort_key(&self) -> impl Ord {
        (&self.place, self.kind, &self.id)
    }
}

impl Survey {
    /// `policies` are the effective tag policies of the surveyed accounts.
    pub fn new(resources: Vec<Surveyed>, owner: &Owner, policies: &[TagPolicy]) -> Self {
        let mut demands = HashMap::<String, Vec<&PolicyKey>>::new();
        for key in policies.iter().flat_map(|policy| &policy.keys) {
            demands.entry(key_form(&key.key)).or_default().push(key);
        }
        let finish = |counted: CountedKey| {
            let demands = demands.get(&counted.group.form).map_or(&[][..], Vec::as_slice);
            Key::new(counted, demands)
        };
        let mut keys: Vec<Key> = count(&resources, owner).into_iter().map(finish).collect();
        keys.sort_by(|one, other| by_use(&one.group).cmp(&by_use(&other.group)));
        guess_typos(keys.iter_mut().filter(|key| !key.is_owned).map(|key| &mut key.group).collect(), 1);
        let mut by_spelling = HashMap::new();
        for (index, key) in keys.iter().enumerate() {
            by_spelling.extend(key.group.spellings.iter().map(|(spelling, _)| (spelling.clone(), index)));
            by_spelling.entry(key.group.winner.clone()).or_insert(index);
        }
        let marker = owner.marker_key();
        Self {
            untagged: resources.iter().filter(|each| each.tags.keys().all(|key| is_hidden(owner, key))).count(),
            has_markers: resources.iter().any(|each| each.tags.contains_key(&marker)),
            resources,
            keys,
            left_to_terraform: BTreeSet::new(),
            refused_by_policy: BTreeSet::new(),
            with_abac: BTreeSet::new(),
            by_spelling,
        }
    }

    /// The keys that the draft changes anywhere, among those that these tags have. Each is a position in `keys`.
    fn changing_keys(&self, tags: &Tags) -> BTreeSet<usize> {
        let indexes = tags.keys().filter_map(|key| self.by_spelling.get(key).copied());
        indexes.filter(|index| self.keys[*index].changes_tags()).collect()
    }

    /// The tags that a resource would have after the draft is applied.
    fn tags_after(&self, tags: &Tags) -> Tags {
        let mut after = tags.clone();
        for index in self.changing_keys(tags) {
            self.keys[index].apply(&mut after);
        }
        after
    }

    /// The resources whose tags the draft would change, each with its position.
    pub fn changing(&self) -> impl Iterator<Item = (usize, &Surveyed)> {
        let may_change = |resource: &Surveyed| !self.changing_keys(&resource.tags).is_empty();
        self.resources
            .iter()
            .enumerate()
            .filter(move |(_, each)| may_change(each) && self.tags_after(&each.tags) != each.tags)
    }

    /// What the draft would do to each of `keys`.
    pub fn effects(&self) -> Vec<Effect> {
        let mut effects = vec![Effect::default(); self.keys.len()];
        for (position, resource) in self.resources.iter().enumerate() {
            if [&self.left_to_terraform, &self.refused_by_policy, &self.with_abac]
                .iter()
                .any(|left| left.contains(&position))
            {
                continue;
            }
            for index in self.changing_keys(&resource.tags) {
                let mut after = resource.tags.clone();
                if !self.keys[index].apply(&mut after) {
                    effects[index].conflicts.push(position);
                }
                effects[index].changed += usize::from(after != resource.tags);
            }
        }
        effects
    }
}

struct CountedKey {
    group: Group,
    is_owned: bool,
    values: Vec<Group>,
}

fn count(resources: &[Surveyed], owner: &Owner) -> Vec<CountedKey> {
    let mut keys: Vec<CountedKey> = Vec::new();
    let mut by_spelling = HashMap::<&str, usize>::new();
    let mut by_form = HashMap::<(bool, String), usize>::new();
    let mut values_by_form = HashMap::<(usize, String), usize>::new();
    for (position, resource) in resources.iter().enumerate() {
        for (spelling, value) in resource.tags.iter().filter(|(key, _)| !is_hidden(owner, key)) {
            let index = *by_spelling.entry(spelling).or_insert_with(|| {
                let is_owned = is_owned(owner, spelling);
                let form = if is_owned { spelling.clone() } else { key_form(spelling) };
                *by_form.entry((is_owned, form.clone())).or_insert_with(|| {
                    keys.push(CountedKey { group: Group::with_form(form), is_owned, values: Vec::with_capacity(1) });
                    keys.len() - 1
                })
            });
            let key = &mut keys[index];
            key.group.count(spelling, position);
            let form = value_form(&key.group.form, value);
            let value_index = *values_by_form.entry((index, form)).or_insert_with_key(|(_, form)| {
                key.values.push(Group::with_form(form.clone()));
                key.values.len() - 1
            });
            key.values[value_index].count(value, position);
        }
    }
    keys
}

impl Key {
    /// `demands` are the tag policies' entries for this key.
    fn new(CountedKey { mut group, is_owned, values }: CountedKey, demands: &[&PolicyKey]) -> Self {
        let demanded: BTreeSet<&str> = demands.iter().map(|each| each.key.as_str()).filter(|_| !is_owned).collect();
        let is_name = group.form == "name";
        // The console shows only the tag that is spelled `Name`.
        let name = (is_name && group.spellings.len() > 1).then_some("Name");
        let has_name = group.spellings.iter().any(|(spelling, _)| spelling == "Name");
        group.choose_winner(if has_name { Some("Name") } else { demanded.first().copied().or(name) }, |_| true);
        let real = || values.iter().filter(|value| !is_placeholder(&group.form, &value.form));
        let resources: usize = real().map(|value| value.resources).sum();
        let is_mostly_unique = is_name
            || 2 * real().filter(|value| value.resources == 1).count() > resources
            || resources >= ENOUGH_TO_JUDGE && 2 * real().count() > resources;
        let mut cautions = Vec::new();
        if is_mostly_unique && !is_name && !is_owned && real().any(|value| value.spellings.len() > 1) {
            cautions.push("Few resources share a value, so the values may be names. The draft merges none.".into());
        }
        let mut key = Self {
            group,
            values: Vec::with_capacity(values.len()),
            is_owned,
            is_mostly_unique,
            is_left_alone: is_owned,
            kept_spellings: BTreeSet::new(),
            cautions,
            renamed_values: BTreeMap::new(),
        };
        key.add_values(values, demands);
        if demanded.len() > 1 {
            let spellings = Vec::from_iter(demanded).join(" and ");
            key.leave_alone(format!("Tag policies have both {spellings}, so the draft merges nothing."));
        } else if key.changes_tags() && tags::check_key(&key.group.winner, Characters::Any).is_err() {
            key.leave_alone("A rule cannot use this key, so the draft merges nothing.".into());
        }
        key
    }

    fn add_values(&mut self, groups: Vec<Group>, demands: &[&PolicyKey]) {
        let mut demanded = HashMap::<String, BTreeSet<&str>>::new();
        for value in demands.iter().flat_map(|each| each.exact_values()) {
            demanded.entry(value_form(&self.group.form, value)).or_default().insert(value);
        }
        let may_merge = !self.is_owned && !self.is_mostly_unique;
        let mut values = Vec::with_capacity(groups.len());
        for mut group in groups {
            let demanded = demanded.get(&group.form);
            let is_allowed = |value: &str| demands.iter().all(|each| each.allows(value));
            group.choose_winner(demanded.and_then(BTreeSet::first).copied(), is_allowed);
            // If a policy allows both `prod` and `production`, they may mean different things.
            let is_ambiguous = demanded.is_some_and(|all| all.len() > 1);
            if may_merge && !is_ambiguous && tags::check_value("", &group.winner, Characters::Any).is_ok() {
                self.renamed_values.extend(group.losers().map(|(old, _)| (old.clone(), group.winner.clone())));
                values.push(group);
            } else {
                values.extend(group.split());
            }
        }
        values.sort_by(|one, other| by_use(one).cmp(&by_use(other)));
        if may_merge {
            guess_typos(values.iter_mut().collect(), RARITY_OF_TYPOS);
        }
        let with_flag = |group: Group| Value { is_placeholder: is_placeholder(&self.group.form, &group.winner), group };
        self.values.extend(values.into_iter().map(with_flag));
    }

    pub fn renames_the_key(&self) -> bool {
        !self.is_left_alone && self.group.losers().next().is_some()
    }

    pub fn changes_tags(&self) -> bool {
        self.renames_the_key() || !self.is_left_alone && !self.renamed_values.is_empty()
    }

    /// Makes the draft leave this key and its values as they are, and records why.
    pub fn leave_alone(&mut self, why: String) {
        if self.changes_tags() {
            self.is_left_alone = true;
            self.cautions.push(why);
        }
    }

    /// Makes the draft keep this old spelling beside the winner, and records why.
    pub fn keep_spelling(&mut self, old: &str, why: String) {
        if self.renames_the_key() && !self.keeps(old) {
            // Every rename also covers the winner in other cases, so one with `keep_old` keeps those spellings too.
            self.kept_spellings.extend([old, &self.group.winner].map(|spelling| tags::folded(spelling.trim())));
            self.cautions.push(why);
        }
    }

    pub fn keeps_an_old_spelling(&self) -> bool {
        !self.kept_spellings.is_empty()
    }

    fn keeps(&self, old: &str) -> bool {
        self.kept_spellings.contains(&tags::folded(old.trim()))
    }

    /// Does to `tags` what the draft's renames would do. Returns false if the key's spellings have different values.
    fn apply(&self, tags: &mut Tags) -> bool {
        let renamed = |value: &String| self.renamed_values.get(value).unwrap_or(value).clone();
        let winner = &self.group.winner;
        if let Some(value) = tags.get_mut(winner) {
            *value = renamed(value);
        }
        let olds = Vec::from_iter(self.group.losers().map(|(old, _)| old).filter(|old| tags.contains_key(*old)));
        let mut values: BTreeSet<String> = olds.iter().map(|old| renamed(&tags[*old])).collect();
        values.extend(tags.get(winner).cloned());
        if values.len() > 1 {
            return false;
        }
        for old in olds.into_iter().filter(|old| !self.keeps(old)) {
            tags.remove(old);
        }
        tags.extend(values.into_iter().map(|value| (winner.clone(), value)));
        true
    }
}
