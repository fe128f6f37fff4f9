AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  Deploys tagwright's member template to every account in the chosen organizational units, including accounts that join
  them later.

Parameters:
  Units:
    Type: CommaDelimitedList
    Description: The IDs of the organizational units to deploy to, or the ID of the organization's root.
  Regions:
    Type: CommaDelimitedList
    Description: Every region that the rules table lists, plus the region of the main tagwright stack (the hub).
  CallAs:
    Type: String
    Default: DELEGATED_ADMIN
    AllowedValues: [DELEGATED_ADMIN, SELF]
    Description: Use SELF if you deploy from the management account, and DELEGATED_ADMIN otherwise.
  # These parameters are copied from member.yaml and passed through to it.
  # BEGIN parameters, written by generate/run
  HubAccountId:
    Type: String
    AllowedPattern: '\d{12}'
    ConstraintDescription: must be twelve digits, with the leading zeros
    Description: The ID of the account that holds the main tagwright stack (the hub).
  HubRegion:
    Type: String
    AllowedPattern: '[a-z]+(-[a-z]+)+-\d+'
    Description: >-
      The hub stack's region. Always deploy this template to that region too, because the roles that the hub assumes are
      created only there.
  HubStackName:
    Type: String
    Default: tagwright
    # The trust policies match the hub's role by a name that starts with the stack name. CloudFormation may truncate a
    # longer stack name there, and the match would then fail.
    AllowedPattern: "[a-zA-Z][a-zA-Z0-9-]{0,24}"
    Description: The hub stack's name, which must have at most 25 characters.
  Owner:
    Type: String
    Default: tagwright
    AllowedPattern: "[a-zA-Z0-9_.-]{1,40}"
    Description: Must equal the hub stack's Owner parameter.
  MemberRole:
    Type: String
    Default: tagwright-member
    AllowedPattern: '[\w+=.@-]{1,57}'
    Description: >-
      Must equal the hub stack's MemberRole parameter. The read-only role gets this name with the suffix -reader.
  Reach:
    Type: String
    Default: none
    AllowedValues: [none, ec2, all]
    Description: >-
      Which resource types the hub may tag in this account and receives events for. S3 buckets and SSM hybrid nodes are
      always included.
  TagApis:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: >-
      Whether to tag API Gateway APIs too. Needs Reach=all. The IAM permission for tagging an API also lets the hub edit
      it.
  DeniedTagKeys:
    Type: String
    Default: ""
    AllowedPattern: '([^,*?$\s]+( +[^,*?$\s]+)*(,[^,*?$\s]+( +[^,*?$\s]+)*)*)?'
    ConstraintDescription: must be whole tag keys with no wildcards, separated by commas with no spaces around them
    Description: Tag keys that the hub may never set or remove in this account, separated by commas.
  DriftRepair:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: >-
      Whether to forward events to the hub when someone else changes tags or lifecycle rules. If false, the drift is
      fixed by the next sweep.
  OperatorArns:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[a-z-]+:iam::\d{12}:[^,\s]+(,arn:[a-z-]+:iam::\d{12}:[^,\s]+)*)?'
    Description: >-
      ARNs of roles in the hub's account that may run tagwright apply and undo on this account, separated by commas.
      Wildcards are allowed.
  ReaderArns:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[a-z-]+:iam::\d{12}:[^,\s]+(,arn:[a-z-]+:iam::\d{12}:[^,\s]+)*)?'
    Description: >-
      ARNs of roles in the hub's account that get read-only access to this account, separated by commas. An example is
      the role that plans pull requests.
  OtherDlmRoleArns:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[a-z-]+:iam::(\d{12}|\*):role/[^,*?\s]+(,arn:[a-z-]+:iam::(\d{12}|\*):role/[^,*?\s]+)*)?'
    Description: >-
      ARNs of extra IAM roles that snapshot policies in the rules table may use as execution_role_arn, separated by
      commas. The account ID may be *.
  PermissionsBoundary:
    Type: String
    Default: ""
    AllowedPattern: '([\w+=,.@-]+(/[\w+=,.@-]+)*|arn:[a-z-]+:iam::(\d{12}|aws):policy/\S+)?'
    Description: >-
      A permissions boundary for the roles. Enter the policy's ARN, or the path and name that the policy has in each
      account.
  # END parameters

Resources:
  Members:
    Type: AWS::CloudFormation::StackSet
    Metadata:
      # cfn-lint warns about the local path in TemplateURL, but `sam deploy` uploads the file and fills in its URL.
      cfn-lint: {config: {ignore_checks: [W3002]}}
    Properties:
      StackSetName: !Ref AWS::StackName
      TemplateURL: member.yaml
      PermissionModel: SERVICE_MANAGED
      CallAs: !Ref CallAs
      Capabilities: [CAPABILITY_NAMED_IAM]
      AutoDeployment: {Enabled: true, RetainStacksOnAccountRemoval: false}
      ManagedExecution: {Active: true}
      # By default a StackSet deploys to one account at a time, and stops at the first account that fails.
      OperationPreferences:
        RegionConcurrencyType: PARALLEL
        MaxConcurrentPercentage: 100
        FailureTolerancePercentage: 100
      StackInstancesGroup:
        - {DeploymentTargets: {OrganizationalUnitIds: !Ref Units}, Regions: !Ref Regions}
      Parameters:
        # BEGIN values, written by generate/run
        - {ParameterKey: HubAccountId, ParameterValue: !Ref HubAccountId}
        - {ParameterKey: HubRegion, ParameterValue: !Ref HubRegion}
        - {ParameterKey: HubStackName, ParameterValue: !Ref HubStackName}
        - {ParameterKey: Owner, ParameterValue: !Ref Owner}
        - {ParameterKey: MemberRole, ParameterValue: !Ref MemberRole}
        - {ParameterKey: Reach, ParameterValue: !Ref Reach}
        - {ParameterKey: TagApis, ParameterValue: !Ref TagApis}
        - {ParameterKey: DeniedTagKeys, ParameterValue: !Ref DeniedTagKeys}
        - {ParameterKey: DriftRepair, ParameterValue: !Ref DriftRepair}
        - {ParameterKey: OperatorArns, ParameterValue: !Ref OperatorArns}
        - {ParameterKey: ReaderArns, ParameterValue: !Ref ReaderArns}
        - {ParameterKey: OtherDlmRoleArns, ParameterValue: !Ref OtherDlmRoleArns}
        - {ParameterKey: PermissionsBoundary, ParameterValue: !Ref PermissionsBoundary}
        # END values
