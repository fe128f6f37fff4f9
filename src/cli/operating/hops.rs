//! The four stages ("hops") at which an event or job can fail. Each has its own dead-letter queue.

/// Each entry is `(name, dead-letter queue, source queue)`. A queue is given as the name of the stack output that holds
/// its URL. The source queue is the one that the failed messages came from, and the first two hops have none.
pub const HOPS: [(&str, &str, Option<&str>); 4] = [
    ("bus to function", "BusDeadLettersUrl", None),
    ("function", "FunctionDeadLettersUrl", None),
    ("follow-up queue", "FollowUpDeadLettersUrl", Some("FollowUpQueueUrl")),
    ("sweep queue", "SweepDeadLettersUrl", Some("SweepQueueUrl")),
];
