//! One lifecycle rule, from each of the five dialects to the table's.

use serde_json::{Map, Value, json};

use super::Import;
use super::strict::{literal, present};
use super::value::{Kind, Val};
use crate::store::pointer::sha256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// `aws_s3_bucket_lifecycle_configuration`.
    Resource,
    /// `lifecycle_rule` in `aws_s3_bucket`.
    Inline,
    /// terraform-aws-modules/s3-bucket.
    Module,
    CloudFormation,
    Api,
}

use Dialect::{Api, CloudFormation, Inline, Module, Resource};

/// A dialect's keys. Where it has two for one thing, both are listed; "" means that it has none.
struct Names {
    id: &'static str,
    state: [&'static str; 2],
    /// The keys of the rule that select objects.
    scope: &'static [&'static str],
    transition: [&'static str; 2],
    /// Days, date and class.
    step: [&'static str; 3],
    /// The block, or none if its keys stand in the rule; then days, date and delete markers.
    expiration: [&'static str; 4],
    old_transition: [&'static str; 2],
    old_step_days: [&'static str; 2],
    /// The block, and a key for its days alone.
    old_expiration: [&'static str; 2],
    old_days: [&'static str; 2],
    newer: &'static str,
    /// The key, and the key of the days inside it if it is a block.
    abort: [&'static str; 2],
    sizes: [&'static str; 2],
}

const RESOURCE: Names = Names {
    id: "id",
    state: ["status", ""],
    scope: &["prefix", "filter"],
    transition: ["transition", ""],
    step: ["days", "date", "storage_class"],
    expiration: ["expiration", "days", "date", "expired_object_delete_marker"],
    old_transition: ["noncurrent_version_transition", ""],
    old_step_days: ["noncurrent_days", ""],
    old_expiration: ["noncurrent_version_expiration", ""],
    old_days: ["noncurrent_days", ""],
    newer: "newer_noncurrent_versions",
    abort: ["abort_incomplete_multipart_upload", "days_after_initiation"],
    sizes: ["object_size_greater_than", "object_size_less_than"],
};

const MODULE: Names = Names {
    state: ["status", "enabled"],
    scope: &["prefix", "tags", "filter"],
    old_step_days: ["days", "noncurrent_days"],
    old_days: ["days", "noncurrent_days"],
    abort: ["abort_incomplete_multipart_upload_days", ""],
    ..RESOURCE
};

const INLINE: Names = Names {
    state: ["", "enabled"],
    scope: &["prefix", "tags"],
    old_step_days: ["days", ""],
    old_days: ["days", ""],
    newer: "",
    ..MODULE
};

const API: Names = Names {
    id: "ID",
    state: ["Status", ""],
    scope: &["Prefix", "Filter"],
    transition: ["Transitions", "Transition"],
    step: ["Days", "Date", "StorageClass"],
    expiration: ["Expiration", "Days", "Date", "ExpiredObjectDeleteMarker"],
    old_transition: ["NoncurrentVersionTransitions", "NoncurrentVersionTransition"],
    old_step_days: ["NoncurrentDays", ""],
    old_expiration: ["NoncurrentVersionExpiration", ""],
    old_days: ["NoncurrentDays", ""],
    newer: "NewerNoncurrentVersions",
    abort: ["AbortIncompleteMultipartUpload", "DaysAfterInitiation"],
    sizes: ["ObjectSizeGreaterThan", "ObjectSizeLessThan"],
};

const CLOUDFORMATION: Names = Names {
    id: "Id",
    scope: &["Prefix", "TagFilters", "ObjectSizeGreaterThan", "ObjectSizeLessThan"],
    step: ["TransitionInDays", "TransitionDate", "StorageClass"],
    expiration: ["", "ExpirationInDays", "ExpirationDate", "ExpiredObjectDeleteMarker"],
    old_step_days: ["TransitionInDays", ""],
    old_expiration: ["NoncurrentVersionExpiration", "NoncurrentVersionExpirationInDays"],
    ..API
};

fn keys<'k>(groups: &[&[&'k str]]) -> Vec<&'k str> {
    groups.concat().into_iter().filter(|key| !key.is_empty()).collect()
}

/// A null or an empty list at or below `key`.
fn hollow<'v>(parent: &'v Val, key: &str) -> Option<&'v Val> {
    let (_, value) = parent.entries().iter().find(|(name, _)| name == key)?;
    let blank = matches!(&value.kind, Kind::List(items) if items.is_empty()) || value.is_null();
    blank.then_some(value).or_else(|| value.entries().iter().find_map(|(key, _)| hollow(value, key)))
}

type Fields = Map<String, Value>;

impl Import<'_> {
    /// None if the rule has a mistake, which is then on record.
    pub(super) fn lifecycle_rule(&mut self, source: &Val, dialect: Dialect) -> Option<Fields> {
        let names = match dialect {
            Resource => &RESOURCE,
            Inline => &INLINE,
            Module => &MODULE,
            CloudFormation => &CLOUDFORMATION,
            Api => &API,
        };
        let Names { id, state, scope, transition, expiration, old_transition, old_expiration, abort, .. } = names;
        let expiration = if expiration[0].is_empty() { &expiration[1..] } else { &expiration[..1] };
        let known = keys(&[&[id, abort[0]], state, scope, transition, expiration, old_transition, old_expiration]);
        let before = self.errors;
        let rule = self.block(source, "this lifecycle rule", &known)?;
        let (enabled, scope, actions) =
            (self.enabled(rule, names, dialect), self.scope(rule, names, dialect), self.actions(rule, names, dialect));
        let deletes = actions.contains_key("noncurrent_version_expiration")
            || actions
                .get("expiration")
                .is_some_and(|expiration| expiration.get("days").or(expiration.get("date")).is_some());
        let everything = scope.iter().all(|(key, value)| key == "object_size_greater_than" && *value == 0);
        if let Some(blank) =
            names.scope.iter().filter(|_| dialect == Api && deletes && everything).find_map(|key| hollow(rule, key))
        {
            self.error(
                blank.at,
                "this is null or an empty list, and the rule would delete throughout the bucket",
                "give it a value, or write `\"Filter\": {}`",
            );
        }
        let mut fields = present([("enabled", (!enabled?).then_some(false.into()))]);
        fields.extend(
            scope
                .into_iter()
                .chain((deletes && everything).then(|| ("all_objects".into(), true.into())))
                .chain(actions),
        );
        // From the rule's meaning, so that importing again gives the same id wherever the rule stands.
        let id = self
            .text(rule, id)
            .filter(|id| !id.is_empty())
            .unwrap_or_else(|| format!("rule-{}", &sha256(&json!(fields).to_string())[..8]));
        (self.errors == before).then(|| [("id".into(), literal(&id))].into_iter().chain(fields).collect())
    }

    fn enabled(&mut self, rule: &Val, names: &Names, dialect: Dialect) -> Option<bool> {
        let [status, flag] = names.state;
        let by_status = self.child(rule, status).and_then(|value| match (value.as_text().as_deref(), dialect) {
            (Some("Enabled"), _) | (Some("enabled" | "true"), Module) => Some(true),
            (Some("Disabled"), _) | (Some("disabled" | "false"), Module) => Some(false),
            _ => self.refuse(value, &format!("`{status}`"), "Enabled or Disabled"),
        });
        match (by_status, self.boolean(rule, flag)) {
            (Some(one), Some(other)) if one != other => {
                self.error(rule.at, "`status` and `enabled` disagree", "keep one")
            }
            (None, None) if rule.get(status).or(rule.get(flag)).is_none() => {
                self.error(
                    rule.at,
                    "this lifecycle rule does not say whether it is enabled",
                    format!("add `{}`", keys(&[&names.state])[0]),
                );
            }
            (one, other) => return one.or(other),
        }
        None
    }

    /// The conditions that stand directly in `place`.
    fn conditions(&mut self, place: &Val, names: &Names, tags: Value) -> Fields {
        present([
            (
                "prefix",
                self.text(place, names.scope[0]).filter(|prefix| !prefix.is_empty()).map(|prefix| literal(&prefix)),
            ),
            ("tags", Some(tags)),
            ("object_size_greater_than", self.positive(place, names.sizes[0]).map(Into::into)),
            ("object_size_less_than", self.positive(place, names.sizes[1]).map(Into::into)),
        ])
    }

    fn scope(&mut self, rule: &Val, names: &Names, dialect: Dialect) -> Fields {
        let (prefix, sizes) = (&names.scope[..1], &names.sizes[..]);
        let own_tags = match dialect {
            CloudFormation => self.tags(rule, "TagFilters", Some(["Key", "Value"])),
            _ => self.tags(rule, "tags", None),
        };
        let own = self.conditions(rule, names, own_tags);
        match dialect {
            Inline | CloudFormation => own,
            Module => {
                for key in ["prefix", "tags"].into_iter().filter(|key| own.contains_key(*key)) {
                    let message = format!(
                        "a top-level `{key}` is ambiguous: some versions of the module ignore it, and cover the whole bucket"
                    );
                    self.error(
                        rule.get(key).unwrap_or(rule).at,
                        message,
                        "see what is deployed, then move it into `filter` or remove it",
                    );
                }
                let Some(filter) = self.inner(rule, "filter", &keys(&[prefix, sizes, &["tags", "tag"]])) else {
                    return Fields::new();
                };
                let key = self.either(filter, "tags", "tag");
                let tags = self.tags(filter, key, None);
                self.conditions(filter, names, tags)
            }
            Resource | Api => {
                let Some(filter) = self.filter(rule, names, dialect) else {
                    if dialect == Api && rule.get("Prefix").or(rule.get("Filter")).is_none() {
                        self.error(
                            rule.at,
                            "this rule has neither `Filter` nor `Prefix`",
                            "add `\"Filter\": {}` if it is for every object",
                        );
                    }
                    return own;
                };
                // Terraform's JSON shows an empty filter beside a legacy prefix.
                if !(own.is_empty() || self.from_state && (filter.is_empty() || filter == own)) {
                    self.error(
                        rule.get(prefix[0]).unwrap_or(rule).at,
                        "the scope is given twice, as a prefix and as a filter",
                        "keep one",
                    );
                }
                if filter.is_empty() { own } else { filter }
            }
        }
    }

    fn filter(&mut self, rule: &Val, names: &Names, dialect: Dialect) -> Option<Fields> {
        let ([tag, and, tags], pair) = if dialect == Api {
            (["Tag", "And", "Tags"], ["Key", "Value"])
        } else {
            (["tag", "and", "tags"], ["key", "value"])
        };
        let (prefix, sizes) = (&names.scope[..1], &names.sizes[..]);
        let filter = self.inner(rule, names.scope[1], &keys(&[prefix, sizes, &[tag, and]]))?;
        let single_tag = self.tags(filter, tag, Some(pair));
        let tag_count = single_tag.as_object().map_or(0, Map::len);
        let bare = self.conditions(filter, names, single_tag);
        let joined = self.inner(filter, and, &keys(&[prefix, sizes, &[tags]])).map(|and| {
            let tags = self.tags(and, tags, (dialect == Api).then_some(pair));
            self.conditions(and, names, tags)
        });
        if bare.len() + tag_count.saturating_sub(1) + joined.iter().len() > 1 {
            let message = format!(
                "the scope is ambiguous: this filter has several conditions outside `{and}`, and only one would take effect"
            );
            self.error(filter.at, message, format!("put them all inside `{and}`"));
        }
        Some(joined.unwrap_or(bare))
    }

    fn date(&mut self, parent: &Val, key: &str) -> Option<Value> {
        let value = self.child(parent, key)?;
        let text = if let Kind::Retyped(text, None) = &value.kind { text.to_string() } else { self.text(parent, key)? };
        let midnight =
            ["T00:00:00Z", "T00:00:00.000Z", "T00:00:00+00:00"].into_iter().find_map(|time| text.strip_suffix(time));
        Some(midnight.unwrap_or(&text).into())
    }

    fn actions(&mut self, rule: &Val, names: &Names, dialect: Dialect) -> Fields {
        let terraform = matches!(dialect, Resource | Inline | Module);
        let [days, date, class] = names.step;
        let key = self.either(rule, names.transition[0], names.transition[1]);
        let transitions = self.each(rule, key).into_iter().filter_map(|step| {
            let step = self.block(step, &format!("`{key}`"), &names.step)?;
            let date = self.date(step, date);
            // Terraform sends day 0 for a transition with no time.
            let days = if date.is_some() {
                self.positive(step, days)
            } else {
                self.number(step, days).or(terraform.then_some(0))
            };
            Some(present([
                ("days", days.map(Into::into)),
                ("date", date),
                ("storage_class", self.text(step, class).map(Into::into)),
            ]))
        });
        let transitions: Vec<_> = transitions.collect();

        let [block, days, date, markers] = names.expiration;
        let expiration = if block.is_empty() { Some(rule) } else { self.inner(rule, block, &names.expiration[1..]) };
        let expiration = expiration.map(|place| {
            let days = self.number(place, days).filter(|days| !(terraform && *days == 0));
            // S3 takes no marker beside a time, so there a plan's "known after apply" can only be false.
            let moot = self.from_state
                && (days.is_some() || self.child(place, date).is_some())
                && place.get(markers).is_some_and(Val::is_unresolved);
            let markers = if moot { None } else { self.boolean(place, markers).filter(|wanted| *wanted) };
            present([
                ("days", days.map(Into::into)),
                ("date", self.date(place, date)),
                ("expired_object_delete_marker", markers.map(Into::into)),
            ])
        });

        let key = self.either(rule, names.old_transition[0], names.old_transition[1]);
        let old_transitions = self.each(rule, key).into_iter().filter_map(|step| {
            let step = self.block(step, &format!("`{key}`"), &keys(&[&names.old_step_days, &[names.newer, class]]))?;
            let mut fields = self.noncurrent(step, names.old_step_days, names.newer);
            fields.extend(self.text(step, class).map(|class| ("storage_class".into(), class.into())));
            Some(fields)
        });
        let old_transitions: Vec<_> = old_transitions.collect();

        let [block, days_alone] = names.old_expiration;
        let old_expiration = match self.either(rule, block, days_alone) {
            key if key == days_alone => Some(self.noncurrent(rule, [key, ""], "")),
            key => self
                .inner(rule, key, &keys(&[&names.old_days, &[names.newer]]))
                .map(|old| self.noncurrent(old, names.old_days, names.newer)),
        };

        let abort = match names.abort {
            // 0 is how these dialects say "none".
            [key, ""] => self.number(rule, key).filter(|days| *days != 0),
            [key, days] => self.inner(rule, key, &[days]).and_then(|block| {
                self.child(block, days)
                    .or_else(|| self.refuse(block, &format!("`{key}`"), &format!("a block with `{days}`")))?;
                self.number(block, days)
            }),
        };
        present([
            ("transition", Some(transitions.into())),
            ("expiration", expiration.map(Into::into)),
            ("noncurrent_version_transition", Some(old_transitions.into())),
            ("noncurrent_version_expiration", old_expiration.map(Into::into)),
            ("abort_incomplete_multipart_upload_days", abort.map(Into::into)),
        ])
    }

    fn noncurrent(&mut self, place: &Val, [days, other]: [&str; 2], newer: &str) -> Fields {
        let key = self.either(place, days, other);
        present([
            ("days", self.number(place, key).map(Into::into)),
            ("newer_noncurrent_versions", self.positive(place, newer).map(Into::into)),
        ])
    }
}
