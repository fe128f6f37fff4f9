# Terraform for lifecycle rules, a DLM policy and hybrid node tags. Convert it with: tagwright import examples/terraform

variable "keep" {
  type    = number
  default = 90
}

resource "aws_s3_bucket" "logs" {
  for_each = toset(["web", "billing"])
  bucket   = "${each.key}-logs-prod"
}

resource "aws_s3_bucket_lifecycle_configuration" "logs" {
  for_each = aws_s3_bucket.logs
  bucket   = each.value.id

  rule {
    id     = "log"
    status = "Enabled"
    filter { prefix = "log/" }
    expiration { days = var.keep }
  }
}

resource "aws_dlm_lifecycle_policy" "daily" {
  description        = "daily"
  execution_role_arn = aws_iam_role.dlm.arn

  policy_details {
    resource_types = ["VOLUME"]
    target_tags = {
      Name = "MyName1"
      Name = "MyName2"
    }
    schedule {
      name = "two weeks"
      create_rule { interval = 24 }
      retain_rule { count = 14 }
    }
  }
}

resource "aws_ssm_activation" "warehouse" {
  name     = "warehouse"
  iam_role = aws_iam_role.hybrid.id
  tags     = { Location = "warehouse", On-Premise = true }
}
