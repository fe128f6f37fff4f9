# Everything about resource types that AWS's models do not say. After a change, run generate/run.
#
# Names of calls and members are those of AWS's API reference. A path such as `State.Name` goes through lists too.
# Inputs may use {id}, {arn}, {account}, {scope} (see `within`), and {name}, which is the id after its last slash.
#
# An entry under `types` can have these keys. All are optional.
#
#   leave_out     The reason why the type is not in the catalogue.
#   iam, arn      The prefix of its IAM actions, if that is not the service in its ARN. The true form of its ARN.
#   sdk           botocore's name for the API that lists it.
#   list          The listing: its `call`, its inputs (`with`), the path of its `items`, and the member of an item that has
#                 the `arn` or the `id`. Use `tail` for an id at the end of a URL, and `parts` to join several members.
#                 `signs` names the members that show a resource to be `ended`, `run_by_service`, or of another `owner`.
#                 `facts` says where the facts are, and `has_tags` that real replies include the tags.
#   within        A listing of parents. `list` is repeated for each, with the parent's `id` or `arn` as {scope}.
#   also          A second listing, for a type that needs two. It takes `sdk`, `ids`, `only_in`, `list` and `tags`.
#   filter, parameter, describe
#                 How to read one resource: with the listing and a filter or an input, or with the calls in `describe`.
#                 By default, only its tags are read.
#   ids, prefix   A pattern for its ids. The start of an EC2 id, which lets users name the resource without an ARN.
#   aws_managed_ids   A pattern for the ids of AWS's own defaults, which are skipped.
#   tags          The `read`, `add` and `remove` calls, their `target` inputs, and `limits`. Name only an `add` call that
#                 AWS documents as keeping the other tags.
#   creations     The calls that create it, if they cannot be derived. Each is a name, or has a `call` and an `arn` or `id`.
#   parent        The type whose tags it can inherit, and the edition from which it can.
#   is_global, has_secrets, backed_up, is_taggable   Corrections of what the generator assumes.

# New types go into this edition. Raise it before adding types to an edition that has been released.
newest_edition: 2

left_out:
  autoscaling: "a group's tags also control what its instances inherit"
  cassandra: "the right to tag it also allows altering it"
  cloudformation: "tagging a stack updates every resource in the stack"
  dlm: "`snapshot_policies` manages the tags of DLM's policies"
  elasticbeanstalk: "tagging an environment updates every resource in it"
  iam: "tags on IAM's resources grant access"
  identitystore: "tags in Identity Center grant access"
  inspector: "its call replaces all tags"
  organizations: "tags in Organizations grant access"
  s3: "its calls replace all tags, or need a host for each account"
  s3express: "its calls need a host for each account"
  sso: "tags in Identity Center grant access"

other_services: [ce, cloudformation, cloudtrail, iam, organizations, rbin, resourcegroupstaggingapi, sts]

# AWS Backup supports none of these services' new types, because they are only configuration. For every other service, the
# backup guard assumes that a backup plan may select the type by its tags.
never_backed_up: [
  accessanalyzer, acm, acm-pca, apigateway, apigatewayv2, appconfig, appmesh, athena, backup, batch, ce, cloudfront, cloudwatch, codedeploy,
  codepipeline, config, directconnect, ec2, ecs, elbv2, events, globalaccelerator, guardduty, imagebuilder, iot, lambda,
  network-firewall, networkmanager, ram, route53, route53resolver, scheduler, securityhub, servicediscovery, sesv2, shield,
  stepfunctions, vpc-lattice, waf, waf-regional, wafv2, xray,
]

# The generator leaves a type out if its name suggests a job, or if an optional input might change the scope of its listing.
# These were compared with the API reference. They are durable, and the default scope is the account's own resources.
checked: [
  acm-pca:certificate-authority, aidevops:agentspace, application-signals:slo, bcm-data-exports:export, bedrock:custom-model,
  cloudhsm:backup, config:stored-query, databrew:job, datasync:task, dsql:cluster, ec2:capacity-manager-data-export,
  ec2:network-insights-access-scope, elasticache:reserved-instance, elasticache:snapshot, emr-serverless:applications,
  gamelift:build, imagebuilder:container-recipe, imagebuilder:image-recipe, internetmonitor:monitor, iotfleetwise:campaign,
  iotfleetwise:decoder-manifest, iotfleetwise:fleet, iotfleetwise:model-manifest, iotfleetwise:state-template,
  iotfleetwise:vehicle, iotsitewise:asset-model, logs:scheduled-query, memorydb:cluster, memorydb:snapshot,
  network-firewall:firewall, network-security-manager:template, redshift-serverless:snapshot, redshift-serverless:workgroup,
  sagemaker:mlflow-app, sagemaker:model-package-group, sagemaker:pipeline, signer:signing-profiles, sms-voice:phone-number,
  sms-voice:pool, sms-voice:sender-id, transfer:profile,
]

# By botocore's name. `errors` gives the code, some words of the message, and what such an error means to tagwright.
services:
  acm-pca: {tags: {add: TagCertificateAuthority, remove: UntagCertificateAuthority}}
  apigateway: &api-gateway
    needs_tag_apis: true
    # IAM's actions here are HTTP verbs. A tag call needs its verb on /tags/*, and also GET or PATCH on the resource itself.
    tags: &api-gateway-tags
      read_rights: &get {actions: [apigateway:GET], "on": &tags {arn: "arn:${Partition}:apigateway:${Region}::/tags/*"},
                         also_on_itself: [apigateway:GET]}
      add_rights: {actions: [apigateway:PUT], "on": *tags, also_on_itself: [apigateway:PATCH]}
      remove_rights: {actions: [apigateway:DELETE], "on": *tags, also_on_itself: [apigateway:PATCH]}
  apigatewayv2:
    <<: *api-gateway
    tags: {<<: *api-gateway-tags, add_rights: {actions: [apigateway:POST], "on": *tags, also_on_itself: [apigateway:PATCH]}}
  auditmanager: {errors: [[AccessDeniedException, complete AWS Audit Manager setup, unavailable]]}
  cloudhsmv2: {tags: {target: {ResourceId: "{id}"}}}
  cloudtrail: {tags: {read_member: ResourceTagList.TagsList, target: {ResourceId: "{arn}", ResourceIdList: "{arn}"}}}
  cloudwatch: {iam: cloudwatch}
  datapipeline: {tags: {target: {pipelineId: "{id}"}}}
  dax: {tags: {target: {ResourceName: "{arn}"}}}
  drs: {errors: &not-set-up [[UninitializedAccountException, "", unavailable]]}
  ds: {tags: {target: {ResourceId: "{id}"}}}
  dynamodb: {errors: [&limit-means-throttled [LimitExceededException, "", throttled], [ProvisionedThroughputExceededException, "", throttled]]}
  ec2: {page_cap: 1000, tags: {target: {Resources: "{id}"}, removes_by_value: true, more_limits: {any_characters: true}}}
  ecr-public: {only_in: us-east-1}
  efs: {tags: {target: {ResourceId: "{id}"}}}
  elb: {tags: {target: {LoadBalancerNames: "{id}"}}}
  emr: {errors: [[InvalidRequestException, is not valid, gone]], tags: {target: {ResourceId: "{id}"}}}
  events: {errors: &token-expires [[InvalidToken, "", expired]]}
  firehose: {errors: [*limit-means-throttled]}
  glacier:
    headers: [[x-amz-glacier-version, "2012-06-01"]]
    tags: {read: ListTagsForVault, add: AddTagsToVault, remove: RemoveTagsFromVault, target: {accountId: "-", vaultName: "{id}"}}
  globalaccelerator: {only_in: us-west-2}
  kendra: {tags: &ignores-case {more_limits: {keys_ignore_case: true}}}
  kinesis: {errors: [*limit-means-throttled]}
  lambda: {errors: [[ResourceConflictException, "", not_ready]]}
  lex-models: {leave_out: "AWS has shut down Lex V1"}
  logs: {errors: [[InvalidParameterException, nextToken, expired]]}
  macie2: {errors: [[AccessDeniedException, Macie is not enabled, unavailable]]}
  mgn: {errors: *not-set-up}
  mq: {event_source: amazonmq}
  opensearch: {errors: [[ValidationException, not found, gone]]}
  pinpoint: {event_source: pinpoint}
  qbusiness: {tags: *ignores-case}
  quicksight:
    errors: [[ResourceNotFoundException, is not signed up, unavailable], [UnsupportedUserEditionException, "", unavailable]]
  ram: {tags: {target: {resourceShareArn: "{arn}"}}}
  redshift: {tags: {read_member: TaggedResources.Tag}}
  resource-groups: {tags: {add: Tag, remove: Untag}}
  route53-recovery-control-config: {only_in: us-west-2}
  route53-recovery-readiness: {only_in: us-west-2, tags: {read: ListTagsForResources}}
  s3files: {tags: {target: {resourceId: "{arn}"}}}
  sagemaker: {errors: [[ValidationException, does not exist, gone], [ValidationException, Could not find, gone]]}
  securityhub: {errors: [[InvalidAccessException, not subscribed, unavailable]]}
  servicecatalog-appregistry: {event_source: servicecatalog-appregistry}
  shield: {errors: [[ResourceNotFoundException, subscription does not exist, unavailable]]}
  stepfunctions: {errors: *token-expires}
  timestream-query: {leave_out: &discovery "its host must first be discovered with another call"}
  timestream-write: {leave_out: *discovery}
  workspaces: {tags: {target: {ResourceId: "{id}"}}}

types:
  # ----- The first edition. Its types get no signs, limits or backups except those given here, so that they never change.

  airflow:environment: {ids: '[A-Za-z][\w-]*', tags: {limits: {empty_values: false}}}
  apigateway:apis:
    sdk: apigatewayv2
    ids: "[a-z0-9]+"
    list: {call: GetApis, has_tags: true,
           rights: {actions: [apigateway:GET], "on": {arn: "arn:${Partition}:apigateway:${Region}::/apis"}}}
  apigateway:restapis:
    sdk: apigateway
    ids: "[a-z0-9]+"
    list: {call: GetRestApis, has_tags: true, page_size: 500,
           rights: {actions: [apigateway:GET], "on": {arn: "arn:${Partition}:apigateway:${Region}::/restapis"}}}
    creations: [CreateRestApi, ImportRestApi]
  backup:backup-vault:
    ids: '[\w.-]+|aws/efs/automatic-backup-vault'
    aws_managed_ids: aws/efs/automatic-backup-vault
    list: {id: BackupVaultName, page_size: 1000}
    creations: [CreateBackupVault, CreateLogicallyAirGappedBackupVault]
  cloudfront:distribution:
    ids: "[A-Z0-9]+"
    list: {id: Id, page_size: 100}
    creations: [CreateDistribution, CreateDistributionWithTags, CopyDistribution]
  cloudwatch:alarm:
    ids: '[^\x00-\x1f\x7f]+'
    # By default only metric alarms are listed, and composite ones need the right on `*`.
    list: {call: DescribeAlarms, with: {AlarmTypes: &alarms [MetricAlarm, CompositeAlarm, LogAlarm]}, id: AlarmName,
           items: MetricAlarms|CompositeAlarms|LogAlarms, rights: &on-everything {"on": everything}}
    # The tags of a deleted alarm read as empty, so it is looked up first.
    describe: [{with: {AlarmNames: ["{id}"], AlarmTypes: *alarms}}]
    creations: [PutMetricAlarm, PutCompositeAlarm, PutLogAlarm]
  dynamodb:table:
    ids: '[\w.-]+'
    backed_up: true
    is_slow_to_appear: true
    creations: [CreateTable, RestoreTableFromBackup, RestoreTableToPointInTime, ImportTable]
  ec2:elastic-ip:
    prefix: eipalloc-
    filter: allocation-id
    list: {call: DescribeAddresses, signs: {run_by_service: {ServiceManaged: []}}, facts: {parent: InstanceId}}
    parent: &instance [ec2:instance, 1]
    parent_filter: instance-id
    creations: [AllocateAddress]
    attachments: [{call: AssociateAddress, id: request.AllocationId}]
  ec2:image:
    prefix: ami-
    filter: image-id
    recycled_as: EC2_IMAGE
    # Without an owner, EC2 lists every public image. The same goes for snapshots.
    list: {with: {Owners: [self], IncludeDisabled: true}, page_size: 1000, signs: {ended: {State: [deregistered]}, owner: OwnerId}}
    creations: [CreateImage, RegisterImage, CopyImage]
  ec2:instance:
    prefix: i-
    filter: instance-id
    backed_up: true
    list:
      call: DescribeInstances
      items: Reservations.Instances
      page_size: 1000
      signs: {ended: {State.Name: [shutting-down, terminated]}, run_by_service: &managed {Operator.Managed: ["true"]}}
      facts: {instance_type: InstanceType, vpc_id: VpcId, tags_in_metadata: MetadataOptions.InstanceMetadataTags,
              device: RootDeviceName}
    creations: [{call: RunInstances, id: reply.Instances.InstanceId}, {call: CreateFleet, id: reply.Instances.InstanceIds}]
  ec2:launch-template: {prefix: lt-, list: {signs: {run_by_service: *managed}}}
  ec2:natgateway:
    prefix: nat-
    filter: nat-gateway-id
    parent: &vpc [ec2:vpc, 2]
    list: {signs: {ended: {State: [deleting, deleted, failed]}}, facts: &in-a-vpc {vpc_id: VpcId, parent: VpcId}}
  ec2:network-interface:
    prefix: eni-
    filter: network-interface-id
    list:
      signs: {owner: OwnerId, run_by_service: {<<: *managed, RequesterManaged: ["true"]}}
      facts: {vpc_id: VpcId, parent: Attachment.InstanceId, since: Attachment.AttachTime}
    parent: *instance
    parent_filter: attachment.instance-id
    comes_with_launch: true
    creations:
      - CreateNetworkInterface
      - {call: RunInstances, id: reply.Instances.NetworkInterfaces.NetworkInterfaceId,
         existing: record.requestParameters.networkInterfaceSet.networkInterfaceId}
    attachments: [{call: AttachNetworkInterface, id: request.NetworkInterfaceId}]
  ec2:security-group: {prefix: sg-, filter: group-id, parent: *vpc, list: {signs: {owner: OwnerId}, facts: *in-a-vpc}}
  ec2:snapshot:
    prefix: snap-
    filter: snapshot-id
    recycled_as: EBS_SNAPSHOT
    list: {with: {OwnerIds: [self]}, page_size: 1000, signs: {owner: OwnerId},
           facts: {parent: VolumeId, since: StartTime, created: StartTime, completion: State}}
    parent: [ec2:volume, 1]
    parent_filter: volume-id
    creations: [CreateSnapshot, CopySnapshot, CreateSnapshots]
  ec2:subnet: {prefix: subnet-, filter: subnet-id, parent: *vpc, list: {signs: {owner: OwnerId}, facts: *in-a-vpc}}
  ec2:transit-gateway:
    prefix: tgw-
    filter: transit-gateway-id
    list: {signs: {ended: &deleted {State: [deleting, deleted]}, owner: OwnerId}}
  ec2:volume:
    prefix: vol-
    filter: volume-id
    backed_up: true
    recycled_as: EBS_VOLUME
    list:
      page_size: 1000
      signs: {ended: *deleted, owner: OwnerId, run_by_service: *managed}
      facts: {volume_type: VolumeType, parent: Attachments.InstanceId, since: CreateTime, device: Attachments.Device}
    parent: *instance
    parent_filter: attachment.instance-id
    comes_with_launch: true
    creations: [CreateVolume, CopyVolumes]
    attachments: [{call: AttachVolume, id: request.VolumeId}]
  ec2:vpc:
    prefix: vpc-
    filter: vpc-id
    list: {signs: {owner: OwnerId}, facts: {vpc_id: VpcId}}
    creations: [CreateVpc, CreateDefaultVpc]
  ec2:vpc-endpoint:
    prefix: vpce-
    parent: *vpc
    list: {page_size: 1000, facts: *in-a-vpc,
           signs: {ended: *deleted, owner: OwnerId, run_by_service: {RequesterManaged: ["true"]}}}
  ec2:vpn-connection: {prefix: vpn-, list: {signs: {ended: *deleted}}}
  ecr:repository: {ids: "[a-z0-9][a-z0-9._/-]*", list: {id: repositoryName, page_size: 1000}}
  ecs:cluster:
    ids: '[\w-]+'
    list: {call: ListClusters, page_size: 100}
    # ECS still describes a deleted cluster, but refuses to list its tags. So one call reads both.
    describe:
      - {call: DescribeClusters, with: {clusters: ["{id}"], include: [TAGS]}, has_tags: true,
         rights: {actions: [ecs:DescribeClusters, ecs:ListTagsForResource]}, signs: {ended: {status: [DEPROVISIONING, INACTIVE]}}}
  ecs:service:
    ids: '[\w-]+/[\w-]+'
    within: &ecs-clusters {call: ListClusters, arn: "", page_size: 100}
    list: {call: ListServices, with: {cluster: "{scope}"}, page_size: 100, signs: {service_arn: ""}}
    describe:
      - {call: DescribeServices, with: {cluster: "{scope}", services: ["{name}"], include: [TAGS]}, has_tags: true,
         rights: {actions: [ecs:DescribeServices, ecs:ListTagsForResource]},
         signs: {ended: {status: [DRAINING, INACTIVE]}, service_arn: serviceArn}}
    parent: [ecs:cluster, 2]
    parent_in_id: '([\w-]+)/[\w-]+'
  eks:cluster: {ids: '[\w-]+', backed_up: true, list: {id: ""}, creations: [CreateCluster]}
  elasticache:cluster:
    ids: &name "[A-Za-z][A-Za-z0-9-]*"
    is_slow_to_appear: true
    list: {id: CacheClusterId, page_size: 100,
           signs: {ended: {CacheClusterStatus: &cache-ended [deleting, deleted, create-failed]}, replication_group: ReplicationGroupId}}
    # Reading tags answers "not found" unless the cluster is available, so it is looked up first.
    describe: [{with: {CacheClusterId: "{id}"}}]
  elasticache:replicationgroup:
    ids: *name
    is_slow_to_appear: true
    list: {id: ReplicationGroupId, page_size: 100, signs: {ended: {Status: *cache-ended}}}
    describe: [{with: {ReplicationGroupId: "{id}"}}]
  elasticfilesystem:file-system:
    ids: &file-system "fs-[0-9a-f]{8,40}"
    backed_up: true
    parameter: FileSystemId
    list: {id: FileSystemId, has_tags: true, page_size: 100, signs: {ended: {LifeCycleState: [deleting, deleted]}, owner: OwnerId}}
    creations: [{call: CreateFileSystem, id: reply.FileSystemId}]
  elasticloadbalancing:loadbalancer:
    sdk: elbv2
    ids: "(app|net|gwy)/[A-Za-z0-9-]+/[0-9a-f]+"
    list: {page_size: 400}
    also: {sdk: elb, ids: "[A-Za-z0-9-]+", list: {page_size: 400}}
    creations: [CreateLoadBalancer, {sdk: elb, call: CreateLoadBalancer, id: request.LoadBalancerName}]
  elasticloadbalancing:targetgroup: {ids: "[A-Za-z0-9-]+/[0-9a-f]+", list: {page_size: 400}}
  elasticmapreduce:cluster:
    ids: j-[A-Z0-9]+
    # EMR lists terminated clusters for weeks.
    list: {id: Id, with: {ClusterStates: [STARTING, BOOTSTRAPPING, RUNNING, WAITING]}}
    describe:
      - {call: DescribeCluster, with: {ClusterId: "{id}"}, items: Cluster, id: Id, has_tags: true,
         signs: {ended: {Status.State: [TERMINATING, TERMINATED, TERMINATED_WITH_ERRORS]}}}
    creations: [RunJobFlow]
  es:domain:
    sdk: opensearch
    ids: "[a-z][a-z0-9-]+"
    list: {call: ListDomainNames}
    # The guide allows 50 tags. The API reference says 10, which is taken as the limit of one call.
    tags: {limits: {in_a_call: 10}}
    creations: [CreateDomain, {sdk: es, call: CreateElasticsearchDomain}]
  events:rule:
    # The id is BUS/RULE, or just RULE on the default bus. A partner's bus has slashes in its name too.
    ids: '([\w.-]+/)*[\w.-]+'
    within: {call: ListEventBuses, id: Name}
    list: {with: {EventBusName: "{scope}"}, signs: &managed-rule {run_by_service: {ManagedBy: []}}}
    describe: [{call: DescribeRule, with: {Name: "{name}", EventBusName: "{scope}"}, items: "", arn: Arn, signs: *managed-rule}]
  firehose:deliverystream:
    ids: '[\w.-]+'
    list: {page_size: 1000,
           pages: {after: {send: ExclusiveStartDeliveryStreamName, more: HasMoreDeliveryStreams, last: DeliveryStreamNames}}}
    tags: {read: ListTagsForDeliveryStream, add: TagDeliveryStream, remove: UntagDeliveryStream, target: {DeliveryStreamName: "{id}"},
           read_pages: &after-key {after: {send: ExclusiveStartTagKey, more: HasMoreTags, last: Tags.Key}}}
  fsx:file-system:
    ids: *file-system
    backed_up: true
    list: {id: FileSystemId, page_size: 0, signs: {ended: {Lifecycle: [DELETING]}}}
    creations: [CreateFileSystem, CreateFileSystemFromBackup]
  glue:job: {ids: '[^\x00-\x1f\x7f]+', list: {call: ListJobs, page_size: 1000}}
  kafka:cluster:
    ids: '[\w-]+/[0-9a-f-]{36}(-[a-z0-9]+)?'
    # The older ListClusters leaves out serverless clusters.
    list: {call: ListClustersV2, signs: {ended: {State: [DELETING]}}}
    creations: [CreateClusterV2, CreateCluster]
  kinesis:stream:
    ids: '[\w.-]+'
    is_slow_to_appear: true
    # Kinesis's page tokens expire after five minutes, so the listing goes by name.
    list: {items: StreamNames, pages: {after: {send: ExclusiveStartStreamName, more: HasMoreStreams, last: StreamNames}}}
    tags: {read: ListTagsForStream, add: AddTagsToStream, remove: RemoveTagsFromStream, target: {StreamName: "{id}"},
           read_pages: *after-key}
  kms:key:
    ids: "[0-9a-f-]{36}|mrk-[0-9a-f]{32}"
    list: {id: KeyId, page_size: 1000}
    describe:
      - {call: DescribeKey, with: {KeyId: "{id}"}, items: KeyMetadata, id: KeyId,
         signs: {run_by_service: {KeyManager: [AWS]}, ended: {KeyState: [PendingDeletion, PendingReplicaDeletion]}}}
    tags: {read: ListResourceTags, target: {KeyId: "{id}"}}
    # A replica has its primary's id, so only the ARN tells them apart.
    creations: [CreateKey, {call: ReplicateKey, arn: reply.ReplicaKeyMetadata.Arn}]
  lambda:function:
    ids: '[\w-]+'
    list: {id: FunctionName, page_size: 50}
    # Lambda's event names end in an API version. The `2` keeps CreateFunctionUrlConfig from matching.
    creations: [{call: CreateFunction, recorded_as: CreateFunction20150331, prefix: CreateFunction2}]
  logs:log-group:
    ids: '[\w./#-]+'
    # The `arn` in this listing ends in `:*`, which the tag calls refuse.
    list: {call: DescribeLogGroups, id: logGroupName}
    parent: [lambda:function, 2]
    parent_in_id: '/aws/lambda/([\w-]+)'
  mq:broker: {ids: '[\w-]+:b-[0-9a-f-]+', list: {signs: {ended: {BrokerState: [DELETION_IN_PROGRESS]}}}}
  rds:cluster:
    ids: *name
    backed_up: true
    parameter: DBClusterIdentifier
    list: {call: DescribeDBClusters, has_tags: true, page_size: 100, signs: {ended: {Status: [deleting]}},
           facts: {unique_id: DbClusterResourceId}}
    creations: [CreateDBCluster, RestoreDBClusterFromSnapshot, RestoreDBClusterToPointInTime, RestoreDBClusterFromS3]
  rds:cluster-snapshot:
    # An automatic snapshot's name starts with the service and a colon. Only a filter finds it without its SnapshotType.
    ids: &snapshot-name "([a-z]+:)?[A-Za-z][A-Za-z0-9-]*"
    list: {call: DescribeDBClusterSnapshots, has_tags: true, page_size: 100, rights: *on-everything,
           signs: &snapshot-ended {ended: {Status: [deleting, deleted]}},
           facts: {parent: DBClusterIdentifier, parents_unique_id: DbClusterResourceId}}
    describe: [{with: {Filters: [{Name: db-cluster-snapshot-id, Values: ["{id}"]}]}}]
    parent: [rds:cluster, 2]
    creations: [CreateDBClusterSnapshot, CopyDBClusterSnapshot]
  rds:db:
    ids: *name
    backed_up: true
    parameter: DBInstanceIdentifier
    list: {has_tags: true, page_size: 100, signs: {ended: {DBInstanceStatus: [deleting]}},
           facts: {parent: DBClusterIdentifier, unique_id: DbiResourceId}}
    parent: [rds:cluster, 2]
    creations: [CreateDBInstance, CreateDBInstanceReadReplica, RestoreDBInstanceFromDBSnapshot, RestoreDBInstanceToPointInTime,
                RestoreDBInstanceFromS3]
  rds:snapshot:
    ids: *snapshot-name
    list: {call: DescribeDBSnapshots, has_tags: true, page_size: 100, rights: *on-everything, signs: *snapshot-ended,
           facts: {parent: DBInstanceIdentifier, parents_unique_id: DbiResourceId}}
    describe: [{with: {Filters: [{Name: db-snapshot-id, Values: ["{id}"]}]}}]
    parent: [rds:db, 2]
    creations: [CreateDBSnapshot, CopyDBSnapshot]
  redshift:cluster:
    ids: *name
    backed_up: true
    parameter: ClusterIdentifier
    list: {id: ClusterIdentifier, has_tags: true, page_size: 100, signs: {ended: {ClusterStatus: [deleting, final-snapshot]}}}
    creations:
      - {call: CreateCluster, id: reply.Cluster.ClusterIdentifier}
      - {call: RestoreFromClusterSnapshot, id: reply.Cluster.ClusterIdentifier}
  route53:hostedzone:
    ids: "[A-Z0-9]+"
    list: {tail: Id, page_size: 100}
    tags: &route53-tags
      add: ChangeTagsForResource
      remove: ChangeTagsForResource
      add_member: AddTags
      remove_member: RemoveTagKeys
      target: {ResourceType: hostedzone, ResourceId: "{id}"}
      limits: {in_a_call: 10}
    creations: [{call: CreateHostedZone, tail: reply.HostedZone.Id}]
  sagemaker:endpoint: {ids: "[A-Za-z0-9-]+"}
  sagemaker:notebook-instance: {ids: "[A-Za-z0-9-]+"}
  secretsmanager:secret:
    # The id is the name, a hyphen and six random characters.
    ids: '[\w/+=.@!-]+-[A-Za-z0-9]{6}'
    list:
      has_tags: true
      signs: &secret-signs {ended: {DeletedDate: []}, run_by_service: {OwningService: []}, primary_region: PrimaryRegion}
    describe: [{call: DescribeSecret, with: {SecretId: "{arn}"}, items: "", has_tags: true, signs: *secret-signs}]
    tags: {target: {SecretId: "{arn}"}}
  sns: {ids: &queue-name '[\w-]+(\.fifo)?', creations: [{call: CreateTopic, is_repeatable: true}]}
  sqs:
    ids: *queue-name
    # Without a page size, SQS returns 1,000 queues and no token.
    list: {tail: "", page_size: 1000, omits_empty: true}
    tags: {read: ListQueueTags, add: TagQueue, remove: UntagQueue, target: {QueueUrl: "{queue_url}"}, omits_empty: true}
    creations: [{call: CreateQueue, tail: reply.QueueUrl, is_repeatable: true}]
    creation_time: {call: GetQueueAttributes, with: {QueueUrl: "{queue_url}", AttributeNames: [CreatedTimestamp]},
                    seconds: Attributes.CreatedTimestamp}
  states:stateMachine: {ids: '[^\x00-\x20\x7f:/*?]+', list: {page_size: 1000}}

  # ----- Later editions.

  account-access:application: {creations: [{call: CreateApplication, is_repeatable: true}]}
  acm:certificate:
    # By default only RSA certificates of up to 2,048 bits are listed.
    list: {with: {Includes: {keyTypes: [RSA_1024, RSA_2048, RSA_3072, RSA_4096, EC_prime256v1, EC_secp384r1, EC_secp521r1]}},
           signs: {run_by_service: {ManagedBy: []}}}
    tags: {read: ListTagsForCertificate, add: AddTagsToCertificate, remove: RemoveTagsFromCertificate}
  apigateway:apis/stages:
    sdk: apigatewayv2
    has_secrets: true # in its stage variables
    within: {call: GetApis, id: ApiId,
             rights: {actions: [apigateway:GET], "on": {arn: "arn:${Partition}:apigateway:${Region}::/apis"}}}
    list: {call: GetStages, with: {ApiId: "{scope}"}, parts: "{scope}/stages/{StageName}",
           rights: {actions: [apigateway:GET], "on": {arn: "arn:${Partition}:apigateway:${Region}::/apis/*/stages"}},
           signs: {run_by_service: {ApiGatewayManaged: ["true"]}}}
    creations: []
  apigateway:restapis/stages:
    sdk: apigateway
    has_secrets: true # in its stage variables
    within: {call: GetRestApis, id: id,
             rights: {actions: [apigateway:GET], "on": {arn: "arn:${Partition}:apigateway:${Region}::/restapis"}}}
    list: {call: GetStages, with: {restApiId: "{scope}"}, parts: "{scope}/stages/{stageName}",
           rights: {actions: [apigateway:GET], "on": {arn: "arn:${Partition}:apigateway:${Region}::/restapis/*/stages"}}}
    creations: [{call: CreateStage, parts: "{request.restApiId}/stages/{request.stageName}"}]
  apigateway:domainnames:
    sdk: apigateway
    list: {call: GetDomainNames, id: domainName, signs: {run_by_service: {domainNameId: []}},
           rights: {actions: [apigateway:GET], "on": {arn: "arn:${Partition}:apigateway:${Region}::/domainnames"}}}
    creations: [{call: CreateDomainName, id: reply.domainName}]
  appconfig:application/configurationprofile:
    within: &applications {call: ListApplications, id: Id}
    list: {with: {ApplicationId: "{scope}"}, parts: "{scope}/configurationprofile/{Id}"}
    creations: [{call: CreateConfigurationProfile, parts: "{reply.ApplicationId}/configurationprofile/{reply.Id}"}]
  appconfig:application/environment:
    within: *applications
    list: {with: {ApplicationId: "{scope}"}, parts: "{scope}/environment/{Id}"}
    creations: [{call: CreateEnvironment, parts: "{reply.ApplicationId}/environment/{reply.Id}"}]
  appconfig:deploymentstrategy: {aws_managed_ids: 'AppConfig\..*'}
  appconfig:extensionassociation: {list: {id: Id}}
  appmesh:mesh/virtualGateway:
    within: &meshes {call: ListMeshes, id: meshName}
    list: &in-mesh {with: {meshName: "{scope}"}}
    creations: [{call: CreateVirtualGateway, arn: reply.virtualGateway.metadata.arn}]
  appmesh:mesh/virtualNode: {within: *meshes, list: *in-mesh, creations: [{call: CreateVirtualNode, arn: reply.virtualNode.metadata.arn}]}
  appmesh:mesh/virtualRouter:
    within: *meshes
    list: *in-mesh
    creations: [{call: CreateVirtualRouter, arn: reply.virtualRouter.metadata.arn}]
  appmesh:mesh/virtualService:
    within: *meshes
    list: *in-mesh
    creations: [{call: CreateVirtualService, arn: reply.virtualService.metadata.arn}]
  apprunner:autoscalingconfiguration: {aws_managed_ids: DefaultConfiguration/.*, list: {with: {LatestOnly: false}}}
  apprunner:observabilityconfiguration: {list: {with: {LatestOnly: false}}}
  appsync:apis: {list: {call: ListGraphqlApis}, also: {list: {call: ListApis}}, creations: [CreateGraphqlApi, CreateApi]}
  athena:datacatalog: {aws_managed_ids: AwsDataCatalog}
  auditmanager:assessmentFramework: {list: {with: {frameworkType: Custom}}}
  backup:backup-plan: {aws_managed_ids: aws/.*}
  batch:job-definition: {ids: '[\w-]+:\d+', list: {with: {status: ACTIVE}}}
  bedrock-agentcore:browser-custom: {list: {with: {type: CUSTOM}}}
  bedrock-agentcore:code-interpreter-custom: {list: {with: {type: CUSTOM}}}
  bedrock-agentcore:memory: {list: {signs: {run_by_service: {managedByResourceArn: []}}}}
  bedrock:application-inference-profile: {list: {with: {typeEquals: APPLICATION}}}
  bedrock:blueprint: {list: {with: {resourceOwner: ACCOUNT}}}
  bedrock:data-automation-project: {list: {with: {resourceOwner: ACCOUNT}}}
  bedrock:provisioned-model: {list: {call: ListProvisionedModelThroughputs}}
  ce:costcategory: {list: {call: ListCostCategoryDefinitions}}
  cloudhsm:cluster: {list: {id: ClusterId}}
  cloudtrail:channel: {leave_out: "most channels belong to AWS's services, and the listing does not say which"}
  cloudtrail:dashboard: {list: {with: {Type: CUSTOM}}}
  cloudwatch:dashboard: {is_global: true}
  cloudwatch:insight-rule: {list: {signs: {run_by_service: {ManagedRule: ["true"]}}}}
  cloudwatch:omni-dashboard: {leave_out: "no call lists it"}
  codeconnections:connection: &external-owner {list: {signs: {owner: null}}} # its owner is an account at GitHub or the like
  codedeploy:deploymentgroup:
    within: {call: ListApplications, id: ""}
    list: {call: ListDeploymentGroups, with: {applicationName: "{scope}"}, parts: "{scope}/{.}"}
    creations: [{call: CreateDeploymentGroup, parts: "{request.applicationName}/{request.deploymentGroupName}"}]
  codeguru-profiler:profilingGroup: {list: {items: profilingGroupNames, id: ""}}
  codestar-connections:connection: *external-owner
  codestar-connections:repository-link: *external-owner
  config:config-aggregator: {list: {signs: {run_by_service: {CreatedBy: []}}}}
  config:config-rule: {list: {signs: &made-by-a-service {run_by_service: {CreatedBy: []}}}}
  config:conformance-pack: {list: {signs: *made-by-a-service}}
  connect:instance/phone-number: {leave_out: "this form of ARN is no longer used"}
  connect:phone-number: {creations: [ClaimPhoneNumber, ImportPhoneNumber]}
  databrew:dataset: {creations: [{call: CreateDataset, id: reply.Name}]}
  databrew:project: {creations: [{call: CreateProject, id: reply.Name}]}
  databrew:recipe: {leave_out: "its listing leaves out recipes that were never published"}
  databrew:ruleset: {creations: [{call: CreateRuleset, id: reply.Name}]}
  databrew:schedule: {creations: [{call: CreateSchedule, id: reply.Name}]}
  datapipeline:pipeline:
    list: {call: ListPipelines, id: id}
    describe: [{call: DescribePipelines, with: {pipelineIds: ["{id}"]}, id: pipelineId, has_tags: true}]
    tags: {more_limits: {on_a_resource: 10}}
    creations: [{call: CreatePipeline, id: reply.pipelineId, is_repeatable: true}]
  devicefarm:project: {has_secrets: true}
  directconnect:dx-gateway: {is_global: true}
  directconnect:dxvif:
    creations: [CreatePrivateVirtualInterface, CreatePublicVirtualInterface, CreateTransitVirtualInterface]
  dms:endpoint: {has_secrets: true, list: &read-only {signs: {run_by_service: {IsReadOnly: ["true"]}}}}
  dms:replication-config: {list: *read-only}
  dms:task: {list: {call: DescribeReplicationTasks}}
  ds:directory: {has_secrets: true, creations: [CreateDirectory, CreateMicrosoftAD, ConnectDirectory]}
  dsql:cluster/stream: {within: {call: ListClusters, id: identifier}, list: {call: ListStreams, with: {clusterIdentifier: "{scope}"}}}
  ec2:capacity-reservation: {prefix: cr-, list: {signs: {ended: {State: [expired, cancelled, failed]}}}}
  ec2:customer-gateway:
    prefix: cgw-
    list: {signs: {ended: *deleted}}
    creations: [{call: CreateCustomerGateway, is_repeatable: true}]
  ec2:dedicated-host:
    list: {call: DescribeHosts, id: HostId, signs: {ended: {State: [released, released-permanent-failure]}}}
    creations: [{call: AllocateHosts, id: reply.HostIds}]
  ec2:dhcp-options: {prefix: dopt-}
  ec2:egress-only-internet-gateway: {prefix: eigw-}
  ec2:fpga-image: {list: {with: {Owners: [self]}}}
  ec2:internet-gateway: {prefix: igw-}
  # IAM has a key pair's or placement group's name in its ARN, but the tag calls take only the id.
  ec2:key-pair: {arn: "ec2:${Region}:${Account}:key-pair/${KeyPairId}", list: {call: DescribeKeyPairs}}
  ec2:network-acl: {prefix: acl-}
  ec2:placement-group: {arn: "ec2:${Region}:${Account}:placement-group/${GroupId}"}
  ec2:prefix-list: {prefix: pl-, list: {call: DescribeManagedPrefixLists}}
  ec2:reserved-instances:
    list: {call: DescribeReservedInstances, id: ReservedInstancesId, signs: {ended: {State: [retired]}}}
    creations: [{call: PurchaseReservedInstancesOffering, id: reply.ReservedInstancesId}]
  ec2:route-table: {prefix: rtb-}
  ec2:security-group-rule: {leave_out: "there are too many, and they have no cost or owner of their own"}
  ec2:spot-fleet-request:
    has_secrets: true # in its user data
    list: {signs: {ended: {SpotFleetRequestState: [cancelled, cancelled_running, cancelled_terminating, failed]}}}
    creations: [RequestSpotFleet]
  ec2:spot-instances-request:
    has_secrets: true # in its user data
    list: {signs: {ended: {State: [closed, cancelled, failed]}}}
    creations: [RequestSpotInstances]
  ec2:traffic-mirror-session: {}
  ec2:transit-gateway-attachment:
    prefix: tgw-attach-
    creations: [CreateTransitGatewayVpcAttachment, CreateTransitGatewayPeeringAttachment, CreateTransitGatewayConnect]
  ec2:transit-gateway-route-table: {prefix: tgw-rtb-}
  # DescribeVpcEndpointServices would list every service that the account can connect to.
  ec2:verified-access-group: {list: {signs: {owner: Owner}}}
  ec2:vpc-endpoint-service: {list: {call: DescribeVpcEndpointServiceConfigurations}}
  ec2:vpc-flow-log: {prefix: fl-, creations: [{call: CreateFlowLogs, id: reply.FlowLogIds}]}
  ec2:vpc-peering-connection: {prefix: pcx-, list: {signs: {ended: {Status.Code: [deleting, deleted, rejected, failed, expired]}}}}
  ec2:vpn-gateway: {prefix: vgw-}
  ecs:capacity-provider: {aws_managed_ids: "FARGATE(_SPOT)?"}
  ecs:container-instance:
    within: *ecs-clusters
    list: {with: {cluster: "{scope}"}}
    creations: [{call: RegisterContainerInstance, is_repeatable: true}]
  ecs:task-definition: {list: {call: ListTaskDefinitions}}
  elasticache:parametergroup: {aws_managed_ids: &defaults 'default\..*'}
  elasticache:subnetgroup: {aws_managed_ids: default}
  elasticache:user: {aws_managed_ids: default}
  elasticloadbalancing:listener-rule/app: {leave_out: &two-levels "it is listed under a parent that has a parent of its own"}
  elasticloadbalancing:listener-rule/net: {leave_out: *two-levels}
  elasticloadbalancing:listener/app: &listener
    sdk: elbv2
    within: {call: DescribeLoadBalancers, arn: LoadBalancerArn}
    list: {call: DescribeListeners, with: {LoadBalancerArn: "{scope}"}}
    creations: [{call: CreateListener, is_repeatable: true}]
  elasticloadbalancing:listener/gwy: *listener
  elasticloadbalancing:listener/net: *listener
  elasticloadbalancing:loadbalancer/app: {leave_out: &covered "it is part of elasticloadbalancing:loadbalancer"}
  elasticloadbalancing:loadbalancer/gwy: {leave_out: *covered}
  elasticloadbalancing:loadbalancer/net: {leave_out: *covered}
  events:event-bus: {list: {signs: {run_by_service: {ManagedBy: []}}}}
  events:event-source: {leave_out: "it belongs to a partner"}
  events:event-sourcev2: {leave_out: "no call lists it"}
  fis:experiment: {leave_out: "it is a job, a run or a similar record"}
  frauddetector:variable: {has_secrets: true}
  # FSx's replies hold only the ARN of a secret, or a password that is always blanked out.
  fsx:backup: {has_secrets: false}
  fsx:snapshot: {has_secrets: false}
  fsx:storage-virtual-machine: {has_secrets: false}
  fsx:volume: {has_secrets: false}
  # ListFleets would include container fleets, whose ARNs differ.
  gamelift:fleet: {list: {call: DescribeFleetAttributes}, creations: [CreateFleet]}
  gamelift:location: {list: {with: {Filters: [CUSTOM]}}}
  glacier:vaults: {list: {call: ListVaults, with: {accountId: "-"}}, creations: [{call: CreateVault, id: request.vaultName, also_edits: true}]}
  globalaccelerator:accelerator:
    also: {list: {call: ListCustomRoutingAccelerators}}
    creations: [CreateAccelerator, CreateCustomRoutingAccelerator]
  glue:connection: {list: {with: {HidePassword: true}}, has_secrets: true, creations: [{call: CreateConnection, id: request.ConnectionInput.Name}]}
  glue:database: {creations: [{call: CreateDatabase, id: request.DatabaseInput.Name}]}
  glue:devEndpoint: {list: {call: ListDevEndpoints}, creations: [{call: CreateDevEndpoint, id: reply.EndpointName}]}
  glue:integrationresourceproperty: {leave_out: "its listing has only the ARN of another resource"}
  grafana:workspaces: {list: {id: id}}
  iot:domainconfiguration: {aws_managed_ids: "iot:.*"}
  iot:rolealias: {list: {id: ""}}
  iot:thinggroup: {creations: [{call: CreateThingGroup, is_repeatable: true}]}
  iot:thingtype: {creations: [{call: CreateThingType, is_repeatable: true}]}
  iotsitewise:asset: {leave_out: "its listing needs an asset model, or else has only the top level"}
  kinesisvideo:stream: {tags: {read: ListTagsForStream, add: TagStream, remove: UntagStream}}
  lambda:event-source-mapping:
    creations: [{call: CreateEventSourceMapping, recorded_as: CreateEventSourceMapping20150331, prefix: CreateEventSourceMapping}]
  lex:bot: {sdk: lexv2-models, list: {call: ListBots}}
  lex:bot-alias:
    sdk: lexv2-models
    within: {call: ListBots, id: botId}
    list: {call: ListBotAliases, with: {botId: "{scope}"}, parts: "{scope}/{botAliasId}"}
    creations: [{call: CreateBotAlias, parts: "{reply.botId}/{reply.botAliasId}"}]
  mediaconvert:queues: {list: {signs: {run_by_service: {Type: [SYSTEM]}}}}
  medialive:cloudwatch-alarm-template: {list: &local {with: {Scope: LOCAL}}}
  medialive:cloudwatch-alarm-template-group: {list: *local}
  memorydb:acl: {aws_managed_ids: open-access}
  memorydb:parametergroup: {aws_managed_ids: *defaults}
  memorydb:user: {aws_managed_ids: default}
  mobiletargeting:templates:
    creations: [CreateEmailTemplate, CreateInAppTemplate, CreatePushTemplate, CreateSmsTemplate, CreateVoiceTemplate]
  network-firewall:stateful-rulegroup: {list: {call: ListRuleGroups, with: {Type: STATEFUL}}}
  network-firewall:stateless-rulegroup: {list: {call: ListRuleGroups, with: {Type: STATELESS}}}
  networkmanager:device: &in-a-global-network
    within: {call: DescribeGlobalNetworks, id: GlobalNetworkId}
    list: {with: {GlobalNetworkId: "{scope}"}}
  networkmanager:link: *in-a-global-network
  networkmanager:site: *in-a-global-network
  observabilityadmin:organization-telemetry-rule:
    list: {call: ListTelemetryRulesForOrganization}
    creations: [CreateTelemetryRuleForOrganization]
  qbusiness:application/data-accessor:
    within: &q-applications {call: ListApplications, id: applicationId}
    list: {with: {applicationId: "{scope}"}}
  qbusiness:application/index: {within: *q-applications, list: {with: {applicationId: "{scope}"}, parts: "{scope}/index/{indexId}"}}
  qbusiness:application/plugin: {within: *q-applications, list: {with: {applicationId: "{scope}"}, parts: "{scope}/plugin/{pluginId}"}}
  quicksight:user: {leave_out: "it is a person, not a resource"}
  quicksight:theme: {list: {with: {Type: CUSTOM}}}
  ram:resource-share:
    list: {with: {resourceOwner: SELF}, signs: {run_by_service: {featureSet: [CREATED_FROM_POLICY]}}}
    describe: [{with: {resourceOwner: SELF, resourceShareArns: ["{arn}"]}, has_tags: true}]
  rds:cluster-endpoint: {list: {with: {Filters: [{Name: db-cluster-endpoint-type, Values: [custom]}]}}}
  rds:cluster-pg: {aws_managed_ids: *defaults}
  rds:db-proxy-endpoint: {list: {signs: {run_by_service: {IsDefault: ["true"]}}}}
  rds:global-cluster: {is_global: true}
  rds:og: {aws_managed_ids: "default:.*"}
  rds:pg: {aws_managed_ids: *defaults}
  rds:subgrp: {aws_managed_ids: default}
  redshift:parametergroup: {list: {call: DescribeClusterParameterGroups}, aws_managed_ids: *defaults}
  redshift:snapshot:
    list: {call: DescribeClusterSnapshots, parts: "{ClusterIdentifier}/{SnapshotIdentifier}"}
    creations: [{call: CreateClusterSnapshot, parts: "{reply.Snapshot.ClusterIdentifier}/{reply.Snapshot.SnapshotIdentifier}"}]
  redshift:subnetgroup: {list: {call: DescribeClusterSubnetGroups, id: ClusterSubnetGroupName}, aws_managed_ids: default}
  rekognition:collection: {list: {items: CollectionIds, id: ""}}
  rekognition:project: {list: {with: {Features: [CUSTOM_LABELS, CONTENT_MODERATION]}}}
  resource-groups:group: {list: {items: GroupIdentifiers}, aws_managed_ids: "AWS_.*"}
  route53-recovery-control:cluster: {iam: route53-recovery-control-config}
  route53-recovery-control:controlpanel: {iam: route53-recovery-control-config}
  route53:healthcheck:
    list: {id: Id, signs: {run_by_service: {LinkedService.ServicePrincipal: []}}}
    tags: {<<: *route53-tags, target: {ResourceType: healthcheck, ResourceId: "{id}"}}
  route53resolver:firewall-domain-list: {list: {signs: {run_by_service: {ManagedOwnerName: []}}}}
  route53resolver:firewall-rule-group-association:
    list: {signs: {run_by_service: {ManagedOwnerName: []}}}
    creations: [AssociateFirewallRuleGroup]
  rtbfabric:gateway: {also: {list: {call: ListResponderGateways}}, creations: [CreateRequesterGateway, CreateResponderGateway]}
  s3files:file-system/access-point: {within: {call: ListFileSystems, id: fileSystemId}, list: {with: {fileSystemId: "{scope}"}}}
  s3tables:bucket: {list: {signs: {run_by_service: {type: [aws]}}}}
  s3tables:bucket/table:
    within: {call: ListTableBuckets, arn: arn}
    list: {with: {tableBucketARN: "{scope}"}, signs: {run_by_service: {type: [aws]}}}
  s3vectors:bucket/index: {within: {call: ListVectorBuckets, id: vectorBucketName}, list: {with: {vectorBucketName: "{scope}"}}}
  sagemaker:data-quality-job-definition: &monitoring {list: {arn: MonitoringJobDefinitionArn}}
  sagemaker:experiment-trial: {list: {call: ListTrials}}
  sagemaker:model-bias-job-definition: *monitoring
  sagemaker:model-explainability-job-definition: *monitoring
  sagemaker:model-quality-job-definition: *monitoring
  sagemaker:space: {list: {parts: "{DomainId}/{SpaceName}"}}
  sagemaker:user-profile: {list: {parts: "{DomainId}/{UserProfileName}"}}
  savingsplans:savingsplan: {list: {call: DescribeSavingsPlans, signs: {ended: {state: [retired, returned, queued-deleted]}}}}
  scheduler:schedule-group: {aws_managed_ids: default}
  schemas:registry: {list: {with: {Scope: Local}}}
  securityagent:security-requirement-pack: {list: {signs: {run_by_service: {managementType: [AWS_MANAGED]}}}}
  servicediscovery:namespace: {is_taggable: true, creations: []}
  ses:dedicated-ip-pool: {sdk: sesv2, list: {id: ""}, aws_managed_ids: "ses-.*", creations: [{call: CreateDedicatedIpPool, id: request.PoolName}]}
  ses:identity: {sdk: sesv2, creations: [{call: CreateEmailIdentity, id: request.EmailIdentity}]}
  sms-voice:opt-out-list: {aws_managed_ids: Default}
  ssm:association: {list: {call: ListAssociations}, tags: {target: {ResourceType: Association, ResourceId: "{id}"}}}
  ssm:document:
    list: {with: {Filters: [{Key: Owner, Values: [Self]}]}}
    tags: {target: {ResourceType: Document, ResourceId: "{id}"}}
  ssm:maintenancewindow:
    list: {id: WindowId}
    tags: {target: {ResourceType: MaintenanceWindow, ResourceId: "{id}"}}
  ssm:managed-instance: {leave_out: "it has its own section of the table"}
  ssm:parameter:
    list: {call: DescribeParameters}
    tags: {target: {ResourceType: Parameter, ResourceId: "{parameter_name}"}}
    creations: [{call: PutParameter, arn: record.resources.ARN}]
  ssm:patchbaseline:
    list: {with: {Filters: [{Key: OWNER, Values: [Self]}]}, tail: BaselineId}
    tags: {target: {ResourceType: PatchBaseline, ResourceId: "{id}"}}
    creations: [{call: CreatePatchBaseline, id: reply.BaselineId}]
  storagegateway:gateway: {creations: [ActivateGateway]}
  swf:domain: {arn: "swf:${Region}:${Account}:/domain/${DomainName}", list: {with: {registrationStatus: REGISTERED}}, creations: [{call: RegisterDomain, id: request.name}]}
  verifiedpermissions:policy-store: {is_global: false}
  vpc-lattice:resourceconfiguration: {list: {signs: {run_by_service: {amazonManaged: ["true"]}}}}
  vpc-lattice:service/listener: {within: {call: ListServices, id: id}, list: {with: {serviceIdentifier: "{scope}"}}}
  vpc-lattice:servicenetworkserviceassociation: &in-a-network
    within: {call: ListServiceNetworks, id: id}
    list: {with: {serviceNetworkIdentifier: "{scope}"}}
  vpc-lattice:servicenetworkvpcassociation: *in-a-network
  wafv2:ipset: &both-scopes
    list: {with: {Scope: REGIONAL}}
    also: {only_in: us-east-1, list: {with: {Scope: CLOUDFRONT}}}
  wafv2:regexpatternset: *both-scopes
  wafv2:rulegroup: *both-scopes
  wafv2:webacl: *both-scopes
  wellarchitected:lens: {creations: [{call: ImportLens, also_edits: true}]}
  workspaces:directory: {list: {call: DescribeWorkspaceDirectories}, is_taggable: true}
  workspaces:workspace: {creations: [{call: CreateWorkspaces, id: reply.PendingRequests.WorkspaceId}]}
  workspaces:workspacebundle: {list: {call: DescribeWorkspaceBundles}, is_taggable: true}
  workspaces:workspaceimage: {list: {call: DescribeWorkspaceImages}, is_taggable: true}
  workspaces:workspacespool: {leave_out: "AWS does not document that CreateTags takes a pool"}
  xray:group: {aws_managed_ids: Default}
  xray:sampling-rule:
    list: {call: GetSamplingRules, arn: SamplingRule.RuleARN}
    aws_managed_ids: Default
    creations: [{call: CreateSamplingRule, arn: reply.SamplingRuleRecord.SamplingRule.RuleARN}]
