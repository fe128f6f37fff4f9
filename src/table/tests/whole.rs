//! Tests of the table as a whole: its top-level keys, its limits, and corrupted text.

use super::*;
use crate::table::MAX_RULES;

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
    each_gives(Severity::Warning, str::to_owned, &[("buckets: {name: a}", "does nothing")]);
    assert!(findings(&policy("target_tags: [{Key: a, Value: b}]"))[0].1.contains("did you mean `key`?"));
    assert!(findings(&format!("buckets:\n{many}"))[0].1.contains("5000 rules"));
}

#[test]
fn every_mistake_is_found_in_one_run() {
    let found = findings("buckets:\n- {name: a, tags: {K: 'a,b'}}\n- {name: b, match: {nam: x}}\nprune: perhaps");
    assert_eq!(found.iter().map(|(_, line)| &line[..4]).collect::<Vec<_>>(), ["t:3:", "t:4:", "t:5:"]);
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
