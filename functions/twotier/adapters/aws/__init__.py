"""SQS, S3, Parameter Store and the deployed stack."""
