"""Builds Terraform states in the form that OpenTofu writes."""

import json

from .fake_aws import ACCOUNT, REGION


def managed(type_name, name, **attributes):
    return {"mode": "managed", "type": type_name, "name": name, "instances": [{"attributes": attributes}]}


def volume(id, account=ACCOUNT):
    return managed("aws_ebs_volume", "disk", arn=f"arn:aws:ec2:{REGION}:{account}:volume/{id}", id=id, tags=None)


def bucket(name="data", **more):
    return managed("aws_s3_bucket", name, arn=f"arn:aws:s3:::{name}", bucket=name, tags={}, **more)


def state_text(*resources, lineage="one", serial=1):
    return json.dumps({"version": 4, "lineage": lineage, "serial": serial, "resources": resources})
