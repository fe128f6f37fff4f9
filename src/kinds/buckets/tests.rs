use super::Buckets;
use crate::simulation::planning::Bench;

async fn settle(world: &Bench, rules: &str) -> String {
    world.settle(&Buckets, &*world.account, &format!("buckets: [{rules}]")).await
}

fn expiry(fields: &str) -> String {
    format!(
        "{{name: a, {fields} expiration: {{days: 7}}, expire_existing: {{buckets: data, min_days: 7, covers: {{prefix: a/}}}}}}}}"
    )
}

#[tokio::test]
async fn a_tag_is_added_overwritten_and_pruned_but_someone_elses_stays() {
    let world = Bench::new("buckets: {data: {tags: {Env: dev}}}");
    assert_eq!(settle(&world, "{name: a, tags: {Env: prod, Team: maps}}").await, "~ Env=dev -> prod; + Team=maps");
    assert_eq!(settle(&world, "{name: a, tags: {Tier: low}}").await, "- Team=maps\nthen + Tier=low");
}

#[tokio::test]
async fn a_deletion_that_may_depend_on_a_tag_waits_for_it_but_disabling_the_old_rule_does_not() {
    let world = Bench::new("buckets: {data: {}}");
    settle(&world, &expiry("lifecycle: {id: x, prefix: a/1/,")).await;
    assert_eq!(
        settle(&world, &expiry("exclude: {tags: {Hold: '*'}}, tags: {K: v}, lifecycle: {id: x, prefix: a/2/,")).await,
        "+ K=v\n\
         then - lifecycle tagwright:x: [prefix a/1/] DELETE after 7 days; + lifecycle tagwright:x: [prefix a/2/] DELETE after 7 days !!\n\
         or else - lifecycle tagwright:x: [prefix a/1/] DELETE after 7 days; \
         + lifecycle tagwright:x: (disabled) [prefix a/1/] DELETE after 7 days"
    );
}

#[tokio::test]
async fn a_deletion_that_depends_on_no_tag_does_not_wait_for_the_tags() {
    let world = Bench::new("buckets: {data: {}}");
    let plan = settle(&world, &expiry("tags: {K: v}, lifecycle: {id: x, prefix: a/,")).await;
    assert_eq!(plan, "+ K=v\n+ lifecycle tagwright:x: [prefix a/] DELETE after 7 days !!");
}

#[tokio::test]
async fn with_no_room_for_its_tags_a_deletion_does_not_start() {
    let fifty: String = (0..50).map(|number| format!("k{number}: v, ")).collect();
    let world = Bench::new(&format!("buckets: {{data: {{tags: {{{fifty}}}}}}}"));
    let plan =
        settle(&world, &expiry("exclude: {tags: {Hold: '*'}}, tags: {K: v}, lifecycle: {id: x, prefix: a/,")).await;
    assert!(plan.starts_with("failed: tagging: it would have 52 tags") && plan.lines().count() == 1, "{plan}");
}

#[tokio::test]
async fn old_data_holds_a_deletion_and_fresh_data_does_not() {
    let world = Bench::new("buckets: {fresh: {contents: fresh}, old: {}}");
    assert_eq!(
        settle(&world, "{name: a, lifecycle: {id: x, prefix: b/, expiration: {days: 7}}}").await,
        "+ lifecycle tagwright:x: [prefix b/] DELETE after 7 days !!\n\
         held: the lifecycle rule tagwright:x would start deleting, and the bucket holds objects older than an hour. \
         To keep the objects, exclude this bucket from the rule. \
         To allow it, update the rule with `expire_existing: {buckets: \"old\", min_days: 7, covers: {prefix: b/}}`"
    );
}

#[tokio::test]
async fn the_last_of_fifty_tags_fits() {
    let theirs: String = (0..48).map(|number| format!("k{number}: v, ")).collect();
    let world = Bench::new(&format!("buckets: {{data: {{tags: {{{theirs}}}}}}}"));
    assert_eq!(settle(&world, "{name: a, tags: {K: v}}").await, "+ K=v");
}
