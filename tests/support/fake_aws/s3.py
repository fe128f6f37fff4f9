"""Fakes S3 and S3 Control."""

import copy
import time
import xml.etree.ElementTree as ET
from dataclasses import dataclass, field
from urllib.parse import unquote

from .wire import (
    ACCOUNT,
    DEFAULT_MIN_SIZE,
    MIN_SIZE_HEADER,
    REGION,
    AwsError,
    from_xml,
    iso,
    merged_tags,
    page,
    pairs,
    to_xml,
)


@dataclass
class Bucket:
    tags: dict = field(default_factory=dict)
    rules: list = field(default_factory=list)  # lifecycle rules, in the AWS CLI's JSON format
    region: str = REGION
    min_size: str = DEFAULT_MIN_SIZE
    abac: bool = False
    versioning: str = ""
    object_ages: list = field(default_factory=list)  # each object's age in seconds, in key order
    created: float = field(default_factory=time.time)

    def rule(self, rule_id):
        return next((r for r in self.rules if r.get("ID") == rule_id), None)


def check_lifecycle(rules):
    def need(holds, code, why):
        if not holds:
            raise AwsError(400, code, why)

    need(1 <= len(rules) <= 1000, "MalformedXML", "1 to 1000 rules")
    ids = [rule["ID"] for rule in rules if "ID" in rule]
    need(len(ids) == len(set(ids)) and all(len(i) <= 255 for i in ids), "InvalidArgument", "rule IDs")
    need(all(("Filter" in rule) != ("Prefix" in rule) for rule in rules), "MalformedXML", "Filter or Prefix")
    need(len({"Filter" in rule for rule in rules}) == 1, "InvalidRequest", "Prefix rules beside Filter rules")
    for rule in rules:
        scope, expiry = rule.get("Filter", {}), rule.get("Expiration", {})
        need(rule.get("Status") in ("Enabled", "Disabled"), "MalformedXML", "Status")
        need(set(rule) - {"ID", "Status", "Filter", "Prefix"}, "InvalidRequest", "a rule needs an action")
        need(len(scope) <= 1, "MalformedXML", "several conditions outside And")
        if "And" in scope:
            scope = scope["And"]
            need(sum(len(v) if k == "Tags" else 1 for k, v in scope.items()) >= 2, "MalformedXML", "And of one")
        if set(scope) - {"Prefix"}:
            need(
                "AbortIncompleteMultipartUpload" not in rule and "ExpiredObjectDeleteMarker" not in expiry,
                "InvalidRequest",
                "this action takes no tag or size filter",
            )
        need(len(expiry) <= 1, "MalformedXML", "one kind of expiration")
        if "Days" in expiry:
            latest = max([0] + [t.get("Days", 0) for t in rule.get("Transitions", [])])
            need(expiry["Days"] > latest, "InvalidArgument", "expiration must follow every transition")
        for transition in rule.get("Transitions", []):
            need("Days" in transition or "Date" in transition, "MalformedXML", "a transition needs a time")
        day = {each["StorageClass"]: each["Days"] for each in rule.get("Transitions", []) if "Days" in each}
        for first, then, stay in (("GLACIER", "DEEP_ARCHIVE", 90), ("STANDARD_IA", "ONEZONE_IA", 30)):
            need(day.get(then, 10**9) - day.get(first, -stay) >= stay, "InvalidArgument", f"{stay} days in {first}")
        old = rule.get("NoncurrentVersionExpiration", {}).get("NoncurrentDays", 10**9)
        moves = rule.get("NoncurrentVersionTransitions", [])
        need(all(move["NoncurrentDays"] < old for move in moves), "InvalidArgument", "noncurrent expiry comes last")
        abort = rule.get("AbortIncompleteMultipartUpload", {}).get("DaysAfterInitiation")
        need(abort != 0, "InvalidArgument", "abort after 1 day or more")


class S3:
    def _bucket(self, r):
        control = r.path.startswith("/v20180820/")
        name = unquote(r.path).rsplit(":", 1)[-1] if control else r.path.strip("/")
        if name not in self.buckets:
            raise AwsError(404, "NoSuchResource" if control else "NoSuchBucket")
        if self.demand_owner and "lifecycle" in r.query and "x-amz-expected-bucket-owner" not in r.headers:
            raise AwsError(400, "InvalidRequest", "S3 would allow it, but the design says to send the expected owner")
        if r.headers.get("x-amz-account-id" if control else "x-amz-expected-bucket-owner", ACCOUNT) != ACCOUNT:
            raise AwsError(400, "InvalidRequest") if control else AwsError(403, "AccessDenied")
        bucket = self.buckets[name]
        if bucket.region != r.region:
            if control:
                raise AwsError(400, "InvalidRequest", "the bucket is in another region")
            raise AwsError(301, "PermanentRedirect", headers={"x-amz-bucket-region": bucket.region})
        return bucket

    def s3_ListBuckets(self, r):
        names = [
            name
            for name, bucket in sorted(self.buckets.items())
            if name.startswith(r.param("prefix", "")) and r.param("bucket-region") in (None, bucket.region)
        ]
        names, token = page(names, r.param("continuation-token"), min(int(r.param("max-buckets", 10000)), 1000))
        with_region = set(r.query) - {"x-id"}
        rows = [
            {"Name": n, "CreationDate": iso(self.buckets[n].created)}
            | ({"BucketRegion": self.buckets[n].region} if with_region else {})
            for n in names
        ]
        more = {"ContinuationToken": token} if token else {}
        return 200, {}, to_xml("ListAllMyBucketsResult", {"Buckets": {"Buckets": rows}} | more)

    def s3_PutBucket(self, r):
        if (r.region == "us-east-1") == bool(r.body):
            raise AwsError(400, "InvalidLocationConstraint")
        self.buckets[r.path.strip("/")] = Bucket(region=r.region)
        return 200, {}, ""

    def s3_DeleteBucket(self, r):
        self._bucket(r)
        del self.buckets[r.path.strip("/")]
        return 204, {}, ""

    def s3_GetBucketAbac(self, r):
        return 200, {}, to_xml("AbacStatus", {"Status": "Enabled" if self._bucket(r).abac else "Disabled"})

    def s3_GetBucketVersioning(self, r):
        status = self._bucket(r).versioning
        return 200, {}, to_xml("VersioningConfiguration", {"Status": status} if status else {})

    def s3_ListObjectVersions(self, r):
        ages, size = self._bucket(r).object_ages, min(int(r.param("max-keys", 1000)), 1000)
        versions = [
            {"Key": f"k{n:07}", "VersionId": "null", "IsLatest": True, "LastModified": iso(time.time() - age)}
            for n, age in enumerate(ages[:size])
        ]
        return 200, {}, to_xml("ListVersionsResult", {"IsTruncated": len(ages) > size, "Versions": versions})

    def s3_GetBucketLifecycle(self, r):
        bucket = self._bucket(r)
        if not bucket.rules:
            raise AwsError(404, "NoSuchLifecycleConfiguration")
        rules = copy.deepcopy(bucket.rules[::-1])  # reversed, because S3 does not guarantee the order of rules
        for rule in rules:
            for items in (rule.get("Transitions", []), rule.get("Filter", {}).get("And", {}).get("Tags", [])):
                items.reverse()
        return 200, {MIN_SIZE_HEADER: bucket.min_size}, to_xml("LifecycleConfiguration", {"Rules": rules})

    def s3_PutBucketLifecycle(self, r):
        bucket, rules = self._bucket(r), [from_xml(rule) for rule in ET.fromstring(r.body)]
        check_lifecycle(rules)
        bucket.rules, bucket.min_size = rules, r.headers.get(MIN_SIZE_HEADER, DEFAULT_MIN_SIZE)
        return 200, {MIN_SIZE_HEADER: bucket.min_size}, ""

    def s3_DeleteBucketLifecycle(self, r):
        self._bucket(r).rules = []
        return 204, {}, ""

    def s3control_ListTagsForResource(self, r):
        return 200, {}, to_xml("ListTagsForResourceResult", {"Tags": {"Tags": pairs(self._bucket(r).tags)}})

    def s3control_TagResource(self, r):
        bucket, added = self._bucket(r), from_xml(ET.fromstring(r.body))["Tags"].get("Tags", [])
        bucket.tags = merged_tags(bucket.tags, added, "InvalidTag", "InvalidTag")
        return 204, {}, ""

    def s3control_UntagResource(self, r):
        bucket, keys = self._bucket(r), r.query.get("tagKeys", [])
        if any(key.startswith("aws:") for key in keys):
            raise AwsError(400, "InvalidTag")
        bucket.tags = {key: value for key, value in bucket.tags.items() if key not in keys}
        return 204, {}, ""
