//! Every key of the table with its shape and meaning. The reader and the JSON Schema both follow this.

use super::facts::Section;

pub struct Block {
    pub name: &'static str,
    pub fields: &'static [Field],
}

pub struct Field {
    pub name: &'static str,
    pub required: bool,
    pub shape: Shape,
    pub meaning: &'static str,
}

pub enum Shape {
    Text,
    Boolean,
    Number(i64, i64),
    Date,
    Word(&'static [&'static str]),
    Tags,
    /// Tags in which a key may have several values.
    TagPairs,
    Match(Section),
    Block(&'static Block),
    List(&'static Shape),
}

use Shape::{Boolean, Date, List, Match, Number, TagPairs, Tags, Text, Word};

const fn may(name: &'static str, shape: Shape, meaning: &'static str) -> Field {
    Field { name, required: false, shape, meaning }
}

const fn must(name: &'static str, shape: Shape, meaning: &'static str) -> Field {
    Field { name, required: true, shape, meaning }
}

const MAX_DAYS: i64 = i32::MAX as i64;
const MAX_SIZE: i64 = 1_099_511_627_776_000;

/// In the only order in which S3 moves objects.
pub const STORAGE_CLASSES: &[&str] =
    &["STANDARD_IA", "INTELLIGENT_TIERING", "ONEZONE_IA", "GLACIER_IR", "GLACIER", "DEEP_ARCHIVE"];
const UNITS: &[&str] = &["DAYS", "WEEKS", "MONTHS", "YEARS"];

const NAME: Field = must("name", Text, "Names the rule in reports and logs. Unique in its section.");
const DRY_RULE: Field = may("dry_run", Boolean, "Report what this rule would do, and change nothing for it.");
const TAGS: Field = may("tags", Tags, "Tags to enforce. Values may hold ${fact}.");
const IF_MISSING: Field = may("tags_if_missing", Tags, "Tags written when absent, then left to people.");
const REMOVE_TAGS: Field = may("remove_tags", List(&Text), "Exact keys to remove, whoever added them.");
const MATCH: &str = "Facts that must all hold. With none, the rule covers everything of its kind.";
const EXCLUDE: &str = "Sets of facts; a resource that fits any set is left out.";
const CLASS: Field = must("storage_class", Word(STORAGE_CLASSES), "The class to move to.");
const NEWER: Field = may("newer_noncurrent_versions", Number(1, 100), "How many newer noncurrent versions to spare.");
const PREFIX: Field = may("prefix", Text, "Only keys that start with this literal text.");
const OBJECT_TAGS: Field = may("tags", Tags, "Only objects with all of these tags.");
const LARGER: Field = may("object_size_greater_than", Number(0, MAX_SIZE), "Only objects larger than this many bytes.");
const SMALLER: Field = may("object_size_less_than", Number(1, MAX_SIZE), "Only objects smaller than this many bytes.");
const UNIT: Field = may("interval_unit", Word(UNITS), "The unit of `interval`.");

pub static TABLE: Block = Block {
    name: "table",
    fields: &[
        must("version", Number(1, 1), "The table's format. Always 1."),
        may("dry_run", Boolean, "Report, and change nothing at all."),
        may("prune", Boolean, "False writes no marker and prunes no tags. Default: true."),
        may("allow_ignore_tag", Boolean, "False stops the ignore tag from exempting a resource. Default: true."),
        may("ignore", Shape::Block(&IGNORE), "Resources that are never even read."),
        may("buckets", List(&Shape::Block(&BUCKET_RULE)), "Rules for S3 buckets. Absent: unmanaged. []: prune."),
        may("managed_instances", List(&Shape::Block(&NODE_RULE)), "Rules for hybrid SSM nodes. Absent: unmanaged."),
        may("snapshot_policies", List(&Shape::Block(&POLICY)), "DLM policies. Absent: unmanaged."),
    ],
};

pub static IGNORE: Block = Block {
    name: "ignore",
    fields: &[
        may("buckets", List(&Text), "Globs of bucket names."),
        may("managed_instances", List(&Text), "Globs of node ids."),
    ],
};

pub static BUCKET_RULE: Block = Block {
    name: "bucket rule",
    fields: &[
        NAME,
        may("match", Match(Section::Buckets), MATCH),
        may("exclude", List(&Match(Section::Buckets)), EXCLUDE),
        DRY_RULE,
        TAGS,
        IF_MISSING,
        REMOVE_TAGS,
        may("lifecycle", List(&Shape::Block(&LIFECYCLE)), "Lifecycle rules to keep on the bucket."),
    ],
};

pub static NODE_RULE: Block = Block {
    name: "managed instance rule",
    fields: &[
        NAME,
        may("match", Match(Section::ManagedInstances), MATCH),
        may("exclude", List(&Match(Section::ManagedInstances)), EXCLUDE),
        DRY_RULE,
        TAGS,
        IF_MISSING,
        REMOVE_TAGS,
    ],
};

pub static REGEX: Block = Block {
    name: "regex",
    fields: &[must("regex", Text, "Matches the whole value. Named groups become ${captures.name}.")],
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
        may("all_objects", Boolean, "Must be true in a rule that deletes and has no filter."),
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
        must("min_days", Number(0, MAX_DAYS), "The consent lapses if any deletion comes sooner. A date counts as 0."),
        may("covers", Shape::Block(&COVERS), "The consent holds only while the rule's filter is inside this one."),
    ],
};

pub static COVERS: Block = Block {
    name: "covers",
    fields: &[PREFIX, OBJECT_TAGS, LARGER, SMALLER, may("all_objects", Boolean, "True covers every filter.")],
};

pub static POLICY_CONSENT: Block = Block {
    name: "policy's expire_existing",
    fields: &[must("min_hours", Number(0, MAX_DAYS), "The consent lapses if a change would delete anything younger.")],
};

pub static POLICY: Block = Block {
    name: "snapshot policy",
    fields: &[
        must("name", Text, "Identifies the policy: the value of its tagwright:policy tag."),
        may("match", Match(Section::SnapshotPolicies), MATCH),
        may("exclude", List(&Match(Section::SnapshotPolicies)), EXCLUDE),
        DRY_RULE,
        may("description", Text, "Letters, digits, spaces, _ and -. Default: the name."),
        may("state", Word(&["enabled", "disabled", "absent"]), "`absent` deletes the policy. Default: enabled."),
        may("policy_type", Word(&["EBS_SNAPSHOT_MANAGEMENT", "IMAGE_MANAGEMENT"]), "Snapshots (default) or AMIs."),
        may("resource_type", Word(&["VOLUME", "INSTANCE"]), "What the target tags are on."),
        may("resource_locations", List(&Word(&["CLOUD", "OUTPOST", "LOCAL_ZONE"])), "One place. Default: CLOUD."),
        may("execution_role_arn", Text, "The role that DLM assumes. Default: the stack's."),
        may("target_tags", TagPairs, "A resource with any one of these tags is covered."),
        may("parameters", Shape::Block(&PARAMETERS), "Options for policies that target instances."),
        may("tags", Tags, "Tags on the policy itself."),
        may("schedule", List(&Shape::Block(&SCHEDULE)), "One to four schedules."),
        may("expire_existing", Shape::Block(&POLICY_CONSENT), "Consent to delete existing snapshots sooner."),
    ],
};

pub static PAIR: Block = Block {
    name: "tag",
    fields: &[must("key", Text, "The tag's key."), must("value", List(&Text), "The tag's value or values.")],
};

pub static PARAMETERS: Block = Block {
    name: "parameters",
    fields: &[
        may("exclude_boot_volume", Boolean, "Instance snapshots: leave out the root volume. Default: false."),
        may("exclude_data_volume_tags", TagPairs, "Instance snapshots: leave out volumes with any of these tags."),
        may("no_reboot", Boolean, "AMIs: do not reboot the instance. Default: true."),
    ],
};

pub static SCHEDULE: Block = Block {
    name: "schedule",
    fields: &[
        must("name", Text, "Renaming a schedule abandons its snapshots."),
        must("create_rule", Shape::Block(&CREATE_RULE), "When snapshots are made."),
        must("retain_rule", Shape::Block(&RETENTION), "How many snapshots are kept, or for how long."),
        may("reduce_count_to", List(&Number(0, 1000)), "Consent to lower a retention count to this number."),
        may("copy_tags", Boolean, "Copy the source's tags to its snapshots. Default: false."),
        may("tags_to_add", Tags, "Tags for each snapshot."),
        may("variable_tags", Tags, "Instance policies: tags with the value $(instance-id) or $(timestamp)."),
        may("cross_region_copy_rule", List(&Shape::Block(&COPY_RULE)), "Up to three copies elsewhere."),
        may("archive_rule", Shape::Block(&ARCHIVE_RULE), "Volume snapshots: archive them instead of deleting."),
        may("fast_restore_rule", Shape::Block(&FAST_RESTORE), "Snapshots: enable fast snapshot restore."),
        may("share_rule", Shape::Block(&SHARE_RULE), "Snapshots: share them with other accounts."),
        may("deprecate_rule", Shape::Block(&RETENTION), "AMIs: when they are deprecated."),
    ],
};

pub static CREATE_RULE: Block = Block {
    name: "create_rule",
    fields: &[
        may("interval", Number(1, 24), "Hours between snapshots: 1, 2, 3, 4, 6, 8, 12 or 24."),
        may("interval_unit", Word(&["HOURS"]), "Always HOURS."),
        may("times", List(&Text), "One start time, hh:mm UTC. Default: DLM picks one."),
        may("cron_expression", Text, "cron(minute hour day month weekday year), instead of an interval."),
        may("location", Word(&["CLOUD", "OUTPOST_LOCAL", "LOCAL_ZONE"]), "Where snapshots go. Default: CLOUD."),
        may("scripts", Shape::Block(&SCRIPT), "Instance snapshots: an SSM document to run before and after."),
    ],
};

pub static SCRIPT: Block = Block {
    name: "scripts",
    fields: &[
        must("execution_handler", Text, "The SSM document, or AWS_VSS_BACKUP."),
        may("execution_handler_service", Word(&["AWS_SYSTEMS_MANAGER"]), "Always AWS_SYSTEMS_MANAGER."),
        may("stages", List(&Word(&["PRE", "POST"])), "Default: both."),
        may("execute_operation_on_script_failure", Boolean, "Snapshot even if the pre script fails. Default: true."),
        may("execution_timeout", Number(10, 300), "Seconds for each script. Default: 10."),
        may("maximum_retry_count", Number(0, 3), "Default: 0."),
    ],
};

pub static RETENTION: Block = Block {
    name: "retention",
    fields: &[
        may("count", Number(0, 1000), "By number."),
        may("interval", Number(0, 36_500), "By age, up to 100 years."),
        UNIT,
    ],
};

pub static AGE: Block =
    Block { name: "age", fields: &[must("interval", Number(1, 36_500), "The age, up to 100 years."), UNIT] };

pub static COPY_RULE: Block = Block {
    name: "cross_region_copy_rule",
    fields: &[
        may("target", Text, "The region, or an Outpost's ARN."),
        may("target_region", Text, "The same as `target`."),
        must("encrypted", Boolean, "Encrypt a copy whose source is not encrypted."),
        may("cmk_arn", Text, "The ARN of a KMS key, not of an alias."),
        may("copy_tags", Boolean, "Default: false."),
        may("retain_rule", Shape::Block(&AGE), "How long copies are kept."),
        may("deprecate_rule", Shape::Block(&AGE), "AMIs: when copies are deprecated."),
    ],
};

pub static ARCHIVE_RULE: Block = Block {
    name: "archive_rule",
    fields: &[must("archive_retain_rule", Shape::Block(&ARCHIVE_RETAIN_RULE), "Retention in the archive.")],
};

pub static ARCHIVE_RETAIN_RULE: Block = Block {
    name: "archive_retain_rule",
    fields: &[must("retention_archive_tier", Shape::Block(&RETENTION), "By count or age; 90 days at least.")],
};

pub static FAST_RESTORE: Block = Block {
    name: "fast_restore_rule",
    fields: &[
        may("availability_zones", List(&Text), "One to ten zones, by name."),
        may("availability_zone_ids", List(&Text), "One to ten zones, by id."),
        may("count", Number(1, 1000), "For this many snapshots."),
        may("interval", Number(1, 36_500), "For this long."),
        UNIT,
    ],
};

pub static SHARE_RULE: Block = Block {
    name: "share_rule",
    fields: &[
        must("target_accounts", List(&Text), "Twelve-digit account ids."),
        may("unshare_interval", Number(1, 36_500), "Stop sharing after this long."),
        may("unshare_interval_unit", Word(UNITS), "The unit of `unshare_interval`."),
    ],
};

/// Names from Terraform's other resources, CloudFormation and the API, in lower case without `_`:
/// the name, the key that must exist in the block for the advice to fit, and the advice.
pub const DIALECTS: &[(&str, &str, &str)] = &[
    ("status", "enabled", "`enabled: true` or `enabled: false`"),
    ("status", "state", "`state`"),
    ("enabled", "state", "`state: enabled` or `state: disabled`"),
    ("filter", "prefix", "`prefix`, `tags` and the `object_size_…` keys, directly in the rule"),
    ("and", "prefix", "`prefix`, `tags` and the `object_size_…` keys, directly in the rule"),
    ("tagfilters", "prefix", "`tags: {key: value}`"),
    ("name", "prefix", "`id`"),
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
    ("policydetails", "schedule", "`resource_type`, `target_tags` and `schedule`, directly in the policy"),
    ("retainrule", "archive_retain_rule", "`archive_retain_rule`"),
    ("nodes", "managed_instances", "`managed_instances`"),
];
