AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: tagwright keeps tags, S3 lifecycle rules and EBS snapshot policies in line with one rules table.

Parameters:
  RulesParameter:
    Type: String
    Default: /tagwright/rules
    AllowedPattern: "(/[a-zA-Z0-9_.-]+){2,12}"
    Description: The Parameter Store parameter that holds the rules table. The stack never creates or deletes it.
  Owner:
    Type: String
    Default: tagwright
    AllowedPattern: "(?![aA][wW][sS]$)[a-zA-Z0-9_.-]{1,40}"
    Description: >-
      The name that marks the tags, lifecycle rules and snapshot policies of this installation. If you change it,
      tagwright stops managing everything that it created under the old name.
  Reach:
    Type: String
    Default: none
    AllowedValues: [none, ec2, all]
    Description: >-
      Which resource types the function may tag and receives events for. S3 buckets and SSM hybrid nodes are always
      included.
  TagApis:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: >-
      Whether to tag API Gateway APIs too. Needs Reach=all. The IAM permission for tagging an API also lets the function
      edit it.
  DeniedTagKeys:
    Type: String
    Default: ""
    # IAM compares whole keys, so an entry with a wildcard, or with a space next to a comma, would silently deny
    # nothing.
    AllowedPattern: '([^,*?$\s]+( +[^,*?$\s]+)*(,[^,*?$\s]+( +[^,*?$\s]+)*)*)?'
    ConstraintDescription: must be whole tag keys with no wildcards, separated by commas with no spaces around them
    Description: >-
      Tag keys that the function may never set or remove, separated by commas. List the keys that your IAM policies use
      to grant access.
  Journal:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: >-
      Whether to record every change in a DynamoDB table, for the log and undo commands. Anyone who makes changes with
      the CLI then needs access to that table.
  JournalDays:
    Type: Number
    Default: 400
    MinValue: 1
    MaxValue: 3653
    Description: How many days the journal keeps the record of each change.
  OrganizationId:
    Type: String
    Default: ""
    AllowedPattern: "(o-[a-z0-9]{10,32})?"
    Description: >-
      Set this to manage a whole organization from this stack, which is then called the hub. The function may then read
      AWS Organizations and assume a role in each member account.
  OtherRegions:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether to manage this account's other regions too. Setting OrganizationId also turns this on.
  MemberRole:
    Type: String
    Default: tagwright-member
    AllowedPattern: '[\w+=.@-]{1,57}'
    Description: The name of the IAM role that the function assumes in each member account.
  PermissionsBoundary:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[a-z-]+:iam::(\d{12}|aws):policy/\S+)?'
    Description: The ARN of a permissions boundary for the stack's roles.
  DryRun:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: If true, the function logs what it would change but changes no resource.
  SettleSeconds:
    Type: Number
    Default: 180
    MinValue: 15
    MaxValue: 900
    Description: >-
      How many seconds tagwright waits after someone creates or edits a bucket before it writes the lifecycle rules. The
      wait lets the other tool finish first.
  SweepSchedule:
    Type: String
    Default: rate(1 day)
    AllowedPattern: '(rate|cron)\(.+\)'
    Description: How often tagwright sweeps (checks every resource), which catches anything that a lost event missed.
  SweepConcurrency:
    Type: Number
    Default: 2
    MinValue: 2
    MaxValue: 100
    Description: The maximum number of Lambda invocations that work on sweeps at the same time.
  DriftRepair:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: >-
      Whether to react to events when someone else changes tags or lifecycle rules. If false, the drift is fixed by the
      next sweep.
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
    Description: The function's CPU architecture. Pass the same value to sam build and sam deploy.
  CreateTrail:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: >-
      Whether to create a CloudTrail trail, which most creation events need. Use true only if the region has no trail,
      because a second trail costs money.
  OtherDlmRoleArns:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[a-z-]+:iam::\d{12}:role/[^,*?\s]+(,arn:[a-z-]+:iam::\d{12}:role/[^,*?\s]+)*)?'
    Description: >-
      ARNs of extra IAM roles that snapshot policies in the rules table may use as execution_role_arn, separated by
      commas.
  AlarmEmail:
    Type: String
    Default: ""
    AllowedPattern: '(\S+@\S+)?'
    Description: An email address to notify when one of the stack's alarms fires.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653]
    Description: >-
      How many days to keep the function's log. If Journal is false, the log is the only record of the values that
      tagwright overwrote.

Rules:
  WiderReachNeedsTheJournal:
    RuleCondition: !Not [!Equals [!Ref Reach, none]]
    Assertions:
      - Assert: !Equals [!Ref Journal, "true"]
        AssertDescription: Reach=ec2 and Reach=all need Journal=true, so that tagwright's changes can be undone.
  OtherPlacesNeedTheJournal:
    RuleCondition: !Or [!Not [!Equals [!Ref OrganizationId, ""]], !Equals [!Ref OtherRegions, "true"]]
    Assertions:
      - Assert: !Equals [!Ref Journal, "true"]
        AssertDescription: Managing other accounts or regions needs Journal=true, so that changes can be undone.

Conditions:
  HasMembers: !Not [!Equals [!Ref OrganizationId, ""]]
  IsHub: !Or [!Condition HasMembers, !Equals [!Ref OtherRegions, "true"]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundary, ""]]
  HasJournal: !Equals [!Ref Journal, "true"]
  ReachesEc2: !Not [!Equals [!Ref Reach, none]]
  ReachesAll: !Equals [!Ref Reach, all]
  TagsApis: !Equals [!Ref TagApis, "true"]
  ReachesApis: !And [!Condition ReachesAll, !Condition TagsApis]
  DeniesTagKeys: !Not [!Equals [!Ref DeniedTagKeys, ""]]
  RepairsDrift: !Equals [!Ref DriftRepair, "true"]
  CreatesTrail: !Equals [!Ref CreateTrail, "true"]
  HasOtherDlmRoles: !Not [!Equals [!Ref OtherDlmRoleArns, ""]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

Resources:
  Function:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties:
        Binary: tagwright-lambda
    Properties:
      CodeUri: .
      Handler: bootstrap
      Runtime: provided.al2023
      Architectures: [!Ref Architecture]
      MemorySize: 256
      Timeout: 120
      Role: !GetAtt FunctionRole.Arn
      LoggingConfig: {LogGroup: !Ref Logs}
      # A sweep queues a message for its own next page. Lambda's loop detection would stop that after about 16 pages.
      RecursiveLoop: Allow
      EventInvokeConfig:
        MaximumRetryAttempts: 2
        DestinationConfig:
          OnFailure: {Type: SQS, Destination: !GetAtt FunctionDeadLetters.Arn}
      Environment:
        Variables:
          TAGWRIGHT_RULES_PARAMETER: !Ref RulesParameter
          TAGWRIGHT_OWNER: !Ref Owner
          TAGWRIGHT_DRY_RUN: !Ref DryRun
          TAGWRIGHT_DENIED_TAG_KEYS: !Ref DeniedTagKeys
          TAGWRIGHT_TAG_APIS: !Ref TagApis
          TAGWRIGHT_SETTLE_SECONDS: !Ref SettleSeconds
          TAGWRIGHT_QUEUE_URL: !Ref FollowUpQueue
          TAGWRIGHT_SWEEP_QUEUE_URL: !Ref SweepQueue
          TAGWRIGHT_DLM_ROLE_ARN: !GetAtt DlmRole.Arn
          TAGWRIGHT_JOURNAL_TABLE: !If [HasJournal, !Ref JournalTable, ""]
          TAGWRIGHT_JOURNAL_DAYS: !Ref JournalDays
          TAGWRIGHT_MEMBER_ROLE: !Ref MemberRole
          # `sam local invoke` passes on only the variables that are declared here.
          TAGWRIGHT_DEMO: "false"
          AWS_ENDPOINT_URL: !Ref AWS::NoValue
      Events:
        BucketCreated:
          Type: EventBridgeRule
          Properties:
            DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}
            Pattern:
              account: [!Ref AWS::AccountId]
              source: [aws.s3]
              detail-type: [AWS API Call via CloudTrail]
              detail:
                eventName: [CreateBucket]
                errorCode: [{exists: false}]
        # AWS publishes no sample of this event, so the pattern does not depend on any field in `detail`.
        NodeRegistered:
          Type: EventBridgeRule
          Properties:
            DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}
            Pattern:
              account: [!Ref AWS::AccountId]
              source: [aws.ssm]
              detail-type: [SSM Managed Instance Registration]
        NodeRegisteredInTrail:
          Type: EventBridgeRule
          Properties:
            DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}
            Pattern:
              account: [!Ref AWS::AccountId]
              source: [aws.ssm]
              detail-type: [AWS API Call via CloudTrail]
              detail:
                eventName: [RegisterManagedInstance]
                errorCode: [{exists: false}]
        TableChanged:
          Type: EventBridgeRule
          Properties:
            DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}
            Pattern:
              account: [!Ref AWS::AccountId]
              source: [aws.ssm]
              detail-type: [Parameter Store Change]
              detail:
                name: [!Ref RulesParameter]
        PolicyStateChanged:
          Type: EventBridgeRule
          Properties:
            DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}
            Pattern:
              account: [!Ref AWS::AccountId]
              source: [aws.dlm]
              detail-type: [DLM Policy State Change]
        # This pattern excludes the function's own writes. Otherwise every write in a sweep would invoke the function
        # again.
        BucketDrifted:
          Type: EventBridgeRule
          Properties:
            State: !If [RepairsDrift, ENABLED, DISABLED]
            DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}
            Pattern:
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
                      arn: [{anything-but: !GetAtt FunctionRole.Arn}, {exists: false}]
        NodeDrifted:
          Type: EventBridgeRule
          Properties:
            State: !If [RepairsDrift, ENABLED, DISABLED]
            DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}
            Pattern:
              account: [!Ref AWS::AccountId]
              source: [aws.ssm]
              detail-type: [AWS API Call via CloudTrail]
              detail:
                eventName: [AddTagsToResource, RemoveTagsFromResource]
                errorCode: [{exists: false}]
                userIdentity:
                  sessionContext:
                    sessionIssuer:
                      arn: [{anything-but: !GetAtt FunctionRole.Arn}, {exists: false}]
        Schedule:
          Type: Schedule
          Properties:
            Schedule: !Ref SweepSchedule
            DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}
        # Concurrency is limited on each queue's event source mapping, because a new AWS account's Lambda quota is too
        # low to allow reserved concurrency.
        FollowUps:
          Type: SQS
          Properties:
            Queue: !GetAtt FollowUpQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 4}
        Sweeps:
          Type: SQS
          Properties:
            Queue: !GetAtt SweepQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref SweepConcurrency}

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  FunctionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      # These are managed policies because IAM limits all of a role's inline policies to 10,240 characters in total.
      ManagedPolicyArns:
        # BEGIN policies, written by generate/run
        - !If [ReachesEc2, !Ref Ec2Rights1, !Ref AWS::NoValue]
        - !If [ReachesAll, !Ref OthersRights1, !Ref AWS::NoValue]
        - !If [ReachesAll, !Ref OthersRights2, !Ref AWS::NoValue]
        - !If [ReachesApis, !Ref ApisRights1, !Ref AWS::NoValue]
        # END policies
      Policies:
        - PolicyName: tagwright
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Log
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Sid: ReadTheTable
                Effect: Allow
                Action: [ssm:GetParameter, ssm:GetParameters]
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${RulesParameter}
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${RulesParameter}/parts/*
              - Sid: ListAndCreateTakeNoResource
                Effect: Allow
                Action:
                  - s3:ListAllMyBuckets
                  - ssm:DescribeInstanceInformation
                  - ssm:DescribeActivations
                  - dlm:GetLifecyclePolicies
                  - dlm:CreateLifecyclePolicy
                  - tag:GetResources
                  - backup:ListBackupPlans
                Resource: "*"
              - Sid: Buckets
                Effect: Allow
                Action:
                  - s3:ListTagsForResource
                  - s3:TagResource
                  - s3:UntagResource
                  - s3:GetLifecycleConfiguration
                  - s3:PutLifecycleConfiguration
                  - s3:GetBucketAbac
                  - s3:GetBucketVersioning
                  - s3:ListBucketVersions
                Resource: !Sub arn:${AWS::Partition}:s3:::*
              - Sid: Nodes
                Effect: Allow
                Action: [ssm:ListTagsForResource, ssm:AddTagsToResource, ssm:RemoveTagsFromResource]
                Resource: !Sub
                  - arn:${AWS::Partition}:ssm:${Region}:${AWS::AccountId}:managed-instance/mi-*
                  - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - Sid: Policies
                Effect: Allow
                Action:
                  - dlm:GetLifecyclePolicy
                  - dlm:TagResource
                  - dlm:UntagResource
                  - dlm:UpdateLifecyclePolicy
                  - dlm:DeleteLifecyclePolicy
                Resource: !Sub
                  - arn:${AWS::Partition}:dlm:${Region}:${AWS::AccountId}:policy/*
                  - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - Sid: SeeWhatIsBackedUp
                Effect: Allow
                Action: [backup:ListBackupSelections, backup:GetBackupSelection]
                Resource: !Sub
                  - arn:${AWS::Partition}:backup:${Region}:${AWS::AccountId}:backup-plan:*
                  - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              # Recycle Bin rules select snapshots and AMIs by tag, so tagwright reads them before it changes a tag.
              - !If
                - ReachesEc2
                - {Sid: ListRecycleBinRules, Effect: Allow, Action: "rbin:ListRules", Resource: "*"}
                - !Ref AWS::NoValue
              - !If
                - ReachesEc2
                - Sid: ReadRecycleBinRules
                  Effect: Allow
                  Action: rbin:GetRule
                  Resource: !Sub
                    - arn:${AWS::Partition}:rbin:${Region}:${AWS::AccountId}:rule/*
                    - {Region: !If [IsHub, "*", !Ref AWS::Region]}
                - !Ref AWS::NoValue
              - Sid: PassTheDlmRole
                Effect: Allow
                Action: iam:PassRole
                Resource: !GetAtt DlmRole.Arn
              - !If
                - HasOtherDlmRoles
                - {Sid: PassOtherDlmRoles, Effect: Allow, Action: "iam:PassRole", Resource: !Split [",", !Ref OtherDlmRoleArns]}
                - !Ref AWS::NoValue
              - Sid: Work
                Effect: Allow
                # On AWS, the wildcard matches only SendMessage. Emulators also require SendMessageBatch.
                Action: [sqs:SendMessage*, sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: [!GetAtt FollowUpQueue.Arn, !GetAtt SweepQueue.Arn]
              - Sid: ReportFailure
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt FunctionDeadLetters.Arn
              - !If
                - HasJournal
                - {Sid: Journal, Effect: Allow, Action: ["dynamodb:PutItem", "dynamodb:Query"], Resource: !GetAtt JournalTable.Arn}
                - !Ref AWS::NoValue
              - !If
                - HasMembers
                - Sid: ReadTheOrganization
                  Effect: Allow
                  Action:
                    - organizations:ListAccounts
                    - organizations:DescribeAccount
                    - organizations:ListParents
                    - organizations:DescribeOrganizationalUnit
                    - organizations:ListTagsForResource
                  Resource: "*"
                - !Ref AWS::NoValue
              - !If
                - HasMembers
                - Sid: EnterMembers
                  Effect: Allow
                  Action: sts:AssumeRole
                  Resource: !Sub arn:${AWS::Partition}:iam::*:role/${MemberRole}
                  Condition:
                    StringEquals: {"aws:ResourceOrgID": !Ref OrganizationId}
                - !Ref AWS::NoValue
              # This comparison ignores case, because IAM policies that grant access by tag also ignore a key's case.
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

  DlmRole:
    Type: AWS::IAM::Role
    # Keep this role when the stack is deleted. The DLM policies remain, and without the role their backups would stop.
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: dlm.amazonaws.com}}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSDataLifecycleManagerServiceRole
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSDataLifecycleManagerServiceRoleForAMIManagement

  JournalTable:
    Type: AWS::DynamoDB::Table
    Condition: HasJournal
    # Keep the journal when the stack is deleted, because the changes that it records remain in the account.
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      AttributeDefinitions:
        - {AttributeName: resource, AttributeType: S}
        - {AttributeName: at, AttributeType: S}
        - {AttributeName: time_shard, AttributeType: S}
        - {AttributeName: version_shard, AttributeType: S}
        - {AttributeName: run_shard, AttributeType: S}
      KeySchema: [{AttributeName: resource, KeyType: HASH}, {AttributeName: at, KeyType: RANGE}]
      GlobalSecondaryIndexes:
        - IndexName: ByTime
          KeySchema: [{AttributeName: time_shard, KeyType: HASH}, {AttributeName: at, KeyType: RANGE}]
          Projection: {ProjectionType: ALL}
        - IndexName: ByVersion
          KeySchema: [{AttributeName: version_shard, KeyType: HASH}, {AttributeName: at, KeyType: RANGE}]
          Projection: {ProjectionType: ALL}
        - IndexName: ByRun
          KeySchema: [{AttributeName: run_shard, KeyType: HASH}, {AttributeName: at, KeyType: RANGE}]
          Projection: {ProjectionType: ALL}

  FollowUpQueue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      DelaySeconds: !Ref SettleSeconds
      VisibilityTimeout: 720 # six times the function's timeout
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      RedrivePolicy: {deadLetterTargetArn: !GetAtt FollowUpDeadLetters.Arn, maxReceiveCount: 5}

  SweepQueue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      VisibilityTimeout: 720
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      RedrivePolicy: {deadLetterTargetArn: !GetAtt SweepDeadLetters.Arn, maxReceiveCount: 5}

  BusDeadLetters:
    Type: AWS::SQS::Queue
    Properties: {MessageRetentionPeriod: 1209600, SqsManagedSseEnabled: true}

  FunctionDeadLetters:
    Type: AWS::SQS::Queue
    Properties: {MessageRetentionPeriod: 1209600, SqsManagedSseEnabled: true}

  FollowUpDeadLetters:
    Type: AWS::SQS::Queue
    Properties: {FifoQueue: true, MessageRetentionPeriod: 1209600, SqsManagedSseEnabled: true}

  SweepDeadLetters:
    Type: AWS::SQS::Queue
    Properties: {FifoQueue: true, MessageRetentionPeriod: 1209600, SqsManagedSseEnabled: true}

  BusDeadLettersPolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref BusDeadLetters]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt BusDeadLetters.Arn
            Condition:
              ArnLike:
                aws:SourceArn:
                  - !GetAtt FunctionBucketCreated.Arn
                  - !GetAtt FunctionNodeRegistered.Arn
                  - !GetAtt FunctionNodeRegisteredInTrail.Arn
                  - !GetAtt FunctionTableChanged.Arn
                  - !GetAtt FunctionPolicyStateChanged.Arn
                  - !GetAtt FunctionBucketDrifted.Arn
                  - !GetAtt FunctionNodeDrifted.Arn
                  - !GetAtt FunctionSchedule.Arn
                  - !If [IsHub, !GetAtt MemberEvents.Arn, !Ref AWS::NoValue]
                  # BEGIN senders, written by generate/run
                  - !If [ReachesEc2, !GetAtt Ec2Called1.Arn, !Ref AWS::NoValue]
                  - !If [ReachesEc2, !GetAtt Ec2Notified.Arn, !Ref AWS::NoValue]
                  - !If [ReachesEc2, !GetAtt Ec2Drifted.Arn, !Ref AWS::NoValue]
                  - !If [ReachesAll, !GetAtt OthersCalled1.Arn, !Ref AWS::NoValue]
                  - !If [ReachesAll, !GetAtt OthersCalled2.Arn, !Ref AWS::NoValue]
                  - !If [ReachesAll, !GetAtt OthersDrifted.Arn, !Ref AWS::NoValue]
                  - !If [ReachesApis, !GetAtt ApisCalled1.Arn, !Ref AWS::NoValue]
                  - !If [ReachesApis, !GetAtt ApisDrifted.Arn, !Ref AWS::NoValue]
                  # END senders
                  # The rules of the stack that `tagwright stack` prints.
                  - !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/${Owner}-reach-*
                  - !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/${Owner}-members/${Owner}-reach-*

  # Member accounts forward events to this bus rather than to a queue. On a bus, a sender cannot forge the `account`
  # field or an `aws.` source.
  MemberBus:
    Type: AWS::Events::EventBus
    Condition: IsHub
    Properties:
      Name: !Sub ${Owner}-members
      Policy: !If
        - HasMembers
        - Version: "2012-10-17"
          Statement:
            - Sid: Members
              Effect: Allow
              Principal: "*"
              Action: events:PutEvents
              Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/${Owner}-members
              Condition:
                StringEquals: {"aws:PrincipalOrgID": !Ref OrganizationId}
        - !Ref AWS::NoValue

  # This is the only rule on the member bus. It does not match scheduled events or Parameter Store changes, so a member
  # account cannot start a sweep.
  MemberEvents:
    Type: AWS::Events::Rule
    Condition: IsHub
    Properties:
      EventBusName: !Ref MemberBus
      State: ENABLED
      EventPattern:
        # BEGIN forwarded, written by generate/run
        source:
          - aws.airflow
          - aws.amazonmq
          - aws.backup
          - aws.cloudfront
          - aws.dlm
          - aws.dynamodb
          - aws.ec2
          - aws.ecr
          - aws.ecs
          - aws.eks
          - aws.elasticache
          - aws.elasticfilesystem
          - aws.elasticloadbalancing
          - aws.elasticmapreduce
          - aws.es
          - aws.events
          - aws.firehose
          - aws.fsx
          - aws.glue
          - aws.kafka
          - aws.kinesis
          - aws.kms
          - aws.lambda
          - aws.logs
          - aws.monitoring
          - aws.rds
          - aws.redshift
          - aws.route53
          - aws.s3
          - aws.sagemaker
          - aws.secretsmanager
          - aws.sns
          - aws.sqs
          - aws.ssm
          - aws.states
          - aws.tag
          - !If [TagsApis, aws.apigateway, !Ref AWS::NoValue]
        detail-type:
          - AWS API Call via CloudTrail
          - SSM Managed Instance Registration
          - DLM Policy State Change
          - EC2 Instance State-change Notification
          - EBS Volume Notification
          - EBS Snapshot Notification
          - EBS Multi-Volume Snapshots Completion Status
          - Tag Change on Resource
        # END forwarded
      Targets: [{Id: Function, Arn: !GetAtt Function.Arn, DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}}]

  MemberEventsPermission:
    Type: AWS::Lambda::Permission
    Condition: IsHub
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Function
      Principal: events.amazonaws.com
      SourceArn: !GetAtt MemberEvents.Arn

  # The topic is not encrypted, because CloudWatch cannot publish to a topic that uses the AWS managed key.
  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmEmailSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail}

  BusDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An event did not reach tagwright. Read the log, fix the cause, then run `tagwright redrive`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt BusDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FunctionDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: tagwright failed on an event. Read the log, fix the cause, then run `tagwright redrive`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt FunctionDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FollowUpDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A follow-up kept failing. Read the log, fix the cause, then run `tagwright redrive`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt FollowUpDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SweepDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Part of a sweep kept failing. Read the log, fix the cause, then run `tagwright redrive`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt SweepDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  OldFollowUpAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: IsHub
    Properties:
      AlarmDescription: A follow-up has waited half an hour. Search the log for failures, and check for throttling.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt FollowUpQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 1800
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  OldSweepAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: IsHub
    Properties:
      AlarmDescription: Part of a sweep has waited two hours. Search the log for failures, or raise SweepConcurrency.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt SweepQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 7200
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  InvalidTableAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The rules table is missing or invalid, so nothing is being changed. Run `tagwright doctor`.
      Namespace: tagwright
      MetricName: InvalidTable
      Dimensions: [{Name: FunctionName, Value: !Ref Function}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ContestedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasJournal
    Properties:
      AlarmDescription: Something keeps changing a tag that tagwright sets. Search the log for "is contested".
      Namespace: tagwright
      MetricName: Contested
      Dimensions: [{Name: FunctionName, Value: !Ref Function}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  LostLifecycleChangeAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasJournal
    Properties:
      AlarmDescription: >-
        tagwright may have overwritten someone's lifecycle change. Search the log for "may have replaced".
      Namespace: tagwright
      MetricName: LostLifecycleChange
      Dimensions: [{Name: FunctionName, Value: !Ref Function}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
          {"widgets": [
            {"type": "metric", "width": 12, "properties": {
              "title": "Resources", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
                ["tagwright", "Failed", "FunctionName", "${Function}"],
                ["tagwright", "Deferred", "FunctionName", "${Function}"],
                ["tagwright", "Held", "FunctionName", "${Function}"],
                ["tagwright", "Changed", "FunctionName", "${Function}"],
                ["tagwright", "Unchanged", "FunctionName", "${Function}"],
                ["tagwright", "Skipped", "FunctionName", "${Function}"]]}},
            {"type": "metric", "width": 12, "properties": {
              "title": "Drift and the table", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
                ["tagwright", "Noncompliant", "FunctionName", "${Function}"],
                ["tagwright", "DriftRepaired", "FunctionName", "${Function}"],
                ["tagwright", "Contested", "FunctionName", "${Function}"],
                ["tagwright", "LostLifecycleChange", "FunctionName", "${Function}"],
                ["tagwright", "InvalidTable", "FunctionName", "${Function}"],
                ["tagwright", "RegistrationWithoutId", "FunctionName", "${Function}"]]}},
            {"type": "metric", "width": 12, "properties": {
              "title": "Dead letters", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${BusDeadLetters.QueueName}"],
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${FunctionDeadLetters.QueueName}"],
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${FollowUpDeadLetters.QueueName}"],
                ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${SweepDeadLetters.QueueName}"]]}},
            {"type": "metric", "width": 12, "properties": {
              "title": "Oldest work (seconds)", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
                ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${FollowUpQueue.QueueName}"],
                ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${SweepQueue.QueueName}"]]}},
            {"type": "metric", "width": 12, "properties": {
              "title": "Invocations", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
                ["AWS/Lambda", "Invocations", "FunctionName", "${Function}"],
                ["AWS/Lambda", "Errors", "FunctionName", "${Function}"],
                ["AWS/Lambda", "Throttles", "FunctionName", "${Function}"]]}},
            {"type": "metric", "width": 12, "properties": {
              "title": "Longest invocation (ms)", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
                ["AWS/Lambda", "Duration", "FunctionName", "${Function}"]]}}
          ]}

  Trail:
    Type: AWS::CloudTrail::Trail
    Condition: CreatesTrail
    DependsOn: TrailBucketPolicy
    Properties:
      TrailName: !Ref AWS::StackName
      S3BucketName: !Ref TrailBucket
      IsLogging: true
      # Global service events include CloudFront and Route 53 calls. Only a trail in us-east-1 receives them.
      IncludeGlobalServiceEvents: !If [ReachesAll, true, !Ref AWS::NoValue]
      EventSelectors: [{ReadWriteType: WriteOnly, IncludeManagementEvents: true}]

  TrailBucket:
    Type: AWS::S3::Bucket
    Condition: CreatesTrail
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      # This tag makes tagwright ignore the bucket, so that the rules table cannot expire the audit log.
      Tags: [{Key: !Sub "${Owner}:ignore", Value: "true"}]
      LifecycleConfiguration:
        Rules: [{Id: expire, Status: Enabled, ExpirationInDays: !Ref LogRetentionDays}]

  TrailBucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: CreatesTrail
    Properties:
      Bucket: !Ref TrailBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: cloudtrail.amazonaws.com}
            Action: [s3:GetBucketAcl, s3:PutObject]
            Resource: [!GetAtt TrailBucket.Arn, !Sub "${TrailBucket.Arn}/AWSLogs/${AWS::AccountId}/*"]
            Condition:
              StringEquals:
                aws:SourceArn: !Sub arn:${AWS::Partition}:cloudtrail:${AWS::Region}:${AWS::AccountId}:trail/${AWS::StackName}

  # The IAM policies and EventBridge rules for the resource types that each value of Reach adds.
  # BEGIN reaches, written by generate/run
  Ec2Rights1:
    Type: AWS::IAM::ManagedPolicy
    Condition: ReachesEc2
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
          - Effect: Allow
            Action: [ec2:CreateTags, ec2:DeleteTags]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:ec2:${Region}:${AWS::AccountId}:elastic-ip/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:ec2:${Region}:${AWS::AccountId}:instance/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:ec2:${Region}:${AWS::AccountId}:launch-template/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:ec2:${Region}:${AWS::AccountId}:natgateway/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:ec2:${Region}:${AWS::AccountId}:network-interface/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:ec2:${Region}:${AWS::AccountId}:security-group/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:ec2:${Region}:${AWS::AccountId}:subnet/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:ec2:${Region}:${AWS::AccountId}:transit-gateway/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:ec2:${Region}:${AWS::AccountId}:volume/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:ec2:${Region}:${AWS::AccountId}:vpc-endpoint/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:ec2:${Region}:${AWS::AccountId}:vpc/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:ec2:${Region}:${AWS::AccountId}:vpn-connection/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub ["arn:${AWS::Partition}:ec2:${Region}::image/*", {Region: !If [IsHub, "*", !Ref AWS::Region]}]
              - !Sub ["arn:${AWS::Partition}:ec2:${Region}::snapshot/*", {Region: !If [IsHub, "*", !Ref AWS::Region]}]

  Ec2Called1:
    Type: AWS::Events::Rule
    Condition: ReachesEc2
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
      Targets: [{Id: Function, Arn: !GetAtt Function.Arn, DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}}]

  Ec2Called1Permission:
    Type: AWS::Lambda::Permission
    Condition: ReachesEc2
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Function
      Principal: events.amazonaws.com
      SourceArn: !GetAtt Ec2Called1.Arn

  Ec2Notified:
    Type: AWS::Events::Rule
    Condition: ReachesEc2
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
      Targets: [{Id: Function, Arn: !GetAtt Function.Arn, DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}}]

  Ec2NotifiedPermission:
    Type: AWS::Lambda::Permission
    Condition: ReachesEc2
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Function
      Principal: events.amazonaws.com
      SourceArn: !GetAtt Ec2Notified.Arn

  Ec2Drifted:
    Type: AWS::Events::Rule
    Condition: ReachesEc2
    Properties:
      State: !If [RepairsDrift, ENABLED, DISABLED]
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [aws.tag]
        detail-type: [Tag Change on Resource]
        detail: {service: [ec2]}
      Targets: [{Id: Function, Arn: !GetAtt Function.Arn, DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}}]

  Ec2DriftedPermission:
    Type: AWS::Lambda::Permission
    Condition: ReachesEc2
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Function
      Principal: events.amazonaws.com
      SourceArn: !GetAtt Ec2Drifted.Arn

  OthersRights1:
    Type: AWS::IAM::ManagedPolicy
    Condition: ReachesAll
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
            Action: [airflow:ListTagsForResource, airflow:TagResource, airflow:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:airflow:${Region}:${AWS::AccountId}:environment/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [backup:ListTags, backup:TagResource, backup:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:backup:${Region}:${AWS::AccountId}:backup-vault:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [cloudfront:ListTagsForResource, cloudfront:TagResource, cloudfront:UntagResource]
            Resource: [!Sub "arn:${AWS::Partition}:cloudfront::${AWS::AccountId}:distribution/*"]
          - Effect: Allow
            Action: [cloudwatch:ListTagsForResource, cloudwatch:TagResource, cloudwatch:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:cloudwatch:${Region}:${AWS::AccountId}:alarm:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [dynamodb:ListTagsOfResource, dynamodb:TagResource, dynamodb:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:dynamodb:${Region}:${AWS::AccountId}:table/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [ecr:ListTagsForResource, ecr:TagResource, ecr:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:ecr:${Region}:${AWS::AccountId}:repository/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [ecs:DescribeClusters]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:ecs:${Region}:${AWS::AccountId}:cluster/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [ecs:ListTagsForResource, ecs:TagResource, ecs:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:ecs:${Region}:${AWS::AccountId}:cluster/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:ecs:${Region}:${AWS::AccountId}:service/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [ecs:DescribeServices]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:ecs:${Region}:${AWS::AccountId}:service/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [eks:ListTagsForResource, eks:TagResource, eks:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:eks:${Region}:${AWS::AccountId}:cluster/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action:
              - elasticache:AddTagsToResource
              - elasticache:ListTagsForResource
              - elasticache:RemoveTagsFromResource
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:elasticache:${Region}:${AWS::AccountId}:cluster:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:elasticache:${Region}:${AWS::AccountId}:replicationgroup:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [elasticfilesystem:TagResource, elasticfilesystem:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:elasticfilesystem:${Region}:${AWS::AccountId}:file-system/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [elasticloadbalancing:AddTags, elasticloadbalancing:RemoveTags]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:elasticloadbalancing:${Region}:${AWS::AccountId}:loadbalancer/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:elasticloadbalancing:${Region}:${AWS::AccountId}:targetgroup/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [elasticmapreduce:AddTags, elasticmapreduce:DescribeCluster, elasticmapreduce:RemoveTags]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:elasticmapreduce:${Region}:${AWS::AccountId}:cluster/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [es:AddTags, es:ListTags, es:RemoveTags]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:es:${Region}:${AWS::AccountId}:domain/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [events:DescribeRule, events:ListTagsForResource, events:TagResource, events:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:events:${Region}:${AWS::AccountId}:rule/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [firehose:ListTagsForDeliveryStream, firehose:TagDeliveryStream, firehose:UntagDeliveryStream]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:firehose:${Region}:${AWS::AccountId}:deliverystream/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [fsx:ListTagsForResource, fsx:TagResource, fsx:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:fsx:${Region}:${AWS::AccountId}:file-system/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [glue:GetTags, glue:TagResource, glue:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:glue:${Region}:${AWS::AccountId}:job/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [kafka:ListTagsForResource, kafka:TagResource, kafka:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:kafka:${Region}:${AWS::AccountId}:cluster/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [kinesis:AddTagsToStream, kinesis:ListTagsForStream, kinesis:RemoveTagsFromStream]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:kinesis:${Region}:${AWS::AccountId}:stream/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [kms:DescribeKey, kms:ListResourceTags, kms:TagResource, kms:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:kms:${Region}:${AWS::AccountId}:key/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [lambda:ListTags, lambda:TagResource, lambda:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:lambda:${Region}:${AWS::AccountId}:function:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [logs:ListTagsForResource, logs:TagResource, logs:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:logs:${Region}:${AWS::AccountId}:log-group:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [mq:CreateTags, mq:DeleteTags, mq:ListTags]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:mq:${Region}:${AWS::AccountId}:broker:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}

  OthersRights2:
    Type: AWS::IAM::ManagedPolicy
    Condition: ReachesAll
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [rds:AddTagsToResource, rds:RemoveTagsFromResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:rds:${Region}:${AWS::AccountId}:cluster-snapshot:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:rds:${Region}:${AWS::AccountId}:cluster:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:rds:${Region}:${AWS::AccountId}:db:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:rds:${Region}:${AWS::AccountId}:snapshot:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [redshift:CreateTags, redshift:DeleteTags]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:redshift:${Region}:${AWS::AccountId}:cluster:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [route53:ChangeTagsForResource, route53:ListTagsForResource]
            Resource: [!Sub "arn:${AWS::Partition}:route53:::hostedzone/*"]
          - Effect: Allow
            Action: [sagemaker:AddTags, sagemaker:DeleteTags, sagemaker:ListTags]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:sagemaker:${Region}:${AWS::AccountId}:endpoint/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:sagemaker:${Region}:${AWS::AccountId}:notebook-instance/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [secretsmanager:DescribeSecret, secretsmanager:TagResource, secretsmanager:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:secretsmanager:${Region}:${AWS::AccountId}:secret:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [sns:ListTagsForResource, sns:TagResource, sns:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:sns:${Region}:${AWS::AccountId}:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [sqs:GetQueueAttributes, sqs:ListQueueTags, sqs:TagQueue, sqs:UntagQueue]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:sqs:${Region}:${AWS::AccountId}:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [states:ListTagsForResource, states:TagResource, states:UntagResource]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:states:${Region}:${AWS::AccountId}:stateMachine:*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}

  OthersCalled1:
    Type: AWS::Events::Rule
    Condition: ReachesAll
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
      Targets: [{Id: Function, Arn: !GetAtt Function.Arn, DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}}]

  OthersCalled1Permission:
    Type: AWS::Lambda::Permission
    Condition: ReachesAll
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Function
      Principal: events.amazonaws.com
      SourceArn: !GetAtt OthersCalled1.Arn

  OthersCalled2:
    Type: AWS::Events::Rule
    Condition: ReachesAll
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
      Targets: [{Id: Function, Arn: !GetAtt Function.Arn, DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}}]

  OthersCalled2Permission:
    Type: AWS::Lambda::Permission
    Condition: ReachesAll
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Function
      Principal: events.amazonaws.com
      SourceArn: !GetAtt OthersCalled2.Arn

  OthersDrifted:
    Type: AWS::Events::Rule
    Condition: ReachesAll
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
      Targets: [{Id: Function, Arn: !GetAtt Function.Arn, DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}}]

  OthersDriftedPermission:
    Type: AWS::Lambda::Permission
    Condition: ReachesAll
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Function
      Principal: events.amazonaws.com
      SourceArn: !GetAtt OthersDrifted.Arn

  ApisRights1:
    Type: AWS::IAM::ManagedPolicy
    Condition: ReachesApis
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [apigateway:GET]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:apigateway:${Region}::/apis"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:apigateway:${Region}::/apis/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:apigateway:${Region}::/restapis"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:apigateway:${Region}::/restapis/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:apigateway:${Region}::/tags/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [apigateway:PATCH]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:apigateway:${Region}::/apis/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
              - !Sub
                - "arn:${AWS::Partition}:apigateway:${Region}::/restapis/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}
          - Effect: Allow
            Action: [apigateway:DELETE, apigateway:POST, apigateway:PUT]
            Resource:
              - !Sub
                - "arn:${AWS::Partition}:apigateway:${Region}::/tags/*"
                - {Region: !If [IsHub, "*", !Ref AWS::Region]}

  ApisCalled1:
    Type: AWS::Events::Rule
    Condition: ReachesApis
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
      Targets: [{Id: Function, Arn: !GetAtt Function.Arn, DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}}]

  ApisCalled1Permission:
    Type: AWS::Lambda::Permission
    Condition: ReachesApis
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Function
      Principal: events.amazonaws.com
      SourceArn: !GetAtt ApisCalled1.Arn

  ApisDrifted:
    Type: AWS::Events::Rule
    Condition: ReachesApis
    Properties:
      State: !If [RepairsDrift, ENABLED, DISABLED]
      EventPattern:
        account: [!Ref AWS::AccountId]
        source: [aws.tag]
        detail-type: [Tag Change on Resource]
        detail: {service: [apigateway]}
      Targets: [{Id: Function, Arn: !GetAtt Function.Arn, DeadLetterConfig: {Arn: !GetAtt BusDeadLetters.Arn}}]

  ApisDriftedPermission:
    Type: AWS::Lambda::Permission
    Condition: ReachesApis
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Function
      Principal: events.amazonaws.com
      SourceArn: !GetAtt ApisDrifted.Arn
  # END reaches

Outputs:
  FunctionName: {Value: !Ref Function}
  LogGroup: {Value: !Ref Logs}
  DlmRoleArn: {Value: !GetAtt DlmRole.Arn}
  AlarmTopicArn: {Value: !Ref AlarmTopic}
  FollowUpQueueUrl: {Value: !Ref FollowUpQueue}
  SweepQueueUrl: {Value: !Ref SweepQueue}
  BusDeadLettersUrl: {Value: !Ref BusDeadLetters}
  FunctionDeadLettersUrl: {Value: !Ref FunctionDeadLetters}
  FollowUpDeadLettersUrl: {Value: !Ref FollowUpDeadLetters}
  SweepDeadLettersUrl: {Value: !Ref SweepDeadLetters}
  # The stack that `tagwright stack` prints imports these.
  JournalTable: {Condition: HasJournal, Value: !Ref JournalTable, Export: {Name: !Sub "${AWS::StackName}-JournalTable"}}
  FunctionArn: {Value: !GetAtt Function.Arn, Export: {Name: !Sub "${AWS::StackName}-Function"}}
  FunctionRole: {Value: !Ref FunctionRole, Export: {Name: !Sub "${AWS::StackName}-FunctionRole"}}
  BusDeadLettersArn: {Value: !GetAtt BusDeadLetters.Arn, Export: {Name: !Sub "${AWS::StackName}-BusDeadLetters"}}
  MemberBus: {Condition: IsHub, Value: !Ref MemberBus, Export: {Name: !Sub "${AWS::StackName}-MemberBus"}}
  OwnerName: {Value: !Ref Owner, Export: {Name: !Sub "${AWS::StackName}-Owner"}}
