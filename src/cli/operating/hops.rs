//! The four hops at which failed work ends up in a dead-letter queue.

/// For each hop: its name, the stack output with its dead-letter queue's URL, and the stack output with its source
/// queue's URL, if it has a source queue.
pub const HOPS: [(&str, &str, Option<&str>); 4] = [
    ("bus to function", "BusDeadLettersUrl", None),
    ("function", "FunctionDeadLettersUrl", None),
    ("follow-up queue", "FollowUpDeadLettersUrl", Some("FollowUpQueueUrl")),
    ("sweep queue", "SweepDeadLettersUrl", Some("SweepQueueUrl")),
];
