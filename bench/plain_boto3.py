"""A plain boto3 Lambda function that does the benchmark's new-bucket job, for comparison with tagwright."""

from typing import Any

import boto3
from botocore.exceptions import ClientError

S3 = boto3.client("s3")
RULE: Any = {
    "ID": "abort",
    "Status": "Enabled",
    "Filter": {},
    "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 7},
}


def read(call: Any, bucket: str, field: str) -> list[dict[str, Any]]:
    try:
        return list(call(Bucket=bucket)[field])
    except ClientError as error:
        if error.response["Error"]["Code"] not in ("NoSuchTagSet", "NoSuchLifecycleConfiguration"):
            raise
        return []


def run(event: dict[str, Any], _context: object) -> None:
    bucket = event["detail"]["requestParameters"]["bucketName"]
    tags = {"Owner": event["detail"]["userIdentity"]["arn"].rsplit("/", 1)[-1]}
    tags |= {tag["Key"]: tag["Value"] for tag in read(S3.get_bucket_tagging, bucket, "TagSet")}
    tags |= {"Env": "prod", "Team": "maps", "DataClass": "logs"}
    S3.put_bucket_tagging(Bucket=bucket, Tagging={"TagSet": [{"Key": key, "Value": tags[key]} for key in tags]})
    rules: list[Any] = [
        rule for rule in read(S3.get_bucket_lifecycle_configuration, bucket, "Rules") if rule["ID"] != "abort"
    ]
    S3.put_bucket_lifecycle_configuration(Bucket=bucket, LifecycleConfiguration={"Rules": [*rules, RULE]})
