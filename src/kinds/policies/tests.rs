use super::Policies;
use crate::simulation::planning::Bench;

async fn settle(world: &Bench, name: &str, count: u32, more: &str) -> String {
    let schedule =
        format!("{{name: s, create_rule: {{interval: 24, times: '03:00'}}, retain_rule: {{count: {count}}}}}");
    let policy =
        format!("{{name: {name}, resource_type: VOLUME, target_tags: {{a: b}}, schedule: {schedule}, {more}}}");
    world.settle(&Policies, &*world.account, &format!("snapshot_policies: {policy}")).await
}

async fn with_a_policy() -> Bench {
    let world = Bench::new("");
    assert!(settle(&world, "daily", 7, "").await.starts_with("+ policy daily; + enabled: snapshots of each volume"));
    world
}

#[tokio::test]
async fn a_higher_count_is_an_update_and_the_tags_follow_it() {
    assert_eq!(
        settle(&with_a_policy().await, "daily", 9, "tags: {Team: maps}").await,
        "~ policy policy-00000000000000001; - schedule s: every 24 hours from 03:00 UTC, keep 7; \
         + schedule s: every 24 hours from 03:00 UTC, keep 9\nthen + Team=maps"
    );
}

#[tokio::test]
async fn a_lower_count_is_held_and_the_tags_go_ahead() {
    assert_eq!(
        settle(&with_a_policy().await, "daily", 3, "tags: {Team: maps}").await,
        "+ Team=maps\n\
         held: keeping 3 instead of 7 deletes snapshots. To keep those snapshots, leave the schedule s as it was. \
         To allow it, add `reduce_count_to: 3` to the schedule s"
    );
}

#[tokio::test]
async fn a_renamed_policy_runs_on_beside_its_successor() {
    let plan = settle(&with_a_policy().await, "nightly", 7, "").await;
    let starts: Vec<_> = plan.lines().map(|line| line.split([';', ':']).next().unwrap()).collect();
    assert_eq!(starts, ["held", "+ policy nightly"]);
}

#[tokio::test]
async fn disabling_a_policy_warns_that_its_backups_stop() {
    let plan = settle(&with_a_policy().await, "daily", 7, "state: disabled").await;
    assert!(plan.contains("warning: disabling policy-00000000000000001 stops its backups"), "{plan}");
}

#[tokio::test]
async fn a_schedule_that_runs_less_often_warns() {
    for (create_rule, warning) in [
        ("cron_expression: 'cron(0 3 ? * MON *)'", Some("s leaves up to 168 hours between backups instead of 24")),
        ("cron_expression: 'cron(0 3 ? * MON-FRI *)'", Some("s leaves up to 72 hours between backups instead of 24")),
        ("cron_expression: 'cron(0 5 * * ? *)'", None),
    ] {
        let world = with_a_policy().await;
        let schedule = format!("{{name: s, create_rule: {{{create_rule}}}, retain_rule: {{count: 7}}}}");
        let policy = format!("{{name: daily, resource_type: VOLUME, target_tags: {{a: b}}, schedule: {schedule}}}");
        let plan = world.settle(&Policies, &*world.account, &format!("snapshot_policies: {policy}")).await;
        assert!(plan.starts_with("~ policy"), "{plan}");
        assert_eq!(plan.split_once("warning: the schedule ").map(|(_, rest)| rest), warning);
    }
}

#[tokio::test]
async fn the_older_of_two_identical_policies_stays_enabled() {
    let world = with_a_policy().await;
    let mut older = world.account.state.borrow().snapshot_policies.values().next().unwrap().clone();
    older.created = older.created.map(|time| time - chrono::TimeDelta::seconds(1));
    world.account.state.borrow_mut().snapshot_policies.insert("policy-older".into(), older);
    assert_eq!(
        settle(&world, "daily", 7, "").await,
        "~ policy policy-00000000000000001; - enabled: snapshots of each volume; + disabled: snapshots of each volume\n\
         warning: policy-00000000000000001 is disabled, \
         because an older policy with the same name makes the same backups"
    );
}
