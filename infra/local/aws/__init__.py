"""Stand-ins for API Gateway, Lambda and SQS."""
