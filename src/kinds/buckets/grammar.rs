//! The keys that a bucket rule may have in the rules table, with their descriptions for the schema.

use super::SeenBucket;
use crate::rules::Resource;
use crate::rules::grammar::Shape::{Boolean, Date, List, Match, Number, Tags, Text, Word};
use crate::rules::grammar::{
    ALLOW_VALUES, Block, DRY_RULE, Dialect, EXCLUDE, Field, IF_MISSING, MATCH, NAME, REMOVE_TAGS, RENAME_TAGS,
    RENAME_VALUES, REQUIRE_TAGS, Shape, TAGS, TREAT_AS_MISSING, may, must,
};

const MAX_DAYS: i64 = i32::MAX as i64;
const MAX_SIZE: i64 = 1_099_511_627_776_000;

/// The storage classes in transition order. S3 moves objects only to a class that is later in this list.
pub const STORAGE_CLASSES: &[&str] =
    &["STANDARD_IA", "INTELLIGENT_TIERING", "ONEZONE_IA", "GLACIER_IR", "GLACIER", "DEEP_ARCHIVE"];
const CLASS: Field = must("storage_class", Word(STORAGE_CLASSES), "The storage class to move objects to.");
const NEWER: Field =
    may("newer_noncurrent_versions", Number(1, 100), "Leaves this many of the newest noncurrent versions alone.");
const PREFIX: Field = may("prefix", Text, "Matches only object keys that start with this text. Wildcards do not work.");
const OBJECT_TAGS: Field = may("tags", Tags, "Matches only objects with all of these tags.");
const LARGER: Field =
    may("object_size_greater_than", Number(0, MAX_SIZE), "Matches only objects larger than this many bytes.");
const SMALLER: Field =
    may("object_size_less_than", Number(1, MAX_SIZE), "Matches only objects smaller than this many bytes.");

pub static BUCKET_RULE: Block = Block {
    name: "bucket rule",
    fields: &[
        NAME,
        may("match", Match(SeenBucket::vocabulary), MATCH),
        may("exclude", List(&Match(SeenBucket::vocabulary)), EXCLUDE),
        DRY_RULE,
        TAGS,
        IF_MISSING,
        TREAT_AS_MISSING,
        REMOVE_TAGS,
        RENAME_TAGS,
        RENAME_VALUES,
        REQUIRE_TAGS,
        ALLOW_VALUES,
        may("lifecycle", List(&Shape::Block(&LIFECYCLE)), "Lifecycle rules to keep on the bucket."),
    ],
};

pub static LIFECYCLE: Block = Block {
    name: "lifecycle rule",
    fields: &[
        must("id", Text, "The rule's ID. In S3 it is prefixed with the owner name, as in tagwright:<id>."),
        may("enabled", Boolean, "Whether S3 runs the rule. Default: true."),
        PREFIX,
        OBJECT_TAGS,
        LARGER,
        SMALLER,
        may("transition", List(&Shape::Block(&TRANSITION)), "Moves current versions to cheaper classes."),
        may("expiration", Shape::Block(&EXPIRATION), "Deletes current versions."),
        may(
            "noncurrent_version_transition",
            List(&Shape::Block(&NONCURRENT_TRANSITION)),
            "Moves noncurrent versions to cheaper classes.",
        ),
        may(
            "noncurrent_version_expiration",
            Shape::Block(&NONCURRENT_EXPIRATION),
            "Permanently deletes noncurrent versions.",
        ),
        may(
            "abort_incomplete_multipart_upload_days",
            Number(0, MAX_DAYS),
            "Aborts multipart uploads that are still incomplete after this many days.",
        ),
        may(
            "all_objects",
            Boolean,
            "Confirms that the rule is meant for the whole bucket. Required if a rule without a filter deletes or \
             archives objects.",
        ),
        may(
            "expire_existing",
            Shape::Block(&CONSENT),
            "Consent to start deleting objects that are already in the bucket.",
        ),
    ],
};

pub static TRANSITION: Block = Block {
    name: "transition",
    fields: &[
        may("days", Number(0, MAX_DAYS), "Days after an object's creation."),
        may("date", Date, "The date from which objects are moved, such as 2031-04-05."),
        CLASS,
    ],
};

pub static EXPIRATION: Block = Block {
    name: "expiration",
    fields: &[
        may("days", Number(1, MAX_DAYS), "Days after an object's creation."),
        may("date", Date, "The date from which every matching object is deleted, such as 2031-04-05."),
        may("expired_object_delete_marker", Boolean, "Removes delete markers that have no versions left."),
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
            "The consent applies only if the rule keeps current objects for at least this many days. An expiration by \
             `date` counts as 0 days.",
        ),
        may(
            "min_noncurrent_days",
            Number(0, MAX_DAYS),
            "Like `min_days`, but for noncurrent versions. Default: `min_days`.",
        ),
        may(
            "covers",
            Shape::Block(&COVERS),
            "Required. The consent applies only while the rule's filter is the same as this filter, or narrower.",
        ),
    ],
};

pub static COVERS: Block = Block {
    name: "covers",
    fields: &[
        PREFIX,
        OBJECT_TAGS,
        LARGER,
        SMALLER,
        may("all_objects", Boolean, "If true, the consent applies whatever the rule's filter is."),
    ],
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
