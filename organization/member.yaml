AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  Lets the main tagwright stack (the hub) manage this account and region. Creates IAM roles, and EventBridge rules that
  forward events to the hub.

Parameters:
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

Conditions:
  InTheHubsAccount: !Equals [!Ref AWS::AccountId, !Ref HubAccountId]
  InTheHubsRegion: !Equals [!Ref AWS::Region, !Ref HubRegion]
  # IAM roles are global, so the named roles are created in one region only. The hub's own account needs none of them.
  HasRoles: !And [!Condition InTheHubsRegion, !Not [!Condition InTheHubsAccount]]
  # Events are not forwarded from the hub's own account and region, where the hub stack has its own EventBridge rules.
  Forwards: !Not [!And [!Condition InTheHubsAccount, !Condition InTheHubsRegion]]
  GrantsEc2: !And [!Condition HasRoles, !Not [!Equals [!Ref Reach, none]]]
  GrantsAll: !And [!Condition HasRoles, !Equals [!Ref Reach, all]]
  TagsApis: !Equals [!Ref TagApis, "true"]
  GrantsApis: !And [!Condition GrantsAll, !Condition TagsApis]
  ForwardsEc2: !And [!Condition Forwards, !Not [!Equals [!Ref Reach, none]]]
  ForwardsAll: !And [!Condition Forwards, !Equals [!Ref Reach, all]]
  ForwardsApis: !And [!Condition ForwardsAll, !Condition TagsApis]
  DeniesTagKeys: !Not [!Equals [!Ref DeniedTagKeys, ""]]
  RepairsDrift: !Equals [!Ref DriftRepair, "true"]
  HasOperators: !Not [!Equals [!Ref OperatorArns, ""]]
  HasReaders: !Not [!Equals [!Ref ReaderArns, ""]]
  HasOtherDlmRoles: !Not [!Equals [!Ref OtherDlmRoleArns, ""]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundary, ""]]

Resources:
  # The trust policy matches the hub's role with a condition. Naming the role as the principal would stop working when a
  # redeploy of the hub recreates that role.
  # Operators also get SetSourceIdentity and TagSession. Their sessions often carry a source identity or session tags,
  # and STS refuses such a session unless the trust policy allows those actions.
  WriterRole:
    Type: AWS::IAM::Role
    Condition: HasRoles
    Properties:
      RoleName: !Ref MemberRole
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${HubAccountId}:root"}
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${HubAccountId}:role/${HubStackName}-FunctionRole-*
          - !If
            - HasOperators
            - Effect: Allow
              Action: [sts:AssumeRole, sts:SetSourceIdentity, sts:TagSession]
              Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${HubAccountId}:root"}
              Condition:
                ArnLike: {"aws:PrincipalArn": !Split [",", !Ref OperatorArns]}
            - !Ref AWS::NoValue
      # The parameter may be an ARN or a policy name. This appends an ARN built from the name, and takes the first ARN
      # in the result. That is the parameter itself if it was an ARN, and otherwise the built ARN.
      PermissionsBoundary: !If
        - HasBoundary
        - !Sub
          - arn:${Rest}
          - Rest: !Select [1, !Split ["arn:", !Sub "${PermissionsBoundary}arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundary}"]]
        - !Ref AWS::NoValue
      ManagedPolicyArns:
        - !Ref Reads
        # BEGIN writer, written by generate/run
        - !If [GrantsEc2, !Ref Ec2Reads1, !Ref AWS::NoValue]
        - !If [GrantsAll, !Ref OthersReads1, !Ref AWS::NoValue]
        - !If [GrantsApis, !Ref ApisReads1, !Ref AWS::NoValue]
        - !If [GrantsEc2, !Ref Ec2Writes1, !Ref AWS::NoValue]
        - !If [GrantsAll, !Ref OthersWrites1, !Ref AWS::NoValue]
        - !If [GrantsApis, !Ref ApisWrites1, !Ref AWS::NoValue]
        # END writer
      Policies:
        - PolicyName: tagwright
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: CreateTakesNoResource
                Effect: Allow
                Action: dlm:CreateLifecyclePolicy
                Resource: "*"
              - Sid: Buckets
                Effect: Allow
                Action: [s3:TagResource, s3:UntagResource, s3:PutLifecycleConfiguration]
                Resource: !Sub arn:${AWS::Partition}:s3:::*
              - Sid: Nodes
                Effect: Allow
                Action: [ssm:AddTagsToResource, ssm:RemoveTagsFromResource]
                Resource: !Sub arn:${AWS::Partition}:ssm:*:${AWS::AccountId}:managed-instance/mi-*
              - Sid: Policies
                Effect: Allow
                Action: [dlm:TagResource, dlm:UntagResource, dlm:UpdateLifecyclePolicy, dlm:DeleteLifecyclePolicy]
                Resource: !Sub arn:${AWS::Partition}:dlm:*:${AWS::AccountId}:policy/*
              # The function makes none of these reads, so this role has them only if people use it too.
              - !If
                - HasOperators
                - Sid: ReadsForTheCli
                  Effect: Allow
                  Action:
                    - backup:ListBackupVaults
                    - backup:ListRecoveryPointsByBackupVault
                    - dynamodb:DescribeContinuousBackups
                    - dynamodb:ListBackups
                    - fsx:DescribeBackups
                    - iam:GetAccountAuthorizationDetails
                    - organizations:DescribeEffectivePolicy
                    - rds:DescribeDBClusterSnapshots
                    - rds:DescribeDBClusters
                    - rds:DescribeDBInstances
                    - rds:DescribeDBSnapshots
                    - redshift:DescribeClusterSnapshots
                  Resource: "*"
                - !Ref AWS::NoValue
              - Sid: PassTheDlmRole
                Effect: Allow
                Action: iam:PassRole
                Resource: !GetAtt DlmRole.Arn
              - !If
                - HasOtherDlmRoles
                - {Sid: PassOtherDlmRoles, Effect: Allow, Action: "iam:PassRole", Resource: !Split [",", !Ref OtherDlmRoleArns]}
                - !Ref AWS::NoValue
              - !If
                - DeniesTagKeys
                - Sid: DeniedTagKeys
                  Effect: Deny
                  Action: "*"
                  Resource: "*"
                  Condition:
                    ForAnyValue:StringEqualsIgnoreCase: {"aws:TagKeys": !Split [",", !Ref DeniedTagKeys]}
                - !Ref AWS::NoValue
              # An ec2:DeleteTags call with no keys deletes every tag, and the statement above would not deny that call.
              - !If
                - DeniesTagKeys
                - Sid: DeletingEveryTag
                  Effect: Deny
                  Action: ec2:DeleteTags
                  Resource: "*"
                  Condition:
                    "Null": {"aws:TagKeys": "true"}
                - !Ref AWS::NoValue

  ReaderRole:
    Type: AWS::IAM::Role
    Condition: HasRoles
    Properties:
      RoleName: !Sub ${MemberRole}-reader
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${HubAccountId}:root"}
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${HubAccountId}:role/${HubStackName}-FunctionRole-*
          - !If
            - HasOperators
            - Effect: Allow
              Action: [sts:AssumeRole, sts:SetSourceIdentity, sts:TagSession]
              Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${HubAccountId}:root"}
              Condition:
                ArnLike: {"aws:PrincipalArn": !Split [",", !Ref OperatorArns]}
            - !Ref AWS::NoValue
          - !If
            - HasReaders
            - Effect: Allow
              Action: [sts:AssumeRole, sts:SetSourceIdentity, sts:TagSession]
              Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${HubAccountId}:root"}
              Condition:
                ArnLike: {"aws:PrincipalArn": !Split [",", !Ref ReaderArns]}
            - !Ref AWS::NoValue
      PermissionsBoundary: !If
        - HasBoundary
        - !Sub
          - arn:${Rest}
          - Rest: !Select [1, !Split ["arn:", !Sub "${PermissionsBoundary}arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundary}"]]
        - !Ref AWS::NoValue
      ManagedPolicyArns:
        - !Ref Reads
        # BEGIN reader, written by generate/run
        - !If [GrantsEc2, !Ref Ec2Reads1, !Ref AWS::NoValue]
        - !If [GrantsAll, !Ref OthersReads1, !Ref AWS::NoValue]
        - !If [GrantsApis, !Ref ApisReads1, !Ref AWS::NoValue]
        # END reader
      Policies:
        - PolicyName: tagwright
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: ReadsForTheCli
                Effect: Allow
                Action:
                  - backup:ListBackupVaults
                  - backup:ListRecoveryPointsByBackupVault
                  - dynamodb:DescribeContinuousBackups
                  - dynamodb:ListBackups
                  - fsx:DescribeBackups
                  - iam:GetAccountAuthorizationDetails
                  - organizations:DescribeEffectivePolicy
                  - rds:DescribeDBClusterSnapshots
                  - rds:DescribeDBClusters
                  - rds:DescribeDBInstances
                  - rds:DescribeDBSnapshots
                  - redshift:DescribeClusterSnapshots
                Resource: "*"

  Reads:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasRoles
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: ListingsTakeNoResource
            Effect: Allow
            Action:
              - s3:ListAllMyBuckets
              - ssm:DescribeInstanceInformation
              - ssm:DescribeActivations
              - dlm:GetLifecyclePolicies
              - tag:GetResources
              - backup:ListBackupPlans
            Resource: "*"
          - Sid: DoctorAndFindCreators
            Effect: Allow
            Action: [cloudformation:DescribeStacks, cloudformation:ListStacks, cloudtrail:LookupEvents]
            Resource: "*"
          # An organization's trail belongs to the management account, so these cannot be limited to this account.
          - Sid: DoctorChecksTheTrail
            Effect: Allow
            Action: [cloudtrail:DescribeTrails, cloudtrail:GetTrailStatus, cloudtrail:GetEventSelectors]
            Resource: "*"
          - Sid: Buckets
            Effect: Allow
            Action:
              - s3:GetBucketAbac
              - s3:GetBucketVersioning
              - s3:GetLifecycleConfiguration
              - s3:ListBucketVersions
              - s3:ListTagsForResource
            Resource: !Sub arn:${AWS::Partition}:s3:::*
          - Sid: Nodes
            Effect: Allow
            Action: ssm:ListTagsForResource
            Resource: !Sub arn:${AWS::Partition}:ssm:*:${AWS::AccountId}:managed-instance/mi-*
          - Sid: Policies
            Effect: Allow
            Action: dlm:GetLifecyclePolicy
            Resource: !Sub arn:${AWS::Partition}:dlm:*:${AWS::AccountId}:policy/*
          - Sid: SeeWhatIsBackedUp
            Effect: Allow
            Action: [backup:ListBackupSelections, backup:GetBackupSelection]
            Resource: !Sub arn:${AWS::Partition}:backup:*:${AWS::AccountId}:backup-plan:*
          # Recycle Bin rules select snapshots and AMIs by tag, so tagwright reads them before it changes a tag.
          - !If
            - GrantsEc2
            - {Sid: ListRecycleBinRules, Effect: Allow, Action: "rbin:ListRules", Resource: "*"}
            - !Ref AWS::NoValue
          - !If
            - GrantsEc2
            - Sid: ReadRecycleBinRules
              Effect: Allow
              Action: rbin:GetRule
              Resource: !Sub arn:${AWS::Partition}:rbin:*:${AWS::AccountId}:rule/*
            - !Ref AWS::NoValue
          - Sid: FindTheDlmRole
            Effect: Allow
            Action: ssm:GetParameter
            Resource: !Sub arn:${AWS::Partition}:ssm:*:${AWS::AccountId}:parameter/${Owner}/dlm-role

  # This role is kept when the stack is deleted, because DLM's backups would stop without it. It has no fixed name,
  # because a leftover role with that name would block the next deploy.
  DlmRole:
    Type: AWS::IAM::Role
    Condition: HasRoles
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: dlm.amazonaws.com}}
      PermissionsBoundary: !If
        - HasBoundary
        - !Sub
          - arn:${Rest}
          - Rest: !Select [1, !Split ["arn:", !Sub "${PermissionsBoundary}arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundary}"]]
        - !Ref AWS::NoValue
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSDataLifecycleManagerServiceRole
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSDataLifecycleManagerServiceRoleForAMIManagement

  DlmRoleParameter:
    Type: AWS::SSM::Parameter
    Condition: HasRoles
    Properties:
      Name: !Sub /${Owner}/dlm-role
      Type: String
      Value: !GetAtt DlmRole.Arn

  # Each region's stack creates its own forwarding role, so that no stack has to wait for another region's stack.
  ForwardingRole:
    Type: AWS::IAM::Role
    Condition: Forwards
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: events.amazonaws.com}}
      PermissionsBoundary: !If
        - HasBoundary
        - !Sub
          - arn:${Rest}
          - Rest: !Select [1, !Split ["arn:", !Sub "${PermissionsBoundary}arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundary}"]]
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: forward
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members

  BucketCreated:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      State: ENABLED
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [aws.s3]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          eventName: [CreateBucket]
          errorCode: [{exists: false}]
      Targets:
        - Id: Hub
          Arn: !Sub arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members
          RoleArn: !GetAtt ForwardingRole.Arn

  NodeRegistered:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      State: ENABLED
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [aws.ssm]
        detail-type: [SSM Managed Instance Registration]
      Targets:
        - Id: Hub
          Arn: !Sub arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members
          RoleArn: !GetAtt ForwardingRole.Arn

  NodeRegisteredInTrail:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      State: ENABLED
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [aws.ssm]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          eventName: [RegisterManagedInstance]
          errorCode: [{exists: false}]
      Targets:
        - Id: Hub
          Arn: !Sub arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members
          RoleArn: !GetAtt ForwardingRole.Arn

  PolicyStateChanged:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      State: ENABLED
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [aws.dlm]
        detail-type: [DLM Policy State Change]
      Targets:
        - Id: Hub
          Arn: !Sub arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members
          RoleArn: !GetAtt ForwardingRole.Arn

  BucketDrifted:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      State: !If [RepairsDrift, ENABLED, DISABLED]
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [aws.s3]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          eventName:
            - PutBucketTagging
            - DeleteBucketTagging
            - TagResource
            - UntagResource
            - PutBucketLifecycle
            - DeleteBucketLifecycle
          errorCode: [{exists: false}]
          userIdentity:
            sessionContext:
              sessionIssuer:
                arn:
                  - anything-but: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${MemberRole}
                  - exists: false
      Targets:
        - Id: Hub
          Arn: !Sub arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members
          RoleArn: !GetAtt ForwardingRole.Arn

  NodeDrifted:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      State: !If [RepairsDrift, ENABLED, DISABLED]
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [aws.ssm]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          eventName: [AddTagsToResource, RemoveTagsFromResource]
          errorCode: [{exists: false}]
          userIdentity:
            sessionContext:
              sessionIssuer:
                arn:
                  - anything-but: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${MemberRole}
                  - exists: false
      Targets:
        - Id: Hub
          Arn: !Sub arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members
          RoleArn: !GetAtt ForwardingRole.Arn

  # The IAM policies and EventBridge rules for the resource types that each value of Reach adds.
  # BEGIN reaches, written by generate/run
  Ec2Reads1:
    Type: AWS::IAM::ManagedPolicy
    Condition: GrantsEc2
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - ec2:DescribeAddresses
              - ec2:DescribeImages
              - ec2:DescribeInstances
              - ec2:DescribeLaunchTemplates
              - ec2:DescribeNatGateways
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSecurityGroups
              - ec2:DescribeSnapshots
              - ec2:DescribeSubnets
              - ec2:DescribeTransitGateways
              - ec2:DescribeVolumes
              - ec2:DescribeVpcEndpoints
              - ec2:DescribeVpcs
              - ec2:DescribeVpnConnections
            Resource: ["*"]

  OthersReads1:
    Type: AWS::IAM::ManagedPolicy
    Condition: GrantsAll
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - airflow:ListEnvironments
              - backup:ListBackupVaults
              - cloudfront:ListDistributions
              - cloudwatch:DescribeAlarms
              - dynamodb:ListTables
              - ecr:DescribeRepositories
              - ecs:ListClusters
              - ecs:ListServices
              - eks:ListClusters
              - elasticache:DescribeCacheClusters
              - elasticache:DescribeReplicationGroups
              - elasticfilesystem:DescribeFileSystems
              - elasticloadbalancing:DescribeLoadBalancers
              - elasticloadbalancing:DescribeTags
              - elasticloadbalancing:DescribeTargetGroups
              - elasticmapreduce:ListClusters
              - es:ListDomainNames
              - events:ListEventBuses
              - events:ListRules
              - firehose:ListDeliveryStreams
              - fsx:DescribeFileSystems
              - glue:ListJobs
              - kafka:ListClustersV2
              - kinesis:ListStreams
              - kms:ListKeys
              - lambda:ListFunctions
              - logs:DescribeLogGroups
              - mq:ListBrokers
              - rds:DescribeDBClusterSnapshots
              - rds:DescribeDBClusters
              - rds:DescribeDBInstances
              - rds:DescribeDBSnapshots
              - redshift:DescribeClusters
              - route53:ListHostedZones
              - sagemaker:ListEndpoints
              - sagemaker:ListNotebookInstances
              - secretsmanager:ListSecrets
              - sns:ListTopics
              - sqs:ListQueues
              - states:ListStateMachines
            Resource: ["*"]
          - Effect: Allow
            Action: [airflow:ListTagsForResource]
            Resource: [!Sub "arn:${AWS::Partition}:airflow:*:${AWS::AccountId}:environment/*"]
          - Effect: Allow
            Action: [backup:ListTags]
            Resource: [!Sub "arn:${AWS::Partition}:backup:*:${AWS::AccountId}:backup-vault:*"]
          - Effect: Allow
            Action: [cloudfront:ListTagsForResource]
            Resource: [!Sub "arn:${AWS::Partition}:cloudfront::${AWS::AccountId}:distribution/*"]
          - Effect: Allow
            Action: [cloudwatch:ListTagsForResource]
            Resource: [!Sub "arn:${AWS::Partition}:cloudwatch:*:${AWS::AccountId}:alarm:*"]
          - Effect: Allow
            Action: [dynamodb:ListTagsOfResource]
            Resource: [!Sub "arn:${AWS::Partition}:dynamodb:*:${AWS::AccountId}:table/*"]
          - Effect: Allow
            Action: [ecr:ListTagsForResource]
            Resource: [!Sub "arn:${AWS::Partition}:ecr:*:${AWS::AccountId}:repository/*"]
          - Effect: Allow
            Action: [ecs:DescribeClusters]
            Resource: [!Sub "arn:${AWS::Partition}:ecs:*:${AWS::AccountId}:cluster/*"]
          - Effect: Allow
            Action: [ecs:ListTagsForResource]
            Resource:
              - !Sub "arn:${AWS::Partition}:ecs:*:${AWS::AccountId}:cluster/*"
              - !Sub "arn:${AWS::Partition}:ecs:*:${AWS::AccountId}:service/*"
          - Effect: Allow
            Action: [ecs:DescribeServices]
            Resource: [!Sub "arn:${AWS::Partition}:ecs:*:${AWS::AccountId}:service/*"]
          - Effect: Allow
            Action: [eks:ListTagsForResource]
            Resource: [!Sub "arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*"]
          - Effect: Allow
            Action: [elasticache:ListTagsForResource]
            Resource:
              - !Sub "arn:${AWS::Partition}:elasticache:*:${AWS::AccountId}:cluster:*"
              - !Sub "arn:${AWS::Partition}:elasticache:*:${AWS::AccountId}:replicationgroup:*"
          - Effect: Allow
            Action: [elasticmapreduce:DescribeCluster]
            Resource: [!Sub "arn:${AWS::Partition}:elasticmapreduce:*:${AWS::AccountId}:cluster/*"]
          - Effect: Allow
            Action: [es:ListTags]
            Resource: [!Sub "arn:${AWS::Partition}:es:*:${AWS::AccountId}:domain/*"]
          - Effect: Allow
            Action: [events:DescribeRule, events:ListTagsForResource]
            Resource: [!Sub "arn:${AWS::Partition}:events:*:${AWS::AccountId}:rule/*"]
          - Effect: Allow
            Action: [firehose:ListTagsForDeliveryStream]
            Resource: [!Sub "arn:${AWS::Partition}:firehose:*:${AWS::AccountId}:deliverystream/*"]
          - Effect: Allow
            Action: [fsx:ListTagsForResource]
            Resource: [!Sub "arn:${AWS::Partition}:fsx:*:${AWS::AccountId}:file-system/*"]
          - Effect: Allow
            Action: [glue:GetTags]
            Resource: [!Sub "arn:${AWS::Partition}:glue:*:${AWS::AccountId}:job/*"]
          - Effect: Allow
            Action: [kafka:ListTagsForResource]
            Resource: [!Sub "arn:${AWS::Partition}:kafka:*:${AWS::AccountId}:cluster/*"]
          - Effect: Allow
            Action: [kinesis:ListTagsForStream]
            Resource: [!Sub "arn:${AWS::Partition}:kinesis:*:${AWS::AccountId}:stream/*"]
          - Effect: Allow
            Action: [kms:DescribeKey, kms:ListResourceTags]
            Resource: [!Sub "arn:${AWS::Partition}:kms:*:${AWS::AccountId}:key/*"]
          - Effect: Allow
            Action: [lambda:ListTags]
            Resource: [!Sub "arn:${AWS::Partition}:lambda:*:${AWS::AccountId}:function:*"]
          - Effect: Allow
            Action: [logs:ListTagsForResource]
            Resource: [!Sub "arn:${AWS::Partition}:logs:*:${AWS::AccountId}:log-group:*"]
          - Effect: Allow
            Action: [mq:ListTags]
            Resource: [!Sub "arn:${AWS::Partition}:mq:*:${AWS::AccountId}:broker:*"]
          - Effect: Allow
            Action: [route53:ListTagsForResource]
            Resource: [!Sub "arn:${AWS::Partition}:route53:::hostedzone/*"]
          - Effect: Allow
            Action: [sagemaker:ListTags]
            Resource:
              - !Sub "arn:${AWS::Partition}:sagemaker:*:${AWS::AccountId}:endpoint/*"
              - !Sub "arn:${AWS::Partition}:sagemaker:*:${AWS::AccountId}:notebook-instance/*"
          - Effect: Allow
            Action: [secretsmanager:DescribeSecret]
            Resource: [!Sub "arn:${AWS::Partition}:secretsmanager:*:${AWS::AccountId}:secret:*"]
          - Effect: Allow
            Action: [sns:ListTagsForResource]
            Resource: [!Sub "arn:${AWS::Partition}:sns:*:${AWS::AccountId}:*"]
          - Effect: Allow
            Action: [sqs:GetQueueAttributes, sqs:ListQueueTags]
            Resource: [!Sub "arn:${AWS::Partition}:sqs:*:${AWS::AccountId}:*"]
          - Effect: Allow
            Action: [states:ListTagsForResource]
            Resource: [!Sub "arn:${AWS::Partition}:states:*:${AWS::AccountId}:stateMachine:*"]

  ApisReads1:
    Type: AWS::IAM::ManagedPolicy
    Condition: GrantsApis
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [apigateway:GET]
            Resource:
              - !Sub "arn:${AWS::Partition}:apigateway:*::/apis"
              - !Sub "arn:${AWS::Partition}:apigateway:*::/apis/*"
              - !Sub "arn:${AWS::Partition}:apigateway:*::/restapis"
              - !Sub "arn:${AWS::Partition}:apigateway:*::/restapis/*"
              - !Sub "arn:${AWS::Partition}:apigateway:*::/tags/*"

  Ec2Writes1:
    Type: AWS::IAM::ManagedPolicy
    Condition: GrantsEc2
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ec2:CreateTags, ec2:DeleteTags]
            Resource:
              - !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:elastic-ip/*"
              - !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*"
              - !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:launch-template/*"
              - !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:natgateway/*"
              - !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:network-interface/*"
              - !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:security-group/*"
              - !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:subnet/*"
              - !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:transit-gateway/*"
              - !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:volume/*"
              - !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:vpc-endpoint/*"
              - !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:vpc/*"
              - !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:vpn-connection/*"
              - !Sub "arn:${AWS::Partition}:ec2:*::image/*"
              - !Sub "arn:${AWS::Partition}:ec2:*::snapshot/*"

  OthersWrites1:
    Type: AWS::IAM::ManagedPolicy
    Condition: GrantsAll
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [airflow:TagResource, airflow:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:airflow:*:${AWS::AccountId}:environment/*"]
          - Effect: Allow
            Action: [backup:TagResource, backup:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:backup:*:${AWS::AccountId}:backup-vault:*"]
          - Effect: Allow
            Action: [cloudfront:TagResource, cloudfront:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:cloudfront::${AWS::AccountId}:distribution/*"]
          - Effect: Allow
            Action: [cloudwatch:TagResource, cloudwatch:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:cloudwatch:*:${AWS::AccountId}:alarm:*"]
          - Effect: Allow
            Action: [dynamodb:TagResource, dynamodb:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:dynamodb:*:${AWS::AccountId}:table/*"]
          - Effect: Allow
            Action: [ecr:TagResource, ecr:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:ecr:*:${AWS::AccountId}:repository/*"]
          - Effect: Allow
            Action: [ecs:TagResource, ecs:UntagResource]
            Resource:
              - !Sub "arn:${AWS::Partition}:ecs:*:${AWS::AccountId}:cluster/*"
              - !Sub "arn:${AWS::Partition}:ecs:*:${AWS::AccountId}:service/*"
          - Effect: Allow
            Action: [eks:TagResource, eks:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*"]
          - Effect: Allow
            Action: [elasticache:AddTagsToResource, elasticache:RemoveTagsFromResource]
            Resource:
              - !Sub "arn:${AWS::Partition}:elasticache:*:${AWS::AccountId}:cluster:*"
              - !Sub "arn:${AWS::Partition}:elasticache:*:${AWS::AccountId}:replicationgroup:*"
          - Effect: Allow
            Action: [elasticfilesystem:TagResource, elasticfilesystem:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:elasticfilesystem:*:${AWS::AccountId}:file-system/*"]
          - Effect: Allow
            Action: [elasticloadbalancing:AddTags, elasticloadbalancing:RemoveTags]
            Resource:
              - !Sub "arn:${AWS::Partition}:elasticloadbalancing:*:${AWS::AccountId}:loadbalancer/*"
              - !Sub "arn:${AWS::Partition}:elasticloadbalancing:*:${AWS::AccountId}:targetgroup/*"
          - Effect: Allow
            Action: [elasticmapreduce:AddTags, elasticmapreduce:RemoveTags]
            Resource: [!Sub "arn:${AWS::Partition}:elasticmapreduce:*:${AWS::AccountId}:cluster/*"]
          - Effect: Allow
            Action: [es:AddTags, es:RemoveTags]
            Resource: [!Sub "arn:${AWS::Partition}:es:*:${AWS::AccountId}:domain/*"]
          - Effect: Allow
            Action: [events:TagResource, events:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:events:*:${AWS::AccountId}:rule/*"]
          - Effect: Allow
            Action: [firehose:TagDeliveryStream, firehose:UntagDeliveryStream]
            Resource: [!Sub "arn:${AWS::Partition}:firehose:*:${AWS::AccountId}:deliverystream/*"]
          - Effect: Allow
            Action: [fsx:TagResource, fsx:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:fsx:*:${AWS::AccountId}:file-system/*"]
          - Effect: Allow
            Action: [glue:TagResource, glue:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:glue:*:${AWS::AccountId}:job/*"]
          - Effect: Allow
            Action: [kafka:TagResource, kafka:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:kafka:*:${AWS::AccountId}:cluster/*"]
          - Effect: Allow
            Action: [kinesis:AddTagsToStream, kinesis:RemoveTagsFromStream]
            Resource: [!Sub "arn:${AWS::Partition}:kinesis:*:${AWS::AccountId}:stream/*"]
          - Effect: Allow
            Action: [kms:TagResource, kms:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:kms:*:${AWS::AccountId}:key/*"]
          - Effect: Allow
            Action: [lambda:TagResource, lambda:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:lambda:*:${AWS::AccountId}:function:*"]
          - Effect: Allow
            Action: [logs:TagResource, logs:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:logs:*:${AWS::AccountId}:log-group:*"]
          - Effect: Allow
            Action: [mq:CreateTags, mq:DeleteTags]
            Resource: [!Sub "arn:${AWS::Partition}:mq:*:${AWS::AccountId}:broker:*"]
          - Effect: Allow
            Action: [rds:AddTagsToResource, rds:RemoveTagsFromResource]
            Resource:
              - !Sub "arn:${AWS::Partition}:rds:*:${AWS::AccountId}:cluster-snapshot:*"
              - !Sub "arn:${AWS::Partition}:rds:*:${AWS::AccountId}:cluster:*"
              - !Sub "arn:${AWS::Partition}:rds:*:${AWS::AccountId}:db:*"
              - !Sub "arn:${AWS::Partition}:rds:*:${AWS::AccountId}:snapshot:*"
          - Effect: Allow
            Action: [redshift:CreateTags, redshift:DeleteTags]
            Resource: [!Sub "arn:${AWS::Partition}:redshift:*:${AWS::AccountId}:cluster:*"]
          - Effect: Allow
            Action: [route53:ChangeTagsForResource]
            Resource: [!Sub "arn:${AWS::Partition}:route53:::hostedzone/*"]
          - Effect: Allow
            Action: [sagemaker:AddTags, sagemaker:DeleteTags]
            Resource:
              - !Sub "arn:${AWS::Partition}:sagemaker:*:${AWS::AccountId}:endpoint/*"
              - !Sub "arn:${AWS::Partition}:sagemaker:*:${AWS::AccountId}:notebook-instance/*"
          - Effect: Allow
            Action: [secretsmanager:TagResource, secretsmanager:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:secretsmanager:*:${AWS::AccountId}:secret:*"]
          - Effect: Allow
            Action: [sns:TagResource, sns:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:sns:*:${AWS::AccountId}:*"]
          - Effect: Allow
            Action: [sqs:TagQueue, sqs:UntagQueue]
            Resource: [!Sub "arn:${AWS::Partition}:sqs:*:${AWS::AccountId}:*"]
          - Effect: Allow
            Action: [states:TagResource, states:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:states:*:${AWS::AccountId}:stateMachine:*"]

  ApisWrites1:
    Type: AWS::IAM::ManagedPolicy
    Condition: GrantsApis
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [apigateway:PATCH]
            Resource:
              - !Sub "arn:${AWS::Partition}:apigateway:*::/apis/*"
              - !Sub "arn:${AWS::Partition}:apigateway:*::/restapis/*"
          - Effect: Allow
            Action: [apigateway:DELETE, apigateway:POST, apigateway:PUT]
            Resource: [!Sub "arn:${AWS::Partition}:apigateway:*::/tags/*"]

  Ec2Called1:
    Type: AWS::Events::Rule
    Condition: ForwardsEc2
    Properties:
      State: ENABLED
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [{prefix: aws.}]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          errorCode: [{exists: false}]
          eventSource: [ec2.amazonaws.com]
          eventName:
            - AllocateAddress
            - AssociateAddress
            - AttachNetworkInterface
            - AttachVolume
            - CopyImage
            - CopySnapshot
            - CopyVolumes
            - CreateDefaultVpc
            - CreateFleet
            - CreateImage
            - CreateLaunchTemplate
            - CreateNatGateway
            - CreateNetworkInterface
            - CreateSecurityGroup
            - CreateSnapshot
            - CreateSnapshots
            - CreateSubnet
            - CreateTransitGateway
            - CreateVolume
            - CreateVpc
            - CreateVpcEndpoint
            - CreateVpnConnection
            - RegisterImage
            - RunInstances
      Targets:
        - Id: Hub
          Arn: !Sub "arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members"
          RoleArn: !GetAtt ForwardingRole.Arn

  Ec2Notified:
    Type: AWS::Events::Rule
    Condition: ForwardsEc2
    Properties:
      State: ENABLED
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [aws.ec2]
        detail-type:
          - EC2 Instance State-change Notification
          - EBS Volume Notification
          - EBS Snapshot Notification
          - EBS Multi-Volume Snapshots Completion Status
        detail:
          result: [{anything-but: failed}, {exists: false}]
          $or:
            - {state: [running]}
            - {event: [createVolume, attachVolume, createSnapshot, copySnapshot, createSnapshots]}
      Targets:
        - Id: Hub
          Arn: !Sub "arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members"
          RoleArn: !GetAtt ForwardingRole.Arn

  Ec2Drifted:
    Type: AWS::Events::Rule
    Condition: ForwardsEc2
    Properties:
      State: !If [RepairsDrift, ENABLED, DISABLED]
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [aws.tag]
        detail-type: [Tag Change on Resource]
        detail: {service: [ec2]}
      Targets:
        - Id: Hub
          Arn: !Sub "arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members"
          RoleArn: !GetAtt ForwardingRole.Arn

  OthersCalled1:
    Type: AWS::Events::Rule
    Condition: ForwardsAll
    Properties:
      State: ENABLED
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [{prefix: aws.}]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          errorCode: [{exists: false}]
          $or:
            - {eventSource: [airflow.amazonaws.com], eventName: [CreateEnvironment]}
            - {eventSource: [amazonmq.amazonaws.com], eventName: [CreateBroker]}
            - eventSource: [backup.amazonaws.com]
              eventName: [CreateBackupVault, CreateLogicallyAirGappedBackupVault]
            - eventSource: [cloudfront.amazonaws.com]
              eventName: [CopyDistribution, CreateDistribution, CreateDistributionWithTags]
            - eventSource: [dynamodb.amazonaws.com]
              eventName: [CreateTable, ImportTable, RestoreTableFromBackup, RestoreTableToPointInTime]
            - {eventSource: [ecr.amazonaws.com], eventName: [CreateRepository]}
            - {eventSource: [ecs.amazonaws.com], eventName: [CreateCluster, CreateService]}
            - {eventSource: [eks.amazonaws.com], eventName: [CreateCluster]}
            - {eventSource: [elasticache.amazonaws.com], eventName: [CreateCacheCluster, CreateReplicationGroup]}
            - {eventSource: [elasticfilesystem.amazonaws.com], eventName: [CreateFileSystem]}
            - {eventSource: [elasticloadbalancing.amazonaws.com], eventName: [CreateLoadBalancer, CreateTargetGroup]}
            - {eventSource: [elasticmapreduce.amazonaws.com], eventName: [RunJobFlow]}
            - {eventSource: [es.amazonaws.com], eventName: [CreateDomain, CreateElasticsearchDomain]}
            - {eventSource: [events.amazonaws.com], eventName: [PutRule]}
            - {eventSource: [firehose.amazonaws.com], eventName: [CreateDeliveryStream]}
            - {eventSource: [fsx.amazonaws.com], eventName: [CreateFileSystem, CreateFileSystemFromBackup]}
            - {eventSource: [glue.amazonaws.com], eventName: [CreateJob]}
            - {eventSource: [kafka.amazonaws.com], eventName: [CreateCluster, CreateClusterV2]}
            - {eventSource: [kinesis.amazonaws.com], eventName: [CreateStream]}
      Targets:
        - Id: Hub
          Arn: !Sub "arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members"
          RoleArn: !GetAtt ForwardingRole.Arn

  OthersCalled2:
    Type: AWS::Events::Rule
    Condition: ForwardsAll
    Properties:
      State: ENABLED
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [{prefix: aws.}]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          errorCode: [{exists: false}]
          $or:
            - {eventSource: [kms.amazonaws.com], eventName: [CreateKey, ReplicateKey]}
            - {eventSource: [lambda.amazonaws.com], eventName: [{prefix: CreateFunction2}]}
            - {eventSource: [logs.amazonaws.com], eventName: [CreateLogGroup]}
            - {eventSource: [monitoring.amazonaws.com], eventName: [PutCompositeAlarm, PutLogAlarm, PutMetricAlarm]}
            - eventSource: [rds.amazonaws.com]
              eventName:
                - CopyDBClusterSnapshot
                - CopyDBSnapshot
                - CreateDBCluster
                - CreateDBClusterSnapshot
                - CreateDBInstance
                - CreateDBInstanceReadReplica
                - CreateDBSnapshot
                - RestoreDBClusterFromS3
                - RestoreDBClusterFromSnapshot
                - RestoreDBClusterToPointInTime
                - RestoreDBInstanceFromDBSnapshot
                - RestoreDBInstanceFromS3
                - RestoreDBInstanceToPointInTime
            - {eventSource: [redshift.amazonaws.com], eventName: [CreateCluster, RestoreFromClusterSnapshot]}
            - {eventSource: [route53.amazonaws.com], eventName: [CreateHostedZone]}
            - {eventSource: [sagemaker.amazonaws.com], eventName: [CreateEndpoint, CreateNotebookInstance]}
            - {eventSource: [secretsmanager.amazonaws.com], eventName: [CreateSecret]}
            - {eventSource: [sns.amazonaws.com], eventName: [CreateTopic]}
            - {eventSource: [sqs.amazonaws.com], eventName: [CreateQueue]}
            - {eventSource: [states.amazonaws.com], eventName: [CreateStateMachine]}
      Targets:
        - Id: Hub
          Arn: !Sub "arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members"
          RoleArn: !GetAtt ForwardingRole.Arn

  OthersDrifted:
    Type: AWS::Events::Rule
    Condition: ForwardsAll
    Properties:
      State: !If [RepairsDrift, ENABLED, DISABLED]
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [aws.tag]
        detail-type: [Tag Change on Resource]
        detail:
          service:
            - airflow
            - backup
            - cloudfront
            - cloudwatch
            - dynamodb
            - ecr
            - ecs
            - eks
            - elasticache
            - elasticfilesystem
            - elasticloadbalancing
            - elasticmapreduce
            - es
            - events
            - firehose
            - fsx
            - glue
            - kafka
            - kinesis
            - kms
            - lambda
            - logs
            - mq
            - rds
            - redshift
            - route53
            - sagemaker
            - secretsmanager
            - sns
            - sqs
            - states
      Targets:
        - Id: Hub
          Arn: !Sub "arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members"
          RoleArn: !GetAtt ForwardingRole.Arn

  ApisCalled1:
    Type: AWS::Events::Rule
    Condition: ForwardsApis
    Properties:
      State: ENABLED
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [{prefix: aws.}]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          errorCode: [{exists: false}]
          eventSource: [apigateway.amazonaws.com]
          eventName: [CreateApi, CreateRestApi, ImportApi, ImportRestApi]
      Targets:
        - Id: Hub
          Arn: !Sub "arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members"
          RoleArn: !GetAtt ForwardingRole.Arn

  ApisDrifted:
    Type: AWS::Events::Rule
    Condition: ForwardsApis
    Properties:
      State: !If [RepairsDrift, ENABLED, DISABLED]
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [aws.tag]
        detail-type: [Tag Change on Resource]
        detail: {service: [apigateway]}
      Targets:
        - Id: Hub
          Arn: !Sub "arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members"
          RoleArn: !GetAtt ForwardingRole.Arn
  # END reaches
