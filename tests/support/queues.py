"""The stand-in's queue, delivered to a function as Lambda would."""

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
    """Returns the work of each message, in the order done."""
    done = []
    while aws.queue:
        taken, aws.queue[:10] = aws.queue[:10], []
        reply = function.invoke(batch(*((each["MessageGroupId"], each["MessageBody"]) for each in taken)))
        assert reply.body["batchItemFailures"] == [], reply.text
        done += [json.loads(each["MessageBody"])["work"]["type"] for each in taken]
    return done
