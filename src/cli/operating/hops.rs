//! The four stages ("hops") at which an event or job can fail. Each has its own dead-letter queue.

/// Each entry is `(name, dead-letter queue, source queue)`. Each queue is identified by the stack output that holds its
/// URL. The source queue is where the failed messages came from. The first two hops have no source queue.
pub const HOPS: [(&str, &str, Option<&str>); 4] = [
    ("bus to function", "BusDeadLettersUrl", None),
    ("function", "FunctionDeadLettersUrl", None),
    ("follow-up queue", "FollowUpDeadLettersUrl", Some("FollowUpQueueUrl")),
    ("sweep queue", "SweepDeadLettersUrl", Some("SweepQueueUrl")),
];
