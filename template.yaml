AWSTemplateFormatVersion: "2010-09-09"
Transform:
  # Resolves parameters first. Without it, changing one would not publish a new function version.
  - AWS::LanguageExtensions
  - AWS::Serverless-2016-10-31
Description: >-
  twotier: memory for chat apps and agents. Keys and settings are read at run time from Parameter
  Store, under /twotier/STACK_NAME. Store them first; see docs/deploy.md.

Parameters:
  AllowedOrigins:
    Type: String
    Default: ""
    AllowedPattern: '^$|^\*$|^https?://[^/, ]+(,https?://[^/, ]+)*$'
    ConstraintDescription: must be origins such as https://app.example.com, with commas between and no slash or space
    Description: Origins whose pages may call the API, separated by commas. Empty allows none.
  Bedrock:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Use Claude on Amazon Bedrock, with no Anthropic key.
  EmbeddingProvider:
    Type: String
    Default: ""
    AllowedValues: ["", bedrock, gemini, openai]
    Description: Who embeds. With bedrock, the functions may call Titan and Cohere. Empty leaves it to the settings.
  Archive:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Keep full transcripts in an S3 bucket, which outlives the stack.
  RequestsPerSecond:
    Type: Number
    Default: 100
    MinValue: 1
    MaxValue: 100000
    Description: The API's throttle, over all users.
  WorkerConcurrency:
    Type: Number
    Default: 10
    MinValue: 2
    MaxValue: 1000
    Description: Extractions at once. Each holds a Postgres connection and a model call.
  StreamConcurrency:
    Type: Number
    Default: 20
    MinValue: 0
    MaxValue: 100000
    Description: >-
      Streamed replies at once, reserved from the account's Lambda quota. 0 leaves out the
      streaming function, as an account with a quota under 120 must: replies then come in one piece.
  SnapStart:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Start the API function from a snapshot. It is billed while idle.
  SweepSchedule:
    Type: String
    Default: rate(6 hours)
    AllowedPattern: '^(rate|cron)\(.+\)$'
    ConstraintDescription: must be an EventBridge schedule, such as rate(6 hours)
    Description: When leftovers and retention are handled. Each run keeps Neon awake for five minutes.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 3653]
    Description: How long logs are kept.
  AlarmEmail:
    Type: String
    Default: ""
    AllowedPattern: '^$|^[^@ ]+@[^@ ]+$'
    ConstraintDescription: must be one email address
    Description: Where alarms are mailed. Empty sends them only to the stack's SNS topic.
  SubnetIds:
    Type: String
    Default: ""
    AllowedPattern: '^$|^subnet-[0-9a-f]+(,subnet-[0-9a-f]+)*$'
    ConstraintDescription: must be ids such as subnet-0a1b2c3d, with commas between
    Description: Private subnets for the functions, with a route to the internet. Empty uses no VPC.
  SecurityGroupIds:
    Type: String
    Default: ""
    AllowedPattern: '^$|^sg-[0-9a-f]+(,sg-[0-9a-f]+){0,4}$'
    ConstraintDescription: must be up to five ids such as sg-0a1b2c3d, with commas between
    Description: The functions' security groups, in the VPC of those subnets.
  KmsKeyArn:
    Type: String
    Default: ""
    AllowedPattern: '^$|^arn:aws[a-z-]*:kms:[a-z0-9-]+:[0-9]{12}:key/[a-z0-9-]+$'
    ConstraintDescription: must be a key's ARN, such as arn:aws:kms:REGION:ACCOUNT:key/ID, and not an alias
    Description: Your key for the queues, logs, archive and parameters. Empty uses AWS's own. Once set, keep it.
  PermissionsBoundaryArn:
    Type: String
    Default: ""
    AllowedPattern: '^$|^arn:aws[a-z-]*:iam::([0-9]{12}|aws):policy/[A-Za-z0-9_+=,.@/-]+$'
    ConstraintDescription: must be a policy's ARN, such as arn:aws:iam::ACCOUNT:policy/NAME
    Description: The permissions boundary of every role.

Rules:
  SubnetsGoWithSecurityGroups:
    Assertions:
      - AssertDescription: Give both SubnetIds and SecurityGroupIds, or neither.
        Assert: !Or
          - !And [!Equals [!Ref SubnetIds, ""], !Equals [!Ref SecurityGroupIds, ""]]
          - !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]

Conditions:
  HasOrigins: !Not [!Equals [!Ref AllowedOrigins, ""]]
  HasBedrock: !Equals [!Ref Bedrock, "true"]
  EmbedsOnBedrock: !Equals [!Ref EmbeddingProvider, bedrock]
  HasArchive: !Equals [!Ref Archive, "true"]
  HasStream: !Not [!Equals [!Ref StreamConcurrency, "0"]]
  HasSnapStart: !Equals [!Ref SnapStart, "true"]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  HasVpc: !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]
  HasKey: !Not [!Equals [!Ref KmsKeyArn, ""]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundaryArn, ""]]

# A parameter that is used here is not resolved first, so changing it would publish no new version.
Globals:
  Function:
    CodeUri: functions/
    Runtime: python3.13
    Architectures: [arm64]
    MemorySize: 512
    LoggingConfig:
      LogGroup: !Ref FunctionLogs
    Environment:
      Variables:
        POWERTOOLS_METRICS_NAMESPACE: !Sub twotier/${AWS::StackName}
        TWOTIER_PARAMETER_PATH: !Sub /twotier/${AWS::StackName}
        # Always empty when deployed. `sam local --env-vars` can set only what is declared.
        ANTHROPIC_API_KEY: ""
        AWS_ENDPOINT_URL_SQS: ""
        DATABASE_URL: ""
        GEMINI_API_KEY: ""
        OPENAI_API_KEY: ""
        TWOTIER_API_KEYS: ""
        TWOTIER_EMBEDDING_API_KEY: ""
        TWOTIER_SETTINGS: ""
        UPSTASH_REDIS_REST_TOKEN: ""
        UPSTASH_REDIS_REST_URL: ""

Resources:
  # The API

  HttpApi:
    Type: AWS::Serverless::HttpApi
    Properties:
      FailOnWarnings: true
      CorsConfiguration: !If
        - HasOrigins
        - AllowOrigins: !Split [",", !Ref AllowedOrigins]
          AllowMethods: [GET, POST, PUT, PATCH, DELETE]
          # Not X-User-Id: it goes with the server key, which has no place in a browser.
          AllowHeaders: [authorization, content-type, mcp-method, mcp-name, mcp-protocol-version]
          ExposeHeaders: [retry-after, x-request-id]
          MaxAge: 7200
        - !Ref AWS::NoValue
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref RequestsPerSecond
        ThrottlingBurstLimit: !Ref RequestsPerSecond
      AccessLogSettings:
        DestinationArn: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:${AccessLogs}
        # No path and no address: a path can hold the key of a fact.
        Format: >-
          {"request_id":"$context.requestId","time":"$context.requestTime",
          "method":"$context.httpMethod","status":"$context.status",
          "elapsed_ms":"$context.responseLatency","bytes":"$context.responseLength",
          "error":"$context.error.responseType","function_error":"$context.integrationErrorMessage"}

  ApiFunction:
    Type: AWS::Serverless::Function
    DependsOn: Schema
    Metadata:
      BuildMethod: makefile
    Properties:
      Description: twotier's HTTP API
      Handler: twotier.handlers.api.handler
      Role: !GetAtt ApiRole.Arn
      VpcConfig: !If
        - HasVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      MemorySize: 1024
      Timeout: 29
      AutoPublishAlias: live
      AutoPublishAliasAllProperties: true
      # Each version that is kept would be billed for its snapshot.
      VersionDeletionPolicy: Delete
      SnapStart:
        ApplyOn: !If [HasSnapStart, PublishedVersions, None]
      Environment:
        Variables:
          TWOTIER_PARAMETERS: SETTINGS,DATABASE_URL,UPSTASH_REDIS_REST_TOKEN,GEMINI_API_KEY,OPENAI_API_KEY,TWOTIER_EMBEDDING_API_KEY,ANTHROPIC_API_KEY,TWOTIER_API_KEYS
          TWOTIER_EMBEDDING_PROVIDER: !Ref EmbeddingProvider
          TWOTIER_PROVIDER: !If [HasBedrock, bedrock, ""]
          TWOTIER_QUEUE_URL: !Ref Jobs
          TWOTIER_ARCHIVE_BUCKET: !If [HasArchive, !Ref ArchiveBucket, ""]
          TWOTIER_STREAM_URL: !If [HasStream, !GetAtt StreamFunctionUrl.FunctionUrl, ""]
      Events:
        EveryRoute:
          Type: HttpApi
          Properties:
            ApiId: !Ref HttpApi
            PayloadFormatVersion: "2.0"
            TimeoutInMillis: 30000

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns:
        - !If [HasVpc, !Ref JoinVpc, !Ref AWS::NoValue]
        - !Ref WriteLogs
        - !Ref ReadSettings
        - !Ref ReadProviderKeys
        - !Ref ReadServerKeys
        - !Ref SendJobs
        - !If [HasBedrock, !Ref CallClaude, !Ref AWS::NoValue]
        - !If [EmbedsOnBedrock, !Ref CallEmbedders, !Ref AWS::NoValue]
        - !If [HasArchive, !Ref UseArchive, !Ref AWS::NoValue]
        - !If [HasArchive, !Ref ListArchive, !Ref AWS::NoValue]

  # Streaming. An HTTP API cannot stream, so this is a web server behind a function URL.

  StreamFunction:
    Type: AWS::Serverless::Function
    Condition: HasStream
    DependsOn: Schema
    Metadata:
      BuildMethod: makefile
    Properties:
      Description: twotier's streamed replies
      Handler: stream.sh
      Role: !GetAtt StreamRole.Arn
      VpcConfig: !If
        - HasVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      MemorySize: 1024
      Timeout: 120
      # A function URL has no throttle. This caps what a flood can cost, or take from the API.
      ReservedConcurrentExecutions: !Ref StreamConcurrency
      Layers:
        # Lambda Web Adapter 1.1.0, published by AWS.
        - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:753240598075:layer:LambdaAdapterLayerArm64:30
      Environment:
        Variables:
          AWS_LAMBDA_EXEC_WRAPPER: /opt/bootstrap
          AWS_LWA_INVOKE_MODE: response_stream
          AWS_LWA_PORT: "8080"
          AWS_LWA_READINESS_CHECK_PATH: /health
          TWOTIER_PARAMETERS: SETTINGS,DATABASE_URL,UPSTASH_REDIS_REST_TOKEN,GEMINI_API_KEY,OPENAI_API_KEY,TWOTIER_EMBEDDING_API_KEY,ANTHROPIC_API_KEY,TWOTIER_API_KEYS
          TWOTIER_EMBEDDING_PROVIDER: !Ref EmbeddingProvider
          TWOTIER_PROVIDER: !If [HasBedrock, bedrock, ""]
          TWOTIER_QUEUE_URL: !Ref Jobs
      FunctionUrlConfig:
        # The function checks the token itself, as the API function does.
        AuthType: NONE
        InvokeMode: RESPONSE_STREAM
        Cors: !If
          - HasOrigins
          - AllowOrigins: !Split [",", !Ref AllowedOrigins]
            AllowMethods: [GET, POST]
            AllowHeaders: [authorization, content-type]
            ExposeHeaders: [retry-after, x-request-id]
            MaxAge: 7200
          - !Ref AWS::NoValue

  StreamRole:
    Type: AWS::IAM::Role
    Condition: HasStream
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns:
        - !If [HasVpc, !Ref JoinVpc, !Ref AWS::NoValue]
        - !Ref WriteLogs
        - !Ref ReadSettings
        - !Ref ReadProviderKeys
        - !Ref ReadServerKeys
        - !Ref SendJobs
        - !If [HasBedrock, !Ref CallClaude, !Ref AWS::NoValue]
        - !If [EmbedsOnBedrock, !Ref CallEmbedders, !Ref AWS::NoValue]

  # The queue and the worker

  Jobs:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      FifoQueue: true
      DeduplicationScope: messageGroup
      FifoThroughputLimit: perMessageGroupId
      SqsManagedSseEnabled: !If [HasKey, false, true]
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      # The longest that SQS allows: while Postgres is down, a job holds the only copy of a turn.
      MessageRetentionPeriod: 1209600
      # Six times the worker's timeout. It applies after a crash: a job that fails sets its own.
      VisibilityTimeout: 720
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetters.Arn
        maxReceiveCount: 12

  DeadLetters:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      FifoQueue: true
      SqsManagedSseEnabled: !If [HasKey, false, true]
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      MessageRetentionPeriod: 1209600

  ExtractFunction:
    Type: AWS::Serverless::Function
    DependsOn: Schema
    Metadata:
      BuildMethod: makefile
    Properties:
      Description: twotier's worker, which embeds and extracts
      Handler: twotier.handlers.extract.handler
      Role: !GetAtt ExtractRole.Arn
      VpcConfig: !If
        - HasVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      Timeout: 120
      # It continues a long backlog by queueing a job for itself. Lambda would drop the 17th.
      RecursiveLoop: Allow
      Environment:
        Variables:
          TWOTIER_PARAMETERS: SETTINGS,DATABASE_URL,UPSTASH_REDIS_REST_TOKEN,GEMINI_API_KEY,OPENAI_API_KEY,TWOTIER_EMBEDDING_API_KEY,ANTHROPIC_API_KEY
          TWOTIER_EMBEDDING_PROVIDER: !Ref EmbeddingProvider
          TWOTIER_PROVIDER: !If [HasBedrock, bedrock, ""]
          TWOTIER_QUEUE_URL: !Ref Jobs
          TWOTIER_ARCHIVE_BUCKET: !If [HasArchive, !Ref ArchiveBucket, ""]
      Events:
        Jobs:
          Type: SQS
          Properties:
            Queue: !GetAtt Jobs.Arn
            # A batch is worked in order, so a large one keeps its last user waiting.
            BatchSize: 5
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !Ref WorkerConcurrency

  ExtractRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns:
        - !If [HasVpc, !Ref JoinVpc, !Ref AWS::NoValue]
        - !Ref WriteLogs
        - !Ref ReadSettings
        - !Ref ReadProviderKeys
        - !Ref SendJobs
        - !If [HasBedrock, !Ref CallClaude, !Ref AWS::NoValue]
        - !If [EmbedsOnBedrock, !Ref CallEmbedders, !Ref AWS::NoValue]
        - !If [HasArchive, !Ref UseArchive, !Ref AWS::NoValue]
      Policies:
        - PolicyName: TakeJobs
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - sqs:ChangeMessageVisibility
                  - sqs:DeleteMessage
                  - sqs:GetQueueAttributes
                  - sqs:ReceiveMessage
                Resource: !GetAtt Jobs.Arn

  # The sweep

  SweepFunction:
    Type: AWS::Serverless::Function
    DependsOn: Schema
    Metadata:
      BuildMethod: makefile
    Properties:
      Description: twotier's sweep, which queues leftovers, archiving and retention
      Handler: twotier.handlers.sweep.handler
      Role: !GetAtt SweepRole.Arn
      VpcConfig: !If
        - HasVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      Timeout: 840
      Environment:
        Variables:
          TWOTIER_PARAMETERS: SETTINGS,DATABASE_URL,UPSTASH_REDIS_REST_TOKEN,GEMINI_API_KEY,OPENAI_API_KEY,TWOTIER_EMBEDDING_API_KEY
          TWOTIER_EMBEDDING_PROVIDER: !Ref EmbeddingProvider
          TWOTIER_QUEUE_URL: !Ref Jobs
          TWOTIER_DEAD_LETTER_QUEUE_URL: !Ref DeadLetters
          TWOTIER_ARCHIVE_BUCKET: !If [HasArchive, !Ref ArchiveBucket, ""]
      Events:
        Schedule:
          Type: Schedule
          Properties:
            Schedule: !Ref SweepSchedule

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns:
        - !If [HasVpc, !Ref JoinVpc, !Ref AWS::NoValue]
        - !Ref WriteLogs
        - !Ref ReadSettings
        - !Ref SendJobs
      Policies:
        - PolicyName: Sweep
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ReceiveMessage]
                Resource: !GetAtt DeadLetters.Arn
              - Effect: Allow
                Action: ssm:GetParameters
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/twotier/${AWS::StackName}/GEMINI_API_KEY
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/twotier/${AWS::StackName}/OPENAI_API_KEY
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/twotier/${AWS::StackName}/TWOTIER_EMBEDDING_API_KEY
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/twotier/${AWS::StackName}/UPSTASH_REDIS_REST_TOKEN

  # Migrations. Every other function depends on Schema, so its new code waits for them.

  Schema:
    Type: AWS::CloudFormation::CustomResource
    Properties:
      ServiceToken: !GetAtt MigrateFunction.Arn
      ServiceTimeout: 330
      # New code is a new version, which is what makes CloudFormation call the function again.
      Release: !Ref MigrateFunction.Version

  MigrateFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: makefile
    Properties:
      Description: twotier's migrations, and its first server key
      Handler: twotier.handlers.migrate.handler
      Role: !GetAtt MigrateRole.Arn
      VpcConfig: !If
        - HasVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      Timeout: 300
      AutoPublishAlias: live
      VersionDeletionPolicy: Delete
      Environment:
        Variables:
          TWOTIER_PARAMETERS: SETTINGS,DATABASE_URL
          TWOTIER_PARAMETER_KMS_KEY: !Ref KmsKeyArn

  MigrateRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: "sts:AssumeRole", Principal: { Service: lambda.amazonaws.com } }
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns:
        - !If [HasVpc, !Ref JoinVpc, !Ref AWS::NoValue]
        - !Ref WriteLogs
        - !Ref ReadSettings
      Policies:
        - PolicyName: CreateServerKey
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ssm:PutParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/twotier/${AWS::StackName}/TWOTIER_API_KEYS
              - !If
                - HasKey
                - Effect: Allow
                  Action: [kms:Encrypt, kms:GenerateDataKey]
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringEquals: { "kms:ViaService": !Sub "ssm.${AWS::Region}.amazonaws.com" }
                - !Ref AWS::NoValue

  # The archive

  ArchiveBucket:
    Type: AWS::S3::Bucket
    Condition: HasArchive
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      # No versioning: what a user has deleted must be gone.
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - !If
            - HasKey
            - BucketKeyEnabled: true
              ServerSideEncryptionByDefault: { SSEAlgorithm: "aws:kms", KMSMasterKeyID: !Ref KmsKeyArn }
            - ServerSideEncryptionByDefault: { SSEAlgorithm: AES256 }
      OwnershipControls:
        Rules: [{ ObjectOwnership: BucketOwnerEnforced }]
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  ArchiveBucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: HasArchive
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref ArchiveBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt ArchiveBucket.Arn, !Sub "${ArchiveBucket.Arn}/*"]
            Condition:
              Bool: { "aws:SecureTransport": "false" }

  # Rights, by purpose. A role can have ten of these, and the API's may have all ten.

  JoinVpc:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasVpc
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # Lambda makes the network interfaces with the function's role, and asks for every resource.
          - Effect: Allow
            Action:
              - ec2:AssignPrivateIpAddresses
              - ec2:CreateNetworkInterface
              - ec2:DeleteNetworkInterface
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSubnets
              - ec2:UnassignPrivateIpAddresses
            Resource: "*"
            # Calls from the function's own code carry this key, so they get none of these rights.
            Condition:
              "Null": { "lambda:SourceFunctionArn": "true" }

  WriteLogs:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt FunctionLogs.Arn
          - !If
            - HasKey
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyArn
              Condition:
                StringEquals: { "kms:ViaService": !Sub "logs.${AWS::Region}.amazonaws.com" }
            - !Ref AWS::NoValue

  ReadSettings:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ssm:GetParameters
            Resource:
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/twotier/${AWS::StackName}/SETTINGS
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/twotier/${AWS::StackName}/DATABASE_URL
          - !If
            - HasKey
            - Effect: Allow
              Action: kms:Decrypt
              Resource: !Ref KmsKeyArn
              Condition:
                StringEquals: { "kms:ViaService": !Sub "ssm.${AWS::Region}.amazonaws.com" }
            - !Ref AWS::NoValue

  ReadProviderKeys:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ssm:GetParameters
            Resource:
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/twotier/${AWS::StackName}/ANTHROPIC_API_KEY
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/twotier/${AWS::StackName}/GEMINI_API_KEY
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/twotier/${AWS::StackName}/OPENAI_API_KEY
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/twotier/${AWS::StackName}/TWOTIER_EMBEDDING_API_KEY
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/twotier/${AWS::StackName}/UPSTASH_REDIS_REST_TOKEN

  ReadServerKeys:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ssm:GetParameters
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/twotier/${AWS::StackName}/TWOTIER_API_KEYS

  SendJobs:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: !GetAtt Jobs.Arn
          # This also lets the worker and the sweep read jobs.
          - !If
            - HasKey
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyArn
              Condition:
                StringEquals: { "kms:ViaService": !Sub "sqs.${AWS::Region}.amazonaws.com" }
            - !Ref AWS::NoValue

  CallClaude:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasBedrock
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [bedrock:InvokeModel, bedrock:InvokeModelWithResponseStream]
            Resource:
              - !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:inference-profile/*.anthropic.claude-*
              - !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:application-inference-profile/*
              # An inference profile passes the call on to the model in any of its regions.
              - !Sub arn:${AWS::Partition}:bedrock:*::foundation-model/anthropic.claude-*

  CallEmbedders:
    Type: AWS::IAM::ManagedPolicy
    Condition: EmbedsOnBedrock
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: bedrock:InvokeModel
            Resource:
              - !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}::foundation-model/amazon.titan-embed-*
              - !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:inference-profile/*.cohere.embed-*
              - !Sub arn:${AWS::Partition}:bedrock:*::foundation-model/cohere.embed-*

  UseArchive:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasArchive
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:DeleteObject, s3:GetObject, s3:PutObject]
            Resource: !Sub ${ArchiveBucket.Arn}/*
          - !If
            - HasKey
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: !Ref KmsKeyArn
              Condition:
                StringEquals: { "kms:ViaService": !Sub "s3.${AWS::Region}.amazonaws.com" }
            - !Ref AWS::NoValue

  ListArchive:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasArchive
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt ArchiveBucket.Arn

  # Logs, alarms and the dashboard

  # One group for all functions, so that one search by request id finds a turn and its job.
  FunctionLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /twotier/${AWS::StackName}/functions
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  AccessLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/vendedlogs/twotier/${AWS::StackName}/access
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  Alarms:
    Type: AWS::SNS::Topic

  AlarmMail:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !Ref Alarms
      Protocol: email
      Endpoint: !Ref AlarmEmail

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Jobs failed 12 times. Run `twotier doctor`; the sweep sends them again.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt DeadLetters.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  QueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A job has waited for 15 minutes. The worker is failing, or WorkerConcurrency is too low.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt Jobs.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 900
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API is answering with 5xx. Search the log for `refused` and `crashed`.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{ Name: ApiId, Value: !Ref HttpApi }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  StreamErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasStream
    Properties:
      AlarmDescription: The streaming function is answering with 5xx. Search the log for `refused` and `crashed`.
      Namespace: AWS/Lambda
      MetricName: Url5xxCount
      Dimensions: [{ Name: FunctionName, Value: !Ref StreamFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  StreamThrottlesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasStream
    Properties:
      AlarmDescription: Streams are being turned away with 429. Raise StreamConcurrency.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{ Name: FunctionName, Value: !Ref StreamFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  # A stream that fails after its first delta is a 200 to Lambda, so only our own metric has it.
  ServerErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasStream
    Properties:
      AlarmDescription: Requests or streams are failing on our side. Search the log for `refused` and `crashed`.
      Namespace: !Sub twotier/${AWS::StackName}
      MetricName: ServerErrors
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  DegradedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: For 15 minutes, replies have done without a dependency. Run `twotier doctor`.
      Namespace: !Sub twotier/${AWS::StackName}
      MetricName: DegradedReplies
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ExtractionFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The worker gave up on messages. Run `twotier doctor`, then `twotier retry`.
      Namespace: !Sub twotier/${AWS::StackName}
      MetricName: ExtractionFailures
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  WorkerErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The worker crashed, ran out of time or could not read its settings.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref ExtractFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  SweepErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The sweep failed, so dead letters, the archive and retention are waiting.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref SweepFunction }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      # Dashboard names are shared by all regions.
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Requests", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/ApiGateway", "Count", "ApiId", "${HttpApi}"],
            ["AWS/ApiGateway", "4xx", "ApiId", "${HttpApi}"],
            ["AWS/ApiGateway", "5xx", "ApiId", "${HttpApi}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Latency by tier, p50 (ms)", "region": "${AWS::Region}", "stat": "p50", "metrics": [
            ["twotier/${AWS::StackName}", "RedisLatency"],
            ["twotier/${AWS::StackName}", "EmbeddingLatency"],
            ["twotier/${AWS::StackName}", "PostgresLatency"],
            ["twotier/${AWS::StackName}", "FirstDeltaLatency"],
            ["AWS/ApiGateway", "Latency", "ApiId", "${HttpApi}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Latency by tier, p99 (ms)", "region": "${AWS::Region}", "stat": "p99", "metrics": [
            ["twotier/${AWS::StackName}", "RedisLatency"],
            ["twotier/${AWS::StackName}", "EmbeddingLatency"],
            ["twotier/${AWS::StackName}", "PostgresLatency"],
            ["twotier/${AWS::StackName}", "FirstDeltaLatency"],
            ["AWS/ApiGateway", "Latency", "ApiId", "${HttpApi}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Failures", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["twotier/${AWS::StackName}", "DegradedReplies"],
            ["twotier/${AWS::StackName}", "ServerErrors"],
            ["twotier/${AWS::StackName}", "JobFailures"],
            ["twotier/${AWS::StackName}", "ExtractionFailures"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "From a message to its extraction, p99 (ms)", "region": "${AWS::Region}", "stat": "p99", "metrics": [
            ["twotier/${AWS::StackName}", "ExtractionLag"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Tokens", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["twotier/${AWS::StackName}", "InputTokens"],
            ["twotier/${AWS::StackName}", "OutputTokens"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Jobs waiting, and dead letters", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${Jobs.QueueName}"],
            ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetters.QueueName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "The oldest job (s)", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${Jobs.QueueName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Functions running at once", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${ApiFunction}"],
            ["AWS/Lambda", "ConcurrentExecutions", "FunctionName", "${ExtractFunction}"]]}}
        ]}

Outputs:
  ApiUrl:
    Description: Give this to the clients.
    Value: !GetAtt HttpApi.ApiEndpoint
  ServerKeyParameter:
    Description: The name, in Parameter Store, of the generated server key.
    Value: !Sub /twotier/${AWS::StackName}/TWOTIER_API_KEYS
  StreamUrl:
    Condition: HasStream
    Description: Clients find this through /health.
    Value: !GetAtt StreamFunctionUrl.FunctionUrl
  QueueUrl:
    Value: !Ref Jobs
  DeadLetterQueueUrl:
    Value: !Ref DeadLetters
  ArchiveBucket:
    Condition: HasArchive
    Value: !Ref ArchiveBucket
  SweepFunction:
    Value: !Ref SweepFunction
  AlarmTopic:
    Value: !Ref Alarms
  DashboardUrl:
    Value: !Sub https://console.aws.amazon.com/cloudwatch/home?region=${AWS::Region}#dashboards/dashboard/${Dashboard}
