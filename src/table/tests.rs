use super::*;
use crate::document::Severity;
use crate::kinds::policies::read::PolicyRule;
use crate::model::Owner;
use crate::rules::Glob;

fn findings(body: &str) -> Vec<(Severity, String)> {
    let found = Table::parse(&format!("version: 1\n{body}"), &Owner::default())
        .map_or_else(|found| found, |table| table.warnings);
    found.iter().map(|each| (each.severity, each.one_line("t"))).collect()
}

/// Each case must give exactly one finding, so that one mistake never buries another.
#[track_caller]
fn each_gives(severity: Severity, wrap: impl Fn(&str) -> String, cases: &[(&str, &str)]) {
    for (text, words) in cases {
        let found = findings(&wrap(text));
        assert!(
            matches!(&found[..], [(level, line)] if *level == severity && line.contains(words)),
            "{text}\n{found:#?}"
        );
    }
}

fn rule(fields: &str) -> String {
    format!("buckets: [{{name: a, {fields}}}]")
}

fn lifecycle(fields: &str) -> String {
    rule(&format!("lifecycle: {{id: x, {fields}}}"))
}

fn policy(fields: &str) -> String {
    let schedule = "schedule: {name: s, create_rule: {interval: 24}, retain_rule: {count: 1}}";
    format!(
        "snapshot_policies: [{{<<: {{name: p, resource_type: VOLUME, target_tags: {{a: b}}, {schedule}}}, {fields}}}]"
    )
}

fn schedule(fields: &str) -> String {
    policy(&format!(
        "schedule: {{<<: {{name: s, create_rule: {{interval: 24}}, retain_rule: {{count: 1}}}}, {fields}}}"
    ))
}

#[test]
fn mistakes_in_the_table_itself() {
    each_gives(
        Severity::Error,
        str::to_owned,
        &[
            ("buckets:\nprune: true", "t:2:1: `buckets` has nothing after its colon"),
            ("bukets: []", "did you mean `buckets`?"),
            ("dry_run: maybe", "true or false"),
            ("buckets: [{nme: a}]", "did you mean `name`?"),
            ("buckets: [{name: a}, {name: a}]", "used twice"),
            ("ignore: {buckets: 'a[0-9]'}", "no character classes"),
            ("buckets: [{name: a, match: {tags: {K: x}}}, {name: b, tags: {K: y}}]", "move this rule below `b`"),
            ("managed_instances: [{name: a, tags: {Name: '${name}'}}]", "counts as that tag"),
            ("managed_instances: [{name: a, lifecycle: []}]", "unknown key `lifecycle`"),
        ],
    );
    assert!(
        Table::parse("version: 2\nnew: 1", &Owner::default()).err().unwrap().summary("t").contains("newer tagwright")
    );
    let many: String = (0..=MAX_RULES).map(|n| format!("- {{name: r{n}}}\n")).collect();
    each_gives(
        Severity::Warning,
        str::to_owned,
        &[("ignore: {buckets: 'arn:aws:s3:::data'}", "can match"), ("buckets: {name: a}", "does nothing")],
    );
    assert!(findings(&policy("target_tags: [{Key: a, Value: b}]"))[0].1.contains("did you mean `key`?"));
    assert!(findings(&format!("buckets:\n{many}"))[0].1.contains("5000 rules"));
}

#[test]
fn mistakes_in_matches_and_tags() {
    each_gives(
        Severity::Error,
        rule,
        &[
            ("match: {nam: x}", "did you mean `name`?"),
            ("match: {Environment: x}", "`tags: {Environment: …}`"),
            ("tags: {K: v, K: v}", "remove this one"),
            ("tags: {K: v}, tags: {L: w}", "move what is under this one to the first"),
            ("match: ", "found nothing"),
            ("match: {name: []}", "matches nothing"),
            ("match: {versioning: on}", "enabled, suspended, never"),
            ("match: {creator: x}", "cannot be matched"),
            ("match: {name: {regex: 'a)|(b'}}", "regex cannot be used"),
            ("match: {name: {regex: '[(]a)|(b'}}", "regex cannot be used"),
            ("match: {name: {regex: '(a{999}){999}'}}", "size limit"),
            ("match: {name: '${region}'}", "works only in the values"),
            ("match: {tags: {'tagwright:managed': '*'}}", "the marker"),
            ("exclude: {}", "exclude everything"),
            ("exclude: {tags: [{Key: LegalHold, Value: x}]}", "tags are a map here"),
            ("tags: [{Key: A, Value: b}]", "tags are a map here"),
            ("match: {tags: {}}", "does not mean untagged"),
            ("tags: {K: '${tags.J | default(\"a,b\")}'}", "forbids `,`"),
            ("tags: {K: }", "found nothing (null)"),
            ("tags: {K: [a]}", "expected text"),
            ("tags: {K: 'a,b'}", "forbids `,`"),
            ("tags: {K: \"e\u{301}\"}", "accent"),
            ("tags: {'AWS:x': y}", "belongs to AWS"),
            ("tags: {'tagwright:managed': y}", "the marker"),
            ("tags: {K: '${nam}'}", "did you mean `name`?"),
            ("tags: {K: '${name'}", "needs `}`"),
            ("tags: {K: '${name | title}'}", "no filter `title`"),
            ("tags: {K: '${captures.x}'}", "has a group `x`"),
            ("tags: {K: '${tags.K}'}", "never settle"),
            ("tags: {K: '${created}'}", "`tags_if_missing`"),
            ("tags_if_missing: {K: '${creator | default(\"x\")}'}", "remove `default`"),
            ("tags: {K: a}, remove_tags: K", "twice"),
            ("remove_tags: 'old-*'", "exact keys"),
        ],
    );
    let fifty: String = (0..50).map(|n| format!("k{n}: v, ")).collect();
    each_gives(Severity::Error, rule, &[(&format!("tags: {{{fifty}}}"), "limit of 49")]);
    assert_eq!(findings(&format!("prune: false\n{}", rule(&format!("tags: {{{fifty}}}")))), []);
}

#[test]
fn lifecycle_rules_that_s3_refuses() {
    let to = |days: u32, class: &str| format!("{{days: {days}, storage_class: {class}}}");
    let two = |first: String, second: String| format!("prefix: a/, transition: [{first}, {second}]");
    each_gives(
        Severity::Error,
        lifecycle,
        &[
            ("prefix: a/", "no action"),
            ("expiration: {expired_object_delete_marker: false}", "no action"),
            ("expiration: {days: 1}, object_size_greater_than: 0, prefix: ''", "all_objects"),
            ("noncurrent_version_expiration: {days: 1}", "all_objects"),
            ("prefx: a/, expiration: {days: 1}", "did you mean `prefix`?"),
            ("prefix: a/, ExpirationInDays: 3", "`expiration: {days: N}`"),
            ("prefix: a/, status: Enabled, expiration: {days: 1}", "`enabled: true`"),
            ("prefix: a/, noncurrent_version_expiration: {noncurrent_days: 5}", "written `days`"),
            ("prefix: a/, expiration: {days: 1.5}", "whole number"),
            ("prefix: a/, expiration: {date: 2031-04-05T01:00:00Z}", "midnight"),
            ("prefix: a/, expiration: {days: 1, date: 2031-04-05}", "cannot stand together"),
            ("prefix: a/, expiration: {days: 1, expired_object_delete_marker: true}", "beside `days`"),
            ("prefix: a/, expiration: {days: 1}, expire_existing: true", "must name the buckets"),
            ("prefix: a/, expiration: {days: 1}, expire_existing: {buckets: b}", "needs `min_days`"),
            ("object_size_less_than: 9, abort_incomplete_multipart_upload_days: 1", "tag or size filter"),
            ("tags: {a: b}, expiration: {expired_object_delete_marker: true}", "tag or size filter"),
            ("object_size_greater_than: 9, object_size_less_than: 9, expiration: {days: 1}", "must be below"),
            ("prefix: a/, noncurrent_version_expiration: {days: 1, newer_noncurrent_versions: 101}", "1 to 100"),
            ("transition: {storage_class: GLACIER}", "no time"),
            ("prefix: a/, transition: {days: 1, storage_class: GLACIER}, expiration: {date: 2031-04-05}", "cannot mix"),
            (&two(to(1, "GLACIER"), to(200, "GLACIER")), "twice"),
            (&two(to(9, "GLACIER"), to(99, "STANDARD_IA")), "one way"),
            (&two(to(0, "STANDARD_IA"), to(29, "GLACIER")), "1 days later"),
            (&two(to(0, "GLACIER_IR"), to(89, "DEEP_ARCHIVE")), "stay 90 days"),
            (&two(to(0, "ONEZONE_IA"), to(99, "GLACIER_IR")), "cannot move"),
            (&two(to(0, "GLACIER"), to(89, "DEEP_ARCHIVE")), "stay 90 days"),
            (&two(to(0, "STANDARD_IA"), to(29, "ONEZONE_IA")), "stay 30 days"),
            (&format!("noncurrent_version_transition: [{}, {}]", to(5, "STANDARD_IA"), to(9, "GLACIER")), "stay 30"),
            (
                &format!(
                    "prefix: a/, noncurrent_version_transition: {}, noncurrent_version_expiration: {{days: 9}}",
                    to(9, "GLACIER")
                ),
                "after every transition",
            ),
            ("abort_incomplete_multipart_upload_days: 0", "after 0 days"),
            (
                "prefix: a/, expiration: {days: 1}, expire_existing: {buckets: b, min_days: 1, covers: {}}",
                "consent to any",
            ),
        ],
    );
    each_gives(
        Severity::Warning,
        lifecycle,
        &[
            ("prefix: 'logs/*', expiration: {days: 1}", "literal"),
            ("prefix: /logs, expiration: {days: 1}", "literal"),
            ("prefix: 's3://data/logs/', expiration: {days: 1}", "covers nothing"),
            (&two(to(0, "ONEZONE_IA"), to(29, "GLACIER")), "stay 30 days"),
            (&format!("transition: {}", to(0, "GLACIER")), "a whole bucket's existing objects"),
            (
                "prefix: a/, expiration: {days: 9}, expire_existing: {buckets: b, min_days: 9, covers: {prefix: b/}}",
                "outside `covers`",
            ),
            ("prefix: a/, expiration: {days: 9}, expire_existing: {buckets: b, min_days: 90}", "void"),
        ],
    );
    assert_eq!(findings(&lifecycle(&format!("transition: {}", to(0, "standard_ia")))), []);
    assert_eq!(findings(&lifecycle(&format!("noncurrent_version_transition: {}", to(10, "ONEZONE_IA")))), []);
}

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
            ("create_rule: {interval: 5}", "no such `interval`"),
            ("create_rule: {interval: 2, times: ['01:00', '02:00']}", "one time"),
            ("create_rule: {interval: 2, times: '9:00'}", "hh:mm"),
            ("create_rule: {interval: 2, cron_expression: 'cron(0 1 * * ? *)'}", "cannot stand beside"),
            ("create_rule: {cron_expression: '0 1 * * ? *'}", "wrapped"),
            ("create_rule: {cron_expression: 'cron(0 1 * * * *)'}", "must be `?`"),
            ("create_rule: {cron_expression: 'cron(0/30 1 * * ? *)'}", "once an hour"),
            ("create_rule: {cron_expression: 'cron(0 24 * * ? *)'}", "hour must be 0 to 23"),
            ("create_rule: {cron_expression: 'cron(0 0 31 2 ? *)'}", "not in its month"),
            ("retain_rule: {count: 0}", "keeps nothing"),
            ("retain_rule: {count: 1001}", "to 1000"),
            ("retain_rule: {interval: 3}", "go together"),
            ("retain_rule: {interval: 101, interval_unit: years}", "100 years"),
            ("variable_tags: {id: $(instance-id)}", "only in policies for instances"),
            ("cross_region_copy_rule: {target: Ireland, encrypted: true}", "not a region"),
            (
                "cross_region_copy_rule: {target: eu-west-1, encrypted: true, cmk_arn: 'arn:aws:kms:eu-west-1:111122223333:alias/a'}",
                "key/",
            ),
            ("copy_tags: true, tags_to_add: {a: c}", "stops every backup"),
            ("share_rule: {target_accounts: 1234}", "twelve digits"),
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
            table.rules::<Vec<PolicyRule>>().unwrap()[0].details.target_tags.iter().map(ToString::to_string).collect();
        assert_eq!(read, ["k=TRUE", "k=true"], "{targets}");
    }
}

#[test]
fn every_mistake_is_found_in_one_run() {
    let found = findings("buckets:\n- {name: a, tags: {K: 'a,b'}}\n- {name: b, match: {nam: x}}\nprune: perhaps");
    assert_eq!(found.iter().map(|(_, line)| &line[..4]).collect::<Vec<_>>(), ["t:3:", "t:4:", "t:5:"]);
}

#[test]
fn globs_agree_with_the_regexes_that_they_stand_for() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let pieces = [("a", "a"), ("é", "é"), ("*", ".*"), ("?", "."), (r"\*", r"\*")];
        let chosen: Vec<_> = (0..random.usize(..5)).filter_map(|_| random.choice(pieces)).collect();
        let (glob, regex): (String, String) = chosen.into_iter().unzip();
        let value: String = (0..random.usize(..6)).filter_map(|_| random.choice(['a', 'é', '*'])).collect();
        let expected = regex_lite::Regex::new(&format!("^{regex}$")).unwrap().is_match(&value);
        assert_eq!(Glob::new(&glob).unwrap().matches(&value), expected, "{glob} on {value}");
    }
}

#[test]
fn no_damage_to_a_table_panics() {
    let mut random = fastrand::Rng::with_seed(2);
    let demo: Vec<char> = crate::offline::DEMO_TABLE.chars().collect();
    let mut refused = 0;
    for _ in 0..1500 {
        let mut text = demo.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..text.len());
            let insert = random
                .choice(["", "é", "{", "}", "[", "*", "&a ", "${", "\t", "\n", ": ", "- ", "'", "\\", "99999999999"])
                .unwrap();
            text.splice(at..text.len().min(at + random.usize(..6)), insert.chars());
        }
        refused += usize::from(Table::parse(&text.into_iter().collect::<String>(), &Owner::default()).is_err());
    }
    assert!((500..1500).contains(&refused), "{refused}");
}

#[test]
fn aliases_cannot_multiply_work_past_the_limits() {
    let regexes =
        format!("x-r: &r {{regex: '(?:a?){{600}}b'}}\n{}", rule(&format!("match: {{name: [{}]}}", "*r,".repeat(200))));
    assert!(findings(&regexes)[0].1.contains("100 large ones"));
    let rules: String = (0..300).map(|n| format!("- {{name: r{n}, tags: {{K: *t}}}}\n")).collect();
    assert!(findings(&format!("x-t: &t '{}'\nbuckets:\n{rules}", "${name}".repeat(100)))[0].1.contains("25000 uses"));
}

#[test]
fn a_size_above_zero_is_no_filter_beside_an_abort() {
    let fields = "object_size_greater_than: 0, all_objects: true, expiration: {days: 9}, abort_incomplete_multipart_upload_days: 1";
    assert_eq!(findings(&lifecycle(fields)), []);
}

#[test]
fn the_quick_check_before_a_regex_never_hides_a_match() {
    let (mut random, mut matched) = (fastrand::Rng::with_seed(3), 0);
    let pieces = [
        "a", "b", "ab", "ba", "?", "*", "+", "{0,2}", "|", "(", ")", "(?i)", "(?:", "(?x)", " ", "[ab]", "[]a]",
        "[)(]", ".", r"\w", r"\x61", "A",
    ];
    for _ in 0..12_000 {
        let text: String = (0..random.usize(1..7)).filter_map(|_| random.choice(pieces)).collect();
        let Ok(pattern) = crate::rules::pattern::Regexes::default().compile(&text) else { continue };
        let plain = regex_lite::Regex::new(&format!("^(?:{text})$")).unwrap();
        for _ in 0..20 {
            let value: String = (0..random.usize(..5)).filter_map(|_| random.choice(['a', 'b'])).collect();
            assert_eq!(pattern.matches(&value), plain.is_match(&value), "{text} on {value}");
            matched += usize::from(plain.is_match(&value));
        }
    }
    assert!(matched > 1000, "{matched}");
    for stacked in ["holds+*", "holds+?*", "holds{1}{0}", "holds+{0,1}"] {
        assert!(crate::rules::pattern::Regexes::default().compile(stacked).unwrap().matches("hold"), "{stacked}");
    }
}

#[test]
fn what_is_valid_but_hardly_meant_gets_a_warning() {
    let expiry =
        |id: &str, prefix: &str, days: u32| format!("{{id: {id}, prefix: {prefix}, expiration: {{days: {days}}}}}");
    let (short, long) = (expiry("all", "a/", 9), expiry("legal", "a/b/", 99));
    let rules = |count: usize, fields: fn(usize) -> String| -> String {
        (0..count).map(|n| format!("{{name: r{n}, {}}},", fields(n))).collect()
    };
    each_gives(
        Severity::Warning,
        |rules| format!("buckets: [{rules}]"),
        &[
            (&format!("{{name: a, lifecycle: [{short}, {long}]}}"), "the longer one of tagwright:legal {prefix: a/b/}"),
            (
                &format!("{{name: a, lifecycle: {short}}}, {{name: b, match: {{name: x}}, lifecycle: {long}}}"),
                "undercuts",
            ),
            ("{name: a, remove_tags: env}, {name: b, tags: {Env: '${tags.env}'}}", "always removes"),
            ("{name: a, exclude: {tags: {'Legal*': x}}, tags: {K: v}}", "key is literal"),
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
            ("copy_tags: true, tags_to_add: {Name: x}", "a source that has `Name`"),
            (&format!("cross_region_copy_rule: {{target: eu-west-1, encrypted: true, {key}}}"), "the stack's role"),
            ("cross_region_copy_rule: {target: eu-wets-1, encrypted: true}", "did you mean `eu-west-1`?"),
        ],
    );
    let scripts = "resource_type: INSTANCE, schedule: {name: s, retain_rule: {count: 1}, \
                   create_rule: {interval: 24, scripts: {execution_handler: Freeze, execution_timeout: 300}}}";
    each_gives(Severity::Warning, policy, &[(scripts, "cannot run `scripts`")]);
    let exception = format!("lifecycle: [{}, {}]", expiry("all", "a/", 99), expiry("tmp", "a/tmp/", 9));
    assert_eq!(findings(&rule(&exception)), []);
    let copied_then_removed = "buckets: [{name: a, tags: {Env: '${tags.env}'}}, {name: b, remove_tags: env}]";
    assert!(findings(copied_then_removed)[0].1.contains("use `rename_tags`"));
}

fn shared(fields: &str) -> String {
    format!("resources: [{{name: a, {fields}}}]")
}

#[test]
fn mistakes_in_resource_rules() {
    each_gives(
        Severity::Error,
        shared,
        &[
            ("types: ec2:volune", "did you mean `ec2:volume`?"),
            ("types: rds", "use one of rds:db, rds:cluster"),
            ("types: 'iam:*'", "grant access"),
            ("types: autoscaling:autoScalingGroup", "tag `ec2:instance`"),
            ("types: []", "names nothing"),
            ("tags: {K: v}", "needs `types`"),
            ("types: sns, match: {volume_type: gp3}", "it is a fact of ec2:volume"),
            ("types: ec2:instance, tags: {K: '${parent.id}'}", "none of this rule's types has `parent.id`"),
            ("types: ec2:volume, tags: {K: '${parent.name}'}", "only an id and tags"),
            ("types: ec2:volume, match: {parent: {}}", "asks for nothing"),
            ("types: '*', tags: {K: 'a, b'}", "AWS forbids `,`"),
            ("types: '*', match: {tags: {K: v}}, tags: {K: w}", "never settle"),
            ("types: s3:bucket, lifecycle: {id: x}", "unknown key `lifecycle`"),
        ],
    );
    let reading = shared("types: '*', match: {tags: {K: v}}, tags: {L: w}");
    each_gives(
        Severity::Error,
        str::to_owned,
        &[
            ("resources: []", "a rule that gives nothing"),
            (&format!("{reading}\n{}", rule("tags: {K: v}")), "move the tags of `a` into it"),
            (&rule("match: {parent: {id: x}}, tags: {K: v}"), "unknown key `parent`"),
        ],
    );
}

#[test]
fn settling_is_proved_for_each_type_apart() {
    let rules = "{name: a, types: sns, match: {tags: {K: v}}, tags: {L: w}}, {name: b, types: sqs, tags: {K: v}}";
    assert_eq!(findings(&format!("resources: [{rules}, {{name: c, types: 'ec2:*', tags: {{K: 'a, b'}}}}]")), []);
}

#[test]
fn a_tag_that_could_harm_a_controller_or_the_tables_own_backups_gets_a_warning() {
    let giving = shared("types: ec2:volume, tags: {Scratch: 'yes'}");
    let excluding = policy("resource_type: INSTANCE, parameters: {exclude_data_volume_tags: {Scratch: 'yes'}}");
    let copying = schedule("copy_tags: true, tags_to_add: {Scratch: x}");
    let about_the_rule =
        |body: &str| -> Vec<_> { findings(body).into_iter().filter(|(_, line)| line.starts_with("t:2:")).collect() };
    for (body, words) in [
        (shared("types: '*', remove_tags: kubernetes.io/cluster/a"), "a controller owns"),
        (format!("{giving}\n{excluding}"), "leaves it out"),
        (format!("{giving}\n{copying}"), "both copies and adds"),
    ] {
        let found = about_the_rule(&body);
        assert!(matches!(&found[..], [(Severity::Warning, line)] if line.contains(words)), "{body}\n{found:?}");
    }
    assert_eq!(about_the_rule(&format!("{}\n{excluding}", giving.replace("yes", "no"))), []);
}

#[test]
fn a_fact_in_another_tools_notation_gets_a_warning() {
    let giving = |value: &str| shared(&format!("types: ec2:volume, tags: {{K: '{value}'}}"));
    let mend = "did you mean `${parent.tags.Team}`?";
    let slips = ["{{ parent.tags.Team }}", "$parent.tags.Team", "team-{parent.tags.Team}-disk"];
    each_gives(Severity::Warning, giving, &slips.map(|slip| (slip, mend)));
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

#[test]
fn renames_that_would_not_settle() {
    let env = "{name: a, rename_tags: {from: env, to: Environment}}";
    let spelt = "{name: a, rename_values: {tag: K, from: prd, to: production}}";
    let then = |first: &str, rest: &str| format!("{first}, {{name: b, {rest}}}");
    each_gives(
        Severity::Error,
        |rules| format!("buckets: [{rules}]"),
        &[
            (&then(env, "rename_tags: {from: ENVIRONMENT, to: Stage}"), "a chain or a circle"),
            (&then(env, "rename_tags: {to: environment}"), "a chain or a circle"),
            (&then(env, "rename_tags: {from: Env, to: Stage}"), "the rule `a` renames it to `Environment`"),
            (&then(env, "tags_if_missing: {ENV: x}"), "give `Environment`"),
            (&then(env, "tags: {environment: x}"), "give `Environment`"),
            (&then(env, "remove_tags: env"), "the rename removes it"),
            (&then(env, "remove_tags: Environment"), "renames others"),
            (&then(env, "rename_values: {tag: env, to: x}"), "rename the values of `Environment`"),
            (&then(spelt, "rename_values: {tag: K, from: ' Production', to: live}"), "a chain or a circle"),
            (&then(spelt, "tags: {K: PRD}"), "give `production`"),
            (&format!("{{name: b, tags: {{X: '${{tags.ENV}}'}}}}, {env}"), "the later rule `a` renames"),
            (&(then(env, "tags: {X: '${tags.env}'}") + ", {name: c, tags: {Environment: x}}"), "the later rule `c`"),
            ("{name: a, match: {tags: {env: '*'}}, rename_tags: {from: env, to: E}}", "needs no match on its key"),
            ("{name: a, rename_tags: {from: 'Tagwright:Managed', to: E}}", "tagwright's own key"),
            ("{name: a, rename_tags: {from: 'aws:x', to: E}}", "belongs to AWS"),
            ("{name: a, rename_values: {tag: K, to: 'a,b'}}", "AWS forbids"),
            ("{name: a, tags: {E: '${tags.env}'}, remove_tags: env}", "use `rename_tags`"),
            ("{name: a, match: {tags: {E: prd}}, tags: {E: production}}", "use `rename_values`"),
        ],
    );
    assert_eq!(findings(&rule("rename_tags: {to: Team}, tags: {X: '${tags.Team}'}, require_tags: {X: '*'}")), []);
    each_gives(
        Severity::Warning,
        rule,
        &[("tags: {a: b}, rename_tags: {from: 'EKS:cluster-name', to: C}", "never renamed")],
    );
}

#[test]
fn mistakes_in_lookups_and_requirements() {
    let using = |lookups: &str| format!("lookups: {lookups}\n{}", rule("tags: {C: \"${tags.T | lookup('centres')}\"}"));
    let too_many: String = (0..=10_000).map(|number| format!("\n    t{number}: x")).collect();
    each_gives(
        Severity::Error,
        using,
        &[
            ("{centre: {a: b}}", "did you mean `centre`?"),
            ("\n  centres:\n    web: 1\n    web: 2", "t:5:5: the key `web` is repeated"),
            ("{centres: {a: [b, c]}}", "expected text"),
            ("{centres: {a: 'R&D'}}", "AWS forbids `&`"),
            (&format!("\n  centres:{too_many}"), "t:10004:5: this lookup passes the limit of 10000"),
        ],
    );
    each_gives(
        Severity::Error,
        |fields| format!("resources: [{{name: a, {fields}}}]"),
        &[
            ("types: sqs, require_tags: [Owner, Team]", "give each key a pattern"),
            ("types: sqs, require_tags: {Owner: []}", "matches nothing"),
            ("types: sqs, require_backup: {within_hours: 1}", "is for volumes"),
            ("types: ec2:volume, require_backup: {within_hours: 0}", "use 1 to"),
        ],
    );
}
