"""Usage: package_custodian.py JOB FOLDER.

Builds Cloud Custodian's Lambda package for one benchmark job, and unpacks it into the folder.
"""

import sys
import zipfile
from typing import Any

from c7n.config import Config
from c7n.mu import PolicyLambda
from c7n.policy import Policy
from c7n.resources import load_resources

RULE = {"ID": "abort", "Status": "Enabled", "Filter": {}, "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 7}}
TAGS = {"Env": "prod", "Team": "maps", "DataClass": "logs"}
WRONG_TAG = [{"type": "value", "key": f"tag:{key}", "op": "ne", "value": value} for key, value in TAGS.items()]
ROLE = "arn:aws:iam::111122223333:role/custodian"
NEW_BUCKET = {
    "name": "new-bucket",
    "resource": "aws.s3",
    "mode": {"type": "cloudtrail", "events": ["CreateBucket"], "role": ROLE},
    # By default Custodian reads about a dozen settings of each bucket. Limit it to the one that this job needs.
    "query": [{"augment-keys": ["Lifecycle"]}],
    "filters": [{"or": [*WRONG_TAG, {"Lifecycle.Rules[?ID=='abort']": "empty"}]}],
    "actions": [
        {"type": "tag", "tags": TAGS},
        {"type": "auto-tag-user", "tag": "Owner"},
        {"type": "configure-lifecycle", "rules": [RULE]},
    ],
}
SWEEP = {
    "name": "sweep",
    "mode": {"type": "periodic", "schedule": "rate(1 day)", "role": ROLE},
    "filters": [{"or": WRONG_TAG}],
    "actions": [{"type": "tag", "tags": TAGS}],
}
JOBS: dict[str, dict[str, Any]] = {
    "bucket": NEW_BUCKET,
    "volumes": SWEEP | {"resource": "aws.ebs"},
    "nodes": SWEEP | {"resource": "aws.ssm-managed-instance"},
}

policy = JOBS[sys.argv[1]]
load_resources((policy["resource"],))
archive = PolicyLambda(Policy(policy, Config.empty(account_id="111122223333", region="eu-north-1"))).get_archive()
with zipfile.ZipFile(archive.path) as package:
    package.extractall(sys.argv[2])
