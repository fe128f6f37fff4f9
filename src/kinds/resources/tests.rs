use super::Type;
use crate::simulation::planning::Bench;

const MACHINE: &str = "i-00000001";
const DISK: &str = "vol-00000001";
const NIGHTLY: &str = "snapshot_policies: {policy-1: {definition: {PolicyDetails: \
    {ResourceTypes: [VOLUME], TargetTags: [{Key: Backup, Value: 'yes'}, {Key: Keep, Value: 'yes'}]}}}}";

/// Builds an account with an instance, its volume, and a snapshot of that volume.
fn family(machine_tags: &str, disk_tags: &str, more: &str) -> Bench {
    Bench::new(&format!(
        "resources:
           ec2:instance: {{{MACHINE}: {{tags: {{{machine_tags}}}}}}}
           ec2:volume: {{{DISK}: {{tags: {{{disk_tags}}}, parent: {MACHINE}, volume_type: gp3}}}}
           ec2:snapshot: {{snap-00000001: {{parent: {DISK}}}}}\n{more}"
    ))
}

async fn settle(world: &Bench, type_name: &str, rules: &str, more: &str) -> String {
    world.settle(Type::named(type_name).unwrap(), &*world.account, &format!("resources: [{rules}]\n{more}")).await
}

#[tokio::test]
async fn a_snapshot_sees_what_its_volume_is_about_to_inherit() {
    let rules = "{name: a, types: ec2:instance, tags: {Team: maps}},
        {name: b, types: [ec2:volume, ec2:snapshot], tags: {Team: '${parent.tags.Team}', Of: '${parent.id}'}}";
    assert_eq!(settle(&family("Team: web", "", ""), "ec2:snapshot", rules, "").await, "+ Of=vol-00000001; + Team=maps");
}

#[tokio::test]
async fn a_child_inherits_the_value_that_is_held_and_not_the_one_that_is_wanted() {
    let rules = "{name: a, types: ec2:volume, tags: {Backup: 'no'}},
        {name: b, types: ec2:snapshot, tags: {Backup: '${parent.tags.Backup}'}}";
    assert_eq!(settle(&family("", "Backup: 'yes'", NIGHTLY), "ec2:snapshot", rules, "").await, "+ Backup=yes");
}

#[tokio::test]
async fn a_parent_that_is_left_alone_passes_on_the_tags_that_it_has() {
    let rules = "{name: a, types: ec2:instance, tags: {Team: maps}},
        {name: b, types: ec2:volume, tags: {Team: '${parent.tags.Team}'}}";
    let opted_out = family("Team: web, 'tagwright:ignore': 'true'", "", "");
    assert_eq!(settle(&opted_out, "ec2:volume", rules, "").await, "+ Team=web");
    let ignored = "ignore: {resources: 'arn:aws:ec2:*:instance/*'}";
    assert_eq!(settle(&family("Team: web", "", ""), "ec2:volume", rules, ignored).await, "+ Team=web");
}

#[tokio::test]
async fn without_a_parent_not_even_a_default_is_written() {
    let world = family("Team: web", "", "");
    let rule = r#"{name: a, types: ec2:volume, tags: {Team: "${parent.tags.Team | default('none')}"}}"#;
    assert_eq!(settle(&world, "ec2:volume", rule, "").await, "+ Team=web");
    world.account.state.borrow_mut().resources.of("ec2:instance").clear();
    assert_eq!(
        settle(&world, "ec2:volume", rule, "").await,
        "rule a leaves Team as it is: parent.tags.Team has no value, because there is no parent"
    );
}

#[tokio::test]
async fn only_the_key_that_a_backup_depends_on_is_held_until_the_table_names_the_volume() {
    let world = family("", "Backup: 'yes', Env: dev", NIGHTLY);
    let rule = "{name: a, types: ec2:volume, tags: {Env: prod}, remove_tags: [Backup]}";
    assert_eq!(
        settle(&world, "ec2:volume", rule, "").await,
        "~ Env=dev -> prod\nheld: changing Backup would take it out of the snapshot policy policy-1, and stop those \
         backups. First change the snapshot policy policy-1 to cover the new tags, or exclude this resource from \
         the rule. To allow it, add `stop_backups: [vol-00000001]` to the table"
    );
    assert_eq!(
        settle(&world, "ec2:volume", rule, "stop_backups: vol-*").await,
        "- Backup=yes\nwarning: changing Backup takes it out of the snapshot policy policy-1, as `stop_backups` allows"
    );
}

#[tokio::test]
async fn a_target_tag_goes_only_once_its_successor_is_there() {
    let rule = "{name: a, types: ec2:volume, tags: {Keep: 'yes'}, remove_tags: [Backup, Old]}";
    assert_eq!(
        settle(&family("", "Backup: 'yes', Old: x", NIGHTLY), "ec2:volume", rule, "").await,
        "- Old=x\nthen + Keep=yes\nthen - Backup=yes"
    );
}

#[tokio::test]
async fn aws_backups_conditions_and_exceptions_are_followed() {
    let plan = async |selection: &str| {
        let world = family("", "Env: live-1", &format!("backup_selections: [{{SelectionName: s, {selection}}}]"));
        settle(&world, "ec2:volume", "{name: a, types: ec2:volume, tags: {Env: test}}", "").await.contains("held")
    };
    let condition = |test: &str, value: &str| {
        format!("Conditions: {{{test}: [{{ConditionKey: 'aws:ResourceTag/Env', ConditionValue: '{value}'}}]}}")
    };
    assert!(plan(&format!("Resources: ['*'], {}", condition("StringLike", "live-*"))).await);
    assert!(plan(&format!("Resources: ['arn:aws:ec2:*:*:volume/*'], {}", condition("StringNotEquals", "test"))).await);
    assert!(!plan(&format!("Resources: ['*'], {}", condition("StringEquals", "live-*"))).await);
    assert!(!plan(&format!("Resources: ['arn:aws:rds:*'], {}", condition("StringLike", "live-*"))).await);
    assert!(!plan(&format!("NotResources: ['*volume*'], {}", condition("StringLike", "live-*"))).await);
    assert!(!plan("Resources: ['*'], ListOfTags: [{ConditionKey: Env, ConditionValue: live-1}]").await);
}

#[tokio::test]
async fn a_policy_that_moves_with_its_volumes_holds_none_of_them() {
    let policy = |value: &str| {
        format!(
            "snapshot_policies: {{name: p, resource_type: VOLUME, target_tags: {{Backup: {value}}}, \
             schedule: {{name: s, create_rule: {{interval: 24}}, retain_rule: {{count: 7}}}}}}"
        )
    };
    let rule = |value: &str| format!("{{name: a, types: ec2:volume, tags: {{Backup: {value}}}}}");
    let world = family("", "", "");
    assert_eq!(settle(&world, "ec2:volume", &rule("old"), &policy("old")).await, "+ Backup=old");
    assert_eq!(settle(&world, "ec2:volume", &rule("new"), &policy("new")).await, "~ Backup=old -> new");
}

#[tokio::test]
async fn ec2_copies_any_character_and_other_services_get_what_they_take() {
    let odd = "Note: \"a, b & <c>\\n\"";
    let world = Bench::new(&format!(
        "resources: {{ec2:vpc: {{vpc-00000001: {{tags: {{{odd}}}}}}}, sns: {{t: {{tags: {{{odd}}}}}}}}}"
    ));
    let rule = "{name: a, types: [ec2:vpc, sns], tags: {Copy: '${tags.Note}'}}";
    assert_eq!(settle(&world, "ec2:vpc", rule, "").await, "+ Copy=\"a, b & <c>\n\"");
    assert_eq!(world.account.state.borrow().tags("sns", "t").unwrap()["Copy"], "a_ b _ _c__");
}

#[tokio::test]
async fn a_services_own_limits_are_kept() {
    let many = Vec::from_iter((0..12).map(|number| format!("K{number:02}: v"))).join(", ");
    let world = Bench::new("resources: {es:domain: {search: {}}, airflow:environment: {jobs: {}}}");
    let rule = format!("{{name: a, types: es:domain, tags: {{{many}}}}}");
    let calls = settle(&world, "es:domain", &rule, "").await;
    assert_eq!(Vec::from_iter(calls.lines().map(|call| call.matches("=v").count())), [9, 3]);
    assert_eq!(
        settle(&world, "airflow:environment", "{name: a, types: 'airflow:*', tags: {A: '', B: b}}", "").await,
        "+ B=b\nwarning: A is left as it is, because this service takes no empty value"
    );
    let world = Bench::new(&format!("resources: {{ec2:instance: {{{MACHINE}: {{tags_in_metadata: true}}}}}}"));
    let plan =
        settle(&world, "ec2:instance", "{name: a, types: ec2:instance, tags: {Cost Centre: '1', B: b}}", "").await;
    assert!(plan.starts_with("+ B=b\nwarning: Cost Centre is not added"), "{plan}");
}
