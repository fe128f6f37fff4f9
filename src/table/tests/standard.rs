//! Tests of renames, lookups and requirements.

use super::*;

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
            (&then(env, "tags_if_missing: {ENV: x}"), "set `Environment`"),
            (&then(env, "tags: {environment: x}"), "set `Environment`"),
            (&then(env, "remove_tags: env"), "the rename removes it"),
            (&then(env, "remove_tags: Environment"), "renames others"),
            (&then(env, "rename_values: {tag: env, to: x}"), "rename the values of `Environment`"),
            (&then(spelt, "rename_values: {tag: K, from: ' Production', to: live}"), "a chain or a circle"),
            (&then(spelt, "tags: {K: PRD}"), "set `production`"),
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
            (&format!("\n  centres:{too_many}"), "t:10004:5: this lookup exceeds the limit of 10000"),
        ],
    );
    each_gives(
        Severity::Error,
        |fields| format!("resources: [{{name: a, {fields}}}]"),
        &[
            ("types: sqs, require_tags: [Owner, Team]", "give each key a pattern"),
            ("types: sqs, require_tags: {Owner: []}", "matches nothing"),
            ("types: sqs, require_backup: {within_hours: 1}", "AWS Backup supports none of this rule's types"),
            ("types: ec2:volume, require_backup: {within_hours: 0}", "use 1 to"),
        ],
    );
}
