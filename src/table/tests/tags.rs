//! Tests of a rule's `match` and tags.

use super::*;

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
            ("tags: {K: [{a: b}]}", "expected text"),
            ("tags: {K: 'a,b'}", "forbids `,`"),
            ("tags: {K: \"q\u{301}\"}", "accent"),
            ("tags: {'AWS:x': y}", "belongs to AWS"),
            ("tags: {'tagwright:managed': y}", "the marker"),
            ("tags: {K: '${nam}'}", "did you mean `name`?"),
            ("tags: {K: '${name'}", "needs `}`"),
            ("tags: {K: '${name | title}'}", "no filter `title`"),
            ("tags: {K: '${captures.x}'}", "has a group `x`"),
            ("tags: {K: '${tags.K}'}", "never settle"),
            ("tags: {K: '${created}'}", "`tags_if_missing`"),
            ("tags_if_missing: {K: '${creator | default(\"x\")}'}", "replace `default` with a list"),
            ("tags: {K: a}, remove_tags: K", "twice"),
            ("remove_tags: 'old-*'", "exact keys"),
        ],
    );
    let fifty: String = (0..50).map(|n| format!("k{n}: v, ")).collect();
    each_gives(Severity::Error, rule, &[(&format!("tags: {{{fifty}}}"), "limit of 49")]);
    assert_eq!(findings(&format!("prune: false\n{}", rule(&format!("tags: {{{fifty}}}")))), []);
}
