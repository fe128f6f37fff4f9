//! The keys of a bucket rule.

use super::SeenBucket;
use crate::rules::Resource;
use crate::rules::grammar::Shape::{Boolean, Date, List, Match, Number, Tags, Text, Word};
use crate::rules::grammar::{
    Block, DRY_RULE, Dialect, EXCLUDE, Field, IF_MISSING, MATCH, NAME, REMOVE_TAGS, RENAME_TAGS, RENAME_VALUES,
    REQUIRE_TAGS, Shape, TAGS, may, must,
};

const MAX_DAYS: i64 = i32::MAX as i64;
const MAX_SIZE: i64 = 1_099_511_627_776_000;

/// In the only order in which S3 moves objects.
pub const STORAGE_CLASSES: &[&str] =
    &["STANDARD_IA", "INTELLIGENT_TIERING", "ONEZONE_IA", "GLACIER_IR", "GLACIER", "DEEP_ARCHIVE"];
const CLASS: Field = must("storage_class", Word(STORAGE_CLASSES), "The class to move to.");
const NEWER: Field = may("newer_noncurrent_versions", Number(1, 100), "How many newer noncurrent versions to spare.");
const PREFIX: Field = may("prefix", Text, "Only keys that start with this literal text.");
const OBJECT_TAGS: Field = may("tags", Tags, "Only objects with all of these tags.");
const LARGER: Field = may("object_size_greater_than", Number(0, MAX_SIZE), "Only objects larger than this many bytes.");
const SMALLER: Field = may("object_size_less_than", Number(1, MAX_SIZE), "Only objects smaller than this many bytes.");

pub static BUCKET_RULE: Block = Block {
    name: "bucket rule",
    fields: &[
        NAME,
        may("match", Match(SeenBucket::vocabulary), MATCH),
        may("exclude", List(&Match(SeenBucket::vocabulary)), EXCLUDE),
        DRY_RULE,
        TAGS,
        IF_MISSING,
        REMOVE_TAGS,
        RENAME_TAGS,
        RENAME_VALUES,
        REQUIRE_TAGS,
        may("lifecycle", List(&Shape::Block(&LIFECYCLE)), "Lifecycle rules to keep on the bucket."),
    ],
};

pub static LIFECYCLE: Block = Block {
    name: "lifecycle rule",
    fields: &[
        must("id", Text, "The rule's ID in S3, after the owner's prefix."),
        may("enabled", Boolean, "Default: true."),
        PREFIX,
        OBJECT_TAGS,
        LARGER,
        SMALLER,
        may("transition", List(&Shape::Block(&TRANSITION)), "Moves current versions to cheaper classes."),
        may("expiration", Shape::Block(&EXPIRATION), "Deletes current versions."),
        may("noncurrent_version_transition", List(&Shape::Block(&NONCURRENT_TRANSITION)), "Moves old versions."),
        may("noncurrent_version_expiration", Shape::Block(&NONCURRENT_EXPIRATION), "Deletes old versions for good."),
        may("abort_incomplete_multipart_upload_days", Number(0, MAX_DAYS), "Aborts uploads unfinished this long."),
        may("all_objects", Boolean, "Must be true in a rule that deletes or archives and has no filter."),
        may("expire_existing", Shape::Block(&CONSENT), "Consent to start deleting objects that are already there."),
    ],
};

pub static TRANSITION: Block = Block {
    name: "transition",
    fields: &[
        may("days", Number(0, MAX_DAYS), "Days after an object's creation."),
        may("date", Date, "From this day on, as 2031-04-05."),
        CLASS,
    ],
};

pub static EXPIRATION: Block = Block {
    name: "expiration",
    fields: &[
        may("days", Number(1, MAX_DAYS), "Days after an object's creation."),
        may("date", Date, "From this day on, every matching object, as 2031-04-05."),
        may("expired_object_delete_marker", Boolean, "Removes delete markers that hide no version."),
    ],
};

pub static NONCURRENT_TRANSITION: Block = Block {
    name: "noncurrent transition",
    fields: &[must("days", Number(0, MAX_DAYS), "Days after a version is replaced."), NEWER, CLASS],
};

pub static NONCURRENT_EXPIRATION: Block = Block {
    name: "noncurrent expiration",
    fields: &[must("days", Number(1, MAX_DAYS), "Days after a version is replaced."), NEWER],
};

pub static CONSENT: Block = Block {
    name: "expire_existing",
    fields: &[
        must("buckets", List(&Text), "Globs of the buckets whose existing objects may be deleted."),
        may(
            "min_days",
            Number(0, MAX_DAYS),
            "The consent lapses if current objects expire sooner. A date counts as 0.",
        ),
        may("min_noncurrent_days", Number(0, MAX_DAYS), "The same for noncurrent versions. Default: `min_days`."),
        may(
            "covers",
            Shape::Block(&COVERS),
            "Required. The consent holds only while the rule's filter is inside this one.",
        ),
    ],
};

pub static COVERS: Block = Block {
    name: "covers",
    fields: &[PREFIX, OBJECT_TAGS, LARGER, SMALLER, may("all_objects", Boolean, "True covers every filter.")],
};

pub const DIALECTS: &[Dialect] = &[
    ("status", "enabled", "`enabled: true` or `enabled: false`"),
    ("filter", "prefix", "`prefix`, `tags` and the `object_size_…` keys, directly in the rule"),
    ("and", "prefix", "`prefix`, `tags` and the `object_size_…` keys, directly in the rule"),
    ("tagfilters", "prefix", "`tags: {key: value}`"),
    ("name", "id", "`id`"),
    ("noncurrentdays", "days", "`days`"),
    ("transitionindays", "days", "`days`"),
    ("transitiondate", "date", "`date`"),
    ("expirationindays", "expiration", "`expiration: {days: N}`"),
    ("expirationdate", "expiration", "`expiration: {date: D}`"),
    ("expiredobjectdeletemarker", "expiration", "`expiration: {expired_object_delete_marker: true}`"),
    ("noncurrentversionexpirationindays", "expiration", "`noncurrent_version_expiration: {days: N}`"),
    ("abortincompletemultipartupload", "expiration", "`abort_incomplete_multipart_upload_days: N`"),
    ("daysafterinitiation", "expiration", "`abort_incomplete_multipart_upload_days: N`"),
    ("lifecyclerule", "lifecycle", "`lifecycle`"),
    ("lifecyclerules", "lifecycle", "`lifecycle`"),
    ("lifecycleconfiguration", "lifecycle", "`lifecycle`"),
    ("rule", "lifecycle", "`lifecycle`"),
    ("rules", "lifecycle", "`lifecycle`"),
    ("bucket", "lifecycle", "`match: {name: …}`"),
];
