//! Tests that lifecycle rules are checked against S3's limits.

use super::*;

fn lifecycle(fields: &str) -> String {
    rule(&format!("lifecycle: {{id: x, {fields}}}"))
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
            ("prefix: a/, noncurrent_version_expiration: {noncurrent_days: 5}", "write `days`"),
            ("prefix: a/, expiration: {days: 1.5}", "whole number"),
            ("prefix: a/, expiration: {date: 2031-04-05T01:00:00Z}", "midnight"),
            ("prefix: a/, expiration: {days: 1, date: 2031-04-05}", "cannot be used together"),
            ("prefix: a/, expiration: {days: 1, expired_object_delete_marker: true}", "together with `days`"),
            ("prefix: a/, expiration: {days: 1}, expire_existing: true", "names the buckets"),
            (
                "prefix: a/, expiration: {days: 1}, expire_existing: {buckets: b, covers: {prefix: a/}}",
                "needs `min_days`",
            ),
            ("object_size_less_than: 9, abort_incomplete_multipart_upload_days: 1", "tag or size filter"),
            ("tags: {a: b}, expiration: {expired_object_delete_marker: true}", "tag or size filter"),
            ("object_size_greater_than: 9, object_size_less_than: 9, expiration: {days: 1}", "must be below"),
            ("prefix: a/, noncurrent_version_expiration: {days: 1, newer_noncurrent_versions: 101}", "1 to 100"),
            ("transition: {storage_class: GLACIER}", "does not say when"),
            ("prefix: a/, transition: {days: 1, storage_class: GLACIER}, expiration: {date: 2031-04-05}", "cannot mix"),
            (&two(to(1, "GLACIER"), to(200, "GLACIER")), "twice"),
            (&two(to(9, "GLACIER"), to(99, "STANDARD_IA")), "only in this order"),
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
                "consent to deleting any",
            ),
        ],
    );
    each_gives(
        Severity::Warning,
        lifecycle,
        &[
            ("prefix: 'logs/*', expiration: {days: 1}", "literal"),
            ("prefix: /logs, expiration: {days: 1}", "literal"),
            ("prefix: 's3://data/logs/', expiration: {days: 1}", "matches nothing"),
            (&two(to(0, "ONEZONE_IA"), to(29, "GLACIER")), "stay 30 days"),
            (
                "prefix: a/, expiration: {days: 9}, expire_existing: {buckets: b, min_days: 9, covers: {prefix: b/}}",
                "outside `covers`",
            ),
            (
                "prefix: a/, expiration: {days: 9}, expire_existing: {buckets: b, min_days: 90, covers: {prefix: a/}}",
                "does not apply",
            ),
        ],
    );
    assert_eq!(findings(&lifecycle(&format!("transition: {}", to(0, "standard_ia")))), []);
    assert_eq!(findings(&lifecycle(&format!("noncurrent_version_transition: {}", to(10, "ONEZONE_IA")))), []);
}

#[test]
fn a_size_above_zero_is_no_filter_beside_an_abort() {
    let fields = "object_size_greater_than: 0, all_objects: true, expiration: {days: 9}, abort_incomplete_multipart_upload_days: 1";
    assert_eq!(findings(&lifecycle(fields)), []);
}
