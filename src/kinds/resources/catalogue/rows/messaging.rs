//! Queues, topics, streams, brokers and workflows.

use super::*;

/// Kinesis and Firehose report throttling as LimitExceededException.
const LIMIT_MEANS_THROTTLED: &[(&str, &str, Fault)] = &[("LimitExceededException", "", Fault::Throttled)];

const SQS: Service = Service::json("SQS", "sqs", "1.0", "AmazonSQS");
const SNS: Service = Service::query("SNS", "sns", "2010-03-31");
const KINESIS: Service = Service::json("Kinesis", "kinesis", "1.1", "Kinesis_20131202").errors(LIMIT_MEANS_THROTTLED);
const FIREHOSE: Service =
    Service::json("Firehose", "firehose", "1.1", "Firehose_20150804").errors(LIMIT_MEANS_THROTTLED);
const KAFKA: Service = Service::rest("Kafka", "kafka");
const MQ: Service = Service { event_source: "amazonmq", ..Service::rest("mq", "mq") };
const STATES: Service =
    Service::json("SFN", "states", "1.0", "AWSStepFunctions").errors(&[("InvalidToken", "", Fault::Expired)]);
const EVENTS: Service =
    Service::json("EventBridge", "events", "1.1", "AWSEvents").errors(&[("InvalidToken", "", Fault::Expired)]);

const QUEUE_URL: CallInput = Text("{queue_url}");
const MANAGED_RULE: &[Sign] = &[RunByService("ManagedBy", &[])];

pub const ROWS: &[Type] = &[
    Type::new(
        "sqs",
        "",
        &[repeatably_by("CreateQueue", Tail("responseElements.queueUrl"))],
        Way::new(
            Like(r"[\w-]+(\.fifo)?"),
            // Without MaxResults, SQS returns at most 1,000 queues and no NextToken.
            SQS.call("sqs:ListQueues", &[])
                .lists("QueueUrls", Tail(""))
                .size("MaxResults", 1000)
                .token("NextToken", "NextToken")
                .omits_empty(),
            Calls(&[SQS
                .call("sqs:ListQueueTags", &[("QueueUrl", QUEUE_URL)])
                .gives_tags(Object("Tags"))
                .omits_empty()]),
            [
                SQS.call("sqs:TagQueue", &[("QueueUrl", QUEUE_URL), ("Tags", Map)]),
                SQS.call("sqs:UntagQueue", &[("QueueUrl", QUEUE_URL), ("TagKeys", Keys)]),
            ],
        )
        .creation_time(&CreationTime {
            call: SQS.call(
                "sqs:GetQueueAttributes",
                &[("QueueUrl", QUEUE_URL), ("AttributeNames", Texts(&["CreatedTimestamp"]))],
            ),
            seconds: "Attributes.CreatedTimestamp",
        }),
    ),
    Type::new(
        "sns",
        "",
        &[repeatably_by("CreateTopic", Arn("responseElements.topicArn"))],
        Way::new(
            Like(r"[\w-]+(\.fifo)?"),
            SNS.call("sns:ListTopics", &[]).lists("Topics.member", Arn("TopicArn")).token("NextToken", "NextToken"),
            Calls(&[SNS.call("sns:ListTagsForResource", &[("ResourceArn", ARN)]).gives_tags(pairs("Tags.member"))]),
            [
                SNS.call("sns:TagResource", &[("ResourceArn", ARN), ("Tags.member", PAIRS)]),
                SNS.call("sns:UntagResource", &[("ResourceArn", ARN), ("TagKeys.member", Keys)]),
            ],
        ),
    ),
    Type::new(
        "kinesis:stream",
        "stream/",
        &[by("CreateStream", Id("requestParameters.streamName"))],
        Way::new(
            Like(r"[\w.-]+"),
            // Paginate by stream name, because Kinesis's page tokens expire after five minutes.
            KINESIS.call("kinesis:ListStreams", &[]).lists("StreamNames", Id("")).size("Limit", 100).after(
                "ExclusiveStartStreamName",
                "HasMoreStreams",
                "StreamNames",
            ),
            Calls(&[KINESIS.call("kinesis:ListTagsForStream", &[("StreamName", ID)]).gives_tags(pairs("Tags")).after(
                "ExclusiveStartTagKey",
                "HasMoreTags",
                "Tags.Key",
            )]),
            [
                KINESIS.call("kinesis:AddTagsToStream", &[("StreamName", ID), ("Tags", Map)]),
                KINESIS.call("kinesis:RemoveTagsFromStream", &[("StreamName", ID), ("TagKeys", Keys)]),
            ],
        ),
    )
    .slow_to_appear(),
    Type::new(
        "firehose:deliverystream",
        "deliverystream/",
        &[by("CreateDeliveryStream", Arn("responseElements.deliveryStreamARN"))],
        Way::new(
            Like(r"[\w.-]+"),
            FIREHOSE
                .call("firehose:ListDeliveryStreams", &[])
                .lists("DeliveryStreamNames", Id(""))
                .size("Limit", 1000)
                .after("ExclusiveStartDeliveryStreamName", "HasMoreDeliveryStreams", "DeliveryStreamNames"),
            Calls(&[FIREHOSE
                .call("firehose:ListTagsForDeliveryStream", &[("DeliveryStreamName", ID)])
                .gives_tags(pairs("Tags"))
                .after("ExclusiveStartTagKey", "HasMoreTags", "Tags.Key")]),
            [
                FIREHOSE.call("firehose:TagDeliveryStream", &[("DeliveryStreamName", ID), ("Tags", PAIRS)]),
                FIREHOSE.call("firehose:UntagDeliveryStream", &[("DeliveryStreamName", ID), ("TagKeys", Keys)]),
            ],
        ),
    ),
    Type::new(
        "kafka:cluster",
        "cluster/",
        &[
            by("CreateClusterV2", Arn("responseElements.clusterArn")),
            by("CreateCluster", Arn("responseElements.clusterArn")),
        ],
        Way::new(
            Like(r"[\w-]+/[0-9a-f-]{36}(-[a-z0-9]+)?"),
            KAFKA
                .route("kafka:ListClustersV2", "GET /api/v2/clusters", &[])
                .lists("clusterInfoList", Arn("clusterArn"))
                .signs(&[Ended("state", &["DELETING"])])
                .size("?maxResults", 100)
                .token("?nextToken", "nextToken"),
            Calls(&[KAFKA.route("kafka:ListTagsForResource", "GET /v1/tags/{arn}", &[]).gives_tags(Object("tags"))]),
            [
                KAFKA.route("kafka:TagResource", "POST /v1/tags/{arn}", &[("tags", Map)]),
                KAFKA.route("kafka:UntagResource", "DELETE /v1/tags/{arn}", &[("?tagKeys", Keys)]),
            ],
        ),
    ),
    Type::new(
        "mq:broker",
        "broker:",
        &[by("CreateBroker", Arn("responseElements.brokerArn"))],
        Way::new(
            Like(r"[\w-]+:b-[0-9a-f-]+"),
            MQ.route("mq:ListBrokers", "GET /v1/brokers", &[])
                .lists("brokerSummaries", Arn("brokerArn"))
                .signs(&[Ended("brokerState", &["DELETION_IN_PROGRESS"])])
                .size("?maxResults", 100)
                .token("?nextToken", "nextToken"),
            Calls(&[MQ.route("mq:ListTags", "GET /v1/tags/{arn}", &[]).gives_tags(Object("tags"))]),
            [
                MQ.route("mq:CreateTags", "POST /v1/tags/{arn}", &[("tags", Map)]),
                MQ.route("mq:DeleteTags", "DELETE /v1/tags/{arn}", &[("?tagKeys", Keys)]),
            ],
        ),
    ),
    Type::new(
        "states:stateMachine",
        "stateMachine:",
        &[by("CreateStateMachine", Arn("responseElements.stateMachineArn"))],
        Way::new(
            Like(r"[^\x00-\x20\x7f:/*?]+"),
            STATES
                .call("states:ListStateMachines", &[])
                .lists("stateMachines", Arn("stateMachineArn"))
                .size("maxResults", 1000)
                .token("nextToken", "nextToken"),
            Calls(&[STATES
                .call("states:ListTagsForResource", &[("resourceArn", ARN)])
                .gives_tags(List("tags", "key", "value"))]),
            [
                STATES.call("states:TagResource", &[("resourceArn", ARN), ("tags", Pairs("key", "value"))]),
                STATES.call("states:UntagResource", &[("resourceArn", ARN), ("tagKeys", Keys)]),
            ],
        ),
    ),
    Type::new(
        "events:rule",
        "rule/",
        &[put_by("PutRule", Arn("responseElements.ruleArn"))],
        Way::new(
            // The id is `BUS/RULE`, or just `RULE` on the default bus. A partner bus's name contains slashes too.
            Like(r"([\w.-]+/)*[\w.-]+"),
            EVENTS
                .call("events:ListRules", &[("EventBusName", Text("{scope}"))])
                .lists("Rules", Arn("Arn"))
                .signs(MANAGED_RULE)
                .size("Limit", 100)
                .token("NextToken", "NextToken"),
            Calls(&[
                EVENTS
                    .call("events:DescribeRule", &[("Name", Text("{name}")), ("EventBusName", Text("{scope}"))])
                    .lists("", Arn("Arn"))
                    .signs(MANAGED_RULE),
                EVENTS.call("events:ListTagsForResource", &[("ResourceARN", ARN)]).gives_tags(pairs("Tags")),
            ]),
            [
                EVENTS.call("events:TagResource", &[("ResourceARN", ARN), ("Tags", PAIRS)]),
                EVENTS.call("events:UntagResource", &[("ResourceARN", ARN), ("TagKeys", Keys)]),
            ],
        )
        .within(
            &EVENTS
                .call("events:ListEventBuses", &[])
                .lists("EventBuses", Id("Name"))
                .size("Limit", 100)
                .token("NextToken", "NextToken"),
        ),
    ),
];
