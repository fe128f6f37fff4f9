AWSTemplateFormatVersion: "2010-09-09"
Description: Deploys tagwright's member template to every account of some units, and to those that join them later.

Parameters:
  Units:
    Type: CommaDelimitedList
    Description: The ids of organizational units, or that of the root.
  Regions:
    Type: CommaDelimitedList
    Description: The table's regions, and the hub's own.
  CallAs:
    Type: String
    Default: DELEGATED_ADMIN
    AllowedValues: [DELEGATED_ADMIN, SELF]
    Description: SELF in the management account.
  # The member template's own.
  # BEGIN parameters, written by generate/run
  HubAccountId:
    Type: String
    AllowedPattern: '\d{12}'
    ConstraintDescription: must be twelve digits, with the leading zeros
    Description: The account that has tagwright's stack.
  HubRegion:
    Type: String
    AllowedPattern: '[a-z]+(-[a-z]+)+-\d+'
    Description: That stack's region. A member's roles are made only there, so always deploy there too.
  HubStackName:
    Type: String
    Default: tagwright
    # CloudFormation may shorten a longer one in the name of the hub's role, which the trust rests on.
    AllowedPattern: "[a-zA-Z][a-zA-Z0-9-]{0,24}"
    Description: That stack's name, of 25 characters at most.
  Owner:
    Type: String
    Default: tagwright
    AllowedPattern: "[a-zA-Z0-9_.-]{1,40}"
    Description: The same as the hub's.
  MemberRole:
    Type: String
    Default: tagwright-member
    AllowedPattern: '[\w+=.@-]{1,57}'
    Description: The same as the hub's. The role that only reads has this name with -reader after it.
  Reach:
    Type: String
    Default: none
    AllowedValues: [none, ec2, all]
    Description: Which types the hub may tag here and is told of, besides buckets and hybrid nodes.
  TagApis:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: With Reach=all, also tag API Gateway's APIs. The permission that this needs also lets the hub edit them.
  DeniedTagKeys:
    Type: String
    Default: ""
    AllowedPattern: '([^,*?$\s]+( +[^,*?$\s]+)*(,[^,*?$\s]+( +[^,*?$\s]+)*)*)?'
    ConstraintDescription: must be whole tag keys, with no wildcard, separated by commas alone
    Description: Tag keys that the hub may neither write nor remove here, separated by commas.
  DriftRepair:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Forward other people's changes to tags and lifecycle. If false, the next sweep repairs them.
  OperatorArns:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[a-z-]+:iam::\d{12}:[^,\s]+(,arn:[a-z-]+:iam::\d{12}:[^,\s]+)*)?'
    Description: Roles in the hub's account that may run apply and undo here, separated by commas. Wildcards work.
  ReaderArns:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[a-z-]+:iam::\d{12}:[^,\s]+(,arn:[a-z-]+:iam::\d{12}:[^,\s]+)*)?'
    Description: Roles in the hub's account that may only read here, such as that for pull requests.
  OtherDlmRoleArns:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[a-z-]+:iam::(\d{12}|\*):role/[^,*?\s]+(,arn:[a-z-]+:iam::(\d{12}|\*):role/[^,*?\s]+)*)?'
    Description: Roles that the table may name as execution_role_arn, separated by commas. The account may be *.
  PermissionsBoundary:
    Type: String
    Default: ""
    AllowedPattern: '([\w+=,.@-]+(/[\w+=,.@-]+)*|arn:[a-z-]+:iam::(\d{12}|aws):policy/\S+)?'
    Description: A permissions boundary for the roles. Give its ARN, or the path and name that it has in each account.
  # END parameters

Resources:
  Members:
    Type: AWS::CloudFormation::StackSet
    Metadata:
      # `sam deploy` uploads the file and puts its address here.
      cfn-lint: {config: {ignore_checks: [W3002]}}
    Properties:
      StackSetName: !Ref AWS::StackName
      TemplateURL: member.yaml
      PermissionModel: SERVICE_MANAGED
      CallAs: !Ref CallAs
      Capabilities: [CAPABILITY_NAMED_IAM]
      AutoDeployment: {Enabled: true, RetainStacksOnAccountRemoval: false}
      ManagedExecution: {Active: true}
      # By default a StackSet takes one account at a time, and stops at the first that fails.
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
