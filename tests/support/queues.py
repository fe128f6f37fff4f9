"""Delivers messages from the fake SQS queue to the function, as Lambda would."""

import json

URLS = {
    "TAGWRIGHT_QUEUE_URL": "https://sqs.invalid/follow-up.fifo",
    "TAGWRIGHT_SWEEP_QUEUE_URL": "https://sqs.invalid/sweep.fifo",
}


def batch(*messages):
    records = [
        {"messageId": str(number), "body": body, "attributes": {"MessageGroupId": group}}
        for number, (group, body) in enumerate(messages)
    ]
    return {"Records": records}


def drain(aws, function):
    """Delivers messages until the queue is empty.

    Returns a label for each message in order: the resource type if it was for one resource, and otherwise the type of
    work.
    """
    done = []
    while aws.queue:
        taken, aws.queue[:10] = aws.queue[:10], []
        reply = function.invoke(batch(*((each["MessageGroupId"], each["MessageBody"]) for each in taken)))
        assert reply.body["batchItemFailures"] == [], reply.text
        for work in (json.loads(each["MessageBody"])["work"] for each in taken):
            done.append(work["kind"] if work["type"] == "resource" else work["type"])
    return done
