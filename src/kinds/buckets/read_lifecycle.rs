//! Parses the lifecycle rules in the table. It makes no AWS calls, but reports the mistakes that S3 would refuse.

use std::collections::HashSet;
use std::rc::Rc;

use super::consent::{Consent, limits_for};
use super::grammar::STORAGE_CLASSES;
use super::lifecycle::When;
use super::{
    AbortUploads, Expiration, LifecycleRule, MAX_RULES, NoncurrentExpiration, NoncurrentTransition, RuleStatus, Scope,
    Transition,
};
use crate::document::{Span, quoted};
use crate::model::{Characters, Tag, tags};
use crate::rules::{Fields, Reader};

/// A lifecycle rule as defined in the rules table.
pub struct Lifecycle {
    /// The rule to write to S3, in canonical form.
    pub rule: Rc<LifecycleRule>,
    pub expire_existing: Option<Consent>,
    /// True if the table confirms, with `all_objects: true`, that the rule is meant to have no filter.
    pub all_objects: bool,
    /// The reason that S3 would refuse this rule, if there is one.
    pub refusal: Option<String>,
    pub span: Span,
}

/// One transition to a storage class, for current or noncurrent versions.
struct ClassChange {
    when: When,
    class: &'static str,
    span: Span,
}

pub fn forms(reader: &mut Reader, rule: Fields) -> Vec<Lifecycle> {
    let blocks = reader.blocks(rule, "lifecycle");
    if let Some(extra) = blocks.get(MAX_RULES) {
        reader.error(extra.node.span, format!("S3's limit is {MAX_RULES} lifecycle rules per bucket"), "use fewer");
    }
    let mut seen = HashSet::new();
    let read = blocks.into_iter().filter_map(|fields| {
        let id = reader.text(fields, "id");
        if let Some(id) = &id {
            check_id(reader, id, fields.span("id"), seen.insert(id.clone()));
        }
        lifecycle_rule(reader, fields, id.unwrap_or_default())
    });
    read.collect()
}

fn check_id(reader: &mut Reader, id: &str, span: Span, is_unique: bool) {
    let room = 255 - reader.owner.rule_id("").len();
    if id.is_empty() || tags::length(id) > room || !fits_xml(id) {
        let fix = format!("use one line of 1 to {room} characters; S3's limit of 255 includes the owner's prefix");
        reader.error(span, "S3 would refuse this `id`", fix);
    } else if !is_unique {
        reader.error(span, format!("this rule has two lifecycle rules with the id {}", quoted(id)), "rename one");
    }
}

fn lifecycle_rule(reader: &mut Reader, fields: Fields, id: String) -> Option<Lifecycle> {
    let scope = reader.cleanly(|reader| read_scope(reader, fields));
    let all_objects = reader.boolean(fields, "all_objects").unwrap_or(false);
    let enabled = reader.boolean(fields, "enabled").unwrap_or(true);
    let expire_existing = read_consent(reader, fields);
    let errors = reader.found.errors_raised();
    let actions = read_actions(reader, fields);
    let complete = reader.found.errors_raised() == errors && fields.all_known;
    let refusal = reader.refusal.take();
    let mut scope = scope?;
    if complete && !actions.has_action() {
        let fix = "add `transition`, `expiration`, a noncurrent action or `abort_incomplete_multipart_upload_days`";
        reader.error(fields.node.span, "this lifecycle rule has no action", fix);
    }
    if actions.has_cleanup_action() && scope.larger_than == Some(0) {
        // "Larger than 0 bytes" counts as no filter. Drop it, because S3 refuses any size filter in a rule that aborts
        // uploads or removes delete markers.
        scope.larger_than = None;
    }
    check_scope(reader, fields, &scope, &actions, all_objects);
    if let Some(class) = actions.archive_class().filter(|_| scope.is_everything() && !all_objects) {
        let message = format!("this rule has no filter, so it moves a whole bucket's existing objects to {class}");
        reader.forbid(fields.span("transition"), message, "add a `prefix`, or set `all_objects: true`");
    }
    let status = if enabled { RuleStatus::Enabled } else { RuleStatus::Disabled };
    let rule = LifecycleRule { id: Some(reader.owner.rule_id(&id)), status, filter: Some(scope.filter()), ..actions };
    if let Some(consent) = &expire_existing {
        check_consent(reader, fields, consent, &rule);
    }
    Some(Lifecycle { rule: rule.canonical().into(), expire_existing, all_objects, refusal, span: fields.node.span })
}

fn check_consent(reader: &mut Reader, fields: Fields, consent: &Consent, rule: &LifecycleRule) {
    let span = fields.span("expire_existing");
    if consent.covers.is_none() {
        let message = "`expire_existing` needs `covers` to say which objects may be deleted, in case someone widens \
                       the rule's filter later";
        reader.forbid(span, message, format!("add `covers: {}`", rule.scope().in_table()));
    } else if let Some((limit, days)) = consent.broken_limit(rule) {
        let message =
            format!("this rule deletes after {days} days, sooner than `{limit}`, so `expire_existing` does not apply");
        reader.found.warn(
            span,
            message,
            format!("correct the rule, or put `{}` in `expire_existing`", limits_for(rule)),
        );
    } else if rule.soonest_deletion().is_some() && !consent.covers_filter(&rule.scope()) {
        let message = "this rule matches objects outside `covers`, so `expire_existing` does not apply";
        reader.found.warn(span, message, "narrow the rule's filter, or widen `covers`");
    }
}

fn read_scope(reader: &mut Reader, fields: Fields) -> Scope {
    let prefix = reader.text(fields, "prefix").unwrap_or_default();
    if prefix.len() > 1024 || !fits_xml(&prefix) {
        reader.error(fields.span("prefix"), "no object key can have this prefix", "use one line of up to 1024 bytes");
    } else if prefix.to_ascii_lowercase().starts_with("s3://") || prefix.starts_with("arn:") {
        let message = format!("a prefix is the start of an object key, so {} matches nothing", quoted(&prefix));
        reader.found.warn(fields.span("prefix"), message, "leave out `s3://` and the bucket's name, as in `logs/`");
    } else if prefix.contains('*') || prefix.starts_with('/') {
        let message = format!(
            "a prefix is literal text, so this matches only object keys that start with exactly {}",
            quoted(&prefix)
        );
        reader.found.warn(fields.span("prefix"), message, "remove the `*` or the leading `/`, as in `logs/`");
    }
    let mut filter_tags = Vec::new();
    for (key, value, span) in reader.pairs(fields, "tags") {
        if let Err((message, fix)) =
            tags::check_key(&key, Characters::Common).and_then(|()| tags::check_value(&key, &value, Characters::Common))
        {
            reader.error(span, message, fix);
        }
        filter_tags.push(Tag { key, value });
    }
    if filter_tags.len() > 10 {
        reader.found.warn(
            fields.span("tags"),
            "an object can have at most ten tags, so this filter matches nothing",
            "use fewer tags",
        );
    }
    let larger_than = reader.number(fields, "object_size_greater_than");
    let smaller_than = reader.number(fields, "object_size_less_than");
    if larger_than.zip(smaller_than).is_some_and(|(larger, smaller)| larger >= smaller) {
        let message = "`object_size_greater_than` must be below `object_size_less_than`";
        reader.error(
            fields.span("object_size_greater_than"),
            message,
            "correct one of the two sizes; both are in bytes",
        );
    }
    Scope { prefix, tags: filter_tags, larger_than, smaller_than }
}

fn check_scope(reader: &mut Reader, fields: Fields, scope: &Scope, actions: &LifecycleRule, all_objects: bool) {
    if !scope.tags.is_empty() || scope.larger_than.is_some() || scope.smaller_than.is_some() {
        let abort = "abort_incomplete_multipart_upload_days";
        let aborts = actions.abort_incomplete_multipart_upload.is_some().then_some((abort, abort));
        let removes_markers =
            actions.removes_delete_markers().then_some(("expired_object_delete_marker", "expiration"));
        for (action, key) in aborts.into_iter().chain(removes_markers) {
            let message = format!("S3 refuses `{action}` in a rule with a tag or size filter");
            reader.error(fields.span(key), message, "move it to a lifecycle rule of its own, with at most a prefix");
        }
    }
    if scope.is_everything() && actions.soonest_deletion().is_some() && !all_objects && fields.all_known {
        let key = if actions.expires().is_some() { "expiration" } else { "noncurrent_version_expiration" };
        let fix = "add a `prefix` or `tags`, or set `all_objects: true` if you mean the whole bucket";
        reader.error(fields.span(key), "this rule has no filter, so it deletes throughout the bucket", fix);
    } else if all_objects && !scope.is_everything() {
        reader.found.warn(
            fields.span("all_objects"),
            "this rule has a filter, so `all_objects` is ignored",
            "remove one of the two",
        );
    }
}

fn read_consent(reader: &mut Reader, rule: Fields) -> Option<Consent> {
    if let Some(node) = rule.get("expire_existing").filter(|node| node.text().is_some()) {
        let fix = "write `expire_existing: {buckets: GLOB, min_days: N, covers: {prefix: PREFIX}}`";
        reader.error(
            node.span,
            "`expire_existing` must be a map that names the buckets and the minimum days before deletion",
            fix,
        );
        return None;
    }
    let fields = reader.block(rule, "expire_existing")?;
    if fields.get("min_days").or(fields.get("min_noncurrent_days")).is_none() && fields.all_known {
        reader.error(fields.node.span, "this expire_existing needs `min_days`", "add `min_days`");
        return None;
    }
    reader
        .cleanly(|reader| Consent {
            buckets: reader.globs(fields, "buckets"),
            min_days: reader.number(fields, "min_days"),
            min_noncurrent_days: reader.number(fields, "min_noncurrent_days"),
            covers: reader.block(fields, "covers").and_then(|covers| read_covers(reader, covers)),
        })
        .filter(|_| fields.all_known)
}

fn read_covers(reader: &mut Reader, fields: Fields) -> Option<Scope> {
    let scope = reader.cleanly(|reader| read_scope(reader, fields))?;
    let all_objects = reader.boolean(fields, "all_objects").unwrap_or(false);
    if scope.is_everything() && !all_objects && fields.all_known {
        let fix = "copy the rule's `prefix` or `tags` into it, or set `all_objects: true` if you mean the whole bucket";
        reader.error(fields.node.span, "`covers` has no filter, so it would consent to deleting any object", fix);
    } else if all_objects && !scope.is_everything() {
        reader.found.warn(
            fields.span("all_objects"),
            "`covers` has a filter, so `all_objects` is ignored",
            "remove one of the two",
        );
    }
    Some(scope)
}

fn read_actions(reader: &mut Reader, fields: Fields) -> LifecycleRule {
    let mut rule = LifecycleRule::default();
    let mut moves = Vec::new();
    for step in reader.blocks(fields, "transition") {
        let when = read_when(reader, step);
        let class = reader.word(step, "storage_class");
        if step.all_known && step.get("days").or(step.get("date")).is_none() {
            reader.error(step.node.span, "this transition does not say when to move objects", "add `days` or `date`");
        }
        let (Some(when), Some(class)) = (when, class) else { continue };
        rule.transitions.push(Transition { days: when.days(), date: when.date(), storage_class: class.into() });
        moves.push(ClassChange { when, class, span: step.node.span });
    }
    rule.expiration = reader.block(fields, "expiration").and_then(|expiration| read_expiration(reader, expiration));
    check_moves(reader, moves, rule.expires().map(|when| (when, fields.span("expiration"))), true);

    let mut moves = Vec::new();
    for step in reader.blocks(fields, "noncurrent_version_transition") {
        let days = reader.number(step, "days");
        let class = reader.word(step, "storage_class");
        let newer_noncurrent_versions = reader.number(step, "newer_noncurrent_versions");
        let (Some(days), Some(class)) = (days, class) else { continue };
        let step_in_s3 = NoncurrentTransition {
            noncurrent_days: Some(days),
            newer_noncurrent_versions,
            storage_class: class.into(),
        };
        rule.noncurrent_version_transitions.push(step_in_s3);
        moves.push(ClassChange { when: When::Days(days), class, span: step.node.span });
    }
    let key = "noncurrent_version_expiration";
    rule.noncurrent_version_expiration = reader.block(fields, key).map(|expiration| NoncurrentExpiration {
        noncurrent_days: reader.number(expiration, "days"),
        newer_noncurrent_versions: reader.number(expiration, "newer_noncurrent_versions"),
    });
    let days = rule.noncurrent_version_expiration.as_ref().and_then(|expiration| expiration.noncurrent_days);
    check_moves(reader, moves, days.map(|days| (When::Days(days), fields.span(key))), false);

    let key = "abort_incomplete_multipart_upload_days";
    let days_after_initiation = reader.number(fields, key);
    if days_after_initiation == Some(0) {
        reader.refuse(fields.span(key), "S3 refuses to abort uploads after 0 days", "use 1 or more");
    }
    rule.abort_incomplete_multipart_upload = days_after_initiation.map(|_| AbortUploads { days_after_initiation });
    rule
}

fn read_when(reader: &mut Reader, fields: Fields) -> Option<When> {
    match (reader.number(fields, "days"), reader.date(fields, "date")) {
        (Some(_), Some(_)) => {
            reader.error(fields.span("date"), "`days` and `date` cannot be used together", "keep one");
            None
        }
        (days, date) => days.map(When::Days).or(date.map(When::Date)),
    }
}

fn read_expiration(reader: &mut Reader, fields: Fields) -> Option<Expiration> {
    let key = "expired_object_delete_marker";
    let when = read_when(reader, fields);
    let markers = reader.boolean(fields, key).filter(|wanted| *wanted);
    if when.is_some() && markers.is_some() {
        let fix = "remove it or move it to a rule of its own; with `days`, S3 removes expired delete markers anyway";
        reader.error(fields.span(key), format!("S3 refuses `{key}` together with `days` or `date`"), fix);
    } else if fields.node.entries().is_some_and(<[_]>::is_empty) {
        reader.error(fields.node.span, "this expiration is empty", format!("add `days`, `date` or `{key}`"));
    }
    (when.is_some() || markers.is_some()).then(|| Expiration {
        days: when.and_then(When::days),
        date: when.and_then(When::date),
        expired_object_delete_marker: markers,
    })
}

/// Checks that the transitions and the expiry come in an order that S3 accepts. `current` is false when they apply to
/// noncurrent versions.
fn check_moves(reader: &mut Reader, mut moves: Vec<ClassChange>, expiry: Option<(When, Span)>, current: bool) {
    let mut times = moves.iter().map(|step| (step.when, step.span)).chain(expiry);
    let Some((first, _)) = times.next() else { return };
    if let Some((_, span)) = times.find(|(when, _)| when.days_since(first).is_none()) {
        return reader.error(
            span,
            "one rule cannot mix `days` and `date`",
            "use only `days` or only `date` in the rule's transitions and expiration",
        );
    }
    moves.sort_by_key(|step| STORAGE_CLASSES.iter().position(|class| *class == step.class));
    for (earlier, later) in moves.iter().zip(moves.iter().skip(1)) {
        check_step(reader, earlier, later, current);
    }
    if let Some((when, span)) = expiry
        && moves.iter().any(|step| when.days_since(step.when) < Some(1))
    {
        reader.refuse(span, "the expiration must come after every transition", "expire later, or drop the transition");
    }
}

fn check_step(reader: &mut Reader, earlier: &ClassChange, later: &ClassChange, current: bool) {
    let from = earlier.class;
    let to = later.class;
    let gap = later.when.days_since(earlier.when).unwrap_or_default();
    let stay = match from {
        "STANDARD_IA" | "ONEZONE_IA" => 30,
        "GLACIER_IR" | "GLACIER" => 90,
        _ => 1,
    };
    if from == to {
        reader.error(later.span, format!("{to} appears twice in this rule"), "keep one");
    } else if (from, to) == ("ONEZONE_IA", "GLACIER_IR") {
        reader.error(later.span, format!("S3 cannot move objects from {from} to {to}"), "drop one of the two");
    } else if gap < 1 {
        let fix = format!("S3 moves objects only in this order: {}", STORAGE_CLASSES.join(", "));
        reader.error(later.span, format!("the transition to {to} must come after the one to {from}"), fix);
    } else if gap < stay {
        let message = format!("objects must stay {stay} days in {from} before S3 can move them to {to}");
        let fix = format!("move this transition {} days later", stay - gap);
        // S3 may accept a shorter stay in two cases, so only warn about them: any stay in ONEZONE_IA, and a noncurrent
        // version's stay in GLACIER_IR.
        if from == "ONEZONE_IA" || from == "GLACIER_IR" && !current {
            reader.found.warn(later.span, message, fix);
        } else {
            reader.refuse(later.span, message, fix);
        }
    }
}

/// True if the text can be sent unchanged in S3's XML requests. XML cannot carry most control characters, and XML
/// parsers rewrite line endings.
fn fits_xml(text: &str) -> bool {
    !text.contains(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'))
}
