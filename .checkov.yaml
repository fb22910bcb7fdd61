# `make test-deploy` runs checkov on the template, before and after its transforms.
framework: [cloudformation]
skip-download: true
skip-check:
  # A dead-letter queue for each function: it would catch only asynchronous events. The queue has
  # its own, and a failed sweep raises an alarm and is made good by the next.
  - CKV_AWS_116
  # A VPC is an option: Neon, Upstash and the models are public, and a NAT gateway is always on.
  - CKV_AWS_117
  # Reserved concurrency for each function: the API is capped by its throttle, and the worker by its
  # trigger, which unlike a reservation does not use up a job's tries. Streaming has one.
  - CKV_AWS_115
  # A KMS key for environment variables: they hold no secret.
  - CKV_AWS_173
  # A KMS key for the queues is an option. Otherwise they have SQS's own, which this check overlooks.
  - CKV_AWS_27
  # A KMS key for the logs is an option. They are encrypted anyway, and hold no text or secret.
  - CKV_AWS_158
  # A KMS key for the alarm topic: CloudWatch cannot publish through AWS's own, and alarms hold
  # only counts.
  - CKV_AWS_26
  # Versioning on the archive: what a user has deleted must be gone.
  - CKV_AWS_21
  # Access logs for the archive: they would need a second bucket, which would keep forgotten users'
  # object names.
  - CKV_AWS_18
  # IAM auth on the function URL: browsers have no AWS credentials. The function checks each token.
  - CKV_AWS_258
