AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: tagwright keeps tags, S3 lifecycle rules and EBS snapshot policies in line with one rules table.

Parameters:
  RulesParameter:
    Type: String
    Default: /tagwright/rules
    AllowedPattern: "(/[a-zA-Z0-9_.-]+){2,12}"
    Description: The table's name in Parameter Store. The stack never creates or deletes it.
  Owner:
    Type: String
    Default: tagwright
    AllowedPattern: "(?![aA][wW][sS]$)[a-zA-Z0-9_.-]{1,40}"
    Description: Marks this installation's tags, rules and policies. Changing it orphans all that it has made.
  DryRun:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Log what would change, and change no resource.
  SettleSeconds:
    Type: Number
    Default: 180
    MinValue: 15
    MaxValue: 900
    Description: How long a bucket's creator or editor gets to finish before its lifecycle is rewritten.
  SweepSchedule:
    Type: String
    Default: rate(1 day)
    AllowedPattern: '(rate|cron)\(.+\)'
    Description: How often every resource is checked, to make up for lost events.
  SweepConcurrency:
    Type: Number
    Default: 2
    MinValue: 2
    MaxValue: 100
    Description: How many invocations work on sweeps at once.
  DriftRepair:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Follow up other people's changes to tags and lifecycle. If false, the next sweep repairs them.
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
    Description: Give the same value to sam build and sam deploy.
  CreateTrail:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Bucket events need a CloudTrail trail. Create one only if the region has none, as a second costs money.
  OtherDlmRoleArns:
    Type: String
    Default: ""
    AllowedPattern: '(arn:[a-z-]+:iam::\d{12}:role/[^,*?\s]+(,arn:[a-z-]+:iam::\d{12}:role/[^,*?\s]+)*)?'
    Description: Roles that the table may name as execution_role_arn, separated by commas.
  AlarmEmail:
    Type: String
    Default: ""
    AllowedPattern: '(\S+@\S+)?'
    Description: An address to subscribe to the alarms.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653]
    Description: The log is the only record of what each write replaced.

Conditions:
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
      # A sweep queues its own next page, which loop detection would stop after about 16 pages.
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
          TAGWRIGHT_QUEUE_URL: !Ref FollowUpQueue
          TAGWRIGHT_SWEEP_QUEUE_URL: !Ref SweepQueue
          TAGWRIGHT_DLM_ROLE_ARN: !GetAtt DlmRole.Arn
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
        # AWS publishes no sample of this event, so the pattern relies on nothing in its detail.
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
        # The function's own writes are left out here, so that a sweep does not invoke it again for each.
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
        # Each queue is capped on its mapping, because a new account cannot reserve concurrency.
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
                Resource: "*"
              - Sid: Buckets
                Effect: Allow
                Action:
                  - s3:ListTagsForResource
                  - s3:TagResource
                  - s3:UntagResource
                  - s3:GetLifecycleConfiguration
                  - s3:PutLifecycleConfiguration
                  - s3:GetBucketVersioning
                  - s3:ListBucketVersions
                Resource: !Sub arn:${AWS::Partition}:s3:::*
              - Sid: Nodes
                Effect: Allow
                Action: [ssm:ListTagsForResource, ssm:AddTagsToResource, ssm:RemoveTagsFromResource]
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:managed-instance/mi-*
              - Sid: Policies
                Effect: Allow
                Action:
                  - dlm:GetLifecyclePolicy
                  - dlm:TagResource
                  - dlm:UntagResource
                  - dlm:UpdateLifecyclePolicy
                  - dlm:DeleteLifecyclePolicy
                Resource: !Sub arn:${AWS::Partition}:dlm:${AWS::Region}:${AWS::AccountId}:policy/*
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
                # On AWS the star matches SendMessage alone. Emulators want SendMessageBatch as well.
                Action: [sqs:SendMessage*, sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: [!GetAtt FollowUpQueue.Arn, !GetAtt SweepQueue.Arn]
              - Sid: ReportFailure
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt FunctionDeadLetters.Arn

  DlmRole:
    Type: AWS::IAM::Role
    # The policies outlive the stack, and without their role every backup would stop.
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: dlm.amazonaws.com}}
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSDataLifecycleManagerServiceRole
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSDataLifecycleManagerServiceRoleForAMIManagement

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
              ArnEquals:
                aws:SourceArn:
                  - !GetAtt FunctionBucketCreated.Arn
                  - !GetAtt FunctionNodeRegistered.Arn
                  - !GetAtt FunctionNodeRegisteredInTrail.Arn
                  - !GetAtt FunctionTableChanged.Arn
                  - !GetAtt FunctionPolicyStateChanged.Arn
                  - !GetAtt FunctionBucketDrifted.Arn
                  - !GetAtt FunctionNodeDrifted.Arn
                  - !GetAtt FunctionSchedule.Arn

  # Not encrypted: CloudWatch cannot publish to a topic under the AWS managed key.
  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmEmailSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail}

  BusDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An event did not reach tagwright. Read the log, mend the cause, then run `tagwright redrive`.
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
      AlarmDescription: tagwright failed on an event. Read the log, mend the cause, then run `tagwright redrive`.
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
      AlarmDescription: A follow-up kept failing. Read the log, mend the cause, then run `tagwright redrive`.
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
      AlarmDescription: Part of a sweep kept failing. Read the log, mend the cause, then run `tagwright redrive`.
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
                ["tagwright", "DriftRepaired", "FunctionName", "${Function}"],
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
      EventSelectors: [{ReadWriteType: WriteOnly, IncludeManagementEvents: true}]

  TrailBucket:
    Type: AWS::S3::Bucket
    Condition: CreatesTrail
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      # The table's rules must not expire an audit log.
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
