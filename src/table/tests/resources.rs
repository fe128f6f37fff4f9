//! Tests of the rules in the `resources` section.

use super::*;

#[test]
fn mistakes_in_resource_rules() {
    each_gives(
        Severity::Error,
        shared,
        &[
            ("types: ec2:volune", "did you mean `ec2:volume`?"),
            ("types: rds", "use one of rds:cluster, rds:cluster-snapshot, rds:db,"),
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
            ("resources: []", "a rule that sets no tags"),
            (&format!("{reading}\n{}", rule("tags: {K: v}")), "move the tags of `a` to that section"),
            (&rule("match: {parent: {id: x}}, tags: {K: v}"), "unknown key `parent`"),
        ],
    );
}

#[test]
fn settling_is_proved_for_each_type_apart() {
    let rules = "{name: a, types: sns, match: {tags: {K: v}}, tags: {L: w}}, {name: b, types: sqs, tags: {K: v}}";
    assert_eq!(findings(&format!("resources: [{rules}, {{name: c, types: 'ec2:*', tags: {{K: 'a, b'}}}}]")), []);
}
