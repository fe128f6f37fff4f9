//! The four places where work can fail for good.

/// Each hop's name, the output with its dead-letter queue, and the one with the queue that it came from.
pub const HOPS: [(&str, &str, Option<&str>); 4] = [
    ("bus to function", "BusDeadLettersUrl", None),
    ("function", "FunctionDeadLettersUrl", None),
    ("follow-up queue", "FollowUpDeadLettersUrl", Some("FollowUpQueueUrl")),
    ("sweep queue", "SweepDeadLettersUrl", Some("SweepQueueUrl")),
];
