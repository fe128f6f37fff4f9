//! Tests of tables that would do harm. `validate` and `push` refuse such a table, but it still loads if it is already
//! stored.

use super::*;

#[track_caller]
fn is_refused_but_loads(body: &str, words: &str) {
    each_gives(Severity::Error, str::to_owned, &[(body, words)]);
    let stored = Table::parse_stored(&format!("version: 1\n{body}"), &Owner::default());
    let stored = stored.unwrap_or_else(|mistakes| panic!("{}", mistakes.summary("t")));
    assert!(stored.refusals.summary("t").contains(words), "{body}");
}

fn expiry(id: &str, prefix: &str, days: u32) -> String {
    format!("{{id: {id}, prefix: {prefix}, expiration: {{days: {days}}}}}")
}

#[test]
fn an_expiry_may_not_cut_a_longer_one_short() {
    let short = expiry("all", "a/", 9);
    let long = expiry("legal", "a/b/", 99);
    is_refused_but_loads(&rule(&format!("lifecycle: [{short}, {long}]")), "objects that tagwright:legal");
    let apart =
        format!("buckets: [{{name: a, lifecycle: {short}}}, {{name: b, match: {{name: x}}, lifecycle: {long}}}]");
    is_refused_but_loads(&apart, "keeps longer");
    let exception = format!("lifecycle: [{}, {}]", expiry("all", "a/", 99), expiry("tmp", "a/tmp/", 9));
    assert_eq!(findings(&rule(&exception)), []);
}

#[test]
fn consent_and_archiving_must_say_what_they_cover() {
    let consent = "lifecycle: {id: a, prefix: a/, expiration: {days: 9}, expire_existing: {buckets: b, min_days: 9}}";
    is_refused_but_loads(&rule(consent), "add `covers: {prefix: a/}`");
    for class in ["GLACIER", "DEEP_ARCHIVE"] {
        let moving = format!("id: a, transition: {{days: 9, storage_class: {class}}}");
        is_refused_but_loads(&rule(&format!("lifecycle: {{{moving}}}")), "all_objects: true");
        assert_eq!(findings(&rule(&format!("lifecycle: {{{moving}, all_objects: true}}"))), []);
    }
}

#[test]
fn an_exclusion_must_be_able_to_match() {
    for (exclusion, words) in [
        ("{name: 's3://logs'}", "can match"),
        ("{name: 'arn:aws:s3:::logs'}", "can match"),
        ("{tags: {'Legal*': x}}", "key is literal"),
        ("{region: eu-wset-1}", "did you mean `eu-west-1`?"),
    ] {
        is_refused_but_loads(&rule(&format!("exclude: {exclusion}, tags: {{K: v}}")), words);
    }
    is_refused_but_loads("ignore: {buckets: 'arn:aws:s3:::data'}", "can match");
}

#[test]
fn a_condition_may_not_look_for_what_an_earlier_rule_renames_or_removes() {
    let table = |first: &str, condition: &str| {
        format!("buckets: [{{name: a, {first}}}, {{name: b, {condition}, tags: {{K: v}}}}]")
    };
    let respell = "rename_values: {tag: Env, from: prod, to: production}";
    for role in ["match", "exclude"] {
        let looking_for = |tag: &str| format!("{role}: {{tags: {{{tag}}}}}");
        is_refused_but_loads(&table(respell, &looking_for("Env: prod")), "look for `production`");
        is_refused_but_loads(
            &table("rename_tags: {from: hold, to: Hold}", &looking_for("hold: '*'")),
            "look for `Hold`",
        );
        is_refused_but_loads(&table("remove_tags: hold", &looking_for("hold: '*'")), "removes first");
        assert_eq!(findings(&table(respell, &looking_for("Env: 'prod*'"))), []);
    }
}

#[test]
fn a_default_that_is_always_replaced_is_an_error() {
    let defaults = |first: &str, second: &str| {
        format!(
            "buckets: [{{name: a, tags_if_missing: {{Owner: '{first}'}}}}, {{name: b, tags_if_missing: {{Owner: '{second}'}}}}]"
        )
    };
    is_refused_but_loads(&defaults("${creator}", "nobody"), "Owner");
    assert_eq!(findings(&defaults("nobody", "${creator}")), []);
}

#[test]
fn scripts_need_a_role_that_can_run_them() {
    let scripts = "resource_type: INSTANCE, schedule: {name: s, retain_rule: {count: 1}, \
                   create_rule: {interval: 24, scripts: {execution_handler: Freeze, execution_timeout: 300}}}";
    is_refused_but_loads(&policy(scripts), "cannot run `scripts`");
}
