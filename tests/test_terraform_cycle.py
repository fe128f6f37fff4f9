"""Takes resources that the real OpenTofu manages from old tags to a clean audit, with no drift on the way."""

import json

import pytest
from support.ministack import ministack
from support.moto import beside_moto, moto
from support.programs import TABLE, Function, cli
from support.safety import whole
from support.templates import journal_keys
from support.tofu import PROVIDER, opentofu

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tofu")]

RULES = """
terraform: {ignored_keys: [Scanned]}
resources:
  - name: standard
    types: [ec2:instance, ec2:volume, s3:bucket, logs:log-group, sns]
    rename_tags: {from: env, to: Environment}
    rename_values: {tag: Environment, from: prod, to: production}
    tags: {CostCentre: "1001", Scanned: "yes"}
    require_tags: {Team: "*", CostCentre: "*"}
    allow_values: {env: [], Environment: production}
"""
MAIN = """
resource "aws_instance" "web" {
  ami           = "%(image)s"
  instance_type = "t3.micro"
  tags          = { %(environment)s }
  volume_tags   = { Team = "web", %(environment)s %(cost)s }
}
resource "aws_s3_bucket" "right" {
  bucket = "right"
  tags   = { Environment = "production", CostCentre = "1001" }
}
resource "aws_sns_topic" "bare" {
  name = "bare"
}
module "logs" {
  source = "./logs"
  tags   = { %(environment)s }
}
"""
MODULE = """
variable "tags" {}
resource "aws_cloudwatch_log_group" "app" {
  name = "app"
  tags = var.tags
}
"""


def test_opentofu_sees_no_drift_and_the_reported_edits_make_the_audit_clean(aws, tmp_path):
    # moto has instances, but answers S3 Control in a form that AWS does not use. So the bucket is in ministack.
    with moto() as server, ministack() as s3, opentofu(server, tmp_path, s3) as tofu:
        ec2 = server.client("ec2")
        root = {"DeviceName": "/dev/sda1", "Ebs": {"VolumeSize": 8}}
        image = ec2.register_image(Name="base", RootDeviceName="/dev/sda1", BlockDeviceMappings=[root])["ImageId"]
        server.client("dynamodb").create_table(TableName="journal", BillingMode="PAY_PER_REQUEST", **journal_keys())
        server.client("ssm").put_parameter(Name=TABLE, Value=whole(RULES), Type="String")
        env = server.env | beside_moto(aws) | {"TAGWRIGHT_JOURNAL_TABLE": "journal"}
        env |= {f"AWS_ENDPOINT_URL_{service}": s3.url for service in ("S3", "S3_CONTROL")}
        env |= {f"AWS_ENDPOINT_URL_{service}": aws.url for service in ("ORGANIZATIONS", "COST_EXPLORER")}
        ignore_tags = json.loads(cli("doctor", "--json", env=env, code=None).stdout)["terraform_ignore_tags"]

        def write_source(environment, cost):
            (tmp_path / "main.tf").write_text(MAIN % {"image": image, "environment": environment, "cost": cost})
            defaults = f'default_tags {{\n tags = {{ Team = "web" {cost} }}\n}}\n'
            (tmp_path / "provider.tf").write_text(PROVIDER % (defaults + ignore_tags))

        def apply_everything():
            tofu("apply", "-auto-approve")
            cli("terraform", "record", "-", env=env, stdin=tofu("state", "pull"))
            cli("apply", "--yes", env=env)
            with Function(env) as function:
                assert function.invoke({"sweep": True}).ok
            tofu("plan", "-detailed-exitcode")

        (tmp_path / "logs").mkdir()
        (tmp_path / "logs" / "main.tf").write_text(PROVIDER.partition('provider "aws"')[0] + MODULE)
        write_source('env = "prod"', "")
        tofu("init")
        apply_everything()

        plan = json.loads(cli("plan", "--json", "--check", env=env).stdout)["resources"]
        edits = {
            (each["type"], each["terraform"]["address"]): {(c["key"], c["after"]) for c in each["terraform"]["changes"]}
            for each in plan
            if "terraform" in each
        }
        renamed = {("env", None), ("Environment", "production"), ("CostCentre", "1001")}
        assert edits == {
            ("ec2:instance", "aws_instance.web"): renamed,
            ("ec2:volume", "aws_instance.web"): renamed,
            ("logs:log-group", "module.logs.aws_cloudwatch_log_group.app"): renamed,
            ("sns", "aws_sns_topic.bare"): {("CostCentre", "1001")},
        }
        assert len(ec2.describe_tags(Filters=[{"Name": "key", "Values": ["Scanned"]}])["Tags"]) == 2
        cli("audit", "--check", env=env, code=3)

        write_source('Environment = "production"', ', CostCentre = "1001"')
        apply_everything()
        cli("audit", "--check", env=env)
        assert "Terraform" not in cli("plan", env=env).stdout
