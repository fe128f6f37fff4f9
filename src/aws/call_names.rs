//! Every AWS call that the function makes, apart from those in the catalogue of resource types.
//!
//! `tests/test_template.py` compares this list with the permissions of the function's role. The compiler keeps the list
//! accurate. Every call needs a `CallName`, so an unlisted call does not compile. An unused entry causes a dead-code
//! warning.

use crate::kinds::resources::catalogue::wire;

/// A service and an operation, such as `s3:ListBuckets`.
#[derive(Clone, Copy)]
pub struct CallName(&'static str);

impl CallName {
    pub fn as_str(self) -> &'static str {
        self.0
    }
}

impl From<CallName> for &'static str {
    fn from(name: CallName) -> Self {
        name.0
    }
}

/// A call from the catalogue of resource types need not be listed in `function_calls!` below, because the IAM
/// permissions for those calls are generated from the catalogue.
impl From<&wire::Call> for CallName {
    fn from(call: &wire::Call) -> Self {
        Self(call.name)
    }
}

/// Lets CLI-only code in `operator/` name a call with a plain string. Those calls use the user's own credentials, so
/// the Lambda function's role needs no permission for them. The function is built without this conversion, so it cannot
/// make a call that is missing from `function_calls!`.
#[cfg(feature = "cli")]
impl From<&'static str> for CallName {
    fn from(name: &'static str) -> Self {
        Self(name)
    }
}

macro_rules! function_calls {
    ($($constant:ident = $name:literal,)*) => {
        $(pub const $constant: CallName = CallName($name);)*
        pub const ALL: &[&str] = &[$($name),*];
    };
}

function_calls! {
    BACKUP_GET_BACKUP_SELECTION = "backup:GetBackupSelection",
    BACKUP_LIST_BACKUP_PLANS = "backup:ListBackupPlans",
    BACKUP_LIST_BACKUP_SELECTIONS = "backup:ListBackupSelections",
    DLM_CREATE_LIFECYCLE_POLICY = "dlm:CreateLifecyclePolicy",
    DLM_DELETE_LIFECYCLE_POLICY = "dlm:DeleteLifecyclePolicy",
    DLM_GET_LIFECYCLE_POLICIES = "dlm:GetLifecyclePolicies",
    DLM_GET_LIFECYCLE_POLICY = "dlm:GetLifecyclePolicy",
    DLM_TAG_RESOURCE = "dlm:TagResource",
    DLM_UNTAG_RESOURCE = "dlm:UntagResource",
    DLM_UPDATE_LIFECYCLE_POLICY = "dlm:UpdateLifecyclePolicy",
    DYNAMODB_PUT_ITEM = "dynamodb:PutItem",
    DYNAMODB_QUERY = "dynamodb:Query",
    ORGANIZATIONS_DESCRIBE_ACCOUNT = "organizations:DescribeAccount",
    ORGANIZATIONS_DESCRIBE_ORGANIZATIONAL_UNIT = "organizations:DescribeOrganizationalUnit",
    ORGANIZATIONS_LIST_ACCOUNTS = "organizations:ListAccounts",
    ORGANIZATIONS_LIST_PARENTS = "organizations:ListParents",
    ORGANIZATIONS_LIST_TAGS_FOR_RESOURCE = "organizations:ListTagsForResource",
    RBIN_GET_RULE = "rbin:GetRule",
    RBIN_LIST_RULES = "rbin:ListRules",
    S3_DELETE_BUCKET_LIFECYCLE = "s3:DeleteBucketLifecycle",
    S3_GET_BUCKET_ABAC = "s3:GetBucketAbac",
    S3_GET_BUCKET_LIFECYCLE_CONFIGURATION = "s3:GetBucketLifecycleConfiguration",
    S3_GET_BUCKET_VERSIONING = "s3:GetBucketVersioning",
    S3_LIST_BUCKETS = "s3:ListBuckets",
    S3_LIST_OBJECT_VERSIONS = "s3:ListObjectVersions",
    S3_PUT_BUCKET_LIFECYCLE_CONFIGURATION = "s3:PutBucketLifecycleConfiguration",
    S3CONTROL_LIST_TAGS_FOR_RESOURCE = "s3control:ListTagsForResource",
    S3CONTROL_TAG_RESOURCE = "s3control:TagResource",
    S3CONTROL_UNTAG_RESOURCE = "s3control:UntagResource",
    SQS_SEND_MESSAGE_BATCH = "sqs:SendMessageBatch",
    SSM_ADD_TAGS_TO_RESOURCE = "ssm:AddTagsToResource",
    SSM_DESCRIBE_ACTIVATIONS = "ssm:DescribeActivations",
    SSM_DESCRIBE_INSTANCE_INFORMATION = "ssm:DescribeInstanceInformation",
    SSM_GET_PARAMETER = "ssm:GetParameter",
    SSM_GET_PARAMETERS = "ssm:GetParameters",
    SSM_LIST_TAGS_FOR_RESOURCE = "ssm:ListTagsForResource",
    SSM_REMOVE_TAGS_FROM_RESOURCE = "ssm:RemoveTagsFromResource",
    STS_ASSUME_ROLE = "sts:AssumeRole",
    STS_GET_CALLER_IDENTITY = "sts:GetCallerIdentity",
    TAG_GET_RESOURCES = "tag:GetResources",
}
