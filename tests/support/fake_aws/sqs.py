"""Fakes SQS. The messages of all FIFO queues are kept in one list."""

from .wire import AwsError


class Sqs:
    def _enqueue(self, message):
        if not message.get("MessageGroupId") or message.get("DelaySeconds"):
            raise AwsError(400, "InvalidParameterValue", "a FIFO message needs a group and takes no delay")
        identity = message.get("MessageDeduplicationId", message["MessageBody"])
        self._serial += 1
        self.groups.add(message["MessageGroupId"])
        if identity not in self._seen_messages:
            self._seen_messages.add(identity)
            self.queue.append(message | {"MessageId": f"message-{self._serial}", "Receives": 0})
        return {"MessageId": f"message-{self._serial}", "MD5OfMessageBody": "0" * 32}

    def sqs_SendMessage(self, r):
        return self._enqueue(r.json())

    def sqs_SendMessageBatch(self, r):
        entries = r.json()["Entries"]
        if not 1 <= len(entries) <= 10:
            raise AwsError(400, "TooManyEntriesInBatchRequest")
        refused, entries = entries[: self.entries_to_refuse], entries[self.entries_to_refuse :]
        self.entries_to_refuse -= len(refused)
        return {
            "Successful": [self._enqueue(e | {"QueueUrl": r.json()["QueueUrl"]}) | {"Id": e["Id"]} for e in entries],
            "Failed": [{"Id": e["Id"], "SenderFault": False, "Code": "InternalError"} for e in refused],
        }
