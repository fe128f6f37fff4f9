AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: tagwright keeps tags, S3 lifecycle rules and EBS snapshot policies in line with one rules table.

Parameters:
  RulesParameter:
    Type: String
    Default: /tagwright/rules
    AllowedPattern: "(/[a-zA-Z0-9_.-]+){2,12}"
    Description: The table's name in Parameter Store. The stack never creates or deletes it.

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
      MemorySize: 256
      Timeout: 120
      Role: !GetAtt FunctionRole.Arn
      Environment:
        Variables:
          TAGWRIGHT_RULES_PARAMETER: !Ref RulesParameter
          TAGWRIGHT_DLM_ROLE_ARN: !GetAtt DlmRole.Arn
          # `sam local invoke` passes on only the variables that are declared here.
          TAGWRIGHT_DEMO: "false"
          AWS_ENDPOINT_URL: !Ref AWS::NoValue
      Events:
        BucketCreated:
          Type: EventBridgeRule
          Properties:
            Pattern:
              account: [!Ref AWS::AccountId]
              source: [aws.s3]
              detail-type: [AWS API Call via CloudTrail]
              detail:
                eventName: [CreateBucket]
                errorCode: [{exists: false}]
        NodeRegistered:
          Type: EventBridgeRule
          Properties:
            Pattern:
              account: [!Ref AWS::AccountId]
              source: [aws.ssm]
              detail-type: [SSM Managed Instance Registration]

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
                Action: [logs:CreateLogGroup, logs:CreateLogStream, logs:PutLogEvents]
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/*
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

  DlmRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: dlm.amazonaws.com}}
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSDataLifecycleManagerServiceRole
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSDataLifecycleManagerServiceRoleForAMIManagement
