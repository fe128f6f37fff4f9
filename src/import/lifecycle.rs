//! Converts one S3 lifecycle rule, with its filter and actions, into the format of the rules table.

use serde_json::{Value, json};

use super::Import;
use super::notation::Notation;
use super::strict::{TableFields, literal, present, tag_map};
use super::value::{Data, Val};
use crate::kinds::buckets::{Expiration, LifecycleRule, NoncurrentExpiration, RuleStatus, Scope, is_archive_class};
use crate::model::Tag;
use crate::table::store::pointer::sha256;

const LARGER: &str = "object_size_greater_than";
const SMALLER: &str = "object_size_less_than";
const MARKERS: &str = "expired_object_delete_marker";
const NONCURRENT_TRANSITION: &str = "noncurrent_version_transition";
const NONCURRENT_EXPIRATION: &str = "noncurrent_version_expiration";
const NEWER: &str = "newer_noncurrent_versions";
const ABORT: &str = "abort_incomplete_multipart_upload";

pub struct SourceRule {
    pub fields: TableFields,
    /// The rule's ID, status, filter and expirations, in the format of the S3 API. The importer uses them to work out
    /// which objects the rule deletes.
    pub deletions: LifecycleRule,
}

fn deletions(id: &str, enabled: bool, scope: Scope, actions: &TableFields) -> LifecycleRule {
    let days = |action: &Value, key: &str| action[key].as_i64().and_then(|days| i32::try_from(days).ok());
    let midnight = |day: &str| format!("{day}T00:00:00Z").parse().ok();
    LifecycleRule {
        id: Some(id.into()),
        status: if enabled { RuleStatus::Enabled } else { RuleStatus::Disabled },
        filter: Some(scope.filter()),
        expiration: actions.get("expiration").map(|action| Expiration {
            days: days(action, "days"),
            date: action["date"].as_str().and_then(midnight),
            expired_object_delete_marker: None,
        }),
        noncurrent_version_expiration: actions.get(NONCURRENT_EXPIRATION).map(|action| NoncurrentExpiration {
            noncurrent_days: days(action, "days"),
            newer_noncurrent_versions: days(action, NEWER),
        }),
        ..LifecycleRule::default()
    }
}

fn deletes(actions: &TableFields) -> bool {
    let expires = actions.get("expiration").is_some_and(|when| when.get("days").or(when.get("date")).is_some());
    expires || actions.contains_key(NONCURRENT_EXPIRATION)
}

fn archives(actions: &TableFields) -> bool {
    let steps = actions.get("transition").and_then(Value::as_array);
    steps.into_iter().flatten().any(|step| step["storage_class"].as_str().is_some_and(is_archive_class))
}

/// Finds a null or an empty list under `key`, at any depth of nested maps.
fn find_null_or_empty_list<'v>(parent: &'v Val, key: &str) -> Option<&'v Val> {
    fn within(value: &Val) -> Option<&Val> {
        if value.is_empty_list() || value.is_null() {
            return Some(value);
        }
        value.entries().iter().find_map(|(_, child)| within(child))
    }
    parent.entries().iter().find(|(name, _)| name == key).and_then(|(_, value)| within(value))
}

impl Import<'_> {
    /// Converts one lifecycle rule. If the rule is invalid, records the errors and returns `None`.
    pub(super) fn lifecycle_rule(&mut self, source: &Val, notation: Notation) -> Option<SourceRule> {
        let errors_before = self.errors;
        let actions = ["transition", "expiration", NONCURRENT_TRANSITION, NONCURRENT_EXPIRATION];
        let parts = [&["id", ABORT, "status", "enabled", "scope"][..], &actions].concat();
        let rule = self.block(source, "this lifecycle rule", &notation.all_keys(&parts))?;
        let enabled = self.enabled(rule, notation);
        let scope = self.scope(rule, notation);
        let actions = present([
            ("transition", Some(self.transitions(rule, notation))),
            ("expiration", self.expiration(rule, notation).map(Into::into)),
            (NONCURRENT_TRANSITION, Some(self.noncurrent_transitions(rule, notation))),
            (NONCURRENT_EXPIRATION, self.noncurrent_expiration(rule, notation).map(Into::into)),
            ("abort_incomplete_multipart_upload_days", self.abort_days(rule, notation).map(Into::into)),
        ]);
        let needs_all_objects = scope.is_everything() && (deletes(&actions) || archives(&actions));
        if needs_all_objects
            && notation == Notation::Api
            && let Some(blank) = find_null_or_empty_list(rule, "Prefix").or(find_null_or_empty_list(rule, "Filter"))
        {
            let message = "this filter value is null or an empty list, so the rule would delete or archive \
                objects in the whole bucket";
            self.error(blank.at, message, "set a value, or write `\"Filter\": {}` if the rule is for every object");
        }

        let enabled = enabled?;
        let mut fields = present([
            ("enabled", if enabled { None } else { Some(false.into()) }),
            ("prefix", (!scope.prefix.is_empty()).then(|| literal(&scope.prefix))),
            ("tags", Some(tag_map(&scope.tags))),
            (LARGER, scope.larger_than.map(Into::into)),
            (SMALLER, scope.smaller_than.map(Into::into)),
            ("all_objects", needs_all_objects.then_some(true.into())),
        ]);
        fields.extend(actions);
        let id = match self.text(rule, &notation.key("id")) {
            Some(id) if !id.is_empty() => id,
            // Derive a missing ID from the rule's content, so that the ID stays the same if rules are reordered and
            // imported again.
            _ => format!("rule-{}", &sha256(&json!(fields).to_string())[..8]),
        };
        if self.errors > errors_before {
            return None;
        }
        fields.shift_insert(0, "id".into(), literal(&id));
        let deletions = deletions(&id, enabled, scope, &fields);
        Some(SourceRule { fields, deletions })
    }

    fn enabled(&mut self, rule: &Val, notation: Notation) -> Option<bool> {
        let keys = notation.all_keys(&["status", "enabled"]);
        if keys.iter().all(|key| self.child(rule, key).is_none()) {
            let fix = format!("add `{}`", keys.join("` or `"));
            self.error(rule.at, "this lifecycle rule does not say whether it is enabled", fix);
            return None;
        }
        let by_status = notation.keys("status").first().and_then(|key| self.status(rule, key, notation));
        let by_flag = notation.keys("enabled").first().and_then(|key| self.boolean(rule, key));
        if by_status.zip(by_flag).is_some_and(|(one, other)| one != other) {
            self.error(rule.position_of("enabled"), "`status` and `enabled` disagree", "keep only one of them");
            return None;
        }
        by_status.or(by_flag)
    }

    fn status(&mut self, rule: &Val, key: &str, notation: Notation) -> Option<bool> {
        let is_enabled = |status: &Val| match (status.as_text()?.as_str(), notation) {
            ("Enabled", _) | ("enabled" | "true", Notation::Module) => Some(true),
            ("Disabled", _) | ("disabled" | "false", Notation::Module) => Some(false),
            _ => None,
        };
        self.read(self.child(rule, key)?, &format!("`{key}`"), "Enabled or Disabled", is_enabled)
    }

    /// Reads the prefix and size conditions that are direct children of `block`, and combines them with `tags`.
    fn conditions(&mut self, block: &Val, notation: Notation, tags: Vec<Tag>) -> Scope {
        Scope {
            prefix: self.text(block, &notation.key("prefix")).unwrap_or_default(),
            tags,
            larger_than: self.positive(block, &notation.key(LARGER)),
            smaller_than: self.positive(block, &notation.key(SMALLER)),
        }
    }

    fn scope(&mut self, rule: &Val, notation: Notation) -> Scope {
        let own_tags = self.tags(rule, &notation.key("tags"), notation.tag_list());
        let own = self.conditions(rule, notation, own_tags);
        match notation {
            Notation::Inline | Notation::CloudFormation => own,
            Notation::Module => self.module_scope(rule, &own).unwrap_or_default(),
            Notation::Resource | Notation::Api => self.prefix_or_filter(rule, own, notation),
        }
    }

    fn module_scope(&mut self, rule: &Val, own: &Scope) -> Option<Scope> {
        for (key, is_empty) in [("prefix", own.prefix.is_empty()), ("tags", own.tags.is_empty())] {
            if !is_empty {
                let why = "some versions of the module ignore it and apply the rule to the whole bucket";
                let fix = "check the bucket's deployed rule, then move this key into `filter` or remove it";
                self.error(rule.position_of(key), format!("a top-level `{key}` is ambiguous: {why}"), fix);
            }
        }
        let filter = self.inner(rule, "filter", &["prefix", LARGER, SMALLER, "tags", "tag"])?;
        let key = self.spelling(filter, &["tags", "tag"]);
        let tags = self.tags(filter, key, None);
        Some(self.conditions(filter, Notation::Module, tags))
    }

    fn prefix_or_filter(&mut self, rule: &Val, own: Scope, notation: Notation) -> Scope {
        let Some(filter) = self.filter(rule, notation) else {
            if notation == Notation::Api && rule.get("Prefix").is_none() && rule.get("Filter").is_none() {
                let fix = "add `\"Filter\": {}` if the rule is for every object";
                self.error(rule.at, "this rule has neither `Filter` nor `Prefix`", fix);
            }
            return own;
        };
        let empty = Scope::default();
        // For a rule with the legacy top-level `prefix`, Terraform's JSON also shows a filter that is empty or repeats
        // the prefix. That is not a conflict.
        let is_redundant = self.from_state && (filter == empty || filter == own);
        if own != empty && !is_redundant {
            let message = "the rule's scope is given twice, as a top-level prefix and as a filter";
            self.error(rule.position_of(&notation.key("prefix")), message, "keep only one of them");
        }
        if filter == empty { own } else { filter }
    }

    fn filter(&mut self, rule: &Val, notation: Notation) -> Option<Scope> {
        let and = notation.key("and");
        let known = notation.all_keys(&["prefix", LARGER, SMALLER, "tag", "and"]);
        let filter = self.inner(rule, &notation.key("filter"), &known)?;
        let tags = self.tags(filter, &notation.key("tag"), Some(notation.tag_keys()));
        let mut scope = self.conditions(filter, notation, tags);
        let mut has_several = scope.clone().filter().and.is_some();
        if let Some(joined) = self.inner(filter, &and, &notation.all_keys(&["prefix", LARGER, SMALLER, "tags"])) {
            has_several = scope != Scope::default();
            let tags = self.tags(joined, &notation.key("tags"), notation.tag_list());
            scope = self.conditions(joined, notation, tags);
        }
        if has_several {
            let why = format!("this filter has several conditions outside `{and}`, and only one would take effect");
            self.error(
                filter.at,
                format!("the rule's scope is ambiguous: {why}"),
                format!("put all the conditions inside `{and}`"),
            );
        }
        Some(scope)
    }

    fn transitions(&mut self, rule: &Val, notation: Notation) -> Value {
        let known = ["transition.days", "transition.date", "storage_class"].map(|part| notation.key(part));
        let [days_key, date_key, class_key] = &known;
        let steps = self.blocks(rule, &notation.keys("transition"), &known).into_iter().map(|step| {
            let date = self.date(step, date_key);
            let days = match date {
                Some(_) => self.positive(step, days_key),
                // Terraform sends `days = 0` to S3 for a transition that has neither days nor a date.
                None if notation.is_terraform() => self.number(step, days_key).or(Some(0)),
                None => self.number(step, days_key),
            };
            let class = self.text(step, class_key);
            present([("days", days.map(Into::into)), ("date", date), ("storage_class", class.map(Into::into))])
        });
        steps.collect()
    }

    fn expiration(&mut self, rule: &Val, notation: Notation) -> Option<TableFields> {
        let known = ["expiration.days", "expiration.date", MARKERS].map(|part| notation.key(part));
        let [days_key, date_key, markers_key] = &known;
        let block = match notation {
            Notation::CloudFormation => rule,
            _ => self.inner(rule, &notation.key("expiration"), &known)?,
        };
        let days = self.number(block, days_key).filter(|days| !(notation.is_terraform() && *days == 0));
        let date = self.date(block, date_key);
        let mut fields = present([("days", days.map(Into::into)), ("date", date)]);
        // A Terraform plan may show `expired_object_delete_marker` as "known after apply". If the rule also has days or
        // a date, the flag must be false, because S3 does not allow it together with either of them.
        let must_be_false =
            self.from_state && !fields.is_empty() && block.get(markers_key).is_some_and(Val::is_unresolved);
        if !must_be_false && self.boolean(block, markers_key) == Some(true) {
            fields.insert(MARKERS.into(), true.into());
        }
        Some(fields)
    }

    fn noncurrent_transitions(&mut self, rule: &Val, notation: Notation) -> Value {
        let known = notation.all_keys(&["transition.noncurrent_days", NEWER, "storage_class"]);
        let steps = self.blocks(rule, &notation.keys(NONCURRENT_TRANSITION), &known).into_iter().map(|step| {
            let mut fields = self.noncurrent(step, "transition.noncurrent_days", notation);
            if let Some(class) = self.text(step, &notation.key("storage_class")) {
                fields.insert("storage_class".into(), class.into());
            }
            fields
        });
        steps.collect()
    }

    fn noncurrent_expiration(&mut self, rule: &Val, notation: Notation) -> Option<TableFields> {
        let spellings = notation.keys(NONCURRENT_EXPIRATION);
        let key = self.spelling(rule, &spellings);
        if key == "NoncurrentVersionExpirationInDays" {
            return Some(present([("days", self.number(rule, key).map(Into::into))]));
        }
        let block = self.inner(rule, key, &notation.all_keys(&["expiration.noncurrent_days", NEWER]))?;
        Some(self.noncurrent(block, "expiration.noncurrent_days", notation))
    }

    fn noncurrent(&mut self, block: &Val, days_part: &str, notation: Notation) -> TableFields {
        let spellings = notation.keys(days_part);
        let days_key = self.spelling(block, &spellings);
        let newer = notation.keys(NEWER).first().and_then(|key| self.positive(block, key));
        present([("days", self.number(block, days_key).map(Into::into)), (NEWER, newer.map(Into::into))])
    }

    fn abort_days(&mut self, rule: &Val, notation: Notation) -> Option<i64> {
        let key = notation.key(ABORT);
        let days = notation.key("days_after_initiation");
        if matches!(notation, Notation::Inline | Notation::Module) {
            // In `aws_s3_bucket` and in the s3-bucket module, this setting is a number of days instead of a block, and
            // 0 means unset.
            return self.number(rule, &key).filter(|days| *days != 0);
        }
        let block = self.inner(rule, &key, &[days.as_str()])?;
        if self.child(block, &days).is_none() {
            self.refuse(block, &format!("`{key}`"), &format!("a block with `{days}`"));
        }
        self.number(block, &days)
    }

    fn date(&mut self, parent: &Val, key: &str) -> Option<Value> {
        const MIDNIGHT: [&str; 3] = ["T00:00:00Z", "T00:00:00.000Z", "T00:00:00+00:00"];
        let text = match &self.child(parent, key)?.data {
            Data::Retyped(text, None) => text.to_string(),
            _ => self.text(parent, key)?,
        };
        let day = MIDNIGHT.into_iter().find_map(|time| text.strip_suffix(time));
        Some(day.unwrap_or(&text).into())
    }
}
