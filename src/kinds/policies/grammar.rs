//! The keys that a snapshot policy may have in the rules table, with their descriptions for the schema.

use crate::model::Place;
use crate::rules::Resource;
use crate::rules::grammar::Shape::{Boolean, List, Match, Number, TagPairs, Tags, Text, Word};
use crate::rules::grammar::{Block, DRY_RULE, Dialect, EXCLUDE, Field, MATCH, Shape, may, must};

const UNITS: &[&str] = &["DAYS", "WEEKS", "MONTHS", "YEARS"];
const UNIT: Field = may("interval_unit", Word(UNITS), "The unit of `interval`.");

pub static POLICY_CONSENT: Block = Block {
    name: "policy's expire_existing",
    fields: &[must(
        "min_hours",
        Number(0, 1_000_000),
        "The consent applies only if every snapshot that a change deletes is at least this many hours old.",
    )],
};

pub static POLICY: Block = Block {
    name: "snapshot policy",
    fields: &[
        must("name", Text, "The policy's name. tagwright stores it in the policy's tagwright:policy tag."),
        may("match", Match(Place::vocabulary), MATCH),
        may("exclude", List(&Match(Place::vocabulary)), EXCLUDE),
        DRY_RULE,
        may("description", Text, "The description in DLM. Use letters, digits, spaces, _ and -. Default: the name."),
        may("state", Word(&["enabled", "disabled", "absent"]), "`absent` deletes the policy. Default: enabled."),
        may("policy_type", Word(&["EBS_SNAPSHOT_MANAGEMENT", "IMAGE_MANAGEMENT"]), "Snapshots (default) or AMIs."),
        may("resource_type", Word(&["VOLUME", "INSTANCE"]), "Whether `target_tags` selects volumes or instances."),
        may(
            "resource_locations",
            List(&Word(&["CLOUD", "OUTPOST", "LOCAL_ZONE"])),
            "Where the target resources are. Only one value is allowed. Default: CLOUD.",
        ),
        may(
            "execution_role_arn",
            Text,
            "The role that DLM assumes. It may contain ${account_id} and ${region}. Default: the stack's DLM role.",
        ),
        may("target_tags", TagPairs, "A resource with any one of these tags is backed up."),
        may("parameters", Shape::Block(&PARAMETERS), "Options for policies that target instances."),
        may("tags", Tags, "Tags on the policy itself."),
        may("schedule", List(&Shape::Block(&SCHEDULE)), "One to four schedules."),
        may("expire_existing", Shape::Block(&POLICY_CONSENT), "Consent to delete existing snapshots sooner."),
    ],
};

pub static PARAMETERS: Block = Block {
    name: "parameters",
    fields: &[
        may("exclude_boot_volume", Boolean, "Leave the root volume out of instance snapshots. Default: false."),
        may("exclude_data_volume_tags", TagPairs, "Leave volumes with any of these tags out of instance snapshots."),
        may("no_reboot", Boolean, "Do not reboot the instance when making an AMI. Default: true."),
    ],
};

pub static SCHEDULE: Block = Block {
    name: "schedule",
    fields: &[
        must("name", Text, "The schedule's name. If you rename it, DLM stops managing its existing snapshots."),
        must("create_rule", Shape::Block(&CREATE_RULE), "When snapshots are made."),
        must("retain_rule", Shape::Block(&RETENTION), "How many snapshots are kept, or for how long."),
        may(
            "reduce_count_to",
            List(&Number(0, 1000)),
            "Consent to lower the retention count to this number, which deletes the oldest snapshots.",
        ),
        may("copy_tags", Boolean, "Copy the volume's or instance's tags to its backups. Default: false."),
        may("tags_to_add", Tags, "Tags for each snapshot."),
        may("variable_tags", Tags, "Instance policies only: tags whose value is $(instance-id) or $(timestamp)."),
        may(
            "cross_region_copy_rule",
            List(&Shape::Block(&COPY_RULE)),
            "Copies each backup to up to three other regions or Outposts.",
        ),
        may(
            "archive_rule",
            Shape::Block(&ARCHIVE_RULE),
            "Archive snapshots when `retain_rule` ends, instead of deleting them. Volume policies only.",
        ),
        may("fast_restore_rule", Shape::Block(&FAST_RESTORE), "Enable fast snapshot restore. Not for AMI policies."),
        may("share_rule", Shape::Block(&SHARE_RULE), "Share snapshots with other accounts. Not for AMI policies."),
        may("deprecate_rule", Shape::Block(&RETENTION), "When AMIs are deprecated. AMI policies only."),
    ],
};

pub static CREATE_RULE: Block = Block {
    name: "create_rule",
    fields: &[
        may("interval", Number(1, 24), "Hours between snapshots: 1, 2, 3, 4, 6, 8, 12 or 24."),
        may("interval_unit", Word(&["HOURS"]), "Always HOURS."),
        may("times", List(&Text), "One start time, hh:mm UTC. Default: DLM picks one."),
        may("cron_expression", Text, "cron(minute hour day month weekday year), instead of an interval."),
        may("location", Word(&["CLOUD", "OUTPOST_LOCAL", "LOCAL_ZONE"]), "Where snapshots are stored. Default: CLOUD."),
        may(
            "scripts",
            Shape::Block(&SCRIPT),
            "An SSM document to run before and after each snapshot. Only for snapshots of instances.",
        ),
    ],
};

pub static SCRIPT: Block = Block {
    name: "scripts",
    fields: &[
        must("execution_handler", Text, "The SSM document, or AWS_VSS_BACKUP."),
        may("execution_handler_service", Word(&["AWS_SYSTEMS_MANAGER"]), "Always AWS_SYSTEMS_MANAGER."),
        may(
            "stages",
            List(&Word(&["PRE", "POST"])),
            "Whether to run before the snapshot (PRE) or after it (POST). Default: both.",
        ),
        may("execute_operation_on_script_failure", Boolean, "Snapshot even if the pre script fails. Default: true."),
        may("execution_timeout", Number(10, 300), "The timeout for each script, in seconds. Default: 10."),
        may("maximum_retry_count", Number(0, 3), "How many times to retry a failed script. Default: 0."),
    ],
};

pub static RETENTION: Block = Block {
    name: "retention",
    fields: &[
        may("count", Number(0, 1000), "The limit as a number of snapshots or AMIs."),
        may("interval", Number(0, 36_500), "The limit as an age, in `interval_unit`. At most 100 years."),
        UNIT,
    ],
};

pub static AGE: Block =
    Block { name: "age", fields: &[must("interval", Number(1, 36_500), "The age, up to 100 years."), UNIT] };

pub static COPY_RULE: Block = Block {
    name: "cross_region_copy_rule",
    fields: &[
        may("target", Text, "The region to copy to, or an Outpost's ARN."),
        may("target_region", Text, "The same as `target`."),
        must("encrypted", Boolean, "Encrypt a copy whose source is not encrypted."),
        may("cmk_arn", Text, "The ARN of a KMS key, not of an alias."),
        may("copy_tags", Boolean, "Copy the source snapshot's or AMI's tags to the copy. Default: false."),
        may("retain_rule", Shape::Block(&AGE), "How long copies are kept."),
        may("deprecate_rule", Shape::Block(&AGE), "When the copies are deprecated. AMI policies only."),
    ],
};

pub static ARCHIVE_RULE: Block = Block {
    name: "archive_rule",
    fields: &[must("archive_retain_rule", Shape::Block(&ARCHIVE_RETAIN_RULE), "Retention in the archive.")],
};

pub static ARCHIVE_RETAIN_RULE: Block = Block {
    name: "archive_retain_rule",
    fields: &[must(
        "retention_archive_tier",
        Shape::Block(&RETENTION),
        "How long snapshots stay archived, by count or by age. At least 90 days.",
    )],
};

pub static FAST_RESTORE: Block = Block {
    name: "fast_restore_rule",
    fields: &[
        may("availability_zones", List(&Text), "One to ten Availability Zones, by name."),
        may("availability_zone_ids", List(&Text), "One to ten Availability Zones, by ID."),
        may("count", Number(1, 1000), "Enable fast restore on this many of the newest snapshots."),
        may("interval", Number(1, 36_500), "Enable fast restore on each snapshot for this long."),
        UNIT,
    ],
};

pub static SHARE_RULE: Block = Block {
    name: "share_rule",
    fields: &[
        must("target_accounts", List(&Text), "The twelve-digit IDs of the accounts to share with."),
        may("unshare_interval", Number(1, 36_500), "Stop sharing after this long."),
        may("unshare_interval_unit", Word(UNITS), "The unit of `unshare_interval`."),
    ],
};

pub const DIALECTS: &[Dialect] = &[
    ("status", "state", "`state`"),
    ("enabled", "state", "`state: enabled` or `state: disabled`"),
    ("policydetails", "schedule", "`resource_type`, `target_tags` and `schedule`, directly in the policy"),
    ("retainrule", "archive_retain_rule", "`archive_retain_rule`"),
];
