//! Tests of tables that are valid, but unlikely to do what their authors meant.

use super::*;

#[test]
fn what_is_valid_but_hardly_meant_gets_a_warning() {
    let rules = |count: usize, fields: fn(usize) -> String| -> String {
        (0..count).map(|n| format!("{{name: r{n}, {}}},", fields(n))).collect()
    };
    each_gives(
        Severity::Warning,
        |rules| format!("buckets: [{rules}]"),
        &[
            ("{name: a, remove_tags: env}, {name: b, tags: {Env: '${tags.env}'}}", "always removes"),
            ("{name: a, match: {tags: {'Legal*': x}}, tags: {K: v}}", "key is literal"),
            ("{name: a, match: {region: eu-wset-1}, tags: {K: v}}", "did you mean `eu-west-1`?"),
            (&rules(50, |n| format!("tags: {{k{n}: v}}")), "51 tags"),
            (&rules(1001, |n| format!("lifecycle: {{id: i{n}, abort_incomplete_multipart_upload_days: 1}}")), "1001"),
        ],
    );
    let key = "cmk_arn: 'arn:aws:kms:eu-west-1:111122223333:key/a'";
    each_gives(
        Severity::Warning,
        schedule,
        &[
            ("copy_tags: true, tags_to_add: {Name: x}", "a volume or instance has the tag `Name`"),
            (&format!("cross_region_copy_rule: {{target: eu-west-1, encrypted: true, {key}}}"), "the stack's role"),
            ("cross_region_copy_rule: {target: eu-wets-1, encrypted: true}", "did you mean `eu-west-1`?"),
        ],
    );
    let copied_then_removed = "buckets: [{name: a, tags: {Env: '${tags.env}'}}, {name: b, remove_tags: env}]";
    assert!(findings(copied_then_removed)[0].1.contains("use `rename_tags`"));
}

#[test]
fn a_tag_that_could_harm_a_controller_or_the_tables_own_backups_gets_a_warning() {
    let giving = shared("types: ec2:volume, tags: {Scratch: 'yes'}");
    let copying = schedule("copy_tags: true, tags_to_add: {Scratch: x}");
    let about_the_rule =
        |body: &str| -> Vec<_> { findings(body).into_iter().filter(|(_, line)| line.starts_with("t:2:")).collect() };
    for (body, words) in [
        (shared("types: '*', remove_tags: kubernetes.io/cluster/a"), "a controller owns"),
        (format!("{giving}\n{copying}"), "both copies and adds"),
    ] {
        let found = about_the_rule(&body);
        assert!(matches!(&found[..], [(Severity::Warning, line)] if line.contains(words)), "{body}\n{found:?}");
    }
    assert_eq!(about_the_rule(&format!("{}\n{copying}", giving.replace("Scratch", "Other"))), []);
}

#[test]
fn a_fact_in_another_tools_notation_gets_a_warning() {
    let giving = |value: &str| shared(&format!("types: ec2:volume, tags: {{K: '{value}'}}"));
    let fix = "did you mean `${parent.tags.Team}`?";
    let slips = ["{{ parent.tags.Team }}", "$parent.tags.Team", "team-{parent.tags.Team}-disk"];
    each_gives(Severity::Warning, giving, &slips.map(|slip| (slip, fix)));
    for meant in ["$${region}", "{\"id\": 1}", "$5"] {
        assert_eq!(findings(&giving(meant)), [], "{meant}");
    }
}

#[test]
fn a_rule_that_cannot_work_in_the_selected_places_gets_a_warning() {
    let in_ireland = |rest: &str| format!("accounts: {{regions: eu-west-1}}\n{rest}");
    let global = shared("types: ['cloudfront:*', 'route53:*'], tags: {K: v}");
    let fixed = policy("execution_role_arn: 'arn:aws:iam::111122223333:role/dlm'");
    each_gives(Severity::Warning, in_ireland, &[(&global, "add us-east-1"), (&fixed, "a role in 111122223333")]);
    for fine in [
        in_ireland(&shared("types: '*', tags: {K: v}")),
        in_ireland(&fixed.replace("111122223333", "${account_id}")),
        format!("accounts: {{regions: [eu-west-1, us-east-1]}}\n{global}"),
        format!("accounts: {{regions: eu-west-1, ids: 111122223333}}\n{fixed}"),
    ] {
        assert_eq!(findings(&fine), [], "{fine}");
    }
}
