//! Tests that snapshot policies are checked against DLM's limits.

use super::*;

#[test]
fn policies_that_dlm_refuses() {
    each_gives(
        Severity::Error,
        policy,
        &[
            ("name: a.b", "add a `description`"),
            ("description: 'Daily, 14 days'", "would refuse the description"),
            ("target_tags: {}", "nothing is backed up"),
            ("target_tags: []", "nothing is backed up"),
            ("target_tags: {'a=b': c}", "refuses `\\` and `=`"),
            ("execution_role_arn: dlm", "full ARN"),
            ("policy_type: IMAGE_MANAGEMENT", "made from instances"),
            ("parameters: {no_reboot: true}", "only in AMI policies"),
            ("tags: {'Cost Centre': x}", "no space"),
            ("schedule: []", "1 to 4"),
            ("policy_type: IMAGE_MANAGEMENT, resource_type: INSTANCE, resource_locations: LOCAL_ZONE", "no AMIs"),
            (
                "resource_locations: OUTPOST, schedule: {name: s, create_rule: {interval: 24, location: OUTPOST_LOCAL}, \
                 retain_rule: {count: 1}, cross_region_copy_rule: {target: eu-west-1, encrypted: true}}",
                "cannot copy",
            ),
            ("match: {name: x}", "unknown key `name`"),
        ],
    );
    let archive = |tier: &str| format!("archive_rule: {{archive_retain_rule: {{retention_archive_tier: {tier}}}}}");
    each_gives(
        Severity::Error,
        schedule,
        &[
            ("create_rule: {interval: 5}", "does not support this `interval`"),
            ("create_rule: {interval: 2, times: ['01:00', '02:00']}", "one time"),
            ("create_rule: {interval: 2, times: '9:00'}", "hh:mm"),
            ("create_rule: {interval: 2, cron_expression: 'cron(0 1 * * ? *)'}", "cannot be used with"),
            ("create_rule: {cron_expression: '0 1 * * ? *'}", "wrapped"),
            ("create_rule: {cron_expression: 'cron(0 1 * * * *)'}", "must be `?`"),
            ("create_rule: {cron_expression: 'cron(0/30 1 * * ? *)'}", "once an hour"),
            ("create_rule: {cron_expression: 'cron(0 24 * * ? *)'}", "hour must be 0 to 23"),
            ("create_rule: {cron_expression: 'cron(0 0 31 2 ? *)'}", "does not occur in the chosen months"),
            ("retain_rule: {count: 0}", "keeps nothing"),
            ("retain_rule: {count: 1001}", "to 1000"),
            ("retain_rule: {interval: 3}", "must be used together"),
            ("retain_rule: {interval: 101, interval_unit: years}", "100 years"),
            ("variable_tags: {id: $(instance-id)}", "only in policies for instances"),
            ("cross_region_copy_rule: {target: Ireland, encrypted: true}", "not a region"),
            (
                "cross_region_copy_rule: {target: eu-west-1, encrypted: true, cmk_arn: 'arn:aws:kms:eu-west-1:111122223333:alias/a'}",
                "key/",
            ),
            ("copy_tags: true, tags_to_add: {a: c}", "stops every backup"),
            ("share_rule: {target_accounts: 1234}", "twelve-digit IDs"),
            ("fast_restore_rule: {count: 1}", "1 to 10 zones"),
            (&archive("{count: 9}"), "28 days"),
            (
                &format!("create_rule: {{cron_expression: 'cron(0 1 ? * MON#1 *)'}}, {}", archive("{count: 2}")),
                "90 days",
            ),
        ],
    );
}

#[test]
fn target_tags_keep_every_value_in_each_spelling() {
    for targets in [
        "{k: [TRUE, true]}",
        "[{k: [TRUE, [true, true]]}]",
        "{key: k, value: [TRUE, true]}",
        "[{key: k, value: TRUE}, {key: k, value: true}]",
    ] {
        let table =
            Table::parse(&format!("version: 1\n{}", policy(&format!("target_tags: {targets}"))), &Owner::default())
                .unwrap();
        let read: Vec<_> =
            table.policy_rules().unwrap()[0].details.target_tags.iter().map(ToString::to_string).collect();
        assert_eq!(read, ["k=TRUE", "k=true"], "{targets}");
    }
}
