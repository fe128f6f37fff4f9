//! The checks, called guards, that run on every tag change. If a guard finds the change to a key harmful, that change
//! is held: it is reported but not made. Changes to the other keys go ahead.

use std::collections::BTreeSet;

use super::{ABAC, Tagged};
use crate::model::tags::same_letters;
use crate::model::{Hold, Note, Release, TagLimits, Tags, Wait};
use crate::reconcile::Plan;
use crate::rules::{BACKUPS, Glob, Harm, Retagging, Selection, TagPlan, TagWrite, Terms, names};

pub struct Guards<'a> {
    terms: &'a Terms,
    limits: TagLimits,
    /// The resource being tagged. This is `None` for things that tag rules never match, such as a snapshot policy.
    resource: Option<&'a Tagged>,
    /// Tag keys that one rule removes by mistake, although a later rule matches on them. A guard blocks their removal.
    pub needed_keys: Vec<&'a str>,
    /// The keys whose new value is renamed, or is computed from another tag.
    pub derived_keys: Vec<String>,
    /// The keys whose change has been held so far.
    pub held: BTreeSet<String>,
    notes: Vec<Note>,
    wants: Vec<&'static str>,
}

/// The keys that one guard wants left as they are, and the reason.
struct Objection {
    keys: BTreeSet<String>,
    notes: Vec<Note>,
}

impl Objection {
    fn to(key: &str, note: Note) -> Self {
        Self { keys: [key.into()].into(), notes: vec![note] }
    }
}

/// Runs the guards on tags that do not come from tag rules, such as a snapshot policy's own tags. Adds a step to `plan`
/// for the changes that are not held.
pub fn add_guarded_tags<W>(
    terms: &Terms,
    limits: TagLimits,
    mut tags: TagPlan,
    plan: &mut Plan<W>,
    wrap: impl Fn(TagWrite) -> W,
) {
    let mut guards = Guards::new(terms, limits, None);
    while guards.hold_more(&mut tags) {}
    guards.add_steps(tags, plan, wrap);
}

impl<'a> Guards<'a> {
    fn new(terms: &'a Terms, limits: TagLimits, resource: Option<&'a Tagged>) -> Self {
        Self {
            terms,
            limits,
            resource,
            needed_keys: Vec::new(),
            derived_keys: Vec::new(),
            held: BTreeSet::new(),
            notes: Vec::new(),
            wants: Vec::new(),
        }
    }

    pub fn for_resource(terms: &'a Terms, resource: &'a Tagged) -> Self {
        Self::new(terms, *resource.taggable.limits, Some(resource))
    }

    /// Drops the changes that are already held from `tags`. Then runs the guards, and holds the keys of the first guard
    /// that objects. Returns true if a new change was held. Keep calling this until it returns false.
    pub fn hold_more(&mut self, tags: &mut TagPlan) -> bool {
        for key in &self.held {
            tags.hold(key);
        }
        let objection = self
            .kept_key(tags)
            .or_else(|| self.denied_key(tags))
            .or_else(|| self.needed_key(tags))
            .or_else(|| self.refused_by_the_service(tags))
            .or_else(|| self.same_key_in_another_case(tags))
            .or_else(|| self.key_unfit_for_metadata(tags))
            .or_else(|| self.new_access(tags))
            .or_else(|| self.lost_backup(tags));
        let Some(Objection { keys, notes }) = objection else { return false };

        // Holding one key of a rename also holds its other keys. To find every key that gets held, compare the edits
        // before and after.
        let mut dropped: BTreeSet<String> = tags.edits().map(|(key, _)| key.into()).collect();
        for key in &keys {
            tags.hold(key);
        }
        for (key, _) in tags.edits() {
            dropped.remove(key);
        }
        self.notes.extend(notes);
        let is_new = !dropped.is_empty();
        self.held.append(&mut dropped);
        is_new
    }

    /// Adds the remaining tag changes and the guards' notes to `plan`. Call this once `hold_more` has returned false.
    /// Returns false if the tags cannot be written at all.
    pub fn add_steps<W>(mut self, mut tags: TagPlan, plan: &mut Plan<W>, wrap: impl Fn(TagWrite) -> W) -> bool {
        if let Some(resource) = self.resource.filter(|resource| self.may_affect_backups(resource, &tags)) {
            match &resource.backups {
                None => plan.wants.push(BACKUPS),
                Some(Ok(selections)) => {
                    for selection in selections {
                        self.note_consented_loss(resource, &tags, selection);
                        keep_covered_between_calls(resource, &mut tags, selection);
                    }
                }
                // When the backup settings cannot be read, the `lost_backup` guard normally blocks the change. It did
                // not do so here, which means that the table's `stop_backups` lists this resource.
                Some(Err(error)) => self.notes.push(Note::BackupStops(format!(
                    "`stop_backups` allows this change, which may stop a backup; \
                     the backup settings could not be read ({error})"
                ))),
            }
        }
        self.want_abac(&tags);
        plan.wants.append(&mut self.wants);
        plan.wants.sort_unstable();
        plan.wants.dedup();
        plan.notes.append(&mut self.notes);
        let marker = self.terms.owner.marker_key();
        if self.terms.denies(&marker) && tags.after_with_marker().get(&marker) != tags.current().get(&marker) {
            plan.notes.push(Note::Held(Hold {
                danger: format!("no tag is changed, because the stack's DeniedTagKeys lists the marker {marker}"),
                safe_way: "Take the marker out of DeniedTagKeys, or add `prune: false` to the table".into(),
                release: None,
            }));
            return false;
        }
        plan.add_tags(tags, self.limits, wrap)
    }

    pub fn hold(&mut self, key: &str, why: Note) {
        self.held.insert(key.into());
        self.notes.push(why);
    }

    /// Says how the backups will differ between `own`, the changes that tagwright makes, and `whole`, which also has the
    /// edits to Terraform's source.
    pub fn note_effects_of_source_edits(&mut self, whole: &TagPlan, own: &TagPlan) {
        self.want_abac(whole);
        let Some(resource) = self.resource.filter(|resource| self.may_affect_backups(resource, whole)) else { return };
        self.wants.extend(resource.backups.is_none().then_some(BACKUPS));
        let after = whole.after();
        let meanwhile = own.after();
        for selection in resource.backups.iter().flatten().flatten().filter(|each| each.harm != Harm::AllBackupsStop) {
            let name = &selection.name;
            if selection.loses(&retagging(resource, &after, &meanwhile)) {
                self.notes.push(Note::Warning(format!("{name} does not cover it until the edit is made in Terraform")));
            } else if selection.loses(&retagging(resource, &meanwhile, &after)) {
                let text = format!("the edit in Terraform will take it out of {name}, as `stop_backups` allows");
                self.notes.push(Note::Warning(text));
            }
        }
    }

    /// Holds the change to a key if another tool keeps reverting that change, or if AWS has refused it. No note is
    /// added here, because the reconcile loop reports the reason when it adds the key to `kept_keys`.
    fn kept_key(&self, tags: &TagPlan) -> Option<Objection> {
        let given_up = self.terms.other_tools.given_up.iter().map(|rename| &rename.key);
        let mut kept = self.terms.kept_keys.iter().chain(given_up);
        let key = kept.find(|kept| tags.edits().any(|(key, _)| key == *kept))?;
        Some(Objection { keys: [key.into()].into(), notes: Vec::new() })
    }

    fn denied_key(&self, tags: &TagPlan) -> Option<Objection> {
        let (key, _) = tags.edits().find(|(key, _)| self.terms.denies(key))?;
        Some(Objection::to(key, Note::Held(Hold::for_denied_key(key))))
    }

    fn needed_key(&self, tags: &TagPlan) -> Option<Objection> {
        let (key, _) = tags.edits().find(|(key, value)| value.is_none() && self.needed_keys.contains(key))?;
        let danger = format!("removing {key} would stop a later rule from matching on that tag");
        Some(Objection::to(key, Note::Held(Hold::for_mistake(danger))))
    }

    fn refused_by_the_service(&self, tags: &TagPlan) -> Option<Objection> {
        let (key, why) = tags.edits().find_map(|(key, value)| Some((key, self.limits.refusal(key, value?)?)))?;
        Some(Objection::to(key, Note::Warning(format!("{key} is left as it is, because this service {why}"))))
    }

    /// Where keys ignore case, adding `Owner` would overwrite someone's `owner`, and renaming `env` to `Env` would end
    /// by removing the tag.
    fn same_key_in_another_case(&self, tags: &TagPlan) -> Option<Objection> {
        let other_spelling = |key: &str| {
            let mut keys = tags.current().keys().map(String::as_str).chain(tags.edits().map(|(key, _)| key));
            keys.find(|other| *other != key && same_letters(other, key)).map(String::from)
        };
        let mut edits = tags.edits().filter(|_| self.limits.keys_ignore_case);
        let (key, other) = edits.find_map(|(key, _)| Some((key, other_spelling(key)?)))?;
        let warning = format!("{key} is left as it is, because this service treats it as the same key as {other}");
        Some(Objection::to(key, Note::Warning(warning)))
    }

    fn key_unfit_for_metadata(&self, tags: &TagPlan) -> Option<Objection> {
        self.resource.filter(|resource| resource.tags_in_metadata)?;
        let (key, _) = tags.edits().find(|(key, _)| !tags.current().contains_key(*key) && !fits_metadata(key))?;
        let cause = "the instance shows its tags in its metadata, where a key has no space or `/`";
        Some(Objection::to(key, Note::Warning(format!("{key} is not added: {cause}"))))
    }

    /// The first key that would get a derived value without the table's consent. IAM ignores case in keys, so a rename
    /// that changes only the key's case does not count.
    fn unconsented_derived_key<'t>(&self, tags: &'t TagPlan) -> Option<&'t str> {
        let is_new_value = |key: &str, value: &str| {
            !tags.current().iter().any(|(old, present)| same_letters(old, key) && present == value)
        };
        let (key, _) = tags.edits().find(|(key, value)| {
            self.derived_keys.iter().any(|derived| derived == key)
                && value.is_some_and(|value| is_new_value(key, value))
                && !self.terms.allows_access_change(key)
        })?;
        Some(key)
    }

    fn want_abac(&mut self, tags: &TagPlan) {
        let is_unread = self.resource.is_some_and(|resource| resource.has_abac.is_none());
        self.wants.extend((is_unread && self.unconsented_derived_key(tags).is_some()).then_some(ABAC));
    }

    /// On a bucket with ABAC, whoever can set the source of a copied value could grant themselves access.
    fn new_access(&self, tags: &TagPlan) -> Option<Objection> {
        let has_abac = self.resource?.has_abac.as_ref()?;
        let key = self.unconsented_derived_key(tags)?;
        let note = match has_abac {
            Ok(false) => return None,
            Err(error) => error.clone().into(),
            Ok(true) => Note::Held(Hold::for_abac(key)),
        };
        Some(Objection::to(key, note))
    }

    /// Returns the changed tag keys that the backup guard must check. Keys that are added to a new resource are
    /// normally left out, because a new resource has no backups to lose yet. Leaving them out saves reading the backup
    /// policies.
    fn guarded_keys(&self, resource: &Tagged, tags: &TagPlan) -> BTreeSet<String> {
        let guards_additions = !resource.is_new || self.terms.guards_new_resources;
        let keys = tags.edits().map(|(key, _)| key);
        keys.filter(|key| guards_additions || resource.tags.contains_key(*key)).map(Into::into).collect()
    }

    fn may_affect_backups(&self, resource: &Tagged, tags: &TagPlan) -> bool {
        resource.taggable.is_protected_by_tags() && !self.guarded_keys(resource, tags).is_empty()
    }

    fn has_consent(&self, resource: &Tagged) -> bool {
        names(&self.terms.stop_backups, &resource.id, &resource.arn)
    }

    fn lost_backup(&self, tags: &TagPlan) -> Option<Objection> {
        let resource = self.resource.filter(|resource| self.may_affect_backups(resource, tags))?;
        let guarded = self.guarded_keys(resource, tags);
        let selections = match resource.backups.as_ref()? {
            Ok(selections) => selections,
            Err(_) if self.has_consent(resource) => return None,
            Err(error) => {
                let kept = format!("these tags wait until the backups can be read: {}", listed(&guarded, ", "));
                return Some(Objection { keys: guarded, notes: vec![error.clone().into(), Note::Info(kept)] });
            }
        };
        let after = tags.after();
        // A changed key that is not in `guarded` is being added to a new resource, and this guard never holds it. Treat
        // such keys as already present, so that `before` and `after` differ only in the guarded keys.
        let mut before = resource.tags.clone();
        before.extend(after.clone().into_iter().filter(|(key, _)| !guarded.contains(key)));
        let change = retagging(resource, &before, &after);
        // Listing a resource in `stop_backups` allows only that resource's backups to stop. A change that would break
        // the whole policy, and so stop other resources' backups, is still held.
        let needs_holding =
            |selection: &&Selection| selection.harm == Harm::AllBackupsStop || !self.has_consent(resource);
        let selection = selections
            .iter()
            .map(|selection| &**selection)
            .filter(needs_holding)
            .find(|selection| selection.covers(&change, &resource.tags) && selection.loses(&change))?;
        let keys = selection.keys_to_blame(&change);
        let note = match &selection.after_update {
            Some(updated) if !updated.iter().any(|selection| selection.loses(&change)) => {
                Note::Awaited(Wait::ForBackupUpdate { keys: listed(&keys, " and "), backup: selection.name.clone() })
            }
            _ => Note::Held(hold_for_backup(self.terms, resource, tags, selection, &keys)),
        };
        Some(Objection { keys, notes: vec![note] })
    }

    fn note_consented_loss(&mut self, resource: &Tagged, tags: &TagPlan, selection: &Selection) {
        if !self.has_consent(resource) {
            return;
        }
        let keys = selection.keys_to_blame(&retagging(resource, &resource.tags, &tags.after()));
        if !keys.is_empty() {
            let text = format!("changing {} takes it out of {}", listed(&keys, " and "), selection.name);
            self.notes.push(Note::BackupStops(format!("{text}, as `stop_backups` allows")));
        }
    }
}

fn retagging<'a>(resource: &'a Tagged, before: &'a Tags, after: &'a Tags) -> Retagging<'a> {
    Retagging { type_name: resource.taggable.name, arn: &resource.arn, before, after }
}

/// Tags are usually removed in one call and set in the next. Between the two calls, the resource may lack the tags that
/// a backup selects it by. If so, this delays removing those tags until the new tags are set.
fn keep_covered_between_calls(resource: &Tagged, tags: &mut TagPlan, selection: &Selection) {
    let after = tags.after();
    let mut between = resource.tags.clone();
    between.retain(|key, _| after.contains_key(key));
    for key in selection.keys_to_blame(&retagging(resource, &resource.tags, &between)) {
        tags.remove_late(&key);
    }
}

fn hold_for_backup(
    terms: &Terms,
    resource: &Tagged,
    tags: &TagPlan,
    selection: &Selection,
    keys: &BTreeSet<String>,
) -> Hold {
    let name = &selection.name;
    let verb = if keys.iter().any(|key| resource.tags.contains_key(key)) { "changing" } else { "adding" };
    let change = format!("{verb} {}", listed(keys, " and "));
    let danger = match selection.harm {
        Harm::BackupsStop => format!("{change} would take it out of {name}, and stop those backups"),
        Harm::NoLongerRecoverable => format!("{change} would take it out of {name}, so a deletion would be permanent"),
        Harm::AllBackupsStop => {
            return Hold {
                danger: format!(
                    "{change} would put {name} in the ERROR state and stop all its backups, because a schedule \
                     would give each backup that key twice: once as a copied tag, and once as an added tag"
                ),
                safe_way: "Remove that key from the tags that the schedule adds, or turn off `copy_tags`".into(),
                release: None,
            };
        }
    };
    let safe_way = if keys.iter().any(|key| tags.moves_away(key)) {
        format!("Add `keep_old: true` to the rename, or first add the new key to {name}")
    } else {
        format!("First change {name} to cover the new tags, or exclude this resource from the rule")
    };
    let release = Release::WithName {
        before: "add `stop_backups: [".into(),
        name: Glob::escape(&resource.id),
        after: format!("]` to the table{}", terms.how_to_add_consent()),
    };
    Hold { danger, safe_way, release: Some(release) }
}

fn listed(keys: &BTreeSet<String>, separator: &str) -> String {
    keys.iter().map(String::as_str).collect::<Vec<_>>().join(separator)
}

fn fits_metadata(key: &str) -> bool {
    let is_a_path = [".", "..", "_index"].contains(&key);
    !is_a_path && key.chars().all(|c| c.is_ascii_alphanumeric() || "+-=.,_:@".contains(c))
}
