//! Checks a table's rules against IAM policies, tag policies and cost allocation tags. This makes no calls.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::access::AccessKeys;
use super::key_changes::{ChangingRule, changing_rules};
use crate::calls::{CallError, CallResult};
use crate::model::dependent::{Dependent, Verdict};
use crate::model::{Effect, Place, Report, Side};
use crate::rules::{KeyRename, Rule, Terms};
use crate::table::tag_policy::TagPolicy;
use crate::table::{KindId, Table, type_names};

/// A lookup may have thousands of values that a tag policy refuses. Only this many are named for each key.
const MOST_VALUES: usize = 5;

/// What was read from AWS. A source that the table does not concern is left empty.
#[derive(Default)]
pub struct Sources {
    /// By the account's id.
    pub access: BTreeMap<String, CallResult<AccessKeys>>,
    pub tag_policies: BTreeMap<String, CallResult<TagPolicy>>,
    /// The active cost allocation tags.
    pub cost_tags: Option<CallResult<Vec<String>>>,
}

pub struct Checks<'a> {
    terms: &'a Terms,
    rules: Vec<ChangingRule<'a>>,
    /// Changes that the rules alone do not show, each with its key.
    other_changes: BTreeSet<(String, String)>,
    /// The tags that the plan writes, as (account, type, key, value).
    planned_tags: BTreeSet<(&'a str, KindId, &'a str, &'a str)>,
}

/// Collects findings, and merges those that several accounts share.
#[derive(Default)]
struct Findings(BTreeMap<(Verdict, Option<String>, String), BTreeSet<String>>);

impl Findings {
    fn add(&mut self, result: Verdict, key: Option<&str>, message: String, account: Option<&str>) {
        self.0.entry((result, key.map(Into::into), message)).or_default().extend(account.map(Into::into));
    }

    fn into_list(self) -> Vec<Dependent> {
        let each = self.0.into_iter();
        each.map(|((result, key, message), ids)| Dependent { result, key, message, account_ids: Vec::from_iter(ids) })
            .collect()
    }
}

impl Sources {
    /// The sources that could not be read.
    pub fn unread(&self) -> Vec<Dependent> {
        let mut found = Findings::default();
        let mut add = |what: &str, error: Option<&CallError>, account: Option<&str>| {
            if let Some(error) = error {
                found.add(Verdict::NotChecked, None, format!("{what} could not be read ({error})"), account);
            }
        };
        for (account, read) in &self.access {
            add("IAM's policies", read.as_ref().err(), Some(account));
        }
        for (account, read) in &self.tag_policies {
            add("the tag policy", read.as_ref().err(), Some(account));
        }
        let cost_error = self.cost_tags.as_ref().and_then(|read| read.as_ref().err());
        add("the cost allocation tags, which only the paying account has,", cost_error, None);
        found.into_list()
    }

    /// Says why a person's value may not be written to a resource.
    pub fn objection(&self, terms: &Terms, (place, kind): (&Place, KindId), key: &str, value: &str) -> Option<String> {
        let refusal = || self.tag_policies.get(&place.account_id)?.as_ref().ok()?.refusal(kind, key, value);
        let readers = self.access.get(&place.account_id).and_then(|read| read.as_ref().ok()?.readers(key));
        let readers = readers.filter(|_| !terms.allows_access_change(key));
        readers
            .map(|readers| format!("{readers} access by that tag, and `allow_access_changes` does not list it"))
            .or_else(refusal)
    }
}

impl<'a> Checks<'a> {
    pub fn new(table: &'a Table) -> Self {
        Self {
            terms: &table.terms,
            rules: changing_rules(table),
            other_changes: BTreeSet::new(),
            planned_tags: BTreeSet::new(),
        }
    }

    /// Adds a key that tagwright would remove because no rule sets it any more.
    pub fn add_pruned(&mut self, key: &str) {
        self.other_changes.insert((key.into(), format!("tagwright would remove {key}, which no rule sets any more")));
    }

    /// Any rename also moves keys that have outer spaces, and IAM takes those for other keys.
    pub fn add_rename(&mut self, old: &str, key: &str) {
        if old.trim() != old {
            self.other_changes.insert((key.into(), format!("the plan renames \"{old}\" to {key}")));
        }
    }

    pub fn add_plan(&mut self, report: &'a Report) {
        for outcome in &report.resources {
            let in_source = outcome.terraform.iter().flat_map(|edits| &edits.changes).map(|edit| &edit.change);
            let changes = outcome.changes.iter().chain(in_source);
            for change in changes.filter(|change| change.is_of_tag() && change.effect != Effect::Bookkeeping) {
                let key = &change.key;
                if change.rule.is_none() {
                    self.add_pruned(key);
                }
                if let Some(old) = &change.source {
                    self.add_rename(old, key);
                }
                if let (Side::Text(value), Some(kind)) = (&change.after, KindId::of_word(outcome.kind)) {
                    self.planned_tags.insert((&outcome.place.account_id, kind, key, value));
                }
            }
        }
    }

    pub fn concern_access(&self) -> bool {
        !self.other_changes.is_empty() || !self.rules.is_empty()
    }

    pub fn concern_tag_policies(&self) -> bool {
        self.rules.iter().any(|each| each.rule.gives().next().is_some())
    }

    pub fn concern_the_bill(&self) -> bool {
        self.moving_renames().next().is_some()
    }

    pub fn judge(&self, sources: &Sources, places: &BTreeSet<Rc<Place>>) -> Vec<Dependent> {
        let mut found = Findings::default();
        let places_of = |account: &str| Vec::from_iter(places.iter().filter(|place| place.account_id == account));
        let rules_in = |account: &str| {
            let places = places_of(account);
            let may_apply = |rule: &&ChangingRule| places.iter().any(|place| rule.kinds_in(place).next().is_some());
            Vec::from_iter(self.rules.iter().filter(may_apply))
        };
        for (account, keys) in sources.access.iter().filter_map(|(account, read)| Some((account, read.as_ref().ok()?)))
        {
            self.check_access(&rules_in(account), keys, account, &mut found);
        }
        for (account, read) in &sources.tag_policies {
            if let Some(policy) = read.as_ref().ok().filter(|policy| !policy.keys.is_empty()) {
                let places = places_of(account);
                for rule in &self.rules {
                    // A large lookup is slow to check, and most rules do the same in every region.
                    let places = places.iter().take(if rule.reads_the_region() { usize::MAX } else { 1 });
                    places.for_each(|place| check_tag_policy(rule, policy, place, &mut found));
                }
                self.check_planned_tags(policy, account, &mut found);
            }
        }
        if let Some(Ok(active)) = &sources.cost_tags {
            self.check_the_bill(active, &mut found);
        }
        [found.into_list(), sources.unread()].concat()
    }

    fn check_access(&self, rules: &[&ChangingRule], keys: &AccessKeys, account: &str, found: &mut Findings) {
        let by_rules = rules.iter().flat_map(|each| {
            each.touched_keys().into_iter().map(|(key, verb)| (key, format!("rule {} {verb} {key}", each.rule.name)))
        });
        let others = self.other_changes.iter().map(|(key, change)| (key.as_str(), change.clone()));
        for (key, change) in by_rules.chain(others).filter(|(key, _)| !self.terms.allows_access_change(key)) {
            let Some(readers) = keys.readers(key) else { continue };
            let message = format!(
                "{change}, and {readers} access by that tag; if the change of access is safe, add {key} to the table's \
                 `allow_access_changes`"
            );
            found.add(Verdict::Refused, Some(key), message, Some(account));
        }
    }

    /// Warns of the values that come from resources' own tags. One odd resource must not stop the whole table, and AWS's
    /// refusal fails only that key. Each key gets one finding.
    fn check_planned_tags(&self, policy: &TagPolicy, account: &str, found: &mut Findings) {
        for (_, kind, key, value) in self.planned_tags.iter().filter(|(own, ..)| *own == account) {
            let is_reported = || {
                found
                    .0
                    .iter()
                    .any(|((_, other, _), accounts)| other.as_deref() == Some(key) && accounts.contains(account))
            };
            if let Some(why) = policy.refusal(*kind, key, value).filter(|_| !is_reported()) {
                let message = format!("the plan writes {key}={value}, which AWS would refuse, because {why}");
                found.add(Verdict::Warning, Some(key), message, Some(account));
            }
        }
    }

    fn moving_renames(&self) -> impl Iterator<Item = (&Rule, &KeyRename)> {
        let all = self.rules.iter().flat_map(|each| each.rule.renames.keys.iter().map(|rename| (each.rule, rename)));
        all.filter(|(_, rename)| !rename.keep_old)
    }

    fn check_the_bill(&self, active: &[String], found: &mut Findings) {
        for (rule, rename) in self.moving_renames().filter(|(_, rename)| !active.contains(&rename.to)) {
            let is_kept = |old: &str| rule.renames.moving(old).any(|other| other.keep_old);
            for old in active.iter().filter(|old| rename.moves(old) && !is_kept(old)) {
                let new = &rename.to;
                let argument =
                    serde_json::json!([{"TagKey": new, "Status": "Active"}]).to_string().replace('\'', r"'\''");
                let message = format!(
                    "rule {} renames `{old}` to `{new}`, but only `{old}` is an active cost allocation tag, so that spend \
                     would become unallocated; add `keep_old: true` to the rename, or activate `{new}` once AWS lists \
                     it: aws ce update-cost-allocation-tags-status --cost-allocation-tags-status '{argument}'",
                    rule.name
                );
                found.add(Verdict::Refused, Some(old), message, None);
            }
        }
    }
}

fn check_tag_policy(changing: &ChangingRule, policy: &TagPolicy, place: &Place, found: &mut Findings) {
    if changing.kinds_in(place).next().is_none() {
        return;
    }
    for (key, mut values) in changing.written(place) {
        let Some(demands) = policy.key(key) else { continue };
        for rewrite in changing.rule.renames.rewrites.iter().filter(|rewrite| rewrite.tag == key) {
            values.extend(demands.exact_values().filter_map(|value| rewrite.apply(value)));
        }
        let wrong_values = Vec::from_iter(values.iter().filter(|value| !demands.allows(value)));
        let Some(why) = demands.objection(key, wrong_values.first().map(|value| value.as_str())) else { continue };
        let named = Vec::from_iter(wrong_values.iter().take(MOST_VALUES).map(|value| format!("{key}={value}")));
        let mut what = if named.is_empty() { key.to_owned() } else { named.join(", ") };
        if wrong_values.len() > MOST_VALUES {
            what += &format!(" and {} more values", wrong_values.len() - MOST_VALUES);
        }
        let enforced = changing.kinds_in(place).filter(|kind| demands.enforced_kinds.contains(kind));
        let enforced = Vec::from_iter(enforced.filter_map(|kind| kind.type_name()));
        let (result, consequence) = if enforced.is_empty() {
            (Verdict::Warning, "report it as noncompliant".into())
        } else {
            (Verdict::Refused, format!("refuse it on {}", type_names::abridged(enforced)))
        };
        let message = format!("rule {} writes {what}, and AWS would {consequence}, because {why}", changing.rule.name);
        found.add(result, Some(key), message, Some(&place.account_id));
    }
}
