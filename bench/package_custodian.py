"""Unpacks Cloud Custodian's own Lambda package for the benchmark's job into the folder named."""

import sys
import zipfile

from c7n.config import Config
from c7n.mu import PolicyLambda
from c7n.policy import Policy
from c7n.resources import load_resources

RULE = {"ID": "abort", "Status": "Enabled", "Filter": {}, "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 7}}
TAGS = {"Env": "prod", "Team": "maps", "DataClass": "logs"}
WRONG_TAG = [{"type": "value", "key": f"tag:{key}", "op": "ne", "value": value} for key, value in TAGS.items()]
POLICY = {
    "name": "new-bucket",
    "resource": "aws.s3",
    "mode": {"type": "cloudtrail", "events": ["CreateBucket"], "role": "arn:aws:iam::111122223333:role/custodian"},
    # By default it reads a dozen of each bucket's settings.
    "query": [{"augment-keys": ["Lifecycle"]}],
    "filters": [{"or": [*WRONG_TAG, {"Lifecycle.Rules[?ID=='abort']": "empty"}]}],
    "actions": [
        {"type": "tag", "tags": TAGS},
        {"type": "auto-tag-user", "tag": "Owner"},
        {"type": "configure-lifecycle", "rules": [RULE]},
    ],
}

load_resources(("aws.s3",))
archive = PolicyLambda(Policy(POLICY, Config.empty(account_id="111122223333", region="eu-north-1"))).get_archive()
with zipfile.ZipFile(archive.path) as package:
    package.extractall(sys.argv[1])
