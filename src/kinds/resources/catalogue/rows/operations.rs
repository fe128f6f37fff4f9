//! Logs, alarms, keys and secrets.

use super::*;

const LOGS: Service = Service::json("CloudWatch Logs", "logs", "1.1", "Logs_20140328").errors(&[(
    "InvalidParameterException",
    "nextToken",
    Fault::Expired,
)]);
const CLOUDWATCH: Service = Service::json("CloudWatch", "monitoring", "1.0", "GraniteServiceVersion20100801");
const KMS: Service = Service::json("KMS", "kms", "1.1", "TrentService");
const SECRETS: Service = Service::json("Secrets Manager", "secretsmanager", "1.1", "secretsmanager");

const SECRET_SIGNS: &[Sign] =
    &[Ended("DeletedDate", &[]), RunByService("OwningService", &[]), PrimaryRegion("PrimaryRegion")];

/// Without this parameter, DescribeAlarms returns only metric alarms.
const EVERY_ALARM_TYPE: (&str, CallInput) = ("AlarmTypes", Texts(&["MetricAlarm", "CompositeAlarm", "LogAlarm"]));

/// DescribeAlarms needs permission on `*`. With a narrower permission, CloudWatch does not return composite alarms.
const fn alarms(input: &'static [(&'static str, CallInput)]) -> Read {
    let call = CLOUDWATCH.call("cloudwatch:DescribeAlarms", input).on(On::Everything);
    call.lists("MetricAlarms|CompositeAlarms|LogAlarms", Id("AlarmName")).token("NextToken", "NextToken")
}

pub const ROWS: &[Type] = &[
    Type::new(
        "logs:log-group",
        "log-group:",
        &[by("CreateLogGroup", Id("requestParameters.logGroupName"))],
        Way::new(
            Like(r"[\w./#-]+"),
            // Use the group's name, because the `arn` in the listing ends in `:*`, which the tag calls reject.
            LOGS.call("logs:DescribeLogGroups", &[])
                .lists("logGroups", Id("logGroupName"))
                .size("limit", 50)
                .token("nextToken", "nextToken"),
            Calls(&[LOGS.call("logs:ListTagsForResource", &[("resourceArn", ARN)]).gives_tags(Object("tags"))]),
            [
                LOGS.call("logs:TagResource", &[("resourceArn", ARN), ("tags", Map)]),
                LOGS.call("logs:UntagResource", &[("resourceArn", ARN), ("tagKeys", Keys)]),
            ],
        ),
    ),
    Type::new(
        "cloudwatch:alarm",
        "alarm:",
        &[
            put_by("PutMetricAlarm", Id("requestParameters.alarmName")),
            put_by("PutCompositeAlarm", Id("requestParameters.alarmName")),
            put_by("PutLogAlarm", Id("requestParameters.alarmName")),
        ],
        Way::new(
            Like(r"[^\x00-\x1f\x7f]+"),
            alarms(&[EVERY_ALARM_TYPE]).size("MaxRecords", 100),
            // ListTagsForResource answers with an empty list for a deleted alarm, so the alarm is looked up first.
            Calls(&[
                alarms(&[("AlarmNames", Texts(&["{id}"])), EVERY_ALARM_TYPE]),
                CLOUDWATCH.call("cloudwatch:ListTagsForResource", &[("ResourceARN", ARN)]).gives_tags(pairs("Tags")),
            ]),
            [
                CLOUDWATCH.call("cloudwatch:TagResource", &[("ResourceARN", ARN), ("Tags", PAIRS)]),
                CLOUDWATCH.call("cloudwatch:UntagResource", &[("ResourceARN", ARN), ("TagKeys", Keys)]),
            ],
        ),
    ),
    Type::new(
        "kms:key",
        "key/",
        &[
            by("CreateKey", Arn("responseElements.keyMetadata.arn")),
            // A replica has the same id as its primary. Only the ARN tells the two apart.
            by("ReplicateKey", Arn("responseElements.replicaKeyMetadata.arn")),
        ],
        Way::new(
            Like("[0-9a-f-]{36}|mrk-[0-9a-f]{32}"),
            KMS.call("kms:ListKeys", &[]).lists("Keys", Id("KeyId")).size("Limit", 1000).token("Marker", "NextMarker"),
            Calls(&[
                KMS.call("kms:DescribeKey", &[("KeyId", ID)]).lists("KeyMetadata", Id("KeyId")).signs(&[
                    RunByService("KeyManager", &["AWS"]),
                    Ended("KeyState", &["PendingDeletion", "PendingReplicaDeletion"]),
                ]),
                KMS.call("kms:ListResourceTags", &[("KeyId", ID)])
                    .gives_tags(List("Tags", "TagKey", "TagValue"))
                    .token("Marker", "NextMarker"),
            ]),
            [
                KMS.call("kms:TagResource", &[("KeyId", ID), ("Tags", Pairs("TagKey", "TagValue"))]),
                KMS.call("kms:UntagResource", &[("KeyId", ID), ("TagKeys", Keys)]),
            ],
        ),
    ),
    Type::new(
        "secretsmanager:secret",
        "secret:",
        &[by("CreateSecret", Arn("responseElements.arn|aRN"))],
        Way::new(
            // A secret's id is its name, followed by a hyphen and six random characters that AWS adds.
            Like(r"[\w/+=.@!-]+-[A-Za-z0-9]{6}"),
            SECRETS
                .call("secretsmanager:ListSecrets", &[])
                .lists("SecretList", Arn("ARN"))
                .tags(pairs("Tags"))
                .signs(SECRET_SIGNS)
                .size("MaxResults", 100)
                .token("NextToken", "NextToken"),
            Calls(&[SECRETS
                .call("secretsmanager:DescribeSecret", &[("SecretId", ARN)])
                .lists("", Arn("ARN"))
                .tags(pairs("Tags"))
                .signs(SECRET_SIGNS)]),
            [
                SECRETS.call("secretsmanager:TagResource", &[("SecretId", ARN), ("Tags", PAIRS)]),
                SECRETS.call("secretsmanager:UntagResource", &[("SecretId", ARN), ("TagKeys", Keys)]),
            ],
        ),
    ),
];
